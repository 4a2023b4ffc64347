"""What fitting needs of a log, whichever program wrote it. Vectors are in a level frame with z up."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

LEAST_STRETCH = 2.0
"""A shorter piece of flight is left out, s."""
LONGEST_GAP = 0.5
"""Between samples, within one stretch, s."""


class Series(NamedTuple):
    times: np.ndarray
    values: np.ndarray
    """(samples, columns)"""

    @staticmethod
    def of(times: np.ndarray, values: np.ndarray) -> "Series":
        """In order of time, without repeats and without samples that are not finite."""
        values = np.column_stack([values]).astype(float)
        good = np.isfinite(values).all(1) & np.isfinite(times)
        times, first = np.unique(times[good], return_index=True)
        return Series(times, values[good][first])

    def at(self, times: np.ndarray) -> np.ndarray:
        return np.column_stack([np.interp(times, self.times, column) for column in self.values.T])

    def between(self, start: float, end: float) -> "Series":
        kept = slice(np.searchsorted(self.times, start), np.searchsorted(self.times, end, "right"))
        return Series(self.times[kept], self.values[kept])


class Stretch(NamedTuple):
    """An unbroken piece of flight, in which the autopilot followed the command."""

    command: Series
    """Tilt as `tilt_of` gives it, yaw, the yaw rate that was fed forward, and in a flight log thrust per mass."""
    attitude: Series
    """Of the body, as x, y, z, w."""
    velocity: Series
    thrust: Series
    """As a share of full thrust. This and the velocity may be empty."""


@dataclass(frozen=True)
class Record:
    stretches: list[Stretch]
    onboard: bool
    """The autopilot wrote it: its commands are samples of the attitude loop's input, and the link is not in it.

    Otherwise it has each command as it was sent, which holds until the next.
    """
    notes: list[str] = field(default_factory=list)
    """What was wrong with the file."""

    @property
    def seconds(self) -> float:
        return sum(float(np.ptp(stretch.attitude.times)) for stretch in self.stretches)


def tilt_of(up: np.ndarray) -> np.ndarray:
    """The angle of each vector from the vertical, along the level direction in which it leans."""
    level = np.linalg.norm(up[:, :2], axis=1, keepdims=True)
    return up[:, :2] * np.arctan2(level, up[:, 2:]) / np.maximum(level, 1e-12)


def angles_of(quaternions: np.ndarray) -> np.ndarray:
    """Tilt, and the yaw of the body's x axis."""
    axes = Rotation.from_quat(quaternions).as_matrix()
    return np.column_stack([tilt_of(axes[:, :, 2]), np.arctan2(axes[:, 1, 0], axes[:, 0, 0])])


def split(whole: Stretch, following: np.ndarray) -> list[Stretch]:
    """The stretches in which commands are `following`, and neither they nor the attitude have a gap."""
    times, seen = whole.command.times, whole.attitude.times
    if len(times) < 2 or len(seen) < 2:
        return []
    after = np.searchsorted(seen, times).clip(1, len(seen) - 1)
    good = following & (times >= seen[0]) & (times <= seen[-1]) & (np.diff(seen)[after - 1] <= LONGEST_GAP)
    joined = good[:-1] & good[1:] & (np.diff(times) <= LONGEST_GAP)
    edges = times[np.flatnonzero(np.diff(joined, prepend=False, append=False))].reshape(-1, 2)
    return [
        Stretch(*(series.between(start, end) for series in whole))
        for start, end in edges
        if end - start >= LEAST_STRETCH
    ]
