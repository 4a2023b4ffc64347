"""The description of a quadrotor. The defaults are a 5-inch quad that carries a Jetson and a RealSense D435."""

import math
from dataclasses import dataclass, fields

import numpy as np

from clearnav.errors import InputError
from clearnav.frames import GRAVITY

MAY_BE_ZERO = ("idle_thrust", "drag", "delay", "rate_integral", "depth_noise", "depth_holes", "depth_latency")


@dataclass(frozen=True)
class Rotor:
    x: float
    y: float
    """Of its hub in the body frame, m. It pushes along the body's z axis."""
    clockwise: bool
    """Seen from above."""


@dataclass(frozen=True)
class Vehicle:
    """In SI units."""

    mass: float = 0.9
    inertia: tuple[float, float, float] = (0.0035, 0.004, 0.0065)
    """About the body's axes, kg m²."""
    radius: float = 0.25
    """Of the ball that collides."""
    rotors: tuple[Rotor, ...] = (
        Rotor(0.085, -0.085, False),
        Rotor(-0.085, 0.085, False),
        Rotor(0.085, 0.085, True),
        Rotor(-0.085, -0.085, True),
    )
    """In the order of PX4 and ArduCopter."""
    max_thrust: float = 7.2
    """Of one rotor, N. Thrust grows with the square of its speed."""
    idle_thrust: float = 0.1
    torque_per_thrust: float = 0.016
    """Of a rotor's drag, m."""
    motor_lag: float = 0.03
    """Time constant of a rotor's speed."""
    drag: float = 0.2
    """Deceleration per airspeed, 1/s."""
    delay: float = 0.02
    """From the policy's action to the attitude controller."""

    tilt_gain: float = 8.0
    """Body rate asked for each radian of error, 1/s."""
    yaw_gain: float = 5.0
    max_rate: tuple[float, float, float] = (7.0, 7.0, 3.5)
    rate_gain: float = 24.0
    """Angular acceleration asked for each rad/s of error, 1/s."""
    rate_integral: float = 20.0
    """... and for each radian that the error adds up to, 1/s²."""

    depth_noise: float = 0.004
    """Spread of depth at 1 m, which grows with its square."""
    depth_holes: float = 0.05
    """Share of the image that gives no return."""
    depth_latency: float = 0.03
    frame_rate: float = 30.0

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name != "rotors"):
            values = np.atleast_1d(getattr(self, name))
            if not np.isfinite(values).all() or values.min() < 0 or (values.min() == 0 and name not in MAY_BE_ZERO):
                least = "at least 0" if name in MAY_BE_ZERO else "above 0"
                raise InputError(f"the vehicle's {name} must be {least}, not {getattr(self, name)}")
        if len(self.rotors) != 4 or np.linalg.matrix_rank(self.allocation) < 4:
            raise InputError("the vehicle needs four rotors that can roll, pitch and yaw it")
        hover = np.linalg.solve(self.allocation, [self.mass * GRAVITY, 0, 0, 0])
        if hover.min() <= self.idle_thrust or hover.max() >= self.max_thrust:
            needed = f"{hover.min():.3g} to {hover.max():.3g} N"
            raise InputError(f"the vehicle cannot hover: its rotors need {needed}, between idle_thrust and max_thrust")

    @property
    def allocation(self) -> np.ndarray:
        """Takes the four thrusts to their sum and to the torques about x, y and z."""
        spin = self.torque_per_thrust
        return np.array([(1, rotor.y, -rotor.x, math.copysign(spin, rotor.clockwise - 0.5)) for rotor in self.rotors]).T
