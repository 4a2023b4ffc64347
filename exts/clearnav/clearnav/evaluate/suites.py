"""The suites: fixed scenes and flights, the same for every policy."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from clearnav.errors import InputError
from clearnav.sim.flight import draw_flights
from clearnav.sim.settings import Plant
from clearnav.world.course import Course, Purpose, bearings, stream
from clearnav.world.scene import Scene, Shape, box, rotation, sphere
from clearnav.world.solids import distances

FLIGHTS = 128
FLIGHTS_PER_SCENE = 8
MOST_FLIGHTS = 100_000
TIME_LIMIT = 30.0
PLANT = Plant()
GOAL_W = (0.0, 0.0, 1.5)
KEEP_OUT = 1.0
"""No obstacle's surface is nearer than this to a start or the goal, m."""


@dataclass(frozen=True)
class Scenario:
    name: str
    draw_course: Callable[[np.random.Generator], Course]
    """Makes one scene with `FLIGHTS_PER_SCENE` starts."""
    speeds: tuple[float, float]
    purpose: Purpose = Purpose.SUITE

    def build(self, first: int, count: int, plant: Plant = PLANT) -> tuple[list[Course], np.ndarray]:
        """Scenes `first` onwards, and `count` `Flight` records in them. A flight depends only on its number."""
        courses, flights = [], []
        for slot in range(math.ceil(count / FLIGHTS_PER_SCENE)):
            rng = stream(self.purpose, zlib.crc32(self.name.encode()), first + slot)
            courses.append(self.draw_course(rng))
            flights.append(draw_flights(rng, plant, courses[-1], slot, self.speeds, TIME_LIMIT))
        return courses, np.concatenate(flights)[:count]


def _obstacle(rng: np.random.Generator, is_sphere: bool, sigma: float) -> Shape:
    x, y = rng.normal(0, sigma, 2)
    if is_sphere:
        return sphere((x, y, rng.uniform(0.5, 3)), rng.uniform(0.6, 1.8))
    tilt = math.radians(15)
    turned = rotation(rng.uniform(-math.pi, math.pi), rng.uniform(-tilt, tilt), rng.uniform(-tilt, tilt))
    # Long enough to meet both floor and ceiling at any tilt.
    return box((x, y, 2.5), (rng.uniform(0.6, 1.2), rng.uniform(0.6, 1.2), 6.2), turned)


def _blob(count: int, length: float, spheres: float, spread: tuple[float, float], rng: np.random.Generator) -> Course:
    """A Gaussian blob of obstacles round the goal, and starts on a circle of diameter `length`."""
    angles, heights = rng.uniform(-math.pi, math.pi, FLIGHTS_PER_SCENE), rng.uniform(1, 2, FLIGHTS_PER_SCENE)
    starts_w = np.stack([length / 2 * np.cos(angles), length / 2 * np.sin(angles), heights], axis=1)
    sigma, shapes = rng.uniform(*spread), []
    pending = [i < round(spheres * count) for i in range(count)]
    while pending:
        drawn = [_obstacle(rng, is_sphere, sigma) for is_sphere in pending]
        clear = distances(drawn, [*starts_w, GOAL_W]).min(1) >= KEEP_OUT
        shapes += [shape for shape, kept in zip(drawn, clear, strict=True) if kept]
        pending = [is_sphere for is_sphere, kept in zip(pending, clear, strict=True) if not kept]
    headings = bearings(starts_w, GOAL_W) + rng.normal(0, 0.2, FLIGHTS_PER_SCENE)
    return Course(Scene(tuple(shapes)), GOAL_W, starts_w, headings)


def _static(
    name: str,
    count: int = 30,
    length: float = 25,
    speeds: tuple[float, float] = (3, 6),
    spheres: float = 0.33,
    spread: tuple[float, float] = (6, 7),
) -> Scenario:
    return Scenario(name, partial(_blob, count, length, spheres, spread), speeds)


def static() -> list[Scenario]:
    """A reconstruction of the 18 scenarios of the paper's Table I."""
    return [
        _static("baseline"),
        _static("baseline_reseed"),
        _static("sparse", 10),
        _static("very_sparse", 5),
        _static("dense", 60),
        _static("very_dense", 80),
        _static("spheres_heavy", spheres=0.7),
        _static("pure_spheres", spheres=0.95),
        _static("cubes_heavy", spheres=0.1),
        _static("pure_cubes", spheres=0),
        _static("short_dist", 20, 15, spread=(4, 5)),
        _static("tight_arena", 12, 10, (3, 5), spread=(3, 4)),
        _static("slow_targets", speeds=(1.5, 3)),
        _static("ultra_slow", speeds=(0.5, 1.5)),
        _static("fast_targets", speeds=(5, 8)),
        _static("ultra_fast", speeds=(7, 10)),
        _static("clustered", 40, spheres=0.5, spread=(4, 5)),
        _static("tight_cluster", 50, spheres=0.5, spread=(3, 4)),
    ]


def validation() -> list[Scenario]:
    """Held-out scenes of each training family. Tune on these, and leave the other suites for reporting."""
    from clearnav.world import generators  # loads trimesh, which the other suites can do without

    draw = partial(generators.draw_course, starts=FLIGHTS_PER_SCENE, cell=0.4, radius=0.3)
    return [
        Scenario(family.__name__, partial(draw, generator=family), (1, 8), Purpose.VALIDATION)
        for family in generators.CLUTTER
    ]


SUITES = {"static": static, "validation": validation}


def suite(name: str) -> list[Scenario]:
    if name not in SUITES:
        raise InputError(f"unknown suite {name!r}: choose from {', '.join(SUITES)}")
    return SUITES[name]()
