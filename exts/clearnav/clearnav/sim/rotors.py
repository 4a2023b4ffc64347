"""Four rotors, and a controller like PX4's: attitude, then body rate, then a mixer.

`drive` gives the force and torque on a rigid body, whichever simulator moves it.
"""

import numpy as np
import warp as wp

from clearnav.frames import GRAVITY
from clearnav.sim.point_mass import attitude
from clearnav.vehicle import Vehicle

INTEGRAL_LIMIT = wp.constant(0.3)
"""Of the summed rate error, rad."""


@wp.struct
class Airframe:
    """A `Vehicle`, for kernels."""

    mass: float
    inertia: wp.vec3
    allocation: wp.mat44
    mixer: wp.mat44
    max_thrust: float
    idle_thrust: float
    motor_lag: float
    tilt_gain: float
    yaw_gain: float
    max_rate: wp.vec3
    rate_gain: float
    rate_integral: float


@wp.struct
class Rigid:
    pos_w: wp.vec3
    rotation: wp.quat  # body to world
    vel_w: wp.vec3
    rate_b: wp.vec3


@wp.struct
class Drive:
    speeds: wp.vec4  # of the rotors, as the square root of their thrust
    integral: wp.vec3


def airframe_of(vehicle: Vehicle) -> Airframe:
    frame = Airframe()
    for name in Airframe.vars:
        setattr(frame, name, np.linalg.inv(vehicle.allocation) if name == "mixer" else getattr(vehicle, name))
    return frame


@wp.func
def _roots(thrusts: wp.vec4) -> wp.vec4:
    return wp.vec4(wp.sqrt(thrusts[0]), wp.sqrt(thrusts[1]), wp.sqrt(thrusts[2]), wp.sqrt(thrusts[3]))


@wp.func
def hovering(frame: Airframe) -> Drive:
    return Drive(_roots(frame.mixer * wp.vec4(frame.mass * GRAVITY, 0.0, 0.0, 0.0)), wp.vec3())


@wp.func
def _rate_setpoint(frame: Airframe, rotation: wp.quat, thrust_w: wp.vec3, yaw_w: float) -> wp.vec3:
    """Tilt the short way towards the thrust, and turn what is left about it, so that yaw never holds up tilt."""
    wanted = wp.quat_from_matrix(wp.transpose(wp.quat_to_matrix(rotation)) * attitude(thrust_w, yaw_w))
    wanted = wanted * wp.sign(wanted[3])
    twist = 2.0 * wp.atan2(wanted[2], wanted[3])
    tilt = wanted * wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), -twist)
    up_b = wp.quat_rotate_inv(rotation, wp.normalize(thrust_w))
    turn = wp.clamp(frame.yaw_gain * twist, -frame.max_rate[2], frame.max_rate[2])
    rate_b = wp.vec3(tilt[0], tilt[1], 0.0) * (2.0 * frame.tilt_gain) + up_b * turn
    return wp.min(wp.max(rate_b, -frame.max_rate), frame.max_rate)


@wp.func
def mix(frame: Airframe, thrust: float, torque_b: wp.vec3) -> wp.vec4:
    """Rotor thrusts within their limits. Roll and pitch come first, then total thrust, and yaw gets what is left."""
    share = frame.mixer * wp.vec4(1.0, 0.0, 0.0, 0.0)
    tilting = frame.mixer * wp.vec4(0.0, torque_b[0], torque_b[1], 0.0)
    span = frame.max_thrust - frame.idle_thrust
    tilting = tilting * (span / wp.max(wp.max(tilting) - wp.min(tilting), span))
    least = wp.max(wp.cw_div(wp.vec4(frame.idle_thrust) - tilting, share))
    most = wp.min(wp.cw_div(wp.vec4(frame.max_thrust) - tilting, share))
    thrusts = tilting + share * wp.clamp(thrust, least, most)
    yawing = frame.mixer * wp.vec4(0.0, 0.0, 0.0, torque_b[2])
    kept = float(1.0)
    for i in range(4):
        room = wp.where(yawing[i] > 0.0, frame.max_thrust - thrusts[i], thrusts[i] - frame.idle_thrust)
        kept = wp.min(kept, wp.max(room, 0.0) / wp.max(wp.abs(yawing[i]), 1.0e-9))
    return wp.min(wp.max(thrusts + yawing * kept, wp.vec4(frame.idle_thrust)), wp.vec4(frame.max_thrust))


@wp.func
def spin(frame: Airframe, speeds: wp.vec4, wanted: wp.vec4, dt: float) -> wp.vec4:
    """The rotors' speeds after `dt` of chasing those wanted."""
    return wp.lerp(wanted, speeds, wp.exp(-dt / frame.motor_lag))


@wp.func
def drive(frame: Airframe, state: Drive, body: Rigid, thrust_w: wp.vec3, yaw_w: float, dt: float) -> Drive:
    """The rotors after `dt` of following a command of thrust per mass and yaw."""
    error = _rate_setpoint(frame, body.rotation, thrust_w, yaw_w) - body.rate_b
    integral = wp.min(wp.max(state.integral + error * dt, wp.vec3(-INTEGRAL_LIMIT)), wp.vec3(INTEGRAL_LIMIT))
    torque_b = wp.cw_mul(frame.inertia, error * frame.rate_gain + integral * frame.rate_integral)
    wanted = _roots(mix(frame, frame.mass * wp.length(thrust_w), torque_b))
    return Drive(spin(frame, state.speeds, wanted, dt), integral)


@wp.func
def wrench(frame: Airframe, state: Drive) -> wp.vec4:
    """The rotors' thrust along the body's z axis, and their torques about x, y and z."""
    return frame.allocation * wp.cw_mul(state.speeds, state.speeds)
