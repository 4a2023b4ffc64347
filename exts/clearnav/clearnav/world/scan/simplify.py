"""Fewer triangles for the same surface, within a checked tolerance.

The vertices in each cube of a grid are merged into one, which cannot open a surface. Cubes begin large, and are halved
wherever the result strays from the scan, until it nowhere does. Thin things get far smaller cubes.
"""

from typing import Any

import numpy as np
import warp as wp
from scipy.spatial import KDTree

from clearnav.world.scan.cloud import gather, key_of, means_by
from clearnav.world.scan.formats import Geometry

wp.set_module_options({"enable_backward": False})

TOLERANCE = wp.constant(0.03)
"""No vertex of the scan is farther than this from the result, m."""
BRIDGE = 0.08
"""The middle of no new triangle or edge is farther than this from the scan, so that openings stay open, m."""
FINEST, LEVELS = 0.04, 4
"""Cubes have sides of 4, 8, 16 and 32 cm."""
LONG = 0.32
"""A triangle with a longer edge is kept, m."""
THIN = 0.025
"""A part is thin if its vertices spread less than this in two directions, as on a pole of up to 7 cm, m."""
FEW = 20_000
"""A mesh with no more triangles is quick enough as it is."""
CHUNK = wp.constant(1024)


@wp.kernel
def _measure(
    vertices: wp.array[wp.vec3],
    faces: wp.array2d[int],
    cubes: wp.array[int],
    sums: wp.array2d[wp.float64],
    longest: wp.array[float],
) -> None:
    """Add up, for each cube over the corners in it: 1, position, its square, and the two parts of a quadric."""
    face = wp.tid()
    a, b, c = vertices[faces[face, 0]], vertices[faces[face, 1]], vertices[faces[face, 2]]
    edge = wp.sqrt(wp.max(wp.max(wp.length_sq(b - a), wp.length_sq(c - b)), wp.length_sq(a - c)))
    across = wp.vec3d(wp.cross(b - a, c - a))
    normal = wp.normalize(across)
    for corner in range(3):
        cube = cubes[faces[face, corner]]
        point = wp.vec3d(vertices[faces[face, corner]])
        longest[cube] = wp.max(longest[cube], edge)
        sums[cube, 0] += wp.float64(1.0)
        for i in range(3):
            sums[cube, 1 + i] += point[i]
            sums[cube, 22 + i] += across[i] * wp.dot(normal, point)
            for j in range(3):
                sums[cube, 4 + 3 * i + j] += point[i] * point[j]
                sums[cube, 13 + 3 * i + j] += across[i] * normal[j]


@wp.kernel
def _find_lost(mesh: wp.uint64, points: wp.array[wp.vec3], lost: wp.array[bool]) -> None:
    """Neighbours in a file are mostly neighbours in space, so the last triangle found is tried before the tree."""
    a, b, c, normal = wp.vec3(), wp.vec3(), wp.vec3(), wp.vec3()
    for i in range(wp.tid() * CHUNK, wp.min((wp.tid() + 1) * CHUNK, points.shape[0])):
        p = points[i]
        sides = wp.matrix_from_rows(wp.cross(b - a, p - a), wp.cross(c - b, p - b), wp.cross(a - c, p - c)) * normal
        if wp.min(sides) <= 0.0 or wp.abs(wp.dot(p - a, normal)) > TOLERANCE:
            query = wp.mesh_query_point_no_sign(mesh, p, TOLERANCE)
            lost[i] = not query.result
            if query.result:
                a = wp.mesh_get_point(mesh, 3 * query.face)
                b = wp.mesh_get_point(mesh, 3 * query.face + 1)
                c = wp.mesh_get_point(mesh, 3 * query.face + 2)
                normal = wp.normalize(wp.cross(b - a, c - a))


def _shared(values: np.ndarray, dtype: Any = Any) -> wp.array:
    return wp.array(values, dtype, device="cpu", copy=False)


def _thin(cells: np.ndarray, sums: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each cube lies in a pole, a wire or a net, and the least spread of what is round it, m.

    It is judged in two staggered grids, since one of them may clip a wall to a strip.
    """
    thin, thickness = np.ones(len(cells), bool), np.zeros(len(cells))
    for shift in (0, 2):
        _, place, total = gather(key_of((cells + shift) >> 2), sums)
        means = total[:, 1:13] / total[:, :1].clip(1)
        covariance = means[:, 3:].reshape(-1, 3, 3) - means[:, None, :3] * means[:, :3, None]
        least, middle, most = np.sqrt(np.linalg.eigvalsh(covariance).clip(0)).T
        area = total[:, 13:22:4].sum(1) / 6  # that of a full sheet is 12 times the product of its spreads
        thin &= ((middle < THIN) | (area < 9 * middle * most))[place]
        thickness = np.maximum(thickness, least[place])
    return thin, thickness


def _merged(sums: np.ndarray, side: float) -> np.ndarray:
    """The point nearest to the planes of each cube's triangles, which keeps edges sharp, held near their mean."""
    mean, planes = sums[:, 1:4] / sums[:, :1].clip(1), sums[:, 13:22].reshape(-1, 3, 3)
    held = planes + np.eye(3) * (0.02 * np.trace(planes, axis1=1, axis2=2) + 1e-20)[:, None, None]
    return mean + np.linalg.solve(held, sums[:, 22:, None] - planes @ mean[..., None])[..., 0].clip(-side / 2, side / 2)


def _middles(triangles: np.ndarray) -> np.ndarray:
    """Four points for each: its own middle, and those of its edges."""
    return (np.vstack([np.ones(3) / 3, (1 - np.eye(3)) / 2]).astype(np.float32) @ triangles).reshape(-1, 3)


def compact(vertices: np.ndarray, faces: np.ndarray) -> Geometry:
    """Without the vertices that no triangle uses."""
    used = np.zeros(len(vertices), bool)
    used[faces] = True
    return vertices[used], (np.cumsum(used, dtype=np.int32) - 1)[faces]


def simplify(vertices: np.ndarray, faces: np.ndarray) -> Geometry:
    """The same surface in fewer triangles. Vertices are float32, and faces int32."""
    if len(faces) <= FEW:
        return vertices, faces
    # The odd offset keeps walls at round coordinates from lying between two layers of cubes.
    scaled = vertices / FINEST + 3.37
    keys, cubes = np.unique(key_of(np.floor(scaled)), return_inverse=True)
    cells, cubes = keys[:, None] >> [40, 20, 0] & 2**20 - 1, cubes.astype(np.int32)
    sums, longest = np.zeros((len(keys), 25)), np.zeros(len(keys), np.float32)
    inputs = [_shared(vertices, wp.vec3), *map(_shared, (faces, cubes, sums, longest))]
    wp.launch(_measure, len(faces), inputs, device="cpu")
    scan = KDTree(sums[:, 1:4] / sums[:, :1].clip(1), balanced_tree=False)

    # The result's vertices are chosen from the scan's own, and from one for each cube of each size.
    choices, merged = [vertices], []
    for size in range(LEVELS):
        _, place, total = gather(key_of((cells >> size) - 2**19), sums)
        merged.append((place + sum(map(len, choices))).astype(np.int32))
        choices.append(_merged(total, FINEST * 2**size).astype(np.float32))
    # At level -1 a cube is cut into pieces that are smaller than what is in it is thick, and at -2 it is left alone.
    thin, thickness = _thin(cells - 2**19, sums)
    cuts = np.ceil(FINEST / (1.6 * thickness).clip(FINEST / 16))
    level = np.select([(longest > LONG) | (thin & (cuts > 12)), thin], [-2, -1], LEVELS - 1)
    slim = np.flatnonzero((level == -1)[cubes])
    pieces = np.floor(scaled[slim] % 1 * cuts[cubes[slim], None].clip(2)).astype(int) @ [256, 16, 1]
    place, means = means_by(4096 * cubes[slim].astype(np.int64) + pieces, vertices[slim])[1:]
    own = np.arange(len(vertices), dtype=np.int32)
    piece = own.copy()
    piece[slim] = sum(map(len, choices)) + place
    points, into = np.concatenate([*choices, means], dtype=np.float32), np.stack(merged)

    wide = faces[(longest > 2 * FINEST)[cubes[faces[:, 0]]]]
    probes = np.concatenate([vertices, _middles(vertices[wide])])
    while True:
        new = np.where(level < 0, level, into[level, np.arange(len(level))]).astype(np.int32)[cubes]
        new = np.where(new < 0, np.where(new == -1, piece, own), new)
        a, b, c = (new[corner] for corner in faces.T)
        kept = np.flatnonzero((a != b) & (b != c) & (c != a))
        result = np.sort(np.stack([a[kept], b[kept], c[kept]], 1))
        result = result[np.lexsort(result.T)]
        result = result[np.diff(result, axis=0, prepend=-1).any(1)]

        lost = np.full(len(probes), not len(result))
        if len(result):
            mesh = wp.Mesh(_shared(points, wp.vec3), _shared(result.ravel()))
            inputs = [mesh.id, _shared(probes, wp.vec3), _shared(lost)]
            wp.launch(_find_lost, -(-len(probes) // CHUNK), inputs, device="cpu")
        made = result[((result >= into[1].min()) & (result <= into.max())).any(1)]
        middles = _middles(points[made])
        bridging = np.isinf(scan.query(middles, distance_upper_bound=BRIDGE)[0]).reshape(-1, 4).any(1)

        wrong = np.zeros(len(points), bool)
        wrong[made[bridging]] = wrong[new[wide[lost[len(vertices) :].reshape(-1, 4).any(1)]]] = True
        lost = lost[: len(vertices)]
        wrong[new[lost]] = True
        if (lost := lost & (new < len(vertices))).any():  # an unmerged vertex is lost with its triangles
            wrong[new[faces[lost[faces].any(1)]]] = True
        halved = np.unique(cubes[wrong[new] & (new >= len(vertices))])
        if not len(halved):
            return compact(points, result)
        level[halved] -= 1
