"""The time-of-arrival field of a scene and goal (equation 8), solved by fast sweeping."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from clearnav.errors import InputError
from clearnav.world.scene import Scene, Shape, Vec3
from clearnav.world.solids import FAR, Solid, enclosure_surface, pack, surface_of

wp.set_module_options({"enable_backward": False})

MARGIN = wp.constant(0.6)
"""The wave slows within this clearance of a surface, so that routes keep away from it, m."""
SLOWEST = wp.constant(0.3)
"""Its usual speed at zero clearance, as a share of that in free space."""
MAX_CELLS = 50_000_000


@dataclass(frozen=True)
class Route:
    """Time to the goal at unit speed on a grid; `FAR` where the goal cannot be reached, and all round the border."""

    arrival: np.ndarray
    """(X, Y, Z), in metres of free space."""
    distance: np.ndarray
    """(X, Y, Z), to the nearest still surface, m, with a cap."""
    origin: np.ndarray
    """World position of node 0, 0, 0."""
    cell: float

    def open_nodes(self, distance: float) -> np.ndarray:
        """World positions (M, 3) of the nodes that reach the goal and are at least `distance` from any surface."""
        return self.origin + self.cell * np.argwhere((self.arrival < FAR) & (self.distance >= distance))


@wp.kernel
def _enclose(
    distance: wp.array3d[float], origin: wp.vec3, cell: float, low: wp.vec3, high: wp.vec3, cap: float
) -> None:
    i, j, k = wp.tid()
    point = origin + wp.vec3(float(i), float(j), float(k)) * cell
    distance[i, j, k] = wp.min(enclosure_surface(low, high, point).distance, cap)


@wp.kernel
def _carve(distance: wp.array3d[float], origin: wp.vec3, cell: float, solids: wp.array[Solid], cap: float) -> None:
    solid = solids[wp.tid()]
    axes = wp.quat_to_matrix(solid.rotation)
    extent = wp.vec3(cap)
    for axis in range(3):
        extent[axis] += wp.dot(wp.abs(axes[axis]), solid.half)
    first = (solid.centre - extent - origin) / cell + wp.vec3(1.0)
    last = (solid.centre + extent - origin) / cell + wp.vec3(1.0)
    for i in range(wp.max(int(first[0]), 0), wp.min(int(last[0]), distance.shape[0])):
        for j in range(wp.max(int(first[1]), 0), wp.min(int(last[1]), distance.shape[1])):
            for k in range(wp.max(int(first[2]), 0), wp.min(int(last[2]), distance.shape[2])):
                point, known = origin + wp.vec3(float(i), float(j), float(k)) * cell, distance[i, j, k]
                distance[i, j, k] = wp.min(known, surface_of(solid, point, 0.0, known).distance)


@wp.func
def _upwind(x: float, y: float, z: float, step: float) -> float:
    """Godunov's solution of the eikonal equation at a node whose earliest neighbours on each axis are x, y and z."""
    first = wp.min(wp.min(x, y), z)
    b = wp.max(wp.min(x, y), wp.min(wp.max(x, y), z)) - first
    c = wp.max(wp.max(x, y), z) - first
    time = step
    if time > b:
        time = 0.5 * (b + wp.sqrt(2.0 * step * step - b * b))
        if time > c:
            time = (b + c + wp.sqrt(wp.max((b + c) * (b + c) - 3.0 * (b * b + c * c - step * step), 0.0))) / 3.0
    return first + time


@wp.kernel
def _sweep(arrival: wp.array[float], step: wp.array[float], stale: wp.array[wp.uint8], shape: wp.vec3i) -> None:
    """Sweep the flattened grid from each of its corners in turn, visiting the nodes whose neighbours have changed."""
    row, slab = shape[2], shape[1] * shape[2]
    corner, changed = int(0), int(1)
    while changed > 0:
        changed = int(0)
        for i in range(1, shape[0] - 1):
            for j in range(1, shape[1] - 1):
                line = (
                    wp.where(corner & 1, shape[0] - 1 - i, i) * slab + wp.where(corner & 2, shape[1] - 1 - j, j) * row
                )
                for k in range(1, row - 1):
                    n = line + wp.where(corner & 4, row - 1 - k, k)
                    if stale[n] == wp.uint8(0):
                        continue
                    stale[n] = wp.uint8(0)
                    x = wp.min(arrival[n - slab], arrival[n + slab])
                    y = wp.min(arrival[n - row], arrival[n + row])
                    time = _upwind(x, y, wp.min(arrival[n - 1], arrival[n + 1]), step[n])
                    if step[n] < FAR and time < arrival[n] - 0.01 * step[n]:
                        arrival[n] = time
                        changed += 1
                        for side in range(-1, 2, 2):
                            stale[n + side] = wp.uint8(1)
                            stale[n + side * row] = wp.uint8(1)
                            stale[n + side * slab] = wp.uint8(1)
        corner += 1


def grid_shape(sides: Vec3, cell: float) -> tuple[int, ...]:
    """Nodes along each axis for a stage with these sides, with a border all round."""
    shape = tuple(int(np.ceil(side / cell)) + 2 for side in sides)
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(f"a route grid of {cell} m cells would pass {MAX_CELLS:,} nodes: use larger cells")
    return shape


def carve(distance: np.ndarray, origin: np.ndarray, cell: float, shapes: Sequence[Shape], cap: float) -> None:
    """Lower each node of a grid to its distance from the shapes, where that is under `cap`."""
    field, solids = wp.array(distance, device="cpu", copy=False), wp.array(pack(shapes, "cpu"), Solid, device="cpu")
    wp.launch(_carve, len(solids), [field, wp.vec3(origin), cell, solids, cap], device="cpu")


def distance_grid(scene: Scene, cell: float, cap: float) -> tuple[np.ndarray, np.ndarray]:
    """Distance to the nearest still surface at each node over the stage, capped; and the position of node 0, 0, 0."""
    shape = grid_shape(np.subtract(scene.high, scene.low), cell)  # type: ignore[arg-type]
    origin, distance = np.array(scene.low) - cell / 2, np.empty(shape, np.float32)
    grid = [wp.array(distance, device="cpu", copy=False), wp.vec3(origin), cell]
    wp.launch(_enclose, shape, [*grid, *map(wp.vec3, scene.enclosure), cap], device="cpu")
    carve(distance, origin, cell, scene.fixtures, cap)
    return distance, origin


def shut_within(radius: float, cell: float) -> float:
    """Nodes nearer than this to a surface are shut. It is at least half a cell, or thin walls would let a wave pass."""
    return max(radius, 0.501 * cell)


def corners_of(point_w: ArrayLike, origin: np.ndarray, cell: float, shape: tuple[int, ...]) -> np.ndarray:
    """Indices (M, 3) of the nodes round a point, but for those on the grid's border or beyond it."""
    corners = np.floor((point_w - origin) / cell).astype(int) + np.argwhere(np.ones((2, 2, 2)))
    return corners[((corners > 0) & (corners < np.subtract(shape, 1))).all(1)]


def solve(scene: Scene, goal_w: Vec3, cell: float, radius: float, slowest: float = SLOWEST) -> Route:
    """Route a vehicle of `radius` to the goal, round the shapes that stand still."""
    return solve_on(*distance_grid(scene, cell, shut_within(radius, cell) + MARGIN), cell, goal_w, radius, slowest)


def solve_on(
    distance: np.ndarray, origin: np.ndarray, cell: float, goal_w: Vec3, radius: float, slowest: float = SLOWEST
) -> Route:
    """As `solve`, on a `distance_grid` that many goals can share."""
    shape, shut = distance.shape, shut_within(radius, cell)
    speed = slowest + (1 - slowest) / MARGIN * np.clip(distance - shut, 0, MARGIN)
    step = np.where(distance < shut, np.float32(FAR), cell / speed)
    arrival = np.full(shape, FAR, np.float32)
    # The wave starts from the corners of the goal's cell, at their true distance.
    corners = corners_of(goal_w, origin, cell, shape)
    corners = corners[step[tuple(corners.T)] < FAR]
    arrival[tuple(corners.T)] = np.linalg.norm(origin + cell * corners - goal_w, axis=1)

    flat = [wp.array(values.ravel(), device="cpu", copy=False) for values in (arrival, step, np.ones(shape, np.uint8))]
    wp.launch(_sweep, 1, [*flat, wp.vec3i(shape)], device="cpu")
    return Route(arrival, distance, origin, cell)


@wp.func
def _slope(before: float, here: float, after: float) -> float:
    """Descent along one axis, towards the earlier neighbour."""
    return wp.max(here - wp.min(before, after), 0.0) * wp.sign(before - after)


@wp.func
def descent(arrival: wp.array3d[float], at: wp.vec3) -> wp.vec3:
    """The routed direction at grid coordinates `at`; zero off the grid, and where the goal is out of reach."""
    total = wp.vec3()
    for corner in range(8):
        i = int(wp.floor(at[0])) + (corner & 1)
        j = int(wp.floor(at[1])) + ((corner >> 1) & 1)
        k = int(wp.floor(at[2])) + (corner >> 2)
        inside = i < arrival.shape[0] and j < arrival.shape[1] and k < arrival.shape[2]
        if wp.min(wp.vec3i(i, j, k)) >= 0 and inside and arrival[i, j, k] < FAR:
            here = arrival[i, j, k]
            slope = wp.vec3(
                _slope(arrival[i - 1, j, k], here, arrival[i + 1, j, k]),
                _slope(arrival[i, j - 1, k], here, arrival[i, j + 1, k]),
                _slope(arrival[i, j, k - 1], here, arrival[i, j, k + 1]),
            )
            weight = wp.vec3(1.0) - wp.abs(at - wp.vec3(float(i), float(j), float(k)))
            total += wp.normalize(slope) * (weight[0] * weight[1] * weight[2])
    return wp.normalize(total)
