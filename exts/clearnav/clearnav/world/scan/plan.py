"""A scan seen from above. `solid` is a route grid that is True at the nodes beside a surface."""

import numpy as np
from scipy import ndimage

GAP = 2.0
"""An opening in the outer walls up to this wide is closed, m."""
SMALLEST_ROOM = 20.0
"""Walls round less than this, in wide open ground, are those of an obstacle, m²."""


def node_heights(count: int, cell: float) -> np.ndarray:
    return (np.arange(count) - 0.5) * cell


def ground_of(solid: np.ndarray, cell: float, level: bool) -> tuple[np.ndarray, np.ndarray]:
    """The ground's height under each column, and whether the scan shows ground there or close by."""
    heights = node_heights(solid.shape[2], cell)
    lowest = np.where(solid.any(2), heights[solid.argmax(2)], np.inf)
    ground = ndimage.minimum_filter(lowest, round(2 / cell))
    ground = np.where(level | (ground > heights[-1] - 1.5), 0, ground + cell / 2)
    return ground, ndimage.maximum_filter(lowest < ground + 0.5, 3)


def _enclosed(marked: np.ndarray, cell: float) -> np.ndarray:
    """The largest area that the marked columns cover or surround, across gaps, unless gaps are most of its rim."""
    reach = GAP / 2 / cell
    pad = int(reach) + 2
    grown = ndimage.binary_fill_holes(ndimage.distance_transform_edt(~np.pad(marked, pad)) <= reach)
    parts = ndimage.label(ndimage.distance_transform_edt(grown)[pad:-pad, pad:-pad] > reach, np.ones((3, 3)))[0]
    area = parts == 1 + np.bincount(parts.ravel(), minlength=2)[1:].argmax()
    rim = area & ~ndimage.binary_erosion(area)
    return area & ((rim & marked).sum() > 0.55 * rim.sum())


def footprint(solid: np.ndarray, ground: np.ndarray, cell: float) -> tuple[np.ndarray, str]:
    """The columns that are inside, and what bounds them: walls if there are any, else the ground's edge, else a box."""
    above = node_heights(solid.shape[2], cell) - ground[..., None]
    tall, clear = (solid & (above > 0.8)).any(2), ~(solid & (np.abs(above - 1.3) < cell)).any(2)
    scanned = _enclosed(solid.any(2), cell)
    # What a scanner saw through a door or a window has ground, but no walls round it.
    if tall.any() and (walled := _enclosed(tall, cell)).any():
        (box,) = ndimage.find_objects(walled.astype(np.int8))
        room = (walled & clear).sum()
        spacious = room > max(0.45 * (scanned & clear)[box].sum(), 0.25 * clear[box].sum())
        spacious &= room > min(SMALLEST_ROOM / cell**2, 0.4 * (scanned & clear).sum())
        if spacious and (walled & tall).sum() > 0.7 * tall.sum():
            return walled, "its walls"
    if (scanned & clear).sum() > 0.15 * clear.sum() and solid.any(2)[scanned].sum() > 0.7 * solid.any(2).sum():
        return scanned, "the edge of what was scanned"
    return np.ones_like(scanned), "its bounding box"


def fence_of(inside: np.ndarray, origin: np.ndarray, cell: float, height: float) -> np.ndarray:
    """Upright triangles (N, 3, 3) along the outline of the inside, but for where the stage's own walls are."""
    sheets = []
    for axis, plan in enumerate((inside, inside.T)):
        edges = plan[1:-2] != plan[2:-1]
        line, along = np.nonzero(np.diff(edges, axis=1, prepend=False, append=False))
        corners = np.empty((len(line) // 2, 4, 3))
        corners[..., axis] = origin[axis] + cell * (line[::2, None] + 1.5)
        corners[..., 1 - axis] = origin[1 - axis] + cell * (along.reshape(-1, 2)[:, [0, 1, 1, 0]] - 0.5)
        corners[..., 2] = [0, 0, height, height]
        sheets.append(corners[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3, 3))
    return np.concatenate(sheets)


def cut(triangles: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The lines (N, 2, 3) along which `levels`, given at each corner of each triangle, is zero."""
    below = levels < 0
    crossed = (below[:, 0] != below[:, 1]) | (below[:, 0] != below[:, 2])
    levels, corners, below = levels[crossed], triangles[crossed], below[crossed]
    edges = below != np.roll(below, -1, 1)
    share = levels[edges] / (levels - np.roll(levels, -1, 1))[edges]
    return (corners[edges] + share[:, None] * (np.roll(corners, -1, 1) - corners)[edges]).reshape(-1, 2, 3)
