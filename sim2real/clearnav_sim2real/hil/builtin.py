"""A stand-in for PX4 or ArduCopter that needs no install: their MAVLink, their default parameters, and their traps."""

import math
from typing import Any

import numpy as np

from clearnav.vehicle import Vehicle
from clearnav_sim2real.dialects import PX4, Dialect
from clearnav_sim2real.hil.control import Control
from clearnav_sim2real.hil.rig import BEAT, Rig
from clearnav_sim2real.link import LOOPBACK, Link, Udp, flipped, mav

PX4_PARAMETERS = {"COM_OF_LOSS_T": 1.0, "COM_OBL_RC_ACT": 0, "MPC_ACC_DECOUPLE": 1, "MPC_TILTMAX_AIR": 45.0}
ARDUCOPTER_PARAMETERS = {"GUID_TIMEOUT": 3.0, "GUID_OPTIONS": 0, "ANGLE_MAX": 3000, "ATC_SLEW_YAW": 6000.0}
ARDUCOPTER_PARAMETERS |= {"PSC_JERK_XY": 5.0, "PSC_JERK_Z": 5.0, "WPNAV_ACCEL": 250.0}
PX4_STREAMS = {"LOCAL_POSITION_NED": 1, "ATTITUDE_QUATERNION": 10, "ESTIMATOR_STATUS": 0.5, "EXTENDED_SYS_STATE": 1}
_ON_LOSS = {0: "Position", 3: "Return", 4: "Land", 5: "Hold"}
_BOOT = 12.0
"""Its clock is this far ahead of the simulation's, s."""


class Builtin:
    """Tests reach in and spoil it: `gps`, `flags`, `resets`, `refuses`, `control.strength` and so on."""

    real_time, hover_height, waits_for = False, 2.0, ""

    def __init__(self, vehicle: Vehicle, dialect: Dialect = PX4, gps: bool = True) -> None:
        self.dialect, self.gps, self.rig, self._px4 = dialect, gps, Rig(vehicle, 1 / BEAT), dialect is PX4
        self.parameters: dict[str, float] = {}
        self.values: dict[str, float] = dict(PX4_PARAMETERS if self._px4 else ARDUCOPTER_PARAMETERS)
        self.control = Control(self.rig, vehicle, self._px4, self.values)
        self._port = Link(Udp(LOOPBACK, 0, True), 1, mav.MAV_COMP_ID_AUTOPILOT1)
        self.link = Link(f"udpout:{self._port.port.stream.getsockname()[1]}", 255, mav.MAV_COMP_ID_MISSIONPLANNER)
        self.mode = self.intended = dialect.piloted
        self.armed, self.hil, self.resets, self.flags = False, False, 3, 0b101111
        self.refuses: set[str] = set()
        """Modes that it acknowledges and does not enter."""
        self.periods = {name: 1 / rate for name, rate in PX4_STREAMS.items() if self._px4}
        self.periods["HEARTBEAT"] = 1.0
        self._due: dict[str, float] = {}
        self._rng = np.random.default_rng(0)
        self._streaming_since = math.inf

    def step(self) -> list[Any]:
        """One beat, and the autopilot's messages in it."""
        before, now = (self.mode, self.intended), self.rig.time
        for message in self._port.receive():
            if getattr(message, "target_component", 1) in (0, 1) and getattr(message, "target_system", 1) in (0, 1):
                self._obey(message)
        if self._px4:
            self._watch_stream(now)
        self.control.step(self.mode if self.armed else None, self.mode == self.dialect.external)
        for name, period in self.periods.items():
            changed = name == "CURRENT_MODE" and before != (self.mode, self.intended)
            if changed or now + BEAT / 2 >= (due := self._due.get(name, now)):
                self._due[name] = now + 0.5 if name == "CURRENT_MODE" else max(due, now - BEAT) + period
                self._report(name)
        return self.link.receive()

    def _can_enter(self, mode: str) -> bool:
        needs = {"Hold": self.gps, "Return": self.gps, "Position": self.control.has_sticks}
        needs["Offboard"] = self.armed and self.rig.time - self._streaming_since > 0.5
        return needs.get(mode, True) and mode not in self.refuses

    def _watch_stream(self, now: float) -> None:
        """Without setpoints PX4 falls back, and with them again it returns to Offboard by itself."""
        lost = now - self.control.commanded > self.values["COM_OF_LOSS_T"]
        self._streaming_since = math.inf if lost else min(self._streaming_since, now)
        if self.intended == "Offboard":
            fallback = _ON_LOSS.get(int(self.values["COM_OBL_RC_ACT"]), "Altitude")
            self.mode = (fallback if self._can_enter(fallback) else "Altitude") if lost else "Offboard"

    def _obey(self, message: Any) -> None:
        kind, out = message.get_type(), self._port.mav
        if kind == "COMMAND_LONG":
            done = self._carry_out(message)
            out.command_ack_send(message.command, mav.MAV_RESULT_ACCEPTED if done else mav.MAV_RESULT_DENIED)
        elif kind == "TIMESYNC" and not message.tc1:
            out.timesync_send(round((self.rig.time + _BOOT) * 1e9), message.ts1)
        elif kind in ("PARAM_REQUEST_READ", "PARAM_SET") and (name := message.param_id) in self.values:
            whole = isinstance(self.values[name], int)
            if kind == "PARAM_SET":
                self.values[name] = (int if whole else float)(self.dialect.decode(message))
            type_ = mav.MAV_PARAM_TYPE_INT32 if whole else mav.MAV_PARAM_TYPE_REAL32
            out.param_value_send(name.encode(), self.dialect.encode(self.values[name], type_), type_, 1, 0)
        elif kind == "MANUAL_CONTROL":
            self.control.take_sticks(message)
        elif kind in ("SET_POSITION_TARGET_LOCAL_NED", "SET_ATTITUDE_TARGET") and (self._px4 or self.mode == "GUIDED"):
            self.control.take_setpoint(message)

    def _carry_out(self, message: Any) -> bool:
        if message.command == mav.MAV_CMD_COMPONENT_ARM_DISARM:
            self.armed = bool(message.param1)
        elif message.command == mav.MAV_CMD_DO_SET_MODE:
            asked = (message.param2, message.param3)[: 1 + self._px4]
            for mode in self.dialect.modes:
                if self.dialect.mode_arguments(mode) == asked and self._can_enter(mode):
                    self.mode = self.intended = mode
        elif message.command in (mav.MAV_CMD_SET_MESSAGE_INTERVAL, mav.MAV_CMD_REQUEST_MESSAGE):
            name = mav.mavlink_map[int(message.param1)].msgname
            if name in ("ODOMETRY", "CURRENT_MODE") and not self._px4:
                return False
            if message.command == mav.MAV_CMD_REQUEST_MESSAGE:
                self._report(name)
            elif name != "HEARTBEAT" or not self._px4:
                self.periods[name] = message.param2 / 1e6
        return True

    def _report(self, name: str) -> None:
        rig, out, modes = self.rig, self._port.mav, self.dialect.modes
        millis, flags = round((rig.time + _BOOT) * 1000), self.flags | mav.ESTIMATOR_POS_HORIZ_ABS * self.gps
        if name == "LOCAL_POSITION_NED":
            noise = self._rng.normal(0, 0.01, 6)
            out.local_position_ned_send(millis, *(noise + np.concatenate([flipped(rig.pos_w), flipped(rig.vel_w)])))
        elif name == "ATTITUDE_QUATERNION":
            out.attitude_quaternion_send(millis, *flipped(rig.quat_w), *flipped(rig.rate_b))
        elif name == "ATTITUDE_TARGET":
            out.attitude_target_send(millis, 0, flipped(rig.quat_w), 0, 0, 0, self.control.throttle)
        elif name == "HEARTBEAT":
            base = mav.MAV_MODE_FLAG_SAFETY_ARMED * self.armed | mav.MAV_MODE_FLAG_HIL_ENABLED * self.hil | 1
            status = mav.MAV_STATE_ACTIVE if self.mode == self.intended else mav.MAV_STATE_CRITICAL
            out.heartbeat_send(mav.MAV_TYPE_QUADROTOR, self.dialect.autopilot, base, modes[self.mode], status)
        elif name == "CURRENT_MODE":
            out.current_mode_send(0, modes[self.mode], modes[self.intended])
        elif name == "EXTENDED_SYS_STATE":
            out.extended_sys_state_send(0, mav.MAV_LANDED_STATE_ON_GROUND + int(rig.pos_w[2] > 0.1))
        elif name == "ESTIMATOR_STATUS":
            out.estimator_status_send(millis * 1000, flags, *[0.1] * 8)
        elif name == "EKF_STATUS_REPORT":
            out.ekf_status_report_send(flags, *[0.1] * 5)
        elif name == "ODOMETRY":
            state = *flipped(rig.pos_w), flipped(rig.quat_w), *flipped(rig.vel_w), *flipped(rig.rate_b)
            out.odometry_send(millis * 1000, 1, 1, *state, [0] * 21, [0] * 21, self.resets % 256)
        elif name == "MANUAL_CONTROL" and self.control.has_sticks:
            out.manual_control_send(1, 0, 0, 500, 0, 0)

    def close(self) -> None:
        self._port.close()
        self.link.close()
