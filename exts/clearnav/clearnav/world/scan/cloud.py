"""A surface for a point cloud: a thin skin round its points, which needs no normals."""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from clearnav.errors import InputError
from clearnav.world.scan.formats import Geometry

FINEST, COARSEST = 0.05, 0.25
"""Sides of the cubes that points are gathered in, m. Gaps of up to two cubes are closed."""
MOST_CUBES = 100_000_000
SKIN = 0.012
"""How far the surface stands off the points, so that a wire has a thickness, m."""


def gather(keys: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct keys, the place of each key among them, and the sum of the rows of `values` for each."""
    distinct, place = np.unique(keys, return_inverse=True)
    summing = sparse.csc_array((np.ones(len(keys)), place, np.arange(len(keys) + 1)), (len(distinct), len(keys)))
    return distinct, place, summing @ values


def key_of(cells: np.ndarray) -> np.ndarray:
    """One number for each row of three whole numbers, which are each within half a million of zero."""
    return (cells.astype(np.int64) + 2**19) @ [2**40, 2**20, 1]


def means_by(keys: np.ndarray, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `gather`, with the mean of the points for each key."""
    distinct, place, sums = gather(keys, np.column_stack([points, np.ones(len(points))]))
    return distinct, place, sums[:, :3] / sums[:, 3:]


def surface_of_cloud(points: np.ndarray) -> tuple[Geometry, float, int]:
    """The skin, the side of the cubes that it was made with, and how many stray points were left out of it."""
    # A scanner's points crowd near it, so their spacing is judged after the crowds are thinned.
    points = means_by(key_of(np.floor(points / (FINEST / 2))), points)[2]
    if len(points) < 100:
        raise InputError("it has no faces, and too few points to be a scan")
    tree = KDTree(points, balanced_tree=False)
    spacing = np.quantile(tree.query(points[:: len(points) // 20_000 + 1], [9])[0], 0.85)
    if spacing > 2 * COARSEST:
        raise InputError(f"its points are about {spacing / 1.6:.2g} m apart, too far to show surfaces: check --units")
    side = max(min(spacing, COARSEST), FINEST, np.cbrt(np.prod(np.ptp(points, axis=0) + 1) / MOST_CUBES))
    kept = np.isfinite(tree.query(points, [3], distance_upper_bound=2.5 * side, workers=-1)[0][:, 0])
    points, origin = points[kept], points.min(0) - 2.5 * side

    cells = ((points - origin) / side).astype(int)
    full = np.zeros(cells.max(0) + 3, bool)
    cubes, _, means = means_by(np.ravel_multi_index(cells.T, full.shape), points)
    full.flat[cubes] = True
    full = ndimage.minimum_filter(ndimage.maximum_filter(full, 3), 3)

    # Each square between a full cube and an empty one, as its corners' numbers and the full cube's.
    strides, squares, owners = np.array(full.strides), [], []
    for axis in range(3):
        step, u, v = np.roll(strides, -axis)
        before = np.flatnonzero(full.ravel()[:-step] != full.ravel()[step:])
        squares.append((before + step)[:, None] + [0, u, u + v, v])
        owners.append(np.where(full.flat[before], before, before + step))
    owner, corners = np.concatenate(owners), np.concatenate(squares)

    def position(numbers: np.ndarray) -> np.ndarray:
        return origin + side * np.column_stack(np.unravel_index(numbers, full.shape))

    # A corner is drawn in to the points of the cubes that it belongs to, or to their middles if they only close a gap.
    found = np.searchsorted(cubes, owner).clip(max=len(cubes) - 1)
    real = cubes[found, None] == owner[:, None]
    pulls = np.where(real, np.insert(means[found], 3, 1, 1), 1e-3 * np.insert(position(owner) + side / 2, 3, 1, 1))
    numbers, place, sums = gather(corners.ravel(), np.repeat(pulls, 4, 0))
    inner = sums[:, :3] / sums[:, 3:]
    outward = position(numbers) - inner
    vertices = inner + outward * (SKIN / np.linalg.norm(outward, axis=1, keepdims=True).clip(SKIN))
    faces = place.reshape(-1, 4)[:, [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return (vertices.astype(np.float32), faces.astype(np.int32)), float(side), int((~kept).sum())
