"""Conventions that every stage shares.

World (`_w`): z up. Start (`_s`): level, z up, x along the heading when the flight began.
Body (`_b`) and camera (`_c`): x forward, y left, z up. Quaternions here are w, x, y, z.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

GRAVITY = 9.81
"""Nominal gravity, and so the thrust per mass of a hover, m/s²."""


def wrapped(angle: float) -> float:
    """The same angle, from -pi to pi."""
    return math.remainder(angle, math.tau)


def turned(vector: ArrayLike, yaw: float) -> np.ndarray:
    """The vector, turned about z."""
    (x, y, z), cos, sin = np.asarray(vector).tolist(), math.cos(yaw), math.sin(yaw)
    return np.array([cos * x - sin * y, sin * x + cos * y, z])


def compose(outer: ArrayLike, inner: ArrayLike) -> np.ndarray:
    """The quaternion of `inner` followed by `outer`."""
    w, x, y, z = np.asarray(outer).tolist()
    return np.array([[w, -x, -y, -z], [x, w, -z, y], [y, z, w, -x], [z, -y, x, w]]) @ inner


def yaw_quaternion(yaw: float) -> np.ndarray:
    return np.array([math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])


def matrix_of(quaternion: ArrayLike) -> np.ndarray:
    """Its columns are the turned axes."""
    w, x, y, z = np.asarray(quaternion).tolist()
    halves = [
        [0.5 - y * y - z * z, x * y - w * z, x * z + w * y],
        [x * y + w * z, 0.5 - x * x - z * z, y * z - w * x],
        [x * z - w * y, y * z + w * x, 0.5 - x * x - y * y],
    ]
    return 2 * np.array(halves)


def heading_of(quaternion: ArrayLike) -> float:
    """Of the body's x axis."""
    w, x, y, z = np.asarray(quaternion).tolist()
    return math.atan2(x * y + w * z, 0.5 - y * y - z * z)


def attitude_of(thrust: ArrayLike, yaw: float) -> np.ndarray:
    """The quaternion of equation 6: z along an upward thrust, and y at right angles to the heading."""
    x, y, z = turned(thrust, -yaw)
    pitch, roll = math.atan2(x, math.hypot(y, z)) / 2, math.atan2(-y, z) / 2
    tilt = compose([math.cos(roll), math.sin(roll), 0, 0], [math.cos(pitch), 0, math.sin(pitch), 0])
    return compose(yaw_quaternion(yaw), tilt)
