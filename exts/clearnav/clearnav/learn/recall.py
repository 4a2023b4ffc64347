"""A short memory of the pooled image, carried along with the vehicle's own motion."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import grid_sample

from clearnav.camera import Camera

MEMORY = 0.2
"""Time constant with which the remembered image follows the seen one, s."""
VANISHING = 0.35
"""A surface last seen within this distance of the blind zone, and now not at all, is taken to be in it, m."""
FORGETTING = 0.3
"""Time constant with which such a surface recedes, unless the whole image is blank, s."""


def rotation_forms() -> Tensor:
    """Takes the 16 products of a unit quaternion's w, x, y, z to the nine entries of its rotation."""
    forms = torch.zeros(3, 3, 4, 4)
    for i, j, k in ((0, 1, 2), (1, 2, 0), (2, 0, 1)):
        forms[i, i] = torch.diag(torch.tensor([1.0 if axis in (0, i + 1) else -1.0 for axis in range(4)]))
        forms[i, j, i + 1, j + 1] = forms[j, i, i + 1, j + 1] = forms[j, i, 0, k + 1] = 2
        forms[i, j, 0, k + 1] = -2
    return forms.reshape(9, 16).T.contiguous()


class Recall(nn.Module):
    """Predicts each image from those before it, as if the world stood still.

    What differs from the prediction has moved. What was near and has gone is in the blind zone, and is put back.
    """

    forms: Tensor
    mount: Tensor
    rays: Tensor
    to_image: Tensor

    def __init__(self, grid: tuple[int, int], camera: Camera, control_hz: float) -> None:
        super().__init__()
        (self.columns, self.rows), self.dt, self.camera = grid, 1 / control_hz, camera
        self.size = self.columns * self.rows + 9
        """Of its memory: the image, and the camera's axes when it was taken. All zero is no memory."""
        half = torch.tensor([camera.width, camera.height]) / (2 * camera.focal)
        left, up = torch.meshgrid(*(1 - (2 * torch.arange(cells) + 1) / cells for cells in grid), indexing="xy")
        cos, sin = (function(math.radians(camera.pitch_up_deg)) for function in (math.cos, math.sin))
        constants = {
            "forms": rotation_forms(),
            "mount": torch.tensor([[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]]),
            "rays": torch.stack([torch.ones_like(left), left * half[0], up * half[1]]).flatten(1),
            "to_image": -1 / half[:, None],
        }
        for name, values in constants.items():
            self.register_buffer(name, values, persistent=False)

    def forward(self, inverse: Tensor, state: Tensor, memory: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Pooled inverse depth (N, 1, rows, columns) to the same with what vanished, its surprise, and the memory."""
        inverse, (before, axes_before) = inverse.flatten(1), memory.split([self.size - 9, 9], 1)
        axes = ((state[:, :4, None] * state[:, None, :4]).flatten(1) @ self.forms).reshape(-1, 3, 3) @ self.mount
        back = axes_before.reshape(-1, 3, 3).transpose(1, 2)
        # Each cell's point in the last camera's frame, over its present depth.
        points = torch.addcmul(back @ axes @ self.rays, back @ state[:, 4:, None] * self.dt, inverse[:, None])
        ahead = points[:, :1].clamp_min(0.1)
        where = (points[:, 1:] / ahead * self.to_image).transpose(1, 2)[:, None]
        images = before.reshape(-1, 1, self.rows, self.columns)
        expected = grid_sample(images, where, padding_mode="border", align_corners=False).flatten(1) * ahead[:, 0]
        expected = torch.where(before[:, :1] > 0, expected, inverse).clamp_max(1 / self.camera.near)

        nothing = 1.001 / self.camera.far
        kept = torch.where(inverse.amax(1, keepdim=True) < nothing, 1.0, math.exp(-self.dt / FORGETTING))
        vanished = (inverse < nothing) & (expected > 1 / (self.camera.near + VANISHING))
        inverse = torch.where(vanished, expected * kept, inverse)
        surprise = inverse - expected
        after = inverse - surprise * math.exp(-self.dt / MEMORY)
        return inverse.reshape(images.shape), surprise.reshape(images.shape), torch.cat([after, axes.flatten(1)], 1)
