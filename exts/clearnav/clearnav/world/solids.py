"""Scenes as Warp data, and the exact nearest point of each kind of shape."""

from collections.abc import Sequence
from weakref import WeakKeyDictionary

import numpy as np
import warp as wp
from numpy.typing import ArrayLike

from clearnav.world.scene import STILL, Kind, Mesh, Shape

wp.set_module_options({"enable_backward": False})

SPHERE, BOX, CYLINDER, MESH = (wp.constant(int(kind)) for kind in Kind)
FAR = wp.constant(1.0e6)


@wp.struct
class Solid:
    """A `Shape`, for kernels."""

    centre: wp.vec3
    reach: float  # radius of its bounding sphere
    half: wp.vec3
    kind: int
    rotation: wp.quat
    moves: int
    scale: float
    mesh: wp.uint64
    triangles: int
    first_packet: int  # of its mesh in a bank, which sets it
    velocity: wp.vec3
    sine: wp.vec3
    cosine: wp.vec3
    rate: float
    spin: float
    shuttle: wp.vec2


@wp.struct
class Surface:
    """The nearest surface, seen from a point."""

    distance: float  # negative inside an analytic shape; a mesh has no inside
    away: wp.vec3  # unit gradient of the distance


SOLID = np.dtype(Solid.numpy_dtype())
_on_device: WeakKeyDictionary[Mesh, dict[str, wp.Mesh]] = WeakKeyDictionary()


def mesh_id(mesh: Mesh, device: str) -> int:
    """Handle of the mesh's bounding-volume tree on `device`. It is built once and lives as long as the mesh."""
    copies = _on_device.setdefault(mesh, {})
    if device not in copies:
        points, indices = wp.array(mesh.vertices, wp.vec3, device=device), wp.array(mesh.faces.ravel(), device=device)
        copies.setdefault(device, wp.Mesh(points, indices))
    return copies[device].id


def pack(shapes: Sequence[Shape], device: str) -> np.ndarray:
    """The shapes as records of `Solid`, valid on `device`."""
    return np.array([_record(shape, device) for shape in shapes], SOLID)


def _record(shape: Shape, device: str) -> tuple:
    (x, y, z), motion = shape.half, shape.motion
    reach = x if shape.kind == Kind.SPHERE else (x * x + y * y + z * z) ** 0.5
    mesh = (mesh_id(shape.mesh, device), len(shape.mesh.faces), 0) if shape.mesh else (0, 0, 0)
    path = (motion.velocity, motion.sine, motion.cosine, motion.rate, motion.spin, motion.shuttle)
    return (shape.centre, reach, shape.half, shape.kind, shape.rotation, motion != STILL, shape.scale, *mesh, *path)


@wp.func
def centre_at(solid: Solid, time: float) -> wp.vec3:
    if solid.moves == 0:
        return solid.centre
    phase, span, drift = solid.rate * time, solid.shuttle[0] + solid.shuttle[1], time
    if span > 0.0:
        drift = solid.shuttle[1] - wp.abs(wp.mod(time + solid.shuttle[0], 2.0 * span) - span)
    return solid.centre + solid.velocity * drift + solid.sine * wp.sin(phase) + solid.cosine * (wp.cos(phase) - 1.0)


@wp.func
def rotation_at(solid: Solid, time: float) -> wp.quat:
    if solid.moves == 0:
        return solid.rotation
    return wp.quat_from_axis_angle(wp.vec3(0.0, 0.0, 1.0), solid.spin * time) * solid.rotation


@wp.func
def direction(vector: wp.vec3, fallback: wp.vec3) -> wp.vec3:
    """The unit vector along `vector`, or `fallback` where it is too short to have one."""
    length = wp.length(vector)
    if length < 1.0e-6:
        return fallback
    return vector / length


@wp.func
def _box_surface(point: wp.vec3, half: wp.vec3) -> Surface:
    beyond = wp.abs(point) - half
    outside = wp.max(beyond, wp.vec3())
    away = wp.vec3()
    away[wp.argmax(beyond)] = 1.0
    distance = wp.length(outside) + wp.min(wp.max(beyond), 0.0)
    return Surface(distance, wp.cw_mul(direction(outside, away), wp.sign(point)))


@wp.func
def _cylinder_surface(point: wp.vec3, half: wp.vec3) -> Surface:
    # In the plane through its axis and the point, a cylinder is a rectangle.
    radial = wp.vec3(point[0], point[1], 0.0)
    flat = _box_surface(wp.vec3(wp.length(radial), 0.0, point[2]), wp.vec3(half[0], FAR, half[2]))
    outward = direction(radial, wp.vec3(1.0, 0.0, 0.0))
    return Surface(flat.distance, outward * flat.away[0] + wp.vec3(0.0, 0.0, flat.away[2]))


@wp.func
def _mesh_surface(point: wp.vec3, solid: Solid, within: float) -> Surface:
    up = wp.vec3(0.0, 0.0, 1.0)
    if _box_surface(point, solid.half).distance < within:
        query = wp.mesh_query_point_no_sign(solid.mesh, point / solid.scale, wp.max(within, 0.0) / solid.scale)
        if query.result:
            offset = point - wp.mesh_eval_position(solid.mesh, query.face, query.u, query.v) * solid.scale
            return Surface(wp.length(offset), direction(offset, up))
    return Surface(FAR, up)


@wp.func
def surface_of(solid: Solid, point_w: wp.vec3, time: float, within: float) -> Surface:
    """The solid's nearest surface. One farther than `within` may be reported as `FAR`."""
    up = wp.vec3(0.0, 0.0, 1.0)
    offset = point_w - centre_at(solid, time)
    if wp.length(offset) - solid.reach > within:
        return Surface(FAR, up)
    if solid.kind == SPHERE:
        return Surface(wp.length(offset) - solid.reach, direction(offset, up))
    rotation = rotation_at(solid, time)
    point = wp.quat_rotate_inv(rotation, offset)
    if solid.kind == BOX:
        surface = _box_surface(point, solid.half)
    elif solid.kind == CYLINDER:
        surface = _cylinder_surface(point, solid.half)
    else:
        surface = _mesh_surface(point, solid, within)
    return Surface(surface.distance, wp.quat_rotate(rotation, surface.away))


@wp.func
def enclosure_surface(low: wp.vec3, high: wp.vec3, point_w: wp.vec3) -> Surface:
    """The nearest of floor, walls and ceiling, from inside."""
    gaps = wp.min(point_w - low, high - point_w)
    axis = wp.argmin(gaps)
    away = wp.vec3()
    away[axis] = wp.sign(low[axis] + high[axis] - 2.0 * point_w[axis])
    return Surface(gaps[axis], away)


@wp.kernel
def _distances(solids: wp.array[Solid], points: wp.array[wp.vec3], out: wp.array2d[float]) -> None:
    i, j = wp.tid()
    out[i, j] = surface_of(solids[i], points[j], 0.0, FAR).distance


@wp.kernel
def _tracks(solids: wp.array[Solid], times: wp.array[float], out: wp.array2d[wp.vec3]) -> None:
    i, j = wp.tid()
    out[i, j] = centre_at(solids[i], times[j])


def tracks(shapes: Sequence[Shape], times: ArrayLike) -> np.ndarray:
    """The centre of each shape at each time: (shapes, times, 3)."""
    when = wp.array(np.asarray(times, np.float32), device="cpu")
    out = wp.empty((len(shapes), len(when)), wp.vec3, device="cpu")
    wp.launch(_tracks, out.shape, [wp.array(pack(shapes, "cpu"), Solid, device="cpu"), when, out], device="cpu")
    return out.numpy()


def distances(shapes: Sequence[Shape], points_w: ArrayLike) -> np.ndarray:
    """Distance from each shape, where it starts, to each point: (shapes, points), m."""
    points = wp.array(np.asarray(points_w, np.float32).reshape(-1, 3), wp.vec3, device="cpu")
    out = wp.empty((len(shapes), len(points)), float, device="cpu")
    wp.launch(_distances, out.shape, [wp.array(pack(shapes, "cpu"), Solid, device="cpu"), points, out], device="cpu")
    return out.numpy()
