"""A depth frame as a camera gives it, and the same as the policy's camera would have seen it."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from clearnav.camera import MAX_SIDE, Camera
from clearnav.envelope import VIEW_SLACK_DEG
from clearnav.errors import InputError

MILLIMETRE = 0.001
FARTHEST = 65.535
"""What 16 bits of millimetres hold, m."""


@dataclass(frozen=True)
class Intrinsics:
    """Of a pinhole, in pixels. The centre of the top left pixel is (0, 0)."""

    fx: float
    fy: float
    cx: float
    cy: float

    @classmethod
    def of(cls, camera: Camera) -> "Intrinsics":
        return cls(camera.focal, camera.focal, (camera.width - 1) / 2, (camera.height - 1) / 2)


@dataclass(frozen=True)
class Frame:
    depth: np.ndarray
    """(rows, columns), along the optical axis. 0, NaN and infinity are no return."""
    intrinsics: Intrinsics
    scale: float | None = None
    """Metres for each unit. Integers must have one; floats without one are metres."""
    age: float = 0.0
    """Since it was taken, if the camera can tell, s."""


class DepthSource(Protocol):
    """It may also have `close()`."""

    def read(self) -> Frame:
        """Wait for the next frame. This is called on a thread of its own."""


def _bins(size: int, focal: float, centre: float, wanted: int, wanted_focal: float, side: str) -> np.ndarray:
    """(k, wanted) indices: the source's pixels whose centres lie in each wanted pixel, or else the nearest one."""
    if not (0 < focal < math.inf and math.isfinite(centre)):
        raise InputError("the camera's intrinsics must be finite, with focal lengths above 0")
    has = 2 * math.degrees(math.atan(min(centre + 0.5, size - 0.5 - centre) / focal))
    needs = 2 * math.degrees(math.atan(wanted / 2 / wanted_focal))
    if has < needs - VIEW_SLACK_DEG:
        raise InputError(
            f"the camera is too narrow for the policy: its view is {has:.1f} degrees {side}, and {needs:.1f} are "
            "needed. Use a 16:9 depth mode, or fine-tune for this camera with `clearnav train --from --vehicle`"
        )
    edges = (np.arange(wanted + 1) - wanted / 2) / wanted_focal * focal + centre
    first, last = np.ceil(edges[:-1]), np.ceil(edges[1:]) - 1
    nearest = np.rint((edges[:-1] + edges[1:]) / 2)
    first, last = np.where(last < first, nearest, first), np.where(last < first, nearest, last)
    return np.minimum(first + np.arange((last - first).max() + 1)[:, None], last).clip(0, size - 1).astype(np.intp)


@lru_cache(8)
def _plan(shape: tuple[int, int], lens: Intrinsics, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    columns = _bins(shape[1], lens.fx, lens.cx, camera.width, camera.focal, "wide")
    return _bins(shape[0], lens.fy, lens.cy, camera.height, camera.focal, "high"), columns


def resample(frame: Frame, camera: Camera) -> np.ndarray:
    """The nearest return in each of `camera`'s pixels, so that a wire survives: uint16 millimetres, 0 for none."""
    if not isinstance(frame, Frame):
        raise InputError(f"a depth source's read() must return a Frame, not {type(frame).__name__}")
    depth, scale = np.asarray(frame.depth), 1.0 if frame.scale is None else frame.scale
    if depth.ndim != 2 or depth.dtype.kind not in "uif" or not 0 < min(depth.shape) <= max(depth.shape) <= MAX_SIDE:
        raise InputError(f"depth must be (rows, columns) of numbers, up to {MAX_SIDE}, not {depth.shape} {depth.dtype}")
    if (depth.dtype.kind != "f" and frame.scale is None) or not 0 < scale < math.inf:
        raise InputError(f"depth of {depth.dtype} needs its scale: 0.001 if it is in millimetres")
    if depth.dtype != np.uint16:
        depth = depth.astype(np.float32, copy=False)
    # As unsigned integers less one, zeros, NaN and negative numbers all come after every real distance.
    bits = depth.view(f"u{depth.itemsize}")
    one = bits.dtype.type(1)
    for indices in _plan(depth.shape, frame.intrinsics, camera):
        least = bits[indices[0]] - one
        for more in indices[1:]:
            np.minimum(least, bits[more] - one, out=least)
        bits = np.ascontiguousarray(least.T) + one
    metres = bits.view(depth.dtype) * np.float32(scale)
    seen = (metres > 0) & (metres <= min(camera.far, FARTHEST))
    return np.rint(np.where(seen, np.maximum(metres, camera.near), 0) * 1000).astype(np.uint16)


def in_metres(image: np.ndarray) -> np.ndarray:
    """Millimetres as the policy's `depth`."""
    return (image * np.float32(MILLIMETRE))[None, None]
