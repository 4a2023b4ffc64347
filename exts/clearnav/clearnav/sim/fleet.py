"""The state and history of vehicles that fly side by side, as plain data.

Arrays are (steps + 1, vehicles) where they describe an instant, and (steps, vehicles) where they describe a step.
"""

import warp as wp

from clearnav.sim.flight import Flight
from clearnav.sim.point_mass import Body

State = wp.types.vector(7, float)


@wp.struct
class Constants:
    dt: float
    radius: float
    max_thrust: float
    velocity_noise: float
    attitude_noise: float
    fade: float  # share of the gradient that survives a step
    goal_radius: float
    linger: float
    patience: float
    restart: bool
    mount_b: wp.transform  # of the camera


@wp.struct
class Status:
    """How far a vehicle has got."""

    leg: int  # which of its flights it is on
    age: int  # steps since that began
    outcome: int
    path: float  # length flown, m
    clearance: float
    least_clearance: float
    lingered: float  # since it reached the goal, s
    idled: float  # since it last moved, s
    smooth_vel_w: wp.vec3


@wp.struct
class Fleet:
    flights: wp.array2d[Flight]  # (vehicles, legs): each vehicle's present flight, then its next ones
    body: wp.array2d[Body]
    status: wp.array2d[Status]
    state: wp.array2d[State]  # as the policy's contract defines them
    goal: wp.array2d[wp.vec4]
    action: wp.array2d[wp.vec4]
    touched: wp.array[int]  # (vehicles,): 1 or 0 where another engine's contact sensor judges the step, else -1
    ended: wp.array[Status]  # (vehicles,): at the end of the last flight that ended


@wp.struct
class Motion:
    """Where each step ended, before any restart. Differentiable."""

    pos_w: wp.array2d[wp.vec3]
    vel_w: wp.array2d[wp.vec3]
    vel_b: wp.array2d[wp.vec3]
    acc_w: wp.array2d[wp.vec3]
    jerk_w: wp.array2d[wp.vec3]
    rate_b: wp.array2d[wp.vec3]
    forward_w: wp.array2d[wp.vec3]  # the body's x axis


@wp.struct
class Verdict:
    """What the referee found there. Not differentiable."""

    outcome: wp.array2d[int]
    clearance: wp.array2d[float]
    toward_w: wp.array2d[wp.vec3]  # unit vector to the nearest surface
    approach: wp.array2d[float]  # speed with which that comes nearer by its own motion
    smooth_vel_w: wp.array2d[wp.vec3]
