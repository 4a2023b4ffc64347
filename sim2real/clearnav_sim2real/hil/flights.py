"""A scenario's flights through a session, scored as every other flight is."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.evaluate.score import score
from clearnav.evaluate.suites import FLIGHTS_PER_SCENE, Scenario
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.sim.rigid_body import plant_of
from clearnav.vehicle import Vehicle
from clearnav_sim2real.hil.session import Session
from clearnav_sim2real.hil.stage import Stage

MOST_FLIGHTS = 1000
ROOMY = {"fence": 100.0, "above": 10.0, "below": 10.0}
"""A fence that leaves it to the referee to end a flight."""


def stages(
    policy: Policy, vehicle: Vehicle, scenario: Scenario, count: int, speed: float, wind: float = 0.0
) -> Iterator[Stage]:
    scenario = replace(scenario, speeds=(speed, speed))
    for first in range(0, count, FLIGHTS_PER_SCENE):
        (course,), flights = scenario.build(first // FLIGHTS_PER_SCENE, FLIGHTS_PER_SCENE, plant_of(vehicle, wind))
        yield from (Stage(policy, vehicle, course, flight, wind) for flight in flights[: count - first])


def log_names(log: Path | None, count: int) -> list[Path | None]:
    """`log` itself for one flight, and for more, numbered files beside it."""
    if not 1 <= count <= MOST_FLIGHTS:
        raise InputError(f"flights must be from 1 to {MOST_FLIGHTS:,}, not {count}")
    if not log:
        return [None] * count
    names = [log.with_stem(f"{log.stem}-{number + 1}") for number in range(count)] if count > 1 else [log]
    if taken := [name for name in names if name.exists()]:
        raise InputError(f"{taken[0]} exists, and a flight log is never overwritten: give another name")
    return [*names]


def fly_flights(
    session: Session,
    scenario: Scenario,
    logs: list[Path | None],
    wind: float = 0.0,
    may_set: bool = True,
    tell: Callable[[str], object] = len,
) -> dict[str, Any]:
    """One flight for each of `logs`, and what `--json` writes."""
    planned: Any = stages(session.policy, session.vehicle, scenario, len(logs), session.settings.speed, wind)
    planned = list(planned) if session.real_time else planned  # a board cannot wait while a scene is made
    external, results, faults = bool(session.relay), [], []
    session.stage = planned[0] if external else None
    session.take_off(may_set)
    for number, (stage, log) in enumerate(zip(planned, logs, strict=True), 1):
        session.line_up(stage)
        if not external:
            session.start_bridge(log)
        session.hand_over()
        result, fault = session.finish()
        results.append(result)
        faults += [{"flight": number, "fault": fault}] if fault else []
        outcome = Outcome(result["outcome"][0]).name.lower()
        tell(f"flight {number}: {outcome} after {result['seconds'][0]:.1f} s" + f" ({fault})" * bool(fault))
        if not external:
            session.end_bridge()
        elif fault:
            tell("the bridge's fault has latched, so the other flights are left out")
            break
    backend = {"physics": "warp_rotors", "renderer": "clearnav_warp"}
    scored = score(session.policy.name, "hil", backend, {scenario.name: np.concatenate(results)})
    return scored | {"speed": session.settings.speed, "setpoint": session.settings.setpoint, "faults": faults}
