"""A steady supply of fresh scenes and flights: the empty arena first, then clutter."""

from collections import deque

import numpy as np

from clearnav.learn.config import TrainConfig
from clearnav.sim.bank import SceneBank
from clearnav.sim.flight import draw_flights
from clearnav.world import generators, props
from clearnav.world.route import grid_shape

OPEN_SCENES = 12
"""New flights begin in the newest this many scenes."""
SLOTS = 32
STARTS = 128
LEGS = 4
"""Flights planned for each vehicle in one rollout. A vehicle that ends them all flies them again."""


class SceneSupply:
    """Keeps a bank of training scenes, and replaces those that no vehicle is in."""

    def __init__(self, config: TrainConfig, rng: np.random.Generator, device: str, cluttered: bool) -> None:
        self._config, self._rng, self._cluttered, self._credit = config, rng, cluttered, 0.0
        grid = grid_shape(generators.LARGEST_STAGE, config.curriculum.route_cell)
        self.bank = SceneBank(SLOTS, generators.MOST_SHAPES, props.meshes(), grid, device)
        self._open: deque[np.ndarray] = deque(maxlen=OPEN_SCENES)
        self._add(OPEN_SCENES if cluttered else 2, set())

    def _add(self, count: int, busy: set[int]) -> None:
        config, plan = self._config, self._config.curriculum
        taken = busy | {int(flights["slot"][0]) for flights in self._open}
        generator = generators.clutter if self._cluttered else generators.arena
        for slot in [slot for slot in range(SLOTS) if slot not in taken][:count]:
            course = generators.draw_course(self._rng, generator, STARTS, plan.route_cell, config.plant.radius)
            self.bank.put(slot, course.scene, course.route)
            self._open.append(draw_flights(self._rng, config.plant, course, slot, plan.speeds, plan.time_limit))

    def renew(self, present: np.ndarray, steps: int, cluttered: bool) -> None:
        """Make the scenes that `steps` more steps have earned, sparing those of the `present` flights."""
        self._credit += steps / self._config.curriculum.steps_per_scene
        if cluttered != self._cluttered:
            self._cluttered, self._credit = cluttered, OPEN_SCENES
        count, self._credit = divmod(self._credit, 1)
        self._add(min(int(count), OPEN_SCENES), set(present["slot"].tolist()))

    def draw(self, vehicles: int, legs: int = LEGS) -> np.ndarray:
        """(vehicles, legs) flights in the open scenes."""
        scenes, starts = (self._rng.integers(size, size=(vehicles, legs)) for size in (len(self._open), STARTS))
        return np.stack(self._open)[scenes, starts]
