"""Privileged guidance for the objective (equations 8 and 15). A policy never sees it."""

import warp as wp

from clearnav.sim.bank import Scenes
from clearnav.sim.fleet import Constants, Fleet, Motion, Verdict
from clearnav.world.route import descent
from clearnav.world.solids import FAR, centre_at, direction, surface_of

wp.set_module_options({"enable_backward": False})

STRAIGHT_WITHIN = wp.constant(0.8)
"""This near the goal the route is the straight line, which the grid is too coarse to give, m."""
FORESIGHT = wp.constant(0.8)
"""Encounters with movers are foreseen this far ahead, s."""
BERTH = wp.constant(0.6)
"""One with less clearance than this is a threat, m."""


@wp.struct
class Guidance:
    """For the end of each step: (steps, vehicles)."""

    age: wp.array2d[int]  # steps that the flight had taken before this one
    speed: wp.array2d[float]  # commanded
    departed: wp.array2d[float]  # distance from the start
    goal_w: wp.array2d[wp.vec3]  # goal minus position
    route_w: wp.array2d[wp.vec3]  # unit routed direction; straight at the goal where there is none
    ahead_w: wp.array2d[wp.vec3]  # the same at the look-ahead point; zero where there is none
    # The worst encounter with a mover, if both keep their velocities; all zero where there is none.
    intrusion: wp.array2d[float]  # how far within the berth they will pass
    encounter_in: wp.array2d[float]  # s
    dodge_w: wp.array2d[wp.vec3]  # unit direction that widens the miss


@wp.func
def _routed(scenes: Scenes, slot: int, point_w: wp.vec3, goal_w: wp.vec3) -> wp.vec3:
    stage = scenes.stages[slot]
    if stage.cell == 0.0 or wp.length(goal_w - point_w) < STRAIGHT_WITHIN:
        return wp.vec3()
    return descent(scenes.arrival[slot], (point_w - stage.origin) / stage.cell)


@wp.func
def _foresee(
    t: int, i: int, scenes: Scenes, slot: int, time: float, motion: Motion, constants: Constants, out: Guidance
) -> None:
    pos_w, vel_w = motion.pos_w[t, i], motion.vel_w[t, i]
    worst = float(0.0)
    out.intrusion[t, i] = 0.0
    out.encounter_in[t, i] = 0.0
    out.dodge_w[t, i] = wp.vec3()
    for k in range(scenes.stages[slot].count):
        solid = scenes.solids[slot, k]
        if solid.moves == 0:
            continue
        centre_w = centre_at(solid, time)
        closing_w = vel_w - (centre_at(solid, time + constants.dt) - centre_w) / constants.dt
        soon = wp.dot(centre_w - pos_w, closing_w) / wp.max(wp.length_sq(closing_w), 1.0 / FAR)
        if soon <= 0.0 or soon >= FORESIGHT:
            continue
        surface = surface_of(solid, pos_w + closing_w * soon, time, constants.radius + BERTH)
        intrusion = constants.radius + BERTH - surface.distance
        if intrusion * (FORESIGHT - soon) > worst:
            worst = intrusion * (FORESIGHT - soon)
            along_w = wp.normalize(closing_w)
            out.intrusion[t, i] = intrusion
            out.encounter_in[t, i] = soon
            out.dodge_w[t, i] = wp.normalize(surface.away - along_w * wp.dot(surface.away, along_w))


@wp.kernel
def guide(
    fleet: Fleet,
    constants: Constants,
    scenes: Scenes,
    motion: Motion,
    verdict: Verdict,
    look_ahead: float,
    out: Guidance,
) -> None:
    t, i = wp.tid()
    status = fleet.status[t, i]
    pos_w = motion.pos_w[t, i]
    flight = fleet.flights[i, status.leg]
    goal_w = flight.goal_w - pos_w
    out.age[t, i] = status.age
    out.speed[t, i] = flight.speed
    out.departed[t, i] = wp.length(pos_w - flight.start_w)
    out.goal_w[t, i] = goal_w
    out.route_w[t, i] = direction(_routed(scenes, flight.slot, pos_w, flight.goal_w), wp.normalize(goal_w))
    _foresee(t, i, scenes, flight.slot, float(status.age + 1) * constants.dt, motion, constants, out)
    # Looking past the goal would turn the vehicle round just before it arrives.
    lead_w = verdict.smooth_vel_w[t, i] * look_ahead
    out.ahead_w[t, i] = wp.vec3()
    if wp.length(lead_w) < wp.length(goal_w):
        out.ahead_w[t, i] = _routed(scenes, flight.slot, pos_w + lead_w, flight.goal_w)
