"""Judging each step, restarting the vehicles whose flight is over, and pointing their cameras."""

import warp as wp

from clearnav.sim.bank import Scenes
from clearnav.sim.clearance import Sweep, nearest, sweep
from clearnav.sim.depth import View
from clearnav.sim.fleet import Constants, Fleet, Status, Verdict
from clearnav.sim.flight import Outcome
from clearnav.sim.point_mass import at_start, attitude, start_to_world
from clearnav.world.solids import FAR

wp.set_module_options({"enable_backward": False})

FLYING, SUCCESS, COLLISION, TIMEOUT = (wp.constant(int(outcome)) for outcome in Outcome)
SMOOTHING = wp.constant(0.2)
"""Time constant of the smoothed velocity of equations 13 and 15, s."""
IDLE_SPEED = wp.constant(0.25)
"""A vehicle slower than this stands still, m/s."""
MOMENT = wp.constant(0.01)
"""Over which an obstacle's motion is differenced, s."""


@wp.func
def _begin(t: int, i: int, leg: int, fleet: Fleet, constants: Constants, scenes: Scenes) -> None:
    flight = fleet.flights[i, leg]
    clearance = nearest(scenes, flight.slot, flight.start_w, 0.0).distance - constants.radius
    fleet.body[t, i] = at_start(flight)
    fleet.status[t, i] = Status(leg, 0, FLYING, 0.0, clearance, clearance, 0.0, 0.0, flight.velocity_w)


@wp.kernel
def begin(t: int, fleet: Fleet, constants: Constants, scenes: Scenes) -> None:
    _begin(t, wp.tid(), 0, fleet, constants, scenes)


@wp.func
def _passes(from_w: wp.vec3, to_w: wp.vec3, point_w: wp.vec3) -> float:
    """The least distance from a step to a point."""
    step = to_w - from_w
    share = wp.clamp(wp.dot(point_w - from_w, step) / wp.max(wp.length_sq(step), 1.0 / FAR), 0.0, 1.0)
    return wp.length(from_w + step * share - point_w)


@wp.func
def _approach(scenes: Scenes, slot: int, end: Sweep, time: float) -> float:
    if scenes.stages[slot].fastest == 0.0:
        return 0.0
    now = nearest(scenes, slot, end.point_w, time).distance
    return (nearest(scenes, slot, end.point_w, time - MOMENT).distance - now) / MOMENT


@wp.kernel
def judge(t: int, fleet: Fleet, constants: Constants, scenes: Scenes, verdict: Verdict) -> None:
    i = wp.tid()
    status = fleet.status[t, i]
    dt = constants.dt
    if status.outcome != FLYING:
        fleet.body[t + 1, i] = fleet.body[t, i]
        fleet.status[t + 1, i] = status
        return
    flight = fleet.flights[i, status.leg]
    from_w = fleet.body[t, i].pos_w
    after = fleet.body[t + 1, i]
    time = float(status.age) * dt
    end = sweep(scenes, flight.slot, from_w, after.pos_w, time, dt, constants.radius, status.clearance)

    status.age += 1
    status.path += wp.length(after.pos_w - from_w)
    status.clearance = end.surface.distance - constants.radius
    status.least_clearance = wp.min(status.least_clearance, status.clearance)
    status.smooth_vel_w = wp.lerp(after.vel_w, status.smooth_vel_w, wp.exp(-dt / SMOOTHING))
    status.idled = wp.where(wp.length(status.smooth_vel_w) < IDLE_SPEED, status.idled + dt, 0.0)
    if status.lingered > 0.0 or _passes(from_w, end.point_w, flight.goal_w) < constants.goal_radius:
        status.lingered += dt

    if wp.where(fleet.touched[i] < 0, not status.clearance >= 0.0, fleet.touched[i] > 0):  # so NaN collides too
        status.outcome = COLLISION
    elif status.lingered > constants.linger:
        status.outcome = SUCCESS
    elif status.lingered == 0.0 and (time + 1.5 * dt > flight.time_limit or status.idled > constants.patience):
        status.outcome = TIMEOUT

    verdict.outcome[t, i] = status.outcome
    verdict.clearance[t, i] = status.clearance
    verdict.toward_w[t, i] = -end.surface.away
    verdict.approach[t, i] = _approach(scenes, flight.slot, end, time + dt)
    verdict.smooth_vel_w[t, i] = status.smooth_vel_w
    fleet.status[t + 1, i] = status
    if status.outcome != FLYING:
        fleet.ended[i] = status
        if constants.restart:
            _begin(t + 1, i, (status.leg + 1) % fleet.flights.shape[1], fleet, constants, scenes)


@wp.kernel
def aim(t: int, fleet: Fleet, constants: Constants, vehicles: wp.array[int], views: wp.array[View]) -> None:
    i = vehicles[wp.tid()]
    body = fleet.body[t, i]
    status = fleet.status[t, i]
    flight = fleet.flights[i, status.leg]
    axes_w = start_to_world(flight) * attitude(body.thrust_s, body.yaw_s)
    pose_w = wp.transform(body.pos_w, wp.quat_from_matrix(axes_w)) * constants.mount_b
    views[wp.tid()] = View(pose_w, flight.slot, float(status.age) * constants.dt)
