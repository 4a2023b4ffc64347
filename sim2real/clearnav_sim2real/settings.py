"""What a flight is told. Every default is the cautious one."""

import math
from dataclasses import dataclass, field, fields
from typing import Any

from clearnav.errors import InputError

SETPOINTS = ("acceleration", "attitude")
FRAMES = ("start", "local")


def _number(default: float, low: float, high: float, unit: str, summary: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "unit": unit, "help": summary})


@dataclass(frozen=True)
class Settings:
    speed: float = _number(1.0, 0.1, 15, "M/S", "commanded speed")
    max_tilt_deg: float = _number(30.0, 5, 60, "DEG", "limit of tilt")
    max_thrust_g: float = _number(1.6, 1.1, 4, "G", "limit of thrust, as a multiple of the vehicle's weight")
    fence: float = _number(15.0, 1, 10_000, "M", "radius of the geofence, round the hand-over")
    above: float = _number(2.0, 0.5, 500, "M", "its top, above the hand-over")
    below: float = _number(1.0, 0.5, 500, "M", "its bottom, below the hand-over")
    setpoint: str = SETPOINTS[0]
    shadow: bool = False
    system: int = 1
    """The autopilot's MAVLink system."""

    def __post_init__(self) -> None:
        for each in fields(self):
            if each.metadata:
                value, (low, high) = getattr(self, each.name), each.metadata["range"]
                if not low <= value <= high:
                    raise InputError(f"{each.name} must be from {low:g} to {high:g}, not {value:g}")
        if self.setpoint not in SETPOINTS:
            raise InputError(f"setpoint must be {' or '.join(SETPOINTS)}, not {self.setpoint!r}")
        if not 1 <= self.system <= 255:
            raise InputError(f"system must be from 1 to 255, not {self.system}")

    @property
    def attitude(self) -> bool:
        return self.setpoint == "attitude"

    @property
    def max_speed(self) -> float:
        """Past this the bridge brakes, whatever the policy says."""
        return 1.2 * self.speed + 0.3


@dataclass(frozen=True)
class Goal:
    """In metres. In `start`: forward, left and up from the hand-over. In `local`: the autopilot's north, east, down."""

    x: float
    y: float
    z: float
    frame: str = FRAMES[0]

    def __post_init__(self) -> None:
        if not all(map(math.isfinite, (self.x, self.y, self.z))):
            raise InputError(f"a goal must be three finite numbers, not {self.x} {self.y} {self.z}")
        if self.frame not in FRAMES:
            raise InputError(f"a goal's frame must be {' or '.join(FRAMES)}, not {self.frame!r}")
