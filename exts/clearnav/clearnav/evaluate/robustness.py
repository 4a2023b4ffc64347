"""How a policy's flights fare as faults grow, and the speed up to which it can be trusted."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, cast

import numpy as np

from clearnav.evaluate.flights import Conditions, fly_suite
from clearnav.evaluate.statistics import rate_interval
from clearnav.evaluate.suites import Scenario
from clearnav.frames import GRAVITY
from clearnav.policy import Policy
from clearnav.sim.flight import ENDS
from clearnav.sim.settings import QUEUE
from clearnav.vehicle import Vehicle

FORMAT = 1
HOVER = np.array([0, 0, GRAVITY, 0], np.float32)
TOGETHER_SHARE = 8
"""The speed limit rests on the flights with all faults together, so there are this many times as many."""
LEAST_SUCCESS = 90.0


@dataclass(frozen=True)
class Faults:
    """On top of the vehicle's own."""

    delay: float = 0.0
    thrust_error: float = 0.0
    """As a share of the thrust: too much in half of the flights, and too little in the others."""
    wind: float = 0.0
    depth_holes: float = 0.0
    odometry_drift: float = 0.0
    """As a share of the distance flown, in a direction that each flight keeps to."""


class Axis(NamedTuple):
    label: str
    scale: float
    """From a level to the label's unit."""
    levels: tuple[float, ...]


AXES = {
    "delay": Axis("more delay, ms", 1000, (0.04, 0.08, 0.16)),
    "thrust_error": Axis("thrust error, %", 100, (0.1, 0.2, 0.3)),
    "wind": Axis("wind, m/s", 1, (3, 6, 12)),
    "depth_holes": Axis("more depth holes, %", 100, (0.15, 0.3, 0.6)),
    "odometry_drift": Axis("odometry drift, % of distance", 100, (0.02, 0.04, 0.06)),
}
TOGETHER = Faults(delay=0.02, thrust_error=0.05, wind=2.0, depth_holes=0.05, odometry_drift=0.01)
"""What an ordinary day may add to a vehicle file."""


class Impaired:
    """A policy behind drifting odometry, whose commands come late and are followed with the wrong thrust.

    What each flight has to remember rides in extra columns of the hidden state.
    """

    def __init__(self, policy: Policy, faults: Faults, late_steps: int = 0) -> None:
        self.name, self.camera, self.control_hz = policy.name, policy.camera, policy.control_hz
        self._policy, self._faults = policy, faults
        self.hidden_size = policy.hidden_size + 6 + 4 * late_steps

    def act(
        self, depth: np.ndarray, state: np.ndarray, goal: np.ndarray, hidden: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        own, direction, drift, waiting = np.split(hidden.copy(), self._policy.hidden_size + np.array([0, 3, 6]), 1)
        for i in np.flatnonzero(~direction.any(1)):  # seeded by the flight's first goal, whatever batch it is in
            drawn = np.random.default_rng(goal[i, :3].view(np.uint32)).standard_normal(3)
            direction[i] = drawn / np.linalg.norm(drawn)
        slip = self._faults.odometry_drift * np.linalg.norm(state[:, 4:], axis=1, keepdims=True) * direction
        drift += slip / self.control_hz
        state, goal = state.copy(), goal.copy()
        state[:, 4:] += slip
        goal[:, :3] -= drift
        action, own = self._policy.act(depth, state, goal, np.ascontiguousarray(own))
        queue = np.hstack([waiting, action - HOVER])
        action = queue[:, :4] + HOVER
        action[:, :3] *= 1 + self._faults.thrust_error * np.sign(direction[:, 1:2])
        return action, np.hstack([own, direction, drift, queue[:, 4:]])


def impair(policy: Policy, vehicle: Vehicle, faults: Faults) -> tuple[Policy, Conditions]:
    """What to give `fly_suite`."""
    delay = vehicle.delay + faults.delay
    late_steps = max(math.ceil(delay * policy.control_hz - QUEUE), 0)  # more than the simulator can hold
    holes = min(vehicle.depth_holes + faults.depth_holes, 1)
    vehicle = replace(vehicle, delay=delay - late_steps / policy.control_hz, depth_holes=holes)
    return cast(Policy, Impaired(policy, faults, late_steps)), Conditions(vehicle, faults.wind)


def _cell(speed: float, results: np.ndarray) -> dict[str, Any]:
    cell: dict[str, Any] = {"speed": speed, "flights": len(results)}
    for end in ENDS:
        hits, name = results["outcome"] == end, end.name.lower()
        cell |= {f"{name}_pct": 100 * float(hits.mean()), f"{name}_interval": rate_interval(hits)}
    return cell | {"mean_speed": float(np.mean(results["path"] / results["seconds"]))}


def speed_limit(cells: Sequence[dict[str, Any]], most_collisions: float) -> tuple[float | None, str]:
    """The highest speed that passes, as do all below it, and why it is no higher."""
    limit = None
    for cell in sorted(cells, key=lambda cell: cell["speed"]):
        at, collided, high = f"at {cell['speed']:g} m/s", cell["collision_pct"], cell["collision_interval"][1]
        if collided > most_collisions:
            return limit, f"{at}, {collided:.1f} % of flights collide"
        if cell["success_pct"] < LEAST_SUCCESS:
            return limit, f"{at}, only {cell['success_pct']:.1f} % of flights arrive"
        if high > most_collisions:
            return limit, f"{at}, {cell['flights']} flights cannot rule out {high:.1f} % of collisions (see --flights)"
        limit = cell["speed"]
    return limit, "no higher speed was tried"


def sweep(
    policy: Policy,
    vehicle: Vehicle,
    scenario: Scenario,
    speeds: Sequence[float],
    flights: int,
    most_collisions: float,
    device: str = "cpu",
    advance: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """Fly the same flights at each speed: without faults, with each at each level, and with a little of all."""
    seed, speeds = scenario.seeded_as or scenario.name, sorted(set(speeds))
    scenarios = [replace(scenario, name=repr(speed), speeds=(speed, speed), seeded_as=seed) for speed in speeds]
    total = flights * (1 + TOGETHER_SHARE + sum(len(axis.levels) for axis in AXES.values()))

    def fly(faults: Faults, count: int = flights) -> list[dict[str, Any]]:
        pilot, conditions = impair(policy, vehicle, faults)
        flown = fly_suite(pilot, scenarios, count, device, conditions, lambda share: advance(share * count / total))
        return [_cell(speed, flown[each.name]) for speed, each in zip(speeds, scenarios, strict=True)]

    together, nominal = fly(TOGETHER, flights * TOGETHER_SHARE), fly(Faults())
    limit, reason = speed_limit(together, most_collisions)
    return {
        "format": FORMAT,
        "policy": policy.name,
        "scenario": scenario.name,
        "speed_limit": limit,
        "reason": reason,
        "most_collisions_pct": most_collisions,
        "together": together,
        "nominal": nominal,
        "faults": {
            name: [{"level": level, "speeds": fly(Faults(**{name: level}))} for level in axis.levels]
            for name, axis in AXES.items()
        },
    }
