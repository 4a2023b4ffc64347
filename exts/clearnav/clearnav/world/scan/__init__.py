"""A user's own scene: a scan, what is added to it, and flights in it."""

from dataclasses import dataclass
from typing import Literal

Units = Literal["m", "cm", "mm"]
Up = Literal["y", "z"]


@dataclass(frozen=True)
class ScanSource:
    """A scan or a scene file, and the settings that override it. Points are in metres with z up."""

    path: str
    units: Units | None = None
    up: Up | None = None
    start: tuple[float, float, float] | None = None
    goal: tuple[float, float, float] | None = None
