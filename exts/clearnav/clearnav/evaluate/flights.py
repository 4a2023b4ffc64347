"""Flying a policy through flights in Warp."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import islice

import numpy as np

from clearnav.errors import InputError
from clearnav.evaluate.suites import FLIGHTS, FLIGHTS_PER_SCENE, MOST_FLIGHTS, PLANT, Scenario
from clearnav.evaluate.witness import TESTIMONY, Witness
from clearnav.policy import Policy
from clearnav.sim.bank import SceneBank
from clearnav.sim.device import cores
from clearnav.sim.flight import Outcome
from clearnav.sim.rigid_body import RotorSimulator, plant_of
from clearnav.sim.settings import QUEUE, Plant, Rules
from clearnav.sim.simulator import Simulator
from clearnav.vehicle import Vehicle
from clearnav.world.course import Course

RESULT = np.dtype([("outcome", np.int32), ("seconds", float), ("path", float), ("least_clearance", float)])
"""What is kept of each flight, whatever flew it."""
WITNESSED = np.dtype(RESULT.descr + TESTIMONY.descr)
BATCH_PIXELS = 128 * 128 * 72
"""Flights are flown in batches of about this many pixels a step."""


@dataclass(frozen=True)
class Conditions:
    """What flies a suite: the suites' point mass, or a vehicle with its own depth sensor, in a wind."""

    vehicle: Vehicle | None = None
    wind: float = 0.0
    rotors: bool = True
    """Otherwise the vehicle is a point mass with its lags, delay and limits."""

    @property
    def plant(self) -> Plant:
        return plant_of(self.vehicle, self.wind) if self.vehicle else PLANT

    @property
    def backend(self) -> dict[str, str]:
        physics = "warp_rotors" if self.vehicle and self.rotors else "warp_point_mass"
        return {"physics": physics, "renderer": "clearnav_warp"}


POINT_MASS = Conditions()


def check_delay(policy: Policy, conditions: Conditions) -> None:
    if conditions.vehicle and conditions.vehicle.delay > (longest := QUEUE / policy.control_hz) + 1e-6:
        raise InputError(f"at {policy.name}'s {policy.control_hz:g} Hz the delay can be at most {longest:.3g} s")


def prepare(
    policy: Policy,
    courses: Sequence[Course],
    flights: np.ndarray,
    device: str = "cpu",
    conditions: Conditions = POINT_MASS,
) -> Simulator:
    """A simulator with the suites' rules, and the policy's camera and rate."""
    bank = SceneBank.of([course.scene for course in courses], device)
    check_delay(policy, conditions)
    vehicle = conditions.vehicle
    make = partial(RotorSimulator, vehicle) if vehicle and conditions.rotors else Simulator
    camera = policy.camera.within_range_of(vehicle.camera) if vehicle else policy.camera
    return make(bank, flights[:, None], camera, policy.control_hz, conditions.plant, Rules())


def act(policy: Policy, *inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`policy.act`, refusing an action that no simulator could follow."""
    action, hidden = policy.act(*inputs)
    if not np.isfinite(action).all():
        raise InputError(f"{policy.name} gave an action that is not finite")
    return action, hidden


def fly(policy: Policy, sim: Simulator) -> Iterator[np.ndarray]:
    """Fly until every flight has ended. Before each step, yields the vehicles still flying, whose views are drawn."""
    fleet, flying = sim.fleet, np.arange(sim.vehicles)
    hidden = np.zeros((sim.vehicles, policy.hidden_size), np.float32)
    actions = np.zeros((2, sim.vehicles, 4), np.float32)
    while len(flying):
        sim.look(0, flying)
        yield flying
        depth = sim.camera.depth.numpy()[: len(flying)]
        action, hidden = act(policy, depth, fleet.state.numpy()[0, flying], fleet.goal.numpy()[0, flying], hidden)
        actions[0, flying] = action
        fleet.action.assign(actions)
        sim.step(0)
        sim.rewind()
        going = fleet.status.numpy()["outcome"][0, flying] == Outcome.FLYING
        flying, hidden = flying[going], hidden[going]


def results_of(sim: Simulator) -> np.ndarray:
    """A `RESULT` record of the last flight that each vehicle ended."""
    status, results = sim.fleet.ended.numpy(), np.zeros(sim.vehicles, RESULT)
    results["seconds"] = status["age"] * sim.dt
    for name in ("outcome", "path", "least_clearance"):
        results[name] = status[name]
    return results


def witnessed(witness: Witness, vehicles: np.ndarray) -> np.ndarray:
    """A `WITNESSED` record of the flight that each of these vehicles has just ended."""
    records = np.zeros(len(vehicles), WITNESSED)
    for part in (results_of(witness.sim)[vehicles], witness.testify(vehicles)):
        records[list(part.dtype.names or ())] = part
    return records


def check_count(flights: int) -> None:
    if not 1 <= flights <= MOST_FLIGHTS:
        raise InputError(f"flights must be from 1 to {MOST_FLIGHTS:,}, not {flights}")


def fly_suite(
    policy: Policy,
    scenarios: Sequence[Scenario],
    flights: int = FLIGHTS,
    device: str = "cpu",
    conditions: Conditions = POINT_MASS,
    advance: Callable[[float], object] = lambda share: None,
) -> dict[str, np.ndarray]:
    """The `WITNESSED` records of `flights` flights in each scenario, flown on all cores.

    `advance` is told each share of the work as it is done.
    """
    check_count(flights)
    scenes = min(max(BATCH_PIXELS // (FLIGHTS_PER_SCENE * policy.camera.width * policy.camera.height), 1), 16)
    size = scenes * FLIGHTS_PER_SCENE

    def fly_batch(scenario: Scenario, first: int) -> np.ndarray:
        count = min(size, flights - first)
        sim = prepare(policy, *scenario.build(first // FLIGHTS_PER_SCENE, count, conditions.plant), device, conditions)
        witness = Witness(sim, policy.camera)
        for _ in fly(policy, sim):
            witness.note()
        advance(count / flights / len(scenarios))
        return witnessed(witness, np.arange(count))

    # Warp compiles on first use, which only one thread may do.
    trial = prepare(policy, *scenarios[0].build(0, 1, conditions.plant), device, conditions)
    list(islice(fly(policy, trial), 2))
    Witness(trial, policy.camera).note()
    pool = ThreadPoolExecutor(cores() if device == "cpu" else 1)
    try:
        # The slowest flights go first, so that no core is left alone with them at the end.
        batches = {
            scenario.name: [pool.submit(fly_batch, scenario, first) for first in range(0, flights, size)]
            for scenario in sorted(scenarios, key=lambda scenario: scenario.speeds)
        }
        return {each.name: np.concatenate([batch.result() for batch in batches[each.name]]) for each in scenarios}
    finally:
        pool.shutdown(cancel_futures=True)
