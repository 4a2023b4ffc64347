"""Flying a suite's flights in Isaac Lab."""

import io
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium
import numpy as np
import torch
from isaaclab.app import launch_simulation
from isaaclab_tasks.utils import resolve_task_config

from clearnav.evaluate.flights import WITNESSED, Conditions, act, witnessed
from clearnav.evaluate.report import Replay
from clearnav.evaluate.suites import Scenario
from clearnav.evaluate.tape import Tape
from clearnav.evaluate.witness import Witness
from clearnav.policy import Policy
from clearnav.world.course import Course
from clearnav_tasks import TASK
from clearnav_tasks.config import NavigateEnvCfg
from clearnav_tasks.mission import Mission

VEHICLES = {"cpu": 24, "cuda": 512}
"""How many fly at once. Each is rendered until the last has finished, which a CPU can ill afford."""
MOST_SCENES = 400
"""In one world, whose farthest scenes must stay where float32 is fine enough."""
REPLAYS = {"collision": 14, "timeout": 7, "success": 3}
"""Of the flights that end in each way, the first so many are kept for the report."""


def configure(device: str, physics: str | None = None, renderer: str | None = None) -> NavigateEnvCfg:
    """The task's config with these presets, or else the defaults."""
    chosen = [f"{kind}={name}" for kind, name in {"physics": physics, "renderer": renderer}.items() if name]
    config, _ = resolve_task_config(TASK, None, overrides=chosen)
    config.sim.device, config.seed = device, 0
    return config


@contextmanager
def launched(config: NavigateEnvCfg) -> Iterator[None]:
    """Run what the config needs, without a window. Isaac Sim ends the process on the way out."""
    with launch_simulation(config, {"device": config.sim.device}):
        yield


def make(config: NavigateEnvCfg, mission: Mission) -> Any:
    """The environment, without Isaac Lab's account of building it. Call it while `launched`."""
    with redirect_stdout(io.StringIO()), warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)
        return gymnasium.make(TASK, cfg=config.copy(), mission=mission).unwrapped


def share_out(flights: np.ndarray, moving: Sequence[bool], vehicles: int) -> list[list[int]]:
    """The numbers of each vehicle's flights, so that all finish at about the same time.

    A scene that is `moving` gets a vehicle to itself.
    """
    seconds = 1 + np.linalg.norm(flights["goal_w"] - flights["start_w"], axis=1) / flights["speed"]
    still = np.flatnonzero(~np.array(moving)[flights["slot"]])
    # More vehicles would only wait for the longest flight.
    count = min(vehicles, int(seconds[still].sum() / seconds.max()) + 1) if len(still) else 0
    shares: list[list[int]] = [[] for _ in range(count)]
    loads = np.zeros(count)
    for number in still[np.argsort(-seconds[still], kind="stable")]:
        shares[loads.argmin()].append(number)
        loads[loads.argmin()] += seconds[number]
    shares += [list(np.flatnonzero(flights["slot"] == slot)) for slot in np.flatnonzero(moving)]
    return [share for share in shares if share]


def fly_in_isaac_lab(
    config: NavigateEnvCfg,
    policy: Policy,
    courses: list[Course],
    flights: np.ndarray,
    conditions: Conditions,
    advance: Callable[[int], object] = lambda flights: None,
    keep: Callable[[int, Replay], object] | None = None,
) -> np.ndarray:
    """A `WITNESSED` record for each flight, whose number and replay go to `keep`. Call it while `launched`."""
    assert conditions.vehicle
    moving = [bool(course.scene.movers) for course in courses]
    shares = share_out(flights, moving, VEHICLES[config.sim.device.partition(":")[0]])
    # A vehicle that has finished goes round its flights again, unscored.
    legs = flights[np.array([np.resize(share, max(2, *map(len, shares))) for share in shares])]
    mission = Mission(courses, legs, policy.camera, policy.control_hz, conditions.vehicle, conditions.plant)
    results, hidden = np.zeros(len(flights), WITNESSED), np.zeros((len(shares), policy.hidden_size), np.float32)
    with make(config, mission) as env:
        seen, _ = env.reset()
        tape = Tape(witness := Witness(env.flying, policy.camera))
        while any(shares):
            witness.note()
            if keep:
                busy = np.flatnonzero(list(map(len, shares)))
                tape.note(busy, seen["policy"].cpu().numpy()[busy])
            action, hidden = act(policy, *(seen[name].cpu().numpy() for name in ("policy", "state", "goal")), hidden)
            seen, _, terminated, truncated, _ = env.step(torch.from_numpy(action))
            ended = np.flatnonzero((terminated | truncated).cpu())
            hidden[ended] = 0
            for vehicle, result in zip(ended, witnessed(witness, ended), strict=True):
                if shares[vehicle]:
                    results[number := shares[vehicle].pop(0)] = result
                    if keep:
                        keep(number, tape.cut(int(vehicle), "", flights[number], result))
                    advance(1)
    return results


def fly_suite(
    config: NavigateEnvCfg,
    policy: Policy,
    scenarios: Sequence[Scenario],
    flights: int,
    conditions: Conditions,
    advance: Callable[[float], object] = lambda share: None,
    replays: list[Replay] | None = None,
) -> dict[str, np.ndarray]:
    """The `WITNESSED` records of the flights that `clearnav eval` flies, some of which are added to `replays`.

    Call it while `launched`.
    """

    def keep(numbers: np.ndarray, number: int, replay: Replay) -> None:
        assert replays is not None
        if sum(each.outcome == replay.outcome for each in replays) < REPLAYS[replay.outcome]:
            scenario, flight = divmod(numbers[number], flights)
            replays.append(replace(replay, title=f"{scenarios[scenario].name} {flight}"))

    courses: list[Course] = []
    plans = []
    for scenario in scenarios:
        own, plan = scenario.build(0, flights, conditions.plant)
        plan["slot"] += len(courses)
        courses += own
        plans.append(plan)
    plan = np.concatenate(plans)
    results = np.zeros(len(plan), WITNESSED)
    # Movers slow the physics of every vehicle in their world, so their scenes get worlds of their own.
    moving = np.array([bool(course.scene.movers) for course in courses])
    for group in (np.flatnonzero(~moving), np.flatnonzero(moving)):
        for slots in np.split(group, range(MOST_SCENES, len(group), MOST_SCENES)) if len(group) else ():
            chosen = np.isin(plan["slot"], slots)
            part = plan[chosen]
            part["slot"] = np.searchsorted(slots, part["slot"])
            results[chosen] = fly_in_isaac_lab(
                config,
                policy,
                [courses[slot] for slot in slots],
                part,
                conditions,
                lambda done: advance(done / len(plan)),
                None if replays is None else partial(keep, np.flatnonzero(chosen)),
            )
    return dict(zip((scenario.name for scenario in scenarios), np.split(results, len(scenarios)), strict=True))
