"""The bridge: a state machine between a policy, a depth camera and an autopilot. docs/flying.md draws it."""

import math
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from enum import IntEnum
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from clearnav.envelope import check_trained_for
from clearnav.errors import InputError
from clearnav.frames import turned, wrapped
from clearnav.policy import Policy, hover_inputs
from clearnav.vehicle import Vehicle
from clearnav_sim2real import preflight
from clearnav_sim2real.autopilot import COMPONENT, STILL, Autopilot
from clearnav_sim2real.depth.blind import BlindZone
from clearnav_sim2real.depth.eye import Eye
from clearnav_sim2real.depth.frame import in_metres
from clearnav_sim2real.limits import ABSURD, Governor, outside
from clearnav_sim2real.link import Link, mav
from clearnav_sim2real.log import ERROR, INFO, WARNING
from clearnav_sim2real.mission import HOVERING, Mission, check_goals, goal_of
from clearnav_sim2real.recorder import Recorder, describe
from clearnav_sim2real.settings import Goal, Settings
from clearnav_sim2real.stop import Stop
from clearnav_sim2real.thinker import Thinker

LATE_ACTION, LATE_LOOP = 0.1, 0.2
"""The longest wait for the policy, and the longest gap between two steps of the bridge, s."""
LEAST_CONTROL_HZ = 10
RUNAWAY = 1.5
"""A speed this many times its limit is a fault."""
SETTLING = 2.0
"""Preflight's problems are told once they have lasted this long, s."""


class State(IntEnum):
    """Its number is the `custom_mode` of the bridge's heartbeat."""

    PREFLIGHT, STANDBY, FLYING, ARRIVED, FAULT = range(5)

    def __str__(self) -> str:
        return self.name.lower()


def check_policy(policy: Policy, settings: Settings, vehicle: Vehicle | None = None) -> None:
    if vehicle:
        check_trained_for(policy, vehicle, "this vehicle")
    if policy.control_hz < LEAST_CONTROL_HZ:
        raise InputError(f"{policy.name} steps at {policy.control_hz:g} Hz, and a flight needs {LEAST_CONTROL_HZ}")
    try:
        low, high = map(float, (policy.metadata.get("trained_on") or {}).get("speed", (0, math.inf)))
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{policy.name} has a trained_on.speed that is not two numbers") from error
    if not low <= settings.speed <= high:
        raise InputError(f"{policy.name} was trained for {low:g} to {high:g} m/s, not for --speed {settings.speed:g}")


class Bridge:
    """One thread calls `step`, at least a hundred times a second. Any may call `go_to` and `interrupt`.

    A simulation in lockstep passes its own `clock`, and then nothing is late by the wall's.
    """

    def __init__(
        self,
        policy: Policy,
        link: Link,
        settings: Settings,
        goals: Sequence[Goal] = (),
        vehicle: Vehicle | None = None,
        log: Path | None = None,
        tell: Callable[[str], object] = lambda text: None,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        check_policy(policy, settings, vehicle)
        self.policy, self.link, self.settings, self.clock = policy, link, settings, clock
        self.state, self.fault, self.problems = State.PREFLIGHT, "", {"preflight": "it has not run yet"}
        self._asked: deque[list[Goal]] = deque(maxlen=1)
        self._goals: list[Goal] = []
        self.go_to(*goals)
        self._trial = hover_inputs(policy.camera, policy.hidden_size, 1)
        policy.act(*self._trial)  # TensorRT builds its engine for a batch of one here
        self.patience = LATE_ACTION if clock is time.monotonic else None
        self.recorder = Recorder(link, clock, tell)
        if log:
            self.recorder.open(log, describe(policy, settings, vehicle), waits=self.patience is None)
        self.autopilot = Autopilot(link, settings.system, settings.shadow, self.recorder.record)
        self.eye, self._blind, self._thinker = Eye(policy.camera, clock), BlindZone(policy.camera), Thinker(policy)
        self._most_thrust = vehicle.thrust_per_mass if vehicle else math.inf
        self.mission: Mission | None = None
        self.stop: Stop | None = None
        self.leaving = ""
        """Why the bridge was told to end."""
        self.error: Exception | None = None
        self._offered = self._refused = self._adrift = False
        self._thinking: deque[float] = deque([0.0], maxlen=9)
        self._steps = count()
        self._since: dict[str, float] = {}
        self.next_tick = self._stepped = clock()

    def go_to(self, *goals: Goal) -> None:
        """Replace the goals. In flight they count from the same hand-over, and on standby from the next."""
        check_goals(self.settings, goals)
        self._asked.append(list(goals))

    def interrupt(self, reason: str = "interrupted") -> None:
        """Stop the vehicle if it is in the bridge's hands, as the bridge is about to end."""
        self.leaving = reason

    @property
    def engaged(self) -> bool:
        return self.state in (State.FLYING, State.ARRIVED)

    def step(self) -> None:
        """Never raises: whatever goes wrong is a fault."""
        began, now = time.perf_counter(), self.clock()
        if tick := now >= self.next_tick - 1e-6:
            self.next_tick = max(self.next_tick + 1 / self.policy.control_hz, now + 0.5 / self.policy.control_hz)
        for part in (self._listen, self._decide, self._keep_stopping, self._report):
            try:
                part(tick, began)
            except KeyboardInterrupt:
                self.interrupt()
            except Exception as error:
                self.error = self.error or error
                self._fail(str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}")
        self._stepped = now

    def close(self) -> None:
        with suppress(OSError):
            self.recorder.flush(str(self.state))
        for part in (self._thinker, self.recorder, self.eye, self.link):
            part.close()

    def _say(self, text: str, level: int = INFO) -> None:
        self.recorder.event(str(self.state), text, level)

    def _enter(self, state: State, why: str, level: int = INFO) -> None:
        self.state, self._offered, self._refused = state, False, False
        self._say(why, level)

    def _fail(self, reason: str) -> None:
        if self.state == State.FAULT:
            return
        if self.engaged and not self.settings.shadow:
            self.stop = Stop(self.autopilot, self._exits, self._say)
        self.fault = reason
        self._enter(State.FAULT, reason, ERROR)

    def _listen(self, tick: bool, began: float) -> None:
        self.autopilot.now = self.clock()
        messages = self.link.receive()
        self.autopilot.hear(messages, self.clock())
        for message in filter(self._is_goal, messages):
            try:
                self.go_to(goal_of(message))
            except InputError as error:
                self._say(f"goal refused: {error}", WARNING)

    def _is_goal(self, message: Any) -> bool:
        is_target = message.get_type() == "SET_POSITION_TARGET_LOCAL_NED"
        return is_target and (message.target_system, message.target_component) == (self.settings.system, COMPONENT)

    def _decide(self, tick: bool, began: float) -> None:
        autopilot, estimate = self.autopilot, self.autopilot.estimate
        self.eye.update()
        if self.engaged:
            self._watch()
        elif self.state == State.FAULT and self.settings.shadow and not self.error:
            self.mission = None  # nothing was in control, so the rehearsal can begin again
            self._enter(State.PREFLIGHT, "the shadow flight begins again")
        elif self.mission and (not autopilot.armed or self._asked):
            self.mission = None
        elif self.mission and estimate.jump:
            self._fail(f"{estimate.jump}, so the goals and the fence have moved")
        if estimate.jump:
            estimate.jump = None
            self._blind.forget()
        if self._asked:
            self._take_goals(self._asked.pop())
        if not tick:
            return
        image = self._blind.fill(self.eye.image, estimate.pos_w, estimate.quat_w)
        if self.state in (State.PREFLIGHT, State.STANDBY) and not self.leaving:
            self._prepare()
        if self.engaged and self.mission:
            self._fly(self.mission, image, began)
        if self.engaged or autopilot.armed:
            self.recorder.record("depth", image=image)
            self.recorder.record_pose(estimate)

    def _take_goals(self, goals: list[Goal]) -> None:
        try:
            if self.mission:
                self.mission.replace(goals)
            self._goals = goals
        except InputError as error:
            self._say(f"goal refused: {error}", WARNING)

    def _prepare(self) -> None:
        autopilot, now = self.autopilot, self.clock()
        if autopilot.every(0.2, "trial"):
            late = self._thinker.act(self._trial, self.patience) is None
            self._thinking.append(LATE_ACTION if late else self.clock() - now)
        found = preflight.problems(autopilot, self.eye, self.settings, self.policy.control_hz, median(self._thinking))
        self.problems, self._since = found, {name: self._since.get(name, now) for name in found}
        if autopilot.recognised and autopilot.every(0.2, "parameters"):
            autopilot.ask_for_parameters([rule.name for rule in autopilot.rules(self.settings.attitude)])
        if found and self.state == State.STANDBY:
            self._enter(State.PREFLIGHT, "no longer ready: " + ", ".join(found), WARNING)
        for name, since in self._since.items():
            if now - since > SETTLING:
                self._since[name] = math.inf
                self._say(f"{name}: {found[name]}", WARNING)
        if found:
            if autopilot.recognised and autopilot.every(2, "streams"):
                autopilot.ask_for_streams()
        elif self.state == State.PREFLIGHT:
            dialect = autopilot.dialect
            self.recorder.record("autopilot", name=dialect.name, parameters=dict(autopilot.parameters))
            stops = ", ".join([*dialect.stops(*autopilot.aids), "zero velocity", "Land"])
            self._enter(State.STANDBY, f"{dialect.name} is ready for {dialect.external}; it would stop by {stops}")
        else:
            self._stand_by()

    def _stand_by(self) -> None:
        """Only a change of mode that the bridge has seen happen on standby is a hand-over."""
        autopilot = self.autopilot
        if self.settings.shadow or (autopilot.external and self._offered and not self._refused):
            try:
                self._take_over()
                return
            except InputError as error:
                if not self._refused:
                    self._say(f"hand-over refused: {error}", WARNING)
                self._refused, self._adrift = True, autopilot.airborne
        elif not autopilot.external:
            self._offered, self._refused, self._adrift = True, False, False
        elif not self._offered and autopilot.every(10, "switch"):
            self._say(f"switch out of {autopilot.dialect.external} and back to hand over", WARNING)
        # With the options that preflight asks for, ArduCopter would coast after a hand-over that was refused.
        coasting = self._adrift and autopilot.estimate.speed > STILL
        if self._offered and (autopilot.dialect.needs_stream or coasting):
            autopilot.send_halt()

    def _take_over(self) -> None:
        autopilot, estimate, settings = self.autopilot, self.autopilot.estimate, self.settings
        if not settings.shadow:
            if not (autopilot.armed and autopilot.airborne):
                raise InputError("take off first")
            if estimate.speed > HOVERING:
                raise InputError(f"hover first, it is moving at {estimate.speed:.1f} m/s")
            if settings.attitude and not autopilot.hover_thrust:
                raise InputError("hover for two seconds first, so that the hover thrust can be measured")
        self.mission = self.mission or Mission(settings, estimate, self._goals)
        if how := outside(settings, estimate.pos_w - self.mission.origin_w):
            raise InputError(f"it is {how}")
        self.mission.pause()
        self._exits, self._hover = autopilot.exits, autopilot.hover_thrust or 0.0
        self._governor = Governor(settings, self._most_thrust)
        self._enter(State.FLYING, "in shadow" if settings.shadow else "the pilot has handed over")

    def _watch(self) -> None:
        autopilot, estimate, settings = self.autopilot, self.autopilot.estimate, self.settings
        assert self.mission
        if not settings.shadow and (autopilot.exits != self._exits or not autopilot.armed):
            if autopilot.in_failsafe:
                self._fail(f"the autopilot's failsafe has taken over, in {autopilot.mode_name}")
            else:
                self._enter(State.STANDBY, f"the pilot has taken over, in {autopilot.mode_name}")
        elif (gap := autopilot.now - self._stepped) > LATE_LOOP:
            self._fail(f"the control loop stalled for {gap * 1000:.0f} ms")
        elif reason := self.leaving or preflight.hazard(autopilot, self.eye):
            self._fail(reason)
        elif how := outside(settings, estimate.pos_w - self.mission.origin_w):
            self._fail(f"the fence is breached: {how}")
        elif estimate.speed > RUNAWAY * settings.max_speed + HOVERING:
            self._fail(f"it is too fast, at {estimate.speed:.1f} m/s")

    def _fly(self, mission: Mission, image: np.ndarray, began: float) -> None:
        autopilot, estimate = self.autopilot, self.autopilot.estimate
        if first := mission.advance():
            self._hidden = self._trial[3]
        if (state := State.FLYING if mission.goals_w else State.ARRIVED) != self.state:
            self._enter(state, "to a new goal" if mission.goals_w else "holding at the last goal")
        if (heading := mission.start_heading) is None:
            autopilot.send_position(mission.hold_w, mission.hold_yaw)
            return
        seen = mission.observe(heading)
        if not (answer := self._thinker.act((in_metres(image), *seen, self._hidden), self.patience)):
            self._fail("the policy's action is late")
            return
        (action,), self._hidden = answer
        if not (math.hypot(*action[:3]) < ABSURD and math.isfinite(action[3])):
            self._fail(f"the policy's action is not finite, or absurd: {action.tolist()}")
            return
        thrust_w = self._governor.limit(turned(action[:3], heading), estimate, mission.origin_w)
        yaw_w = wrapped(float(action[3]) + heading)
        if self.settings.attitude:
            autopilot.send_attitude(thrust_w, yaw_w, self._hover)
        else:
            autopilot.send_acceleration(thrust_w, yaw_w)
        took, now = time.perf_counter() - began, self.clock()
        row = {"state": seen[0][0], "goal": seen[1][0], "first": first, "action": action, "goal_w": mission.goals_w[0]}
        row |= {"thrust_w": thrust_w, "yaw_w": yaw_w, "trim": self._governor.trim, "sent": not self.settings.shadow}
        row |= {"number": next(self._steps)}
        row |= {"compute_s": took, "state_age_s": estimate.age("position", now), "depth_age_s": now - self.eye.taken}
        self.recorder.record("step", now + estimate.offset, **row)

    def _keep_stopping(self, tick: bool, began: float) -> None:
        if self.stop:
            self.autopilot.now = self.clock()
            self.stop.step(bool(self.leaving))

    def _report(self, tick: bool, began: float) -> None:
        autopilot = self.autopilot
        if tick:
            self.recorder.flush(str(self.state))
        if autopilot.recognised and autopilot.every(0.1, "time"):
            autopilot.ask_for_time()
        if autopilot.every(0.5, f"heartbeat {self.state}"):
            status = mav.MAV_STATE_CRITICAL if self.state == State.FAULT else mav.MAV_STATE_ACTIVE
            kind, custom = mav.MAV_TYPE_ONBOARD_CONTROLLER, mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
            self.link.mav.heartbeat_send(kind, mav.MAV_AUTOPILOT_INVALID, custom, self.state, status)
