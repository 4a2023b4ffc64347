"""The two differentiable kernels: moving each vehicle, and observing it."""

import warp as wp

from clearnav.sim.fleet import Constants, Fleet, Motion, State
from clearnav.sim.flight import Flight
from clearnav.sim.point_mass import Body, acceleration, advance, at_start, attitude, body_rate, fade, start_to_world


@wp.func
def record_motion(motion: Motion, t: int, i: int, flight: Flight, before: Body, after: Body, dt: float) -> None:
    axes_s = attitude(after.thrust_s, after.yaw_s)
    axes_w = start_to_world(flight) * axes_s
    acc_w = acceleration(flight, after.thrust_s, after.vel_w)
    motion.pos_w[t, i] = after.pos_w
    motion.vel_w[t, i] = after.vel_w
    motion.vel_b[t, i] = wp.transpose(axes_w) * after.vel_w
    motion.acc_w[t, i] = acc_w
    motion.jerk_w[t, i] = (acc_w - acceleration(flight, before.thrust_s, before.vel_w)) / dt
    motion.rate_b[t, i] = body_rate(attitude(before.thrust_s, before.yaw_s), axes_s, dt)
    motion.forward_w[t, i] = axes_w * wp.vec3(1.0, 0.0, 0.0)


@wp.kernel
def move(t: int, fleet: Fleet, constants: Constants, motion: Motion) -> None:
    i = wp.tid()
    status = fleet.status[t, i]
    dt = constants.dt
    flight = fleet.flights[i, status.leg]
    # A flight's first state comes from the flight itself, so no gradient reaches the flight before it.
    before = at_start(flight)
    if status.age > 0:
        before = fade(fleet.body[t, i], constants.fade)
    after = advance(before, flight, fleet.action[t, i], dt, constants.max_thrust)
    fleet.body[t + 1, i] = after
    record_motion(motion, t, i, flight, before, after, dt)


@wp.func
def _noise(seed: int, draw: int) -> wp.vec3:
    rng = wp.rand_init(seed, draw)
    return wp.vec3(wp.randn(rng), wp.randn(rng), wp.randn(rng))


@wp.func_grad(_noise)
def _noise_gradient(seed: int, draw: int, adj_ret: wp.vec3) -> None:
    pass


@wp.kernel
def observe(t: int, fleet: Fleet, constants: Constants) -> None:
    i = wp.tid()
    status = fleet.status[t, i]
    flight = fleet.flights[i, status.leg]
    body = at_start(flight)
    if status.age > 0:
        body = fleet.body[t, i]
    to_start = wp.transpose(start_to_world(flight))
    wobble = _noise(flight.seed, 2 * status.age) * (0.5 * constants.attitude_noise)
    q = wp.quat_from_matrix(attitude(body.thrust_s, body.yaw_s)) * wp.normalize(wp.quat(wobble, 1.0))
    vel_s = to_start * body.vel_w + _noise(flight.seed, 2 * status.age + 1) * constants.velocity_noise
    goal_s = to_start * (flight.goal_w - body.pos_w)
    fleet.state[t, i] = State(q[3], q[0], q[1], q[2], vel_s[0], vel_s[1], vel_s[2])
    fleet.goal[t, i] = wp.vec4(goal_s[0], goal_s[1], goal_s[2], flight.speed)
