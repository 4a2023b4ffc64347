"""The simulated pilot and ground station, who alone ever arm a vehicle or set a parameter, and only a simulated one.

Each task is a generator, which yields once for every beat that it takes.
"""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.frames import heading_of, wrapped
from clearnav_sim2real.autopilot import COMPONENT, Autopilot
from clearnav_sim2real.bridge import State
from clearnav_sim2real.dialects import POSITION_AND_YAW
from clearnav_sim2real.hil.rig import Rig
from clearnav_sim2real.link import Link, flipped, mav

Task = Iterator[None]
PAUSE = 0.7
"""For this long the simulation stands still, to see whether the autopilot's clock does, s."""
DEAD_ZONE = 0.15
STEADY = 0.8
"""A hover is a standstill of this long, s."""


class Pilot:
    def __init__(self, link: Link, rig: Rig) -> None:
        self._link, self._rig = link, rig
        self.autopilot = Autopilot(link, 1, False, lambda *_, **__: None)
        self.radio, self.simulated = True, False
        self.sticks = [0.0, 0.0, -1.0, 0.0]
        """Forward, right, up and turn right."""
        self.bridge: State | None = None
        self.said = {"autopilot": "", "bridge": ""}
        """The last text of each."""

    def hear(self, messages: list[Any]) -> None:
        autopilot = self.autopilot
        autopilot.hear(messages, self._rig.time)
        for message in messages:
            from_bridge = message.get_srcComponent() == COMPONENT
            if message.get_type() == "STATUSTEXT":
                self.said["bridge" if from_bridge else "autopilot"] = message.text
            elif message.get_type() == "HEARTBEAT" and from_bridge and message.custom_mode < len(State):
                self.bridge = State(message.custom_mode)
        if autopilot.every(0.5, "heartbeat"):
            self._link.mav.heartbeat_send(mav.MAV_TYPE_GCS, mav.MAV_AUTOPILOT_INVALID, 0, 0, mav.MAV_STATE_ACTIVE)
        if self.simulated and self.radio and autopilot.every(0.05, "sticks"):
            x, y, up, turn = (round(1000 * each) for each in self.sticks)
            self._link.mav.manual_control_send(autopilot.system, x, y, 500 + up // 2, turn, 0)

    def until(
        self, done: Callable[[], object], seconds: float, what: str, act: Callable[[], object] = tuple, every: float = 1
    ) -> Task:
        """Wait for something, and act every so often meanwhile."""
        deadline, due = self._rig.time + seconds, 0.0
        while not done():
            if self._rig.time > deadline:
                said = "".join(f"; the {who} last said {text!r}" for who, text in self.said.items() if text)
                raise InputError(f"waited {seconds:g} s in vain for {what}{said}")
            if self._rig.time >= due:
                due = self._rig.time + every
                act()
            yield

    def wait(self, seconds: float) -> Task:
        end = self._rig.time + seconds
        return self.until(lambda: self._rig.time >= end, math.inf, "")

    def make_sure(self, real_time: bool, trusted: bool) -> Task:
        """A board must report HIL. Software must stand still when the simulation does, as no real vehicle can."""
        autopilot, stamps = self.autopilot, self.autopilot.estimate.stamps
        yield from self.until(lambda: autopilot.recognised, 10 if real_time else 60, "the heartbeat of system 1")
        if real_time and not autopilot.hil:
            raise InputError("the board does not report HIL, so it is not armed: set SYS_HITL to 1 and restart it")
        beat = autopilot.estimate.beats["attitude"]
        ask = autopilot.ask_for_streams
        yield from self.until(lambda: beat.rate(autopilot.now) > 15, 90, "the autopilot's attitude", ask)
        if not (real_time or trusted):
            before = stamps["attitude"]
            time.sleep(PAUSE)
            yield from self.wait(PAUSE / 4)
            if not 0 < stamps["attitude"] - before < PAUSE / 2:
                raise InputError("the autopilot on this link keeps its own time, so it may be real, and is not armed")
        self.simulated = True

    def set_parameters(self, wanted: Mapping[str, Any], may_set: bool = True) -> Task:
        """To these values, or by these functions of their present values."""
        autopilot = self.autopilot
        assert self.simulated
        values, deadline = autopilot.parameters, self._rig.time + 20
        while True:
            unknown = [name for name in wanted if name not in values and not autopilot.lacks(name)]
            targets = {name: to(values[name]) if callable(to) else to for name, to in wanted.items() if name in values}
            wrong = {name: new for name, new in targets.items() if not math.isclose(new, values[name], rel_tol=1e-3)}
            if not (unknown or wrong):
                return
            if not (unknown or may_set):
                changes = ", ".join(f"{name} {value:.4g}" for name, value in wrong.items())
                raise InputError(f"a board's parameters change only with --set-parameters. It needs {changes}")
            if self._rig.time > deadline:
                raise InputError(f"the autopilot does not take the parameters {', '.join([*unknown, *wrong])}")
            autopilot.ask_for_parameters(unknown)
            for name, value in wrong.items() if may_set else ():
                kind = autopilot.kinds[name]
                self._link.mav.param_set_send(1, 1, name.encode(), autopilot.dialect.encode(value, kind), kind)
            yield from self.wait(0.1)

    def switch_to(self, mode: str) -> Task:
        autopilot = self.autopilot
        assert self.simulated

        def entered() -> bool:  # a failsafe can be in the same mode, and ends only once that is asked for
            return autopilot.mode_name == mode and autopilot.intended in (-1, autopilot.mode)

        return self.until(entered, 60, mode, lambda: autopilot.send_mode(mode))

    def arm(self) -> Task:
        autopilot = self.autopilot
        yield from self.switch_to(autopilot.dialect.piloted)
        arm = mav.MAV_CMD_COMPONENT_ARM_DISARM
        yield from self.until(lambda: autopilot.armed, 120, "arming", lambda: self._link.command(1, arm, 1))

    def hover(self, height: float, heading: float) -> Task:
        """Take over, and fly by the sticks to a hover at about this height and heading."""
        rig = self._rig

        def errors() -> tuple[float, float]:
            climb = height - rig.pos_w[2] - 0.4 * rig.vel_w[2]
            turn = wrapped(heading - heading_of(rig.quat_w)) - 0.15 * rig.rate_b[2]
            return climb * (abs(climb) > 0.7), turn * (abs(turn) > 0.04)

        def steer() -> None:
            up, left = (np.sign(error) * min(DEAD_ZONE + 0.9 * abs(error), 1) for error in errors())
            self.sticks = [0, 0, up, -left]

        moved = rig.time

        def there() -> bool:  # for a while, as a vehicle that brakes hard swings back through a standstill
            nonlocal moved
            if math.hypot(*rig.vel_w[:2]) > 0.15:
                moved = rig.time
            still = math.hypot(*rig.vel_w, rig.rate_b[2]) < 0.15
            return still and not any(errors()) and rig.time - moved > STEADY

        yield from self.switch_to(self.autopilot.dialect.piloted)
        yield from self.until(there, 60, "a hover", steer, 0.05)
        self.sticks = [0, 0, 0, 0]

    def give_goal(self, link: Link, offset_w: np.ndarray) -> None:
        """As a ground station does, at this offset from where the vehicle is."""
        goal = flipped(self.autopilot.estimate.pos_w + offset_w)
        address = 0, self.autopilot.system, COMPONENT
        link.mav.set_position_target_local_ned_send(
            *address, mav.MAV_FRAME_LOCAL_NED, POSITION_AND_YAW, *goal, *[0] * 8
        )
