"""Privileged guidance for the objective (equations 8 and 15). A policy never sees it."""

import warp as wp

from clearnav.sim.bank import Scenes
from clearnav.sim.fleet import Fleet, Motion, Verdict
from clearnav.world.route import descent
from clearnav.world.solids import direction

wp.set_module_options({"enable_backward": False})

STRAIGHT_WITHIN = wp.constant(0.8)
"""This near the goal the route is the straight line, which the grid is too coarse to give, m."""


@wp.struct
class Guidance:
    """For the end of each step: (steps, vehicles)."""

    age: wp.array2d[int]  # steps that the flight had taken before this one
    speed: wp.array2d[float]  # commanded
    departed: wp.array2d[float]  # distance from the start
    goal_w: wp.array2d[wp.vec3]  # goal minus position
    route_w: wp.array2d[wp.vec3]  # unit routed direction; straight at the goal where there is none
    ahead_w: wp.array2d[wp.vec3]  # the same at the look-ahead point; zero where there is none


@wp.func
def _routed(scenes: Scenes, slot: int, point_w: wp.vec3, goal_w: wp.vec3) -> wp.vec3:
    stage = scenes.stages[slot]
    if stage.cell == 0.0 or wp.length(goal_w - point_w) < STRAIGHT_WITHIN:
        return wp.vec3()
    return descent(scenes.arrival[slot], (point_w - stage.origin) / stage.cell)


@wp.kernel
def guide(fleet: Fleet, scenes: Scenes, motion: Motion, verdict: Verdict, look_ahead: float, out: Guidance) -> None:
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
    # Looking past the goal would turn the vehicle round just before it arrives.
    lead_w = verdict.smooth_vel_w[t, i] * look_ahead
    out.ahead_w[t, i] = wp.vec3()
    if wp.length(lead_w) < wp.length(goal_w):
        out.ahead_w[t, i] = _routed(scenes, flight.slot, pos_w + lead_w, flight.goal_w)
