"""A course is a scene with a goal and starts. Each purpose draws its courses from a random stream of its own."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from clearnav.world.route import Route
from clearnav.world.scene import Scene, Vec3


class Purpose(IntEnum):
    TRAINING = 1
    VALIDATION = 2
    SUITE = 3
    DEMO = 4


def stream(purpose: Purpose, *keys: int) -> np.random.Generator:
    """A generator that no other purpose shares, whatever its keys: a user's seed cannot reach a suite's scenes."""
    return np.random.default_rng(np.random.SeedSequence(int(purpose), spawn_key=keys))


@dataclass(frozen=True)
class Course:
    scene: Scene
    goal_w: Vec3
    starts_w: np.ndarray
    """(starts, 3)"""
    headings: np.ndarray
    """(starts,), rad."""
    route: Route | None = None


def bearings(starts_w: np.ndarray, goal_w: Vec3) -> np.ndarray:
    """The heading that faces the goal from each start, rad."""
    return np.arctan2(goal_w[1] - starts_w[:, 1], goal_w[0] - starts_w[:, 0])
