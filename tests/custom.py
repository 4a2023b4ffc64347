"""Cost terms and a network from outside the package."""

import torch
from torch import nn


def low_flight(flown, config):
    return (flown.pos_w[..., 2] - 1.0).square()


def poison(flown, config):
    """Finite, with a gradient that is not."""
    return (flown.vel_w[..., 0] * 0).sqrt()


class Reflex(nn.Module):
    hidden_size = 1

    def __init__(self, config, camera):
        super().__init__()
        self.gain = nn.Linear(11, 4)

    def forward(self, depth, state, goal, hidden):
        return self.gain(torch.cat([state, goal], 1)) + torch.tensor([0, 0, 9.81, 0]), hidden + 1
