"""How the stand-in autopilot flies: from a mode, sticks and setpoints to a thrust for the simulator's controller."""

import math
from typing import Any

import numpy as np

from clearnav.frames import GRAVITY, heading_of, matrix_of, turned, wrapped
from clearnav.vehicle import Vehicle
from clearnav_sim2real.hil.rig import BEAT, Rig
from clearnav_sim2real.link import flipped, mav

UP = np.array([0.0, 0.0, 1.0])
POSITION_GAIN, VELOCITY_GAIN, INTEGRAL_GAIN = 1.5, 4.0, 4.0
STICK_SPEED, STICK_TURN, LANDING_SPEED = 3.0, 2.5, 0.7
CHANGE_OF_KIND = 0.4
"""PX4 takes this long to change between attitude setpoints and the others, s."""


def _shortened(vector: np.ndarray, most: float) -> np.ndarray:
    return vector * (most / max(math.hypot(*vector), most))


class Control:
    def __init__(self, rig: Rig, vehicle: Vehicle, px4: bool, parameters: dict[str, float]) -> None:
        self._rig, self._hover, self._px4, self._parameters = rig, vehicle.hover_thrust, px4, parameters
        self.strength = 1.0
        """The thrust that comes, over that which it expects."""
        self.throttle, self.commanded, self._sticks_time = 0.0, -math.inf, -math.inf
        self._setpoint: Any = None
        self._changing_since = math.inf
        self._sticks, self._shaped_w, self._yaw, self._lift = np.zeros(4), np.zeros(3), 0.0, 0.0

    @property
    def has_sticks(self) -> bool:
        return self._rig.time - self._sticks_time < 0.5

    def take_sticks(self, message: Any) -> None:
        self._sticks = np.array([message.x, -message.y, 2 * message.z - 1000, -message.r]) / 1000
        self._sticks_time = self._rig.time

    def take_setpoint(self, message: Any) -> None:
        if not self._px4 and hasattr(message, "q") and not abs(math.hypot(*message.q) - 1) < 1e-3:
            return
        self.commanded = now = self._rig.time
        if self._px4 and self._setpoint and self._setpoint.get_type() != message.get_type():
            self._changing_since = min(self._changing_since, now)
            if now - self._changing_since < CHANGE_OF_KIND:
                return
        self._setpoint, self._changing_since = message, math.inf

    def step(self, mode: str | None, external: bool) -> None:
        """The mode is None when it is disarmed."""
        rig, setpoint = self._rig, self._setpoint
        timed_out = rig.time - self.commanded > self._parameters.get("GUID_TIMEOUT", math.inf)
        if not (external and setpoint):
            thrust_w = self._by_mode(mode)
        elif setpoint.get_type() == "SET_ATTITUDE_TARGET":
            thrust_w = self._by_mode("ALT_HOLD") if timed_out else self._by_attitude(setpoint)
        else:
            thrust_w = self._by_mode("BRAKE") if timed_out else self._by_target(setpoint)
        self.throttle = self._hover * (math.hypot(*thrust_w) if self._px4 else thrust_w[2]) / GRAVITY
        if mode and math.isfinite(self.throttle):
            rig.follow(thrust_w * self.strength, self._yaw)
        else:  # a thrust of NaN cuts the motors, with no change of mode
            rig.run_motors(None)

    def _by_mode(self, mode: str | None) -> np.ndarray:
        wanted_w = -LANDING_SPEED * UP * (mode == "Land")
        if mode in ("Position", "LOITER") and self.has_sticks:
            wanted_w = turned(self._sticks[:3] * STICK_SPEED, self._yaw)
            self._yaw += self._sticks[3] * STICK_TURN * BEAT
        return self._by_velocity(wanted_w, coasts=mode in ("Altitude", "ALT_HOLD"))

    def _by_velocity(self, wanted_w: np.ndarray, coasts: bool = False) -> np.ndarray:
        error_w = (wanted_w - self._rig.vel_w) * (UP if coasts else 1)
        self._lift += INTEGRAL_GAIN * error_w[2] * BEAT * (abs(error_w[2]) < 1 and self._rig.pos_w[2] > 0)
        self._shaped_w = _shortened(VELOCITY_GAIN * error_w, 6) + self._lift * UP
        return self._tilted(self._shaped_w)

    def _by_target(self, target: Any) -> np.ndarray:
        mask, parameters = target.type_mask, self._parameters
        if not mask & mav.POSITION_TARGET_TYPEMASK_YAW_IGNORE:
            most = math.radians(parameters.get("ATC_SLEW_YAW", math.inf) / 100) * BEAT
            self._yaw += min(max(wrapped(-target.yaw - self._yaw), -most), most)
        if not mask & mav.POSITION_TARGET_TYPEMASK_X_IGNORE:
            here_w = self._rig.pos_w * (target.coordinate_frame == mav.MAV_FRAME_LOCAL_NED)
            return self._by_velocity(_shortened(POSITION_GAIN * (flipped([target.x, target.y, target.z]) - here_w), 2))
        if not mask & mav.POSITION_TARGET_TYPEMASK_VX_IGNORE:
            coasts = bool(int(parameters.get("GUID_OPTIONS", 0)) & 32)
            return self._by_velocity(flipped([target.vx, target.vy, target.vz]), coasts)
        acc_w = flipped([target.afx, target.afy, target.afz])
        if not self._px4:  # it limits jerk, and closes a loop round vertical acceleration
            change_w = acc_w - self._shaped_w
            self._shaped_w[:2] += _shortened(change_w[:2], parameters["PSC_JERK_XY"] * BEAT)
            self._shaped_w[2:] += _shortened(change_w[2:], parameters["PSC_JERK_Z"] * BEAT)
            return self._tilted(self._shaped_w) / self.strength
        if parameters.get("MPC_ACC_DECOUPLE"):
            acc_w[:2] *= (GRAVITY + acc_w[2]) / GRAVITY
        return self._tilted(acc_w)

    def _by_attitude(self, target: Any) -> np.ndarray:
        """Neither autopilot limits this tilt."""
        quat_w = flipped(target.q)
        up_w, self._yaw = matrix_of(quat_w)[:, 2], heading_of(quat_w)
        thrust = target.thrust / self._hover * GRAVITY
        if self._px4:
            return up_w * thrust
        if not int(self._parameters.get("GUID_OPTIONS", 0)) & 8:
            thrust = self._by_velocity((target.thrust - 0.5) * 5 * UP)[2]
        return up_w * (thrust / max(up_w[2], 0.1))

    def _tilted(self, acc_w: np.ndarray) -> np.ndarray:
        tilt = math.radians(self._parameters.get("MPC_TILTMAX_AIR") or self._parameters["ANGLE_MAX"] / 100)
        up = max(GRAVITY + acc_w[2], 1.0)
        return np.array([*_shortened(acc_w[:2], up * math.tan(tilt)), up])
