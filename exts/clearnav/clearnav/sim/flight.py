"""A flight: everything that is fixed when it begins."""

from enum import IntEnum

import numpy as np
import warp as wp

from clearnav.frames import GRAVITY
from clearnav.sim.settings import Plant
from clearnav.world.course import Course


class Outcome(IntEnum):
    FLYING = 0
    SUCCESS = 1
    COLLISION = 2
    TIMEOUT = 3


ENDS = (Outcome.SUCCESS, Outcome.COLLISION, Outcome.TIMEOUT)


@wp.struct
class Flight:
    slot: int  # its scene in the bank
    start_w: wp.vec3
    velocity_w: wp.vec3
    heading: float  # of the start frame in the world, rad
    goal_w: wp.vec3
    speed: float  # commanded, m/s
    time_limit: float
    gravity: float
    lag: float
    yaw_lag: float
    delay: float
    drag: float
    wind_w: wp.vec3
    depth_noise: float
    depth_holes: float
    depth_latency: float
    seed: int  # of its observation noise, which so depends on nothing else


FLIGHT = np.dtype(Flight.numpy_dtype())


def draw_flights(
    rng: np.random.Generator, plant: Plant, course: Course, slot: int, speeds: tuple[float, float], time_limit: float
) -> np.ndarray:
    """A `Flight` record for each start of the course."""
    count = len(course.starts_w)
    flights: np.ndarray = np.zeros(count, FLIGHT)
    flights["slot"], flights["goal_w"], flights["time_limit"] = slot, course.goal_w, time_limit
    flights["start_w"], flights["heading"] = course.starts_w, course.headings
    flights["velocity_w"] = rng.uniform(-0.5, 0.5, (count, 3))
    flights["speed"] = rng.uniform(*speeds, count)
    flights["gravity"] = GRAVITY + plant.gravity_sigma * rng.standard_normal(count).clip(-3, 3)
    wind, angle = rng.uniform(*plant.wind, count), rng.uniform(-np.pi, np.pi, count)
    flights["wind_w"][:, :2] = (wind * [np.cos(angle), np.sin(angle)]).T
    flights["seed"] = rng.integers(2**30, size=count)
    for name in ("lag", "yaw_lag", "delay", "drag", "depth_noise", "depth_holes", "depth_latency"):
        flights[name] = rng.uniform(*getattr(plant, name), size=count)
    return flights
