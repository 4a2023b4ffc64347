"""The simulator's settings, and the checked types that all settings are made of."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field
from pydantic.dataclasses import dataclass

from clearnav.frames import GRAVITY

STRICT = ConfigDict(extra="forbid", allow_inf_nan=False)
QUEUE = 4
"""Commands that can be on their way to the vehicle at once, which bounds the delay in control steps."""


def _ordered(band: tuple[float, float]) -> tuple[float, float]:
    if not 0 <= band[0] <= band[1]:
        raise ValueError("Input should be a low and a high value, with 0 <= low <= high")
    return band


Positive = Annotated[float, Field(gt=0)]
NonNegative = Annotated[float, Field(ge=0)]
Share = Annotated[float, Field(ge=0, le=1)]
Band = Annotated[tuple[float, float], AfterValidator(_ordered)]


@dataclass(frozen=True, config=STRICT)
class Plant:
    """The vehicle and its sensors, by default those of the suites. Each flight draws a value from each band."""

    radius: Positive = 0.25
    """Of the ball that collides, m."""
    max_thrust: Annotated[float, Field(gt=GRAVITY)] = 32.0
    """Per mass, m/s²."""
    lag: Band = (1 / 12, 1 / 12)
    """Time constant with which thrust follows its command, s."""
    yaw_lag: Band = (1 / 12, 1 / 12)
    """The same for yaw, s."""
    delay: Band = (0.0, 0.0)
    """From a command to the start of its effect, s."""
    drag: Band = (0.0, 0.0)
    """Deceleration per airspeed, 1/s."""
    wind: Band = (0.0, 0.0)
    """Speed of a steady, level wind from any side, m/s."""
    gravity_sigma: Annotated[float, Field(ge=0, le=3)] = 0.0
    """Spread of gravity, which stands for errors of mass and thrust, m/s²."""
    velocity_noise: NonNegative = 0.05
    """On each observed component, m/s."""
    attitude_noise: NonNegative = 0.02
    """About each observed axis, rad."""
    depth_noise: Band = (0.0, 0.0)
    """Spread of depth at 1 m, which grows with the square of depth as a stereo camera's does, m."""
    depth_holes: Band = (0.0, 0.0)
    """Share of the image that gives no return, in patches."""
    depth_latency: Band = (0.0, 0.0)
    """Age of a frame when it arrives, which is rounded to control steps, s."""
    frame_rate: Annotated[float, Field(ge=1)] | None = None
    """Of the camera, Hz. None gives a new frame for each control step."""

    def __post_init__(self) -> None:
        if self.depth_holes[1] > 1 or self.depth_latency[1] > 1:
            raise ValueError("depth_holes must be at most 1, and depth_latency at most 1 s")


@dataclass(frozen=True, config=STRICT)
class Rules:
    """When a flight ends, other than by a collision or its time limit. The defaults are those of the suites."""

    goal_radius: Positive = 0.5
    """A flight succeeds within this distance of its goal, m."""
    linger: NonNegative = 0.0
    """How long it then goes on, so that a policy can learn to stop there, s."""
    patience: Positive | None = None
    """A flight that has stood still for this long, away from its goal, times out, s."""
