"""Drawing triangle meshes: a packet of triangles at a time or, where there are far more than pixels, by ray queries."""

from weakref import WeakKeyDictionary

import numpy as np
import warp as wp

from clearnav.sim.lanes import LANES, Run, greater, lesser
from clearnav.sim.pixels import Triangle, paint_triangle
from clearnav.sim.screen import CLIP, SLACK, Lens, area, in_view, pixel_bounds, triangle_span
from clearnav.world.scene import Mesh
from clearnav.world.solids import FAR, Solid

TRIANGLES_PER_RAY = wp.constant(500)
"""A mesh with more triangles than this for each pixel that it covers is quicker to draw by one ray query a pixel."""


@wp.struct
class Packets:
    """Neighbouring triangles, `LANES` to a packet, of all the meshes in a bank."""

    corners: wp.array2d[Run]  # (packets, 9): x, y and z of each of three corners
    spheres: wp.array[wp.vec4]  # (packets,): centre and radius of a sphere round each


_made: WeakKeyDictionary[Mesh, tuple[np.ndarray, np.ndarray]] = WeakKeyDictionary()


def packets_of(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """The mesh's `Packets.corners` and `Packets.spheres`, made once. The last packet is filled up with copies."""
    if mesh not in _made:
        _made[mesh] = _packets(mesh)
    return _made[mesh]


def _neighbourly(centres: np.ndarray) -> np.ndarray:
    """An order in which each run of `LANES` is a leaf of a k-d tree, so that no packet straddles two branches."""
    order, size = np.arange(len(centres)), LANES << max((len(centres) - 1) // LANES, 1).bit_length()
    while size > LANES:
        points, firsts, branch = centres[order], np.arange(0, len(order), size), np.arange(len(order)) // size
        longest = (np.maximum.reduceat(points, firsts) - np.minimum.reduceat(points, firsts)).argmax(1)
        order, size = order[np.lexsort((points[np.arange(len(order)), longest[branch]], branch))], size // 2
    return order


def _packets(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    triangles = mesh.vertices[mesh.faces]
    order = _neighbourly(triangles.mean(1))
    packets = triangles[np.pad(order, (0, -len(order) % LANES), "edge")].reshape(-1, 3 * LANES, 3)
    centres = (packets.min(1) + packets.max(1)) / 2
    radii = np.linalg.norm(packets - centres[:, None], axis=2).max(1)
    return np.ascontiguousarray(packets.reshape(-1, LANES, 9).swapaxes(1, 2)), np.column_stack([centres, radii])


@wp.func
def _draw_triangle(image: wp.array2d[Run], lens: Lens, bounds: wp.vec4i, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> None:
    normal = wp.cross(b - a, c - a)
    height = wp.dot(a, normal)
    if wp.abs(height) > 1.0e-12:
        edges = wp.matrix_from_rows(wp.cross(a, b - a), wp.cross(b, c - b), wp.cross(c, a - c))
        paint_triangle(image, bounds, Triangle(edges * lens.rays * wp.sign(height), normal * lens.rays / height))


@wp.func
def _moved(corners: wp.array[Run], first: int, row: wp.vec3, offset: float) -> Run:
    return corners[first] * row[0] + corners[first + 1] * row[1] + corners[first + 2] * row[2] + Run(offset)


@wp.func
def _along(corners: wp.array[Run], row: wp.vec3, offset: float) -> tuple[Run, Run, Run]:
    """One camera coordinate of each triangle's three corners."""
    return _moved(corners, 0, row, offset), _moved(corners, 3, row, offset), _moved(corners, 6, row, offset)


@wp.func
def _bounds(a: Run, b: Run, c: Run, lens: Lens, window: wp.vec4i, axis: int) -> tuple[Run, Run]:
    """As `pixel_bounds`, along one axis, for the tangents of each triangle's corners."""
    middle, low, high = 0.5 * float(lens.size[axis] + 1), float(window[axis]), float(window[axis + 2])
    first, end = Run(), Run()
    for lane in range(LANES):
        least, most = lesser(lesser(a[lane], b[lane]), c[lane]), greater(greater(a[lane], b[lane]), c[lane])
        first[lane] = wp.floor(greater(middle - SLACK - most * lens.focal, low))
        end[lane] = wp.floor(lesser(middle + SLACK - least * lens.focal, high))
    return first, end


@wp.func
def _draw_packet(
    image: wp.array2d[Run], lens: Lens, window: wp.vec4i, corners: wp.array[Run], turn: wp.mat33, centre_c: wp.vec3
) -> None:
    """Bound all the triangles on the screen at once, and draw those that may cover a pixel's centre."""
    ax, bx, cx = _along(corners, turn[0], centre_c[0])
    ay, by, cy = _along(corners, turn[1], centre_c[1])
    az, bz, cz = _along(corners, turn[2], centre_c[2])
    ar, br, cr = 1.0 / ax, 1.0 / bx, 1.0 / cx
    left, right = _bounds(wp.cw_mul(ay, ar), wp.cw_mul(by, br), wp.cw_mul(cy, cr), lens, window, 0)
    top, bottom = _bounds(wp.cw_mul(az, ar), wp.cw_mul(bz, br), wp.cw_mul(cz, cr), lens, window, 1)
    size = Run()  # positive if there is something to draw, and FAR if it reaches behind the camera
    for k in range(LANES):
        behind = lesser(lesser(ax[k], bx[k]), cx[k]) < CLIP
        crossing = wp.where(greater(greater(ax[k], bx[k]), cx[k]) < CLIP, 0.0, FAR)
        size[k] = wp.where(behind, crossing, lesser(right[k] - left[k], bottom[k] - top[k]))
    # Listing them first spares a branch for each triangle, which could not be foreseen.
    listed, count = Run(), int(0)
    for k in range(LANES):
        listed[count] = float(k)
        count += wp.where(size[k] > 0.0, 1, 0)
    for place in range(count):
        lane = int(listed[place])
        a, b = wp.vec3(ax[lane], ay[lane], az[lane]), wp.vec3(bx[lane], by[lane], bz[lane])
        c = wp.vec3(cx[lane], cy[lane], cz[lane])
        if size[lane] < FAR:
            bounds = wp.vec4i(int(left[lane]), int(top[lane]), int(right[lane]), int(bottom[lane]))
        else:
            bounds = pixel_bounds(lens, triangle_span(a, b, c), window)
        _draw_triangle(image, lens, bounds, a, b, c)


@wp.func
def _may_show(lens: Lens, window: wp.vec4i, centre_c: wp.vec3, radius: float) -> bool:
    """False only for a sphere that falls between the centres of the pixels, as most of a scan's fine detail does."""
    if centre_c[0] < 2.0 * radius + CLIP:
        return True
    right, down = -centre_c[1] / centre_c[0], -centre_c[2] / centre_c[0]
    reach = radius / (centre_c[0] - radius)
    wide, tall = reach * (1.0 + 0.5 * right * right), reach * (1.0 + 0.5 * down * down)
    return area(pixel_bounds(lens, wp.vec4(right - wide, down - tall, right + wide, down + tall), window)) > 0


@wp.func
def draw_mesh(
    image: wp.array2d[Run],
    lens: Lens,
    bounds: wp.vec4i,
    packets: Packets,
    solid: Solid,
    centre_c: wp.vec3,
    axes_c: wp.mat33,
) -> None:
    if solid.triangles // TRIANGLES_PER_RAY <= area(bounds):
        turn = wp.transpose(axes_c) * solid.scale
        for packet in range(solid.first_packet, solid.first_packet + (solid.triangles + LANES - 1) // LANES):
            sphere = packets.spheres[packet]
            middle_c, radius = centre_c + turn * wp.vec3(sphere[0], sphere[1], sphere[2]), sphere[3] * solid.scale
            if in_view(lens, middle_c, radius) and _may_show(lens, bounds, middle_c, radius):
                _draw_packet(image, lens, bounds, packets.corners[packet], turn, centre_c)
        return
    eye, rays = axes_c * centre_c / -solid.scale, axes_c * lens.rays / solid.scale
    for row in range(bounds[1], bounds[3]):
        for column in range(bounds[0], bounds[2]):
            values = image[row, column // LANES]
            ray = rays * wp.vec3(1.0, float(column), float(row))
            hit = wp.mesh_query_ray(solid.mesh, eye, ray, 1.0 / greater(values[column % LANES], 1.0 / lens.far))
            if hit.result:
                values[column % LANES] = 1.0 / greater(hit.t, 1.0 / FAR)
                image[row, column // LANES] = values
