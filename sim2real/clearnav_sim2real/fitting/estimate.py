"""A measured quantity, and intervals that allow for a flight's errors being alike from one instant to the next."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

LEAST_BLOCKS = 4


@dataclass(frozen=True)
class Estimate:
    value: float = math.nan
    error: float = math.inf
    """Half of the 95 % interval."""
    doubt: str = ""
    """Why the value cannot be used, and what to fly. Empty if it can."""


class Trace(NamedTuple):
    """What a plot shows of a fit: columns by name, against `x`."""

    x: np.ndarray
    lines: dict[str, np.ndarray]


def block_numbers(times: list[np.ndarray], seconds: float) -> np.ndarray:
    """For the samples of several stretches, the number of the block of about `seconds` that each falls in."""
    blocks, first = [], 0
    for each in times:
        count = max(round(np.ptp(each) / seconds), 1)
        blocks.append(first + np.arange(len(each)) * count // len(each))
        first += count
    return np.concatenate(blocks)


def block_sums(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values, np.flatnonzero(np.diff(blocks, prepend=-1)))


def jackknife(jacobian: np.ndarray, residuals: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Each parameter's 95 % error in a least-squares fit, from how far it moves as each block is left out."""
    scale = np.maximum(np.linalg.norm(jacobian, axis=0), 1e-30)
    jacobian = jacobian / scale
    normal = block_sums(jacobian[:, :, None] * jacobian[:, None, :], blocks)
    slopes = block_sums(jacobian * residuals[:, None], blocks)
    if (count := len(slopes)) < LEAST_BLOCKS:
        return np.full(len(scale), math.inf)
    rest = normal.sum(0) - normal + 1e-10 * np.eye(len(scale))
    moves = np.linalg.solve(rest, (slopes - slopes.mean(0))[:, :, None])[:, :, 0]
    return stdtrit(count - 1, 0.975) * np.sqrt(count - 1) * moves.std(0) / scale
