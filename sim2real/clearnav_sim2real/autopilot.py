"""The flight controller as the bridge knows it: what it has reported, and the few things that it is ever told."""

import math
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import numpy as np

from clearnav.frames import GRAVITY, attitude_of
from clearnav_sim2real import dialects
from clearnav_sim2real.dialects import DIALECTS, MULTIROTORS, PX4, Dialect, Rule
from clearnav_sim2real.estimate import Beat, Estimate
from clearnav_sim2real.link import Link, flipped, mav

COMPONENT = mav.MAV_COMP_ID_ONBOARD_COMPUTER
STREAMS = {"LOCAL_POSITION_NED": 50, "ATTITUDE_QUATERNION": 50, "ATTITUDE_TARGET": 23, "EXTENDED_SYS_STATE": 5}
"""What is asked of every autopilot, Hz. Thrust is out of step with the commands, so that `fit` can time its echo."""
MOST_ASKS = 8
"""A parameter that was asked for this often in vain is absent."""
STILL, HOVER_SAMPLES = 0.3, 20
"""Thrust counts towards the hover's below this speed, m/s, and this many samples make it known."""
THROTTLE = 0.05, 0.9
_ESTIMATED = mav.ESTIMATOR_ATTITUDE | mav.ESTIMATOR_VELOCITY_HORIZ | mav.ESTIMATOR_VELOCITY_VERT
_PLACED = mav.ESTIMATOR_POS_HORIZ_REL | mav.ESTIMATOR_POS_HORIZ_ABS


class Autopilot:
    """In `shadow`, this sends no setpoint and no mode, whoever asks."""

    def __init__(self, link: Link, system: int, shadow: bool, record: Callable[..., None]) -> None:
        self.link, self.system, self.shadow, self._record = link, system, shadow, record
        self.dialect: Dialect = PX4
        self.recognised = False
        self.strangers: dict[int, str] = {}
        """Other autopilots on the link, by system."""
        self.estimate, self.now = Estimate(), 0.0
        self.beats = {name: Beat() for name in ("heartbeat", "estimator", "sticks")}
        self.mode = self.intended = -1
        self.mode_as_of = -math.inf
        """`mode` was reported no earlier than this, as it came after the answer to a question sent then."""
        self.exits = 0
        """How often it has left its external mode."""
        self.armed = self.airborne = self.hil = self._critical = False
        self.flags = 0
        self.parameters: dict[str, float] = {}
        self.kinds: dict[str, int] = {}
        self._asks: Counter[str] = Counter()
        self._thrusts: deque[float] = deque(maxlen=3 * HOVER_SAMPLES)
        self._due: dict[str, float] = {}

    @property
    def external(self) -> bool:
        """Whether it is in the mode that follows setpoints."""
        return self.mode == self.dialect.modes[self.dialect.external]

    @property
    def in_failsafe(self) -> bool:
        return self._critical or (self.intended == self.dialect.modes[self.dialect.external] and not self.external)

    @property
    def mode_name(self) -> str:
        return next((name for name, mode in self.dialect.modes.items() if mode == self.mode), f"mode {self.mode}")

    @property
    def healthy(self) -> bool:
        """Whether the estimator vouches for attitude, velocity and position. PX4 calls a parked vehicle constant."""
        adrift = self.airborne and self.flags & mav.ESTIMATOR_CONST_POS_MODE
        told = self.beats["estimator"].age(self.now) < 1
        return told and self.flags & _ESTIMATED == _ESTIMATED and bool(self.flags & _PLACED) and not adrift

    @property
    def aids(self) -> tuple[bool, bool]:
        """Whether it has a global position, and a pilot's sticks."""
        return bool(self.flags & mav.ESTIMATOR_POS_HORIZ_ABS), self.beats["sticks"].age(self.now) < 1

    @property
    def hover_thrust(self) -> float | None:
        return sum(self._thrusts) / len(self._thrusts) if len(self._thrusts) >= HOVER_SAMPLES else None

    def every(self, seconds: float, name: str) -> bool:
        """True once in so many seconds."""
        if due := self.now >= self._due.get(name, -math.inf):
            self._due[name] = self.now + seconds - 1e-6
        return due

    def hear(self, messages: list[Any], now: float) -> None:
        self.now = now
        for message in messages:
            kind, system = message.get_type(), message.get_srcSystem()
            if message.get_srcComponent() != mav.MAV_COMP_ID_AUTOPILOT1:
                continue
            if kind == "HEARTBEAT" and message.autopilot != mav.MAV_AUTOPILOT_INVALID:
                self._hear_heartbeat(message, system)
            elif system == self.system and self.recognised:
                self._hear(kind, message)

    def _hear_heartbeat(self, message: Any, system: int) -> None:
        dialect = DIALECTS.get(message.autopilot) if message.type in MULTIROTORS else None
        if system != self.system or not dialect:
            self.strangers[system] = dialect.name if dialect else "neither a PX4 multirotor nor ArduCopter"
            return
        self.dialect, self.recognised = dialect, True
        self.beats["heartbeat"].mark(self.now)
        self.armed = bool(message.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED)
        self.hil = bool(message.base_mode & mav.MAV_MODE_FLAG_HIL_ENABLED)
        self._critical = message.system_status in (mav.MAV_STATE_CRITICAL, mav.MAV_STATE_EMERGENCY)
        self._hear_mode(message.custom_mode)

    def _hear_mode(self, mode: int) -> None:
        was, self.mode, self.mode_as_of = self.external, mode, self.estimate.answered
        self.exits += was and not self.external

    def _hear(self, kind: str, message: Any) -> None:
        estimate, now = self.estimate, self.now
        if kind == "LOCAL_POSITION_NED" and estimate.hear_position(message, now):
            self._record("position", message.time_boot_ms / 1000, pos_w=estimate.pos_w, vel_w=estimate.vel_w)
        elif kind == "ATTITUDE_QUATERNION" and estimate.hear_attitude(message, now):
            self._record("attitude", message.time_boot_ms / 1000, quat_w=estimate.quat_w, rate_b=estimate.rate_b)
        elif kind == "ATTITUDE_TARGET":
            self._record("thrust", message.time_boot_ms / 1000, thrust=message.thrust)
            if not self.airborne:
                self._thrusts.clear()
            elif estimate.speed < STILL and THROTTLE[0] < message.thrust < THROTTLE[1]:
                self._thrusts.append(message.thrust)
        elif kind == "TIMESYNC":
            estimate.hear_time(message, now)
        elif kind == "ODOMETRY":
            estimate.hear_resets(message.reset_counter)
        elif kind == "CURRENT_MODE":
            self.intended = message.intended_custom_mode
            self._hear_mode(message.custom_mode)
        elif kind in ("ESTIMATOR_STATUS", "EKF_STATUS_REPORT"):
            self.flags = message.flags
            self.beats["estimator"].mark(now)
        elif kind == "EXTENDED_SYS_STATE":
            self.airborne = message.landed_state == mav.MAV_LANDED_STATE_IN_AIR
        elif kind == "MANUAL_CONTROL":
            self.beats["sticks"].mark(now)
        elif kind == "PARAM_VALUE" and message.param_id in self._asks:
            value = self.dialect.decode(message)
            if math.isfinite(value):
                self.parameters[message.param_id], self.kinds[message.param_id] = value, message.param_type

    def ask_for_streams(self) -> None:
        for name, rate in (STREAMS | self.dialect.streams).items():
            identifier = getattr(mav, f"MAVLINK_MSG_ID_{name}")
            self.link.command(self.system, mav.MAV_CMD_SET_MESSAGE_INTERVAL, identifier, 1e6 / rate)

    def ask_for_time(self) -> None:
        self.link.mav.timesync_send(0, self.estimate.question(self.now))

    def ask_for_mode(self) -> None:
        self.ask_for_time()
        self.link.command(self.system, mav.MAV_CMD_REQUEST_MESSAGE, mav.MAVLINK_MSG_ID_HEARTBEAT)

    def ask_for_parameters(self, names: list[str]) -> None:
        """Those not yet heard, and every so often all again, as they may be changed at any time."""
        again = self.every(2, "parameters again")
        for name in names:
            if again or (name not in self.parameters and not self.lacks(name)):
                self._asks[name] += 1
                self.link.mav.param_request_read_send(self.system, mav.MAV_COMP_ID_AUTOPILOT1, name.encode(), -1)

    def lacks(self, name: str) -> bool:
        return bool(self.parameters) and name not in self.parameters and self._asks[name] >= MOST_ASKS

    def rules(self, attitude: bool) -> list[Rule]:
        return self.dialect.rules(attitude, *self.aids)

    def send_mode(self, name: str) -> None:
        if not self.shadow:
            custom = mav.MAV_MODE_FLAG_CUSTOM_MODE_ENABLED
            self.link.command(self.system, mav.MAV_CMD_DO_SET_MODE, custom, *self.dialect.mode_arguments(name))

    def send_acceleration(self, thrust_w: np.ndarray, yaw_w: float) -> None:
        north, east, down = flipped(thrust_w)
        values = [0] * 6 + [north, east, down + GRAVITY, -yaw_w]
        self._send_target(mav.MAV_FRAME_LOCAL_NED, dialects.ACCELERATION_AND_YAW, values)

    def send_position(self, pos_w: np.ndarray, yaw_w: float) -> None:
        self._send_target(mav.MAV_FRAME_LOCAL_NED, dialects.POSITION_AND_YAW, [*flipped(pos_w), *[0] * 6, -yaw_w])

    def send_halt(self) -> None:
        """Stop where it is. This needs nothing of the estimate as the bridge has it."""
        self._send_target(*self.dialect.halt, [0] * 10)

    def send_attitude(self, thrust_w: np.ndarray, yaw_w: float, hover: float) -> None:
        quaternion = flipped(attitude_of(thrust_w, yaw_w)).tolist()
        throttle = min(max(self.dialect.throttle(hover, thrust_w), THROTTLE[0]), THROTTLE[1])
        if self._may_send([*quaternion, throttle]):
            mask = dialects.ATTITUDE_AND_THRUST
            self.link.mav.set_attitude_target_send(*self._address, mask, quaternion, 0, 0, 0, throttle)

    def _send_target(self, frame: int, mask: int, values: list[float]) -> None:
        if self._may_send(values):
            self.link.mav.set_position_target_local_ned_send(*self._address, frame, mask, *values, 0)

    def _may_send(self, values: list[float]) -> bool:
        if not all(map(math.isfinite, values)):  # a thrust of NaN cuts the motors
            raise ValueError("a setpoint is not finite")
        return not self.shadow

    @property
    def _address(self) -> tuple[int, int, int]:
        return int(self.now * 1000) % 2**32, self.system, mav.MAV_COMP_ID_AUTOPILOT1
