"""The differentiable point mass of equations 4 to 6."""

from typing import TypeAlias

import warp as wp

from clearnav.frames import GRAVITY
from clearnav.sim.flight import Flight
from clearnav.sim.settings import QUEUE

Queue: TypeAlias = wp.types.matrix((QUEUE, 4), float)
TINY = wp.constant(1.0e-4)


@wp.struct
class Body:
    pos_w: wp.vec3
    vel_w: wp.vec3
    thrust_s: wp.vec3  # per mass, after delay and lag
    yaw_s: float  # likewise; not wrapped
    sent: Queue  # the last commands, newest first


@wp.func
def at_start(flight: Flight) -> Body:
    sent = Queue()
    for i in range(QUEUE):
        sent[i, 2] = GRAVITY
    return Body(flight.start_w, flight.velocity_w, wp.vec3(0.0, 0.0, GRAVITY), 0.0, sent)


@wp.func
def start_to_world(flight: Flight) -> wp.mat33:
    cos, sin = wp.cos(flight.heading), wp.sin(flight.heading)
    return wp.mat33(cos, -sin, 0.0, sin, cos, 0.0, 0.0, 0.0, 1.0)


@wp.func
def attitude(thrust: wp.vec3, yaw: float) -> wp.mat33:
    """Equation 6: the body's axes, as columns. No thrust is level, and thrust along the heading has no roll."""
    z = wp.vec3(0.0, 0.0, 1.0)
    if wp.length(thrust) > TINY:
        z = wp.normalize(thrust)
    side = wp.cross(z, wp.vec3(wp.cos(yaw), wp.sin(yaw), 0.0))
    y = wp.vec3(-wp.sin(yaw), wp.cos(yaw), 0.0)
    if wp.length(side) > TINY:
        y = wp.normalize(side)
    return wp.matrix_from_cols(wp.cross(y, z), y, z)


@wp.func
def body_rate(before: wp.mat33, after: wp.mat33, dt: float) -> wp.vec3:
    """The steady rate, in the body frame, that turns one attitude into the next."""
    turn = wp.transpose(before) * after
    sine = 0.5 * wp.vec3(turn[2, 1] - turn[1, 2], turn[0, 2] - turn[2, 0], turn[1, 0] - turn[0, 1])
    gain = 1.0
    if wp.length(sine) > TINY:
        gain = wp.atan2(wp.length(sine), 0.5 * (wp.trace(turn) - 1.0)) / wp.length(sine)
    return sine * (gain / dt)


@wp.func
def acceleration(flight: Flight, thrust_s: wp.vec3, vel_w: wp.vec3) -> wp.vec3:
    return start_to_world(flight) * thrust_s - wp.vec3(0.0, 0.0, flight.gravity) - flight.drag * (vel_w - flight.wind_w)


@wp.func
def _error(command: wp.vec4, body: Body) -> wp.vec4:
    """The command less the present thrust and yaw, turning the short way round."""
    turn = command[3] - body.yaw_s
    thrust = wp.vec3(command[0], command[1], command[2]) - body.thrust_s
    return wp.vec4(thrust[0], thrust[1], thrust[2], turn - wp.tau * wp.round(turn / wp.tau))


@wp.func
def _caught_up(lag: float, dt: float) -> float:
    return 1.0 - wp.exp(-dt / wp.max(lag, 1.0e-6))


@wp.func
def queued(body: Body, command: wp.vec4) -> Queue:
    return wp.matrix_from_rows(command, body.sent[0], body.sent[1], body.sent[2])


@wp.func
def advance(body: Body, flight: Flight, action: wp.vec4, dt: float, max_thrust: float) -> Body:
    """One control step. A delay that is not a whole number of steps blends the two commands around it."""
    cut = max_thrust / wp.max(wp.length(wp.vec3(action[0], action[1], action[2])), max_thrust)
    command = wp.cw_mul(action, wp.vec4(cut, cut, cut, 1.0))
    late = flight.delay / dt
    error = _error(command, body) * wp.max(1.0 - late, 0.0)
    for i in range(QUEUE):
        error = error + _error(body.sent[i], body) * wp.max(1.0 - wp.abs(late - float(i + 1)), 0.0)
    thrust_s = body.thrust_s + wp.vec3(error[0], error[1], error[2]) * _caught_up(flight.lag, dt)
    yaw_s = body.yaw_s + error[3] * _caught_up(flight.yaw_lag, dt)

    before_w = acceleration(flight, body.thrust_s, body.vel_w)
    after_w = acceleration(flight, thrust_s, body.vel_w + before_w * dt)
    pos_w = body.pos_w + body.vel_w * dt + before_w * (0.5 * dt * dt)  # equation 4
    vel_w = body.vel_w + (before_w + after_w) * (0.5 * dt)  # equation 5
    return Body(pos_w, vel_w, thrust_s, yaw_s, queued(body, command))


@wp.func
def _faded(vector: wp.vec3, share: float) -> wp.vec3:
    return vector


@wp.func_grad(_faded)
def _faded_gradient(vector: wp.vec3, share: float, adj_ret: wp.vec3) -> None:
    wp.adjoint[vector] += adj_ret * share


@wp.func
def fade(body: Body, share: float) -> Body:
    """The same body, through whose position and velocity only `share` of the gradient passes."""
    return Body(_faded(body.pos_w, share), _faded(body.vel_w, share), body.thrust_s, body.yaw_s, body.sent)
