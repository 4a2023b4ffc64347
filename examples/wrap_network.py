"""Wraps a network from another framework in ClearNav's contract, so that it can be flown and compared.

python examples/wrap_network.py theirs.onnx
clearnav eval default theirs.onnx
"""

import sys

import torch
from torch import Tensor, nn

from clearnav.camera import Camera
from clearnav.learn.export import export_network
from clearnav.learn.network import encode_goal, heading_and_up, pool_inverse_depth, quadratic_forms

# What the other framework trained with.
CAMERA = Camera(width=64, height=36, hfov_deg=86.0, position=(0.2, 0.0, 0.0), far=5.0)
CONTROL_HZ = 30.0
GRID = (16, 9)
LEAST_THRUST, MOST_THRUST = (-20.0, -20.0, 0.0), (20.0, 20.0, 40.0)


class Theirs(nn.Module):
    """Stands in for the other framework's network: a reflex with fixed gains, and conventions of its own.

    It works in the level heading frame. It takes the wanted velocity and the velocity (N, 6), an image that is 0 at
    the far limit and 1 at the lens (N, 9, 16), and a memory (1, N, 1). It gives thrust from -1 to 1, and no yaw.
    """

    def forward(self, state: Tensor, nearness: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        left, right = nearness[:, 3:5, 3:8].amax((1, 2)), nearness[:, 3:5, 8:13].amax((1, 2))
        memory = 0.7 * memory + 0.3 * (right - left)[None, :, None]
        swerve = torch.cat([torch.zeros_like(memory[0]), memory[0], torch.zeros_like(memory[0])], 1)
        push = 0.1 * (state[:, :3] - state[:, 3:]) + swerve
        return (push + torch.tensor([0.0, 0.0, 9.81 / 20 - 1])).clamp(-1, 1), memory


class Wrapped(nn.Module):
    """Turns the contract's inputs into the network's, and its outputs into the contract's."""

    hidden_size = 1

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, depth: Tensor, state: Tensor, goal: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        yaw, _ = heading_and_up(state[:, :4], quadratic_forms())
        wanted_s, _ = encode_goal(goal, gain=1.0)
        # Pooling takes 0, NaN and infinity as far, as the contract asks.
        nearness = 1 - 1 / pool_inverse_depth(depth, GRID, CAMERA)[:, 0] / CAMERA.far
        state_h = torch.cat([turned(wanted_s, -yaw), turned(state[:, 4:], -yaw)], 1)
        share, memory = self.network(state_h, nearness, hidden[None])
        least, most = torch.tensor(LEAST_THRUST), torch.tensor(MOST_THRUST)
        thrust_h = least + (most - least) * (share + 1) / 2
        # The network leaves yaw to its simulator, which here faces the goal.
        heading = torch.atan2(goal[:, 1:2], goal[:, :1])
        return torch.cat([turned(thrust_h, yaw), heading], 1), memory[0]


def turned(vectors: Tensor, yaw: Tensor) -> Tensor:
    x, y, z = vectors.split(1, 1)
    return torch.cat([yaw.cos() * x - yaw.sin() * y, yaw.sin() * x + yaw.cos() * y, z], 1)


if __name__ == "__main__":
    out = sys.argv[1] if len(sys.argv) > 1 else "theirs.onnx"
    difference = export_network(Wrapped(Theirs()), CAMERA, CONTROL_HZ, out)
    print(f"wrote {out}, whose actions are within {difference:.1g} of the network's")
