"""Where PX4 and ArduCopter differ: modes, parameters, messages and the meaning of thrust."""

import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from clearnav.frames import GRAVITY
from clearnav_sim2real.link import mav

ACCELERATION_AND_YAW, POSITION_AND_YAW = 2111, 2552
VELOCITY_AND_YAW_RATE, POSITION_AND_YAW_RATE = 1479, 1528
"""Masks of SET_POSITION_TARGET_LOCAL_NED."""
ATTITUDE_AND_THRUST = 7
"""Mask of SET_ATTITUDE_TARGET."""


@dataclass(frozen=True)
class Rule:
    """What one of the autopilot's parameters must be."""

    name: str
    mend: Callable[[float], float]
    """Takes its value to itself if that will do, and else to the value to set."""
    why: str
    essential: bool = False
    """An autopilot without this parameter is refused. Others may come and go between releases."""


def _one_of(*values: float) -> Callable[[float], float]:
    return lambda value: value if value in values else values[0]


def _between(low: float, high: float, best: float) -> Callable[[float], float]:
    return lambda value: value if low - 1e-6 <= value <= high + 1e-6 else best


def _bits(mask: int) -> Callable[[float], float]:
    return lambda value: int(value) | mask


_STREAM_LOSS = _between(0.2, 0.5, 0.3), "the last setpoint is flown for this long if the bridge dies"


class Px4:
    name, autopilot = "PX4", mav.MAV_AUTOPILOT_PX4
    modes: ClassVar = {
        name: main << 16 | sub << 24
        for name, main, sub in [
            ("Altitude", 2, 0),
            ("Position", 3, 0),
            ("Hold", 4, 3),
            ("Return", 4, 5),
            ("Land", 4, 6),
            ("Offboard", 6, 0),
        ]
    }
    external, piloted = "Offboard", "Position"
    needs_stream = True
    """It enters its external mode only while setpoints arrive."""
    streams: ClassVar = {"ESTIMATOR_STATUS": 10, "CURRENT_MODE": 50, "ODOMETRY": 10, "MANUAL_CONTROL": 5}
    halt = mav.MAV_FRAME_LOCAL_NED, VELOCITY_AND_YAW_RATE
    """The frame and mask with which a setpoint of zeros stops it."""

    def mode_arguments(self, name: str) -> tuple[int, ...]:
        return self.modes[name] >> 16 & 255, self.modes[name] >> 24

    def stops(self, has_global: bool, has_sticks: bool) -> list[str]:
        """The modes that will hold the vehicle still, best first."""
        return ["Hold"] * has_global + ["Position"] * has_sticks

    def rules(self, attitude: bool, has_global: bool, has_sticks: bool) -> list[Rule]:
        on_loss = [{"Hold": 5, "Position": 0}[name] for name in self.stops(has_global, has_sticks)[:1]]
        why = "if the bridge dies it must stop, and 5 (Hold) needs a global position, 0 (Position) a radio, 4 lands"
        rules = [Rule("COM_OF_LOSS_T", *_STREAM_LOSS), Rule("COM_OBL_RC_ACT", _one_of(*on_loss, 4), why)]
        return rules + [Rule("MPC_ACC_DECOUPLE", _one_of(0), "it would distort accelerations")] * (not attitude)

    def throttle(self, hover: float, thrust_w: np.ndarray) -> float:
        return hover * float(np.linalg.norm(thrust_w)) / GRAVITY

    def decode(self, message: Any) -> float:
        """A parameter's value. Integers travel as raw bytes, which a float could not carry unchanged."""
        if message.param_type == mav.MAV_PARAM_TYPE_REAL32:
            return message.param_value
        packet = message.get_msgbuf()
        return struct.unpack_from("<i", packet, 6 if packet[0] == mav.PROTOCOL_MARKER_V1 else 10)[0]

    def encode(self, value: float, kind: int) -> float:
        return value if kind == mav.MAV_PARAM_TYPE_REAL32 else struct.unpack("<f", struct.pack("<i", int(value)))[0]


class ArduCopter:
    name, autopilot = "ArduCopter", mav.MAV_AUTOPILOT_ARDUPILOTMEGA
    modes: ClassVar = {"ALT_HOLD": 2, "GUIDED": 4, "LOITER": 5, "RTL": 6, "Land": 9, "BRAKE": 17}
    external, piloted = "GUIDED", "LOITER"
    needs_stream = False
    streams: ClassVar = {"EKF_STATUS_REPORT": 10, "HEARTBEAT": 20}
    # With bit 5 of GUID_OPTIONS it would coast on a velocity of zero, so it is told to stay where it is.
    halt = mav.MAV_FRAME_LOCAL_OFFSET_NED, POSITION_AND_YAW_RATE

    def mode_arguments(self, name: str) -> tuple[int, ...]:
        return (self.modes[name],)

    def stops(self, has_global: bool, has_sticks: bool) -> list[str]:
        return ["BRAKE"]

    def rules(self, attitude: bool, has_global: bool, has_sticks: bool) -> list[Rule]:
        rules = [Rule("GUID_TIMEOUT", *_STREAM_LOSS)]
        if attitude:
            return [*rules, Rule("GUID_OPTIONS", _bits(8), "without bit 3 it takes thrust as a climb rate", True)]
        slow = "it would follow the policy too slowly"
        return [
            *rules,
            Rule("GUID_OPTIONS", _bits(48), "without bits 4 and 5 it integrates accelerations into a path to track"),
            Rule("PSC_JERK_XY", _between(20, np.inf, 20), slow),
            Rule("PSC_JERK_Z", _between(20, np.inf, 20), slow),
            Rule("WPNAV_ACCEL", _between(500, np.inf, 500), slow),
            Rule("ATC_SLEW_YAW", _between(12000, np.inf, 12000), "the camera would trail the direction of flight"),
        ]

    def throttle(self, hover: float, thrust_w: np.ndarray) -> float:
        """It divides by the cosine of its tilt itself."""
        return hover * float(thrust_w[2]) / GRAVITY

    def decode(self, message: Any) -> float:
        return message.param_value

    def encode(self, value: float, kind: int) -> float:
        return value


Dialect = Px4 | ArduCopter
PX4, ARDUCOPTER = Px4(), ArduCopter()
DIALECTS: dict[int, Dialect] = {PX4.autopilot: PX4, ARDUCOPTER.autopilot: ARDUCOPTER}
MULTIROTORS = (mav.MAV_TYPE_QUADROTOR, mav.MAV_TYPE_HEXAROTOR, mav.MAV_TYPE_OCTOROTOR)
