"""Recording simulated flights for the report's replay."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from clearnav.evaluate.flights import Conditions, fly, prepare, witnessed
from clearnav.evaluate.report import Plot, Replay
from clearnav.evaluate.report.replay import FRAME_SIDE, thinned
from clearnav.evaluate.score import failure
from clearnav.evaluate.suites import FLIGHTS_PER_SCENE, Scenario
from clearnav.evaluate.witness import Witness
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.sim.referee import IDLE_SPEED

FILM_HZ = 10
MOST_FRAMES = 120
"""Of one flight. Its last second is never thinned."""


def facts_of(end: dict[str, Any]) -> dict[str, str]:
    """A flight's end, as `failure` gives it, in words."""
    facts = {"end": "{outcome} after {seconds:.1f} s".format(**end)}
    if "struck" in end:
        facts["struck"] = "{struck}, at {speed:.1f} m/s".format(**end)
        facts["obstacle in view"] = "for {in_view_pct:.0f} % of the last second".format(**end)
        angle, where = end["heading_error_deg"], "outside" if end["blind"] else "inside"
        facts["at impact"] = "hardly moving" if angle is None else f"{angle:.0f}° off, travelling {where} the view"
    return facts


class Tape:
    """Keeps what a witness notes of each vehicle's present flight, and what its camera gave."""

    def __init__(self, witness: Witness) -> None:
        self._witness = witness
        self._moments: dict[int, list[np.ndarray]] = defaultdict(list)
        self._frames: dict[int, dict[int, np.ndarray]] = defaultdict(dict)

    def note(self, vehicles: np.ndarray, depth: np.ndarray) -> None:
        """Call it after the witness's, with these vehicles' images as the policy gets them."""
        stride, skip = max(round(1 / self._witness.sim.dt / FILM_HZ), 1), -(-max(depth.shape[2:]) // FRAME_SIDE)
        images = depth[:, 0, ::skip, ::skip]
        for vehicle, moment, image in zip(vehicles, self._witness.noted(vehicles), images, strict=True):
            step = len(self._moments[vehicle])
            self._moments[vehicle].append(moment)
            if (step - 1) % stride:  # the last frame was kept only in case it was the flight's last
                self._frames[vehicle].pop(step - 1, None)
            self._frames[vehicle][step] = image.astype(np.float16)

    def cut(self, vehicle: int, title: str, flight: np.void, result: np.void) -> Replay:
        """The replay of the `Flight` that the vehicle has ended with this `WITNESSED` result."""
        moments, frames, sim = np.array(self._moments.pop(vehicle)), self._frames.pop(vehicle), self._witness.sim
        times, vel_w, steps, end = moments["time"], moments["vel_w"], np.array(list(frames)), failure(result)
        steps = np.union1d(steps[thinned(len(steps), MOST_FRAMES - FILM_HZ)], steps[-FILM_HZ:])
        angles = np.where(np.hypot(*vel_w.T[:2]) > IDLE_SPEED, np.degrees(moments["heading_error"]), np.nan)
        curves = {
            ("Speed", "m/s"): np.linalg.norm(vel_w, axis=1),
            ("Clearance", "m"): moments["clearance"],
            ("Heading off travel", "°"): angles,
        }
        return Replay(
            title,
            end["outcome"],
            times,
            moments["pose_w"][:, :3],
            vel_w,
            moments["pose_w"][:, 3:],
            flight["goal_w"],
            self._witness.camera,
            times[steps],
            [frames[step] for step in steps],
            sim.bank.scenes[int(flight["slot"])],
            sim.constants.radius,
            result["contact_w"] if result["outcome"] == Outcome.COLLISION else (),
            facts_of(end) | {"commanded": f"{flight['speed']:.1f} m/s"},
            plots=[Plot(name, "s", unit, {name: (times, values)}) for (name, unit), values in curves.items()],
        )


def fly_again(
    policy: Policy, wanted: Sequence[tuple[Scenario, int]], conditions: Conditions
) -> Iterator[tuple[Replay, dict[str, Any]]]:
    """The replay and the end of each of these scenarios' flights of these numbers."""
    built = [
        scenario.build(number // FLIGHTS_PER_SCENE, number % FLIGHTS_PER_SCENE + 1, conditions.plant)
        for scenario, number in wanted
    ]
    flights = np.concatenate([plan[-1:] for _, plan in built])
    flights["slot"] = vehicles = np.arange(len(flights))
    sim = prepare(policy, [course for (course,), _ in built], flights, "cpu", conditions)
    tape = Tape(witness := Witness(sim, policy.camera))
    for flying in fly(policy, sim):
        witness.note()
        tape.note(flying, sim.camera.depth.numpy()[: len(flying)])
    for i, ((scenario, number), result) in enumerate(zip(wanted, witnessed(witness, vehicles), strict=True)):
        yield tape.cut(i, f"{scenario.name} {number}", flights[i], result), failure(result)
