"""A steady supply of fresh scenes and flights: the empty arena first, then clutter."""

from collections import deque
from collections.abc import Iterable

import numpy as np

from clearnav.errors import InputError
from clearnav.learn.config import TrainConfig
from clearnav.sim.bank import SceneBank
from clearnav.sim.flight import draw_flights
from clearnav.world import generators, props
from clearnav.world.course import Course, Purpose
from clearnav.world.route import grid_shape
from clearnav.world.scan import ScanSource
from clearnav.world.scan.courses import Courses
from clearnav.world.scan.load import load_scan

OPEN_SCENES = 12
"""New flights begin in the newest this many scenes."""
SLOTS = 32
MOST_NEW_SCENES = 2
"""In one iteration, so that making them keeps up with any number of vehicles."""
STARTS = 128
LEGS = 4
"""Flights planned for each vehicle in one rollout. A vehicle that ends them all flies them again."""
SCAN_HEADROOM = 1.6
"""Flights in a scan are commanded up to this many times the speed that it is scored at."""


def scan_courses(config: TrainConfig) -> Courses | None:
    """Courses in the user's scene, if the run has one."""
    if not (wanted := config.curriculum.scan):
        return None
    scan = load_scan(ScanSource(**wanted.source))
    if scan.digest != wanted.digest:
        raise InputError(f"{scan.name} has changed since the run began: put it back, or start a new run")
    return Courses(scan, config.plant.radius, Purpose.TRAINING)


class SceneSupply:
    """Keeps a bank of training scenes, and replaces those that no vehicle is in."""

    def __init__(self, config: TrainConfig, rng: np.random.Generator, device: str, cluttered: bool) -> None:
        self._config, self._rng, self._cluttered, self._credit = config, rng, cluttered, 0.0
        grid = grid_shape(generators.LARGEST_STAGE, config.curriculum.route_cell)
        shapes, meshes, self._scanned = generators.MOST_SHAPES, props.meshes(), scan_courses(config)
        if self._scanned:
            scan = self._scanned.scan
            shapes, meshes = max(shapes, len(scan.scene.shapes)), [*meshes, *scan.meshes]
            grid = tuple(map(max, grid, scan.grid))
        self.bank = SceneBank(SLOTS, shapes, meshes, grid, device)
        self._open: deque[np.ndarray] = deque(maxlen=OPEN_SCENES)
        self._ready: list[Course] = []
        self._make(OPEN_SCENES if cluttered else 2)
        self.renew(())

    def _make(self, count: int) -> None:
        plan, radius = self._config.curriculum, self._config.plant.radius
        generator = plan.families.draw if self._cluttered else generators.arena
        while len(self._ready) < count:
            if self._scanned and self._cluttered and self._rng.random() < plan.scan_share:
                self._ready.append(self._scanned.draw(self._rng, STARTS))
            else:
                self._ready.append(
                    generators.draw_course(self._rng, generator, STARTS, plan.route_cell, radius, plan.route_slowest)
                )

    def prepare(self, steps: int, cluttered: bool) -> None:
        """Make the scenes that `steps` more steps have earned, or a new stage's whole set, on the host."""
        count, self._credit = divmod(self._credit + steps / self._config.curriculum.steps_per_scene, 1)
        count = min(count, MOST_NEW_SCENES)
        if cluttered != self._cluttered:
            self._cluttered, self._ready, count = cluttered, [], OPEN_SCENES
        self._make(int(count))

    def renew(self, busy: Iterable[int]) -> None:
        """Open the prepared scenes, in slots that are neither open nor `busy` with a vehicle."""
        plant, plan = self._config.plant, self._config.curriculum
        taken = {*busy, *(flights["slot"][0] for flights in self._open)}
        for slot in [slot for slot in range(SLOTS) if slot not in taken][: len(self._ready)]:
            course = self._ready.pop()
            self.bank.put(slot, course.scene, course.route)
            speeds = plan.speeds
            if self._scanned and course.scene is self._scanned.scan.scene:
                speeds = (speeds[0], float(np.clip(SCAN_HEADROOM * self._scanned.scan.speeds[1], *speeds)))
            self._open.append(draw_flights(self._rng, plant, course, slot, speeds, plan.time_limit))

    def draw(self, vehicles: int, legs: int = LEGS) -> np.ndarray:
        """(vehicles, legs) flights in the open scenes."""
        scenes, starts = (self._rng.integers(size, size=(vehicles, legs)) for size in (len(self._open), STARTS))
        return np.stack(self._open)[scenes, starts]
