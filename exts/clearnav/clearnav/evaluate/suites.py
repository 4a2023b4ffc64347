"""The suites: fixed scenes and flights, the same for every policy."""

import math
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.evaluate.scenes import hard as hard_scenes
from clearnav.evaluate.scenes import movers
from clearnav.evaluate.scenes.blob import FLIGHTS_PER_SCENE, blob
from clearnav.evaluate.scenes.movers import Lines, orbits, swings
from clearnav.sim.flight import draw_flights
from clearnav.sim.settings import Plant
from clearnav.world.course import Course, Purpose, stream

FLIGHTS = 128
MOST_FLIGHTS = 100_000
PLANT = Plant()


@dataclass(frozen=True)
class Scenario:
    name: str
    draw_course: Callable[[np.random.Generator], Course]
    """Makes one scene with `FLIGHTS_PER_SCENE` starts."""
    speeds: tuple[float, float]
    purpose: Purpose = Purpose.SUITE
    time_limit: float = 30.0
    seeded_as: str | None = None
    """Scenarios that are seeded alike draw the same random numbers. By default each goes by its own name."""

    def build(self, first: int, count: int, plant: Plant = PLANT) -> tuple[list[Course], np.ndarray]:
        """Scenes `first` onwards, and `count` `Flight` records in them. A flight depends only on its number."""
        courses, flights = [], []
        for slot in range(math.ceil(count / FLIGHTS_PER_SCENE)):
            rng = stream(self.purpose, zlib.crc32((self.seeded_as or self.name).encode()), first + slot)
            courses.append(self.draw_course(rng))
            flights.append(draw_flights(rng, plant, courses[-1], slot, self.speeds, self.time_limit))
        return courses, np.concatenate(flights)[:count]


def _static(
    name: str,
    count: int = 30,
    length: float = 25,
    speeds: tuple[float, float] = (3, 6),
    spheres: float = 0.33,
    spread: tuple[float, float] = (6, 7),
) -> Scenario:
    return Scenario(name, partial(blob, count, length, spheres, spread), speeds)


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


def matched() -> list[Scenario]:
    """Table II: the scenes of four static scenarios, all commanded at 2 to 4 m/s."""
    scenarios = {scenario.name: scenario for scenario in static()}
    return [replace(scenarios[name], speeds=(2, 4)) for name in ("baseline", "sparse", "dense", "very_dense")]


def _moving(name: str, count: int, paths: Any, **options: Any) -> Scenario:
    return Scenario(name, partial(movers.traffic, count, paths, **options), (3, 6), time_limit=movers.TIME_LIMIT)


def _across(speed: float) -> Lines:
    return Lines(speed, run=14, across=True)


def moving(apart: bool = True) -> list[Scenario]:
    """The 11 scenarios at the top of Table III."""
    scenario = partial(_moving, apart=apart)
    return [
        scenario("slow_drift", 10, Lines(0.5)),
        scenario("crossing", 10, _across(2)),
        scenario("orbiting", 12, orbits),
        scenario("oscillating", 12, swings, spheres=0),
        scenario("dense_swarm", 18, Lines(1.3)),
        *(scenario(f"crossing_v{speed}", 10, _across(speed)) for speed in (1, 3, 4, 5)),
        scenario("swarm_fast", 18, Lines(2.5)),
        scenario("drift_fast", 10, Lines(2)),
    ]


def mixed(apart: bool = True) -> list[Scenario]:
    """The five at its foot, with fixtures among the movers."""
    scenario = partial(_moving, apart=apart)
    return [
        scenario("static_drift", 8, Lines(0.8), still=6),
        scenario("static_crossing", 8, _across(2), still=6),
        scenario("pillars_swarm", 10, Lines(1.5), still=10, still_spheres=0),
        scenario("dense_mixed", 12, Lines(1.5), still=12),
        scenario("static_orbit", 8, orbits, still=8),
    ]


def crossing(apart: bool = True) -> list[Scenario]:
    """Table IV: the same crossing traffic at 1 to 5 m/s."""
    return [
        replace(_moving(f"speed_{speed}", 10, _across(speed), apart=apart, fastest=5), seeded_as="sweep")
        for speed in range(1, 6)
    ]


def hard() -> list[Scenario]:
    """What the paper leaves out."""
    return [
        Scenario("doorways", hard_scenes.doorways, (1.5, 3)),
        Scenario("thin", hard_scenes.thin, (2, 4)),
        Scenario("large", hard_scenes.large, (3, 6)),
        Scenario("concave", hard_scenes.concave, (3, 6)),
        Scenario("open_sky", hard_scenes.open_sky, (3, 6), time_limit=60),
        Scenario("close_by", hard_scenes.close_by, (1, 4)),
        Scenario("above", hard_scenes.above, (2, 4)),
        Scenario("behind", hard_scenes.behind, (3, 6)),
    ]


def validation() -> list[Scenario]:
    """Held-out scenes of each training family. Tune on these, and leave the other suites for reporting."""
    from clearnav.world import generators  # loads trimesh, which the other suites can do without

    draw = partial(generators.draw_course, starts=FLIGHTS_PER_SCENE, cell=0.4, radius=0.3)
    return [
        Scenario(family.__name__, partial(draw, generator=family), (1, 8), Purpose.VALIDATION)
        for family in generators.FAMILIES.values()
    ]


SUITES: dict[str, Callable[..., list[Scenario]]] = {
    each.__name__: each for each in (static, matched, moving, mixed, crossing, hard, validation)
}


def suite(name: str, apart: bool = True) -> list[Scenario]:
    """`apart` keeps moving obstacles from passing through others."""
    if name not in SUITES:
        raise InputError(f"unknown suite {name!r}: choose from {', '.join(SUITES)}")
    return SUITES[name](apart) if SUITES[name] in (moving, mixed, crossing) else SUITES[name]()
