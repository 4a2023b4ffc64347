"""The paper's static scenes: a Gaussian blob of spheres and pillars round the goal."""

import math

import numpy as np

from clearnav.world.course import Course, bearings
from clearnav.world.scene import Scene, Shape, Vec3, box, rotation, sphere
from clearnav.world.solids import distances

FLIGHTS_PER_SCENE = 8
GOAL_W = (0.0, 0.0, 1.5)
KEEP_OUT = 1.0
"""No obstacle's surface is nearer than this to a start or the goal, m."""


def obstacle(rng: np.random.Generator, is_sphere: bool, x: float, y: float) -> Shape:
    if is_sphere:
        return sphere((x, y, rng.uniform(0.5, 3)), rng.uniform(0.6, 1.8))
    tilt = math.radians(15)
    turned = rotation(rng.uniform(-math.pi, math.pi), rng.uniform(-tilt, tilt), rng.uniform(-tilt, tilt))
    # Long enough to meet both floor and ceiling at any tilt.
    return box((x, y, 2.5), (rng.uniform(0.6, 1.2), rng.uniform(0.6, 1.2), 6.2), turned)


def ring(rng: np.random.Generator, diameter: float) -> np.ndarray:
    """Starts on a circle round the origin, 1 to 2 m up."""
    angles, heights = rng.uniform(-math.pi, math.pi, FLIGHTS_PER_SCENE), rng.uniform(1, 2, FLIGHTS_PER_SCENE)
    return np.stack([diameter / 2 * np.cos(angles), diameter / 2 * np.sin(angles), heights], axis=1)


def facing(rng: np.random.Generator, scene: Scene, starts_w: np.ndarray, goal_w: Vec3 = GOAL_W) -> Course:
    """The course whose starts about face its goal."""
    return Course(scene, goal_w, starts_w, bearings(starts_w, goal_w) + rng.normal(0, 0.2, len(starts_w)))


def fixtures(
    rng: np.random.Generator, count: int, spheres: float, spread: tuple[float, float], starts_w: np.ndarray
) -> list[Shape]:
    sigma, shapes = rng.uniform(*spread), []
    pending = [i < round(spheres * count) for i in range(count)]
    while pending:
        drawn = [obstacle(rng, is_sphere, *rng.normal(0, sigma, 2)) for is_sphere in pending]
        clear = distances(drawn, [*starts_w, GOAL_W]).min(1) >= KEEP_OUT
        shapes += [shape for shape, kept in zip(drawn, clear, strict=True) if kept]
        pending = [is_sphere for is_sphere, kept in zip(pending, clear, strict=True) if not kept]
    return shapes


def blob(count: int, length: float, spheres: float, spread: tuple[float, float], rng: np.random.Generator) -> Course:
    starts_w = ring(rng, length)
    return facing(rng, Scene(tuple(fixtures(rng, count, spheres, spread, starts_w))), starts_w)
