"""The three-branch recurrent policy. Its inputs and outputs are those of the exported file."""

import math
import pkgutil
from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.learn.config import NetworkConfig
from clearnav.learn.recall import Recall

NEAREST_GOAL = 0.5
"""d_min of the goal encoding, m."""


def pool_inverse_depth(depth: Tensor, grid: tuple[int, int], camera: Camera) -> Tensor:
    """Inverse depth of the nearest return in each cell: (N, 1, H, W) to (N, 1, rows, columns). No return is far."""
    (columns, rows), (height, width) = grid, depth.shape[2:]
    inverse = depth.reciprocal().nan_to_num_(0.0, 0.0, 0.0)
    inverse = inverse.reshape(-1, rows, height // rows, width).amax(2)
    inverse = inverse.reshape(-1, 1, rows, columns, width // columns).amax(4)
    return inverse.clamp(1 / camera.far, 1 / camera.near)


def encode_goal(goal: Tensor, gain: float) -> tuple[Tensor, Tensor]:
    """The paper's goal encoding: a clamped proportional velocity command (N, 3), and inverse range (N, 1)."""
    offset, speed = goal[:, :3], goal[:, 3:]
    distance = offset.square().sum(1, keepdim=True).clamp_min(1e-12).sqrt()
    return offset * (speed / distance).clamp_max(gain), distance.clamp_min(NEAREST_GOAL).reciprocal()


class Trunk(nn.Module):
    """Depth, state and goal branches, summed into a GRU cell with a linear head of four numbers."""

    def __init__(
        self, config: NetworkConfig, state_size: int, goal_size: int, normalise: bool, channels: int = 1
    ) -> None:
        super().__init__()
        self.halved = config.bfloat16
        layers: list[nn.Module] = []
        (columns, rows), width = config.grid, config.width
        for out, kernel, stride in config.convolutions:
            layers += [nn.Conv2d(channels, out, kernel, stride), nn.LeakyReLU()]
            channels, columns, rows = out, (columns - kernel) // stride + 1, (rows - kernel) // stride + 1
            if min(columns, rows) < 1:
                raise InputError(f"network.convolutions leave nothing of a {config.grid} grid")
        for out, kernel, stride in config.strips:
            layers += [nn.Flatten(1, -2), nn.Conv1d(channels * rows, out, kernel, stride, kernel // 2), nn.LeakyReLU()]
            channels, columns, rows = out, (columns + kernel // 2 * 2 - kernel) // stride + 1, 1
        layers.append(nn.Flatten())
        size = channels * columns * rows
        for out in config.dense:
            layers += [nn.Linear(size, out), nn.LeakyReLU()]
            size = out

        def norm() -> list[nn.Module]:
            return [nn.LayerNorm(width)] if normalise else []

        self.depth = nn.Sequential(*layers, nn.Linear(size, width), *norm())
        self.state = nn.Sequential(nn.Linear(state_size, width), *norm())
        self.goal = nn.Sequential(nn.Linear(goal_size, width), *norm())
        self.join = nn.Sequential(nn.LayerNorm(width), nn.LeakyReLU())
        self.cell = nn.GRUCell(width, width)
        self.head = nn.Linear(width, 4)
        with torch.no_grad():
            self.head.weight.mul_(0.1)
            self.head.bias.zero_()

    def forward(self, image: Tensor, state: Tensor, goal: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        told = self.state(state) + self.goal(goal)
        # Without the instructions, bfloat16 is many times slower than float32.
        halved = self.halved and self.training and (image.is_cuda or torch.cpu._is_avx512_bf16_supported())
        with torch.autocast(image.device.type, torch.bfloat16) if halved else nullcontext():
            hidden = self.cell(self.join(self.depth(image) + told), hidden).float()
        return self.head(hidden), hidden


class PaperNetwork(nn.Module):
    """The paper's network: it works in the start frame, with unbounded thrust and a sigmoid for yaw."""

    def __init__(self, config: NetworkConfig, camera: Camera) -> None:
        super().__init__()
        self.config, self.camera, self.hidden_size = config, camera, config.width
        self.trunk = Trunk(config, 7, 4, normalise=True)
        with torch.no_grad():
            self.trunk.head.bias[2] = GRAVITY

    def forward(self, depth: Tensor, state: Tensor, goal: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        # The contract allows either sign of the quaternion.
        state = torch.cat([torch.where(state[:, :1] < 0, -state[:, :4], state[:, :4]), state[:, 4:]], 1)
        image = pool_inverse_depth(depth, self.config.grid, self.camera)
        out, hidden = self.trunk(image, state, torch.cat(encode_goal(goal, self.config.goal_gain), 1), hidden)
        return torch.cat([out[:, :3], math.tau * out[:, 3:].sigmoid() - math.pi], 1), hidden


def quadratic_forms() -> Tensor:
    """Takes the 16 products of a quaternion's w, x, y, z to the level heading (2) and the body's z axis (3).

    The heading is at right angles to the body's y axis, which undoes equation 6.
    """
    forms = torch.zeros(5, 4, 4)
    forms[0] = torch.diag(torch.tensor([1.0, -1, 1, -1]))
    forms[1, 0, 3], forms[1, 1, 2] = 2, -2
    forms[2, 1, 3], forms[2, 0, 2] = 2, 2
    forms[3, 2, 3], forms[3, 0, 1] = 2, -2
    forms[4] = torch.diag(torch.tensor([1.0, -1, -1, 1]))
    return forms.flatten(1).T.contiguous()


def heading_and_up(attitude: Tensor, forms: Tensor) -> tuple[Tensor, Tensor]:
    """The yaw (N, 1) and the body's z axis (N, 3) of quaternions, given the `quadratic_forms` on their device."""
    axes = (attitude[:, :, None] * attitude[:, None]).flatten(1) @ forms
    return torch.atan2(axes[:, 1:2], axes[:, :1] + 1e-12), axes[:, 2:]


class HeadingNetwork(nn.Module):
    """The default network. It works in the level heading frame, so that it need not learn each compass direction.

    An output of zero is a hover, thrust is bounded, and yaw is a bounded change from the present heading.
    """

    forms: Tensor
    reach: Tensor
    hover: Tensor

    def __init__(self, config: NetworkConfig, camera: Camera) -> None:
        super().__init__()
        self.config, self.camera, self.hidden_size = config, camera, config.width
        self.recall = Recall(config.grid, camera, config.recall_hz) if config.recall_hz else None
        self.hidden_size += self.recall.size if self.recall else 0
        self.trunk = Trunk(config, 6, 5, normalise=False, channels=2 if self.recall else 1)
        self.register_buffer("forms", quadratic_forms(), persistent=False)
        self.register_buffer("reach", torch.tensor([12.0, 12.0, 7.0, 0.8]), persistent=False)
        self.register_buffer("hover", torch.tensor([0.0, 0.0, GRAVITY, 0.0]), persistent=False)

    def forward(self, depth: Tensor, state: Tensor, goal: Tensor, hidden: Tensor) -> tuple[Tensor, Tensor]:
        (yaw, up_s), goal = heading_and_up(state[:, :4].detach(), self.forms), goal.detach()
        cos, sin, zero = yaw.cos(), yaw.sin(), torch.zeros_like(yaw)
        to_start = torch.cat([cos, -sin, zero, sin, cos, zero, zero, zero, zero + 1], 1).reshape(-1, 3, 3)
        command_s, nearness = encode_goal(goal, self.config.goal_gain)
        # The factors here and below bring each input to a size of about 1.
        vectors_h = torch.stack([up_s * 2, state[:, 4:] * 0.4, command_s * 0.4], 1) @ to_start
        state_h, command_h = vectors_h.flatten(1).split(6, 1)
        goal_h = torch.cat([command_h, nearness, goal[:, 3:] * 0.2], 1)
        inverse = pool_inverse_depth(depth, self.config.grid, self.camera)
        if self.recall:
            hidden, memory = hidden.split([self.config.width, self.recall.size], 1)
            inverse, surprise, memory = self.recall(inverse, state.detach(), memory.detach())
            image = torch.cat([inverse * 3 - 0.8, (surprise * 10).clamp(-2, 2)], 1)
            out, hidden = self.trunk(image, state_h, goal_h, hidden)
            hidden = torch.cat([hidden, memory], 1)
        else:
            out, hidden = self.trunk(inverse * 3 - 0.8, state_h, goal_h, hidden)
        thrust_h, turn = torch.addcmul(self.hover, out.tanh(), self.reach).split(3, 1)
        yaw = yaw + turn
        yaw = yaw - math.tau * (yaw.detach() / math.tau).round()
        return torch.cat([(to_start * thrust_h[:, None]).sum(2), yaw], 1), hidden


def resolve(name: str) -> Any:
    """The object that a setting names as `module:name`."""
    try:
        return pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(
            f"cannot import {name!r} ({error}): give module:name, with the module on PYTHONPATH"
        ) from error


def build_network(config: NetworkConfig, camera: Camera) -> Any:
    """A module with a `hidden_size` that takes depth, state, goal and hidden to action and hidden."""
    return resolve(config.factory)(config, camera)
