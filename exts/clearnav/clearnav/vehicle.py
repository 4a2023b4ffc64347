"""The description of a quadrotor. The defaults are those of vehicles/5inch.toml."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.vehicle_file import DEFAULT, KEY_OF, find_vehicle, read_values, shipped_vehicles

MAY_BE_ZERO = ("idle_thrust", "drag", "delay", "depth_noise", "depth_holes", "depth_latency")
AT_MOST = {"mass": 100, "inertia": 100, "radius": 2, "max_thrust": 1000, "torque_per_thrust": 1, "max_rate": 50}
AT_MOST |= {"lag": 2, "yaw_lag": 2, "delay": 1, "drag": 5, "depth_noise": 1, "depth_holes": 1, "depth_latency": 1}
"""Past these, a value is in the wrong unit."""
LEAST_LAG = 0.04
"""A quicker loop would not be stable at the simulated controller's rate, s."""


@dataclass(frozen=True)
class Rotor:
    x: float
    y: float
    """Of its hub in the body frame, m. It pushes along the body's z axis."""
    clockwise: bool
    """Seen from above."""


def _arguments(path: Path) -> dict[str, Any]:
    """`Vehicle`'s, from a file."""
    values = read_values(path)
    hubs, turns = values.pop("hubs"), values.pop("clockwise")
    values["rotors"] = tuple(Rotor(x, y, clockwise) for (x, y), clockwise in zip(hubs, turns, strict=True))
    values["camera"] = Camera(**{field.name: values.pop(field.name) for field in fields(Camera)})
    if (share := values.pop("hover_thrust", None)) is not None:
        if not 0 < share < 1:
            raise InputError(f"the vehicle cannot hover: {KEY_OF['hover_thrust']} must be between 0 and 1, not {share}")
        values["max_thrust"] = values["mass"] * GRAVITY / share / len(hubs)
    return values


_DEFAULTS = _arguments(shipped_vehicles()[DEFAULT])


@dataclass(frozen=True)
class Vehicle:
    """In SI units."""

    mass: float = _DEFAULTS["mass"]
    inertia: tuple[float, float, float] = _DEFAULTS["inertia"]
    """About the body's axes, kg m²."""
    radius: float = _DEFAULTS["radius"]
    """Of the ball that collides."""
    rotors: tuple[Rotor, ...] = _DEFAULTS["rotors"]
    """In the order of PX4 and ArduCopter."""
    max_thrust: float = _DEFAULTS["max_thrust"]
    """Of one rotor, N. Thrust grows with the square of its speed."""
    idle_thrust: float = _DEFAULTS["idle_thrust"]
    torque_per_thrust: float = _DEFAULTS["torque_per_thrust"]
    """Of a rotor's drag, m."""
    motor_lag: float = _DEFAULTS["motor_lag"]
    """Time constant of a rotor's speed."""

    lag: float = _DEFAULTS["lag"]
    """How far tilt trails a steadily changing command, after the delay. For the point mass, its time constant."""
    yaw_lag: float = _DEFAULTS["yaw_lag"]
    delay: float = _DEFAULTS["delay"]
    """From the policy's action to the attitude controller."""
    drag: float = _DEFAULTS["drag"]
    """Deceleration per airspeed, 1/s."""
    max_rate: tuple[float, float, float] = _DEFAULTS["max_rate"]

    camera: Camera = _DEFAULTS["camera"]
    """The real one, at its own size. `camera.as_seen_by` gives a policy's part of it."""
    depth_noise: float = _DEFAULTS["depth_noise"]
    """Spread of depth at 1 m, which grows with its square."""
    depth_holes: float = _DEFAULTS["depth_holes"]
    """Share of the image that gives no return."""
    depth_latency: float = _DEFAULTS["depth_latency"]
    frame_rate: float = _DEFAULTS["frame_rate"]

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self) if field.name not in ("rotors", "camera")):
            values = np.atleast_1d(getattr(self, name))
            if not np.isfinite(values).all() or values.min() < 0 or (values.min() == 0 and name not in MAY_BE_ZERO):
                self._refuse(name, "at least 0" if name in MAY_BE_ZERO else "above 0")
            if values.max() > AT_MOST.get(name, math.inf):
                self._refuse(name, f"at most {AT_MOST[name]}")
        if self.frame_rate < 1:
            self._refuse("frame_rate", "at least 1")
        for name in ("lag", "yaw_lag"):
            if getattr(self, name) < max(2 * self.motor_lag, LEAST_LAG):
                self._refuse(name, f"at least {LEAST_LAG} s and twice its motor_lag of {self.motor_lag} s")
        if not all(math.hypot(rotor.x, rotor.y) <= self.radius for rotor in self.rotors):
            self._refuse("radius", f"large enough to hold {KEY_OF['hubs']}")
        if len(self.rotors) != 4 or np.linalg.matrix_rank(self.allocation) < 4:
            raise InputError("the vehicle needs four rotors that can roll, pitch and yaw it")
        hover = self._hover
        if hover.min() <= self.idle_thrust or hover.max() >= self.max_thrust:
            needed = " to ".join(dict.fromkeys(f"{thrust:.3g}" for thrust in (hover.min(), hover.max())))
            raise InputError(
                f"the vehicle cannot hover: at {self.mass:g} kg each rotor must give {needed} N, "
                f"and gives from {self.idle_thrust:g} N at idle to {self.max_thrust:.3g} N at most"
            )

    def _refuse(self, name: str, wanted: str) -> None:
        raise InputError(f"the vehicle's {name} must be {wanted}, not {getattr(self, name)} ({KEY_OF[name]})")

    @property
    def allocation(self) -> np.ndarray:
        """Takes the four thrusts to their sum and to the torques about x, y and z."""
        spin = self.torque_per_thrust
        return np.array([(1, rotor.y, -rotor.x, math.copysign(spin, rotor.clockwise - 0.5)) for rotor in self.rotors]).T

    @property
    def _hover(self) -> np.ndarray:
        return np.linalg.solve(self.allocation, [self.mass * GRAVITY, 0, 0, 0])

    @property
    def hover_thrust(self) -> float:
        """The share of full thrust that a hover takes."""
        return self.mass * GRAVITY / (len(self.rotors) * self.max_thrust)

    @property
    def thrust_per_mass(self) -> float:
        """The most that it can give without turning, m/s²."""
        return float(GRAVITY * self.max_thrust / self._hover.max())

    # A loop that asks for a rate of error / lag trails a ramp by exactly lag, whatever its inner loop does.
    @property
    def tilt_gain(self) -> float:
        """Body rate asked for each radian of error, 1/s."""
        return 1 / self.lag

    @property
    def yaw_gain(self) -> float:
        return 1 / self.yaw_lag

    @property
    def rate_gain(self) -> float:
        """Angular acceleration asked for each rad/s of error, 1/s: three times as quick as the loops around it."""
        return 3 * max(self.tilt_gain, self.yaw_gain)

    @property
    def rate_integral(self) -> float:
        """... and for each radian that the error adds up to, 1/s²."""
        return 5 * (self.rate_gain / 12) ** 2


def load_vehicle(name: str | Path = DEFAULT) -> Vehicle:
    """The vehicle of a file, or of a shipped vehicle's name."""
    path = find_vehicle(name)
    try:
        return Vehicle(**_arguments(path))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
