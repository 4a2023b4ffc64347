"""The depth camera, drawn shape by shape.

Each shape is culled, bounded on the screen, and intersected with only the pixels inside those bounds. The image holds
inverse depth until the end, because that of a plane is linear in the pixel: a box or a triangle takes no division.
Pixels go in runs of `LANES` without a branch, which the CPU compiler turns into vector instructions.
"""

import math
from typing import Any

import warp as wp

from clearnav.camera import Camera
from clearnav.sim.bank import SceneBank, Scenes
from clearnav.world.solids import BOX, CYLINDER, FAR, SPHERE, Solid, centre_at, rotation_at

VECTORISED = {"enable_backward": False, "cpu_compiler_flags": "-march=native -vectorize-slp"}
"""Module options. Warp's CPU compiler vectorises nothing unless it is asked to."""
wp.set_module_options(VECTORISED)

LANES = wp.constant(16)
Run = wp.types.vector(LANES, float)
CLIP = wp.constant(1.0e-3)
"""Screen bounds are those of the part of a shape that is at least this far in front of the camera, m."""
TRIANGLES_PER_RAY = wp.constant(8)
"""A mesh with more triangles than this for each pixel that it covers is quicker to draw by one ray query a pixel."""


@wp.struct
class View:
    """Where one camera is, and when."""

    pose_w: wp.transform
    slot: int
    time: float


@wp.struct
class Lens:
    rays: wp.mat33  # (1, column, row) to the ray in the camera frame, whose x is 1
    focal: float
    size: wp.vec2i  # columns, rows
    near: float
    far: float


@wp.struct
class Convex:
    """A box, cylinder or sphere in its own frame, as the camera sees it."""

    rays: wp.mat33  # (1, column, row) to the ray
    eye: wp.vec3
    gain: wp.vec3  # per pair of parallel faces: inverse depth of entry, as a multiple of the ray along their axis
    between: wp.vec3  # ... or FAR, if the eye is between them and so enters neither
    exit_a: wp.vec3  # the same multiples for the faces that the ray can leave by
    exit_b: wp.vec3
    power: float  # squared distance from the eye to the centre or axis, less the squared radius


@wp.struct
class Triangle:
    edges: wp.mat33  # (1, column, row) to three numbers, none negative inside
    plane: wp.vec3  # (1, column, row) to inverse depth


@wp.func
def _lesser(a: float, b: float) -> float:
    # wp.min and wp.max pass over NaN, which takes several instructions in place of one.
    return wp.where(a < b, a, b)


@wp.func
def _greater(a: float, b: float) -> float:
    return wp.where(a > b, a, b)


@wp.func
def _nonzero(value: float) -> float:
    return wp.sign(value) * _greater(wp.abs(value), 1.0e-6)


@wp.func
def _convex(rays: wp.mat33, eye: wp.vec3, half: wp.vec3, power: float) -> Convex:
    gain, between, exit_a, exit_b = wp.vec3(), wp.vec3(), wp.vec3(), wp.vec3()
    for axis in range(3):
        side, gap = wp.sign(eye[axis]), half[axis] - wp.abs(eye[axis])
        close = side / _nonzero(gap)
        exit_a[axis] = -side / (half[axis] + wp.abs(eye[axis]))
        exit_b[axis] = wp.where(gap < 0.0, exit_a[axis], close)
        gain[axis] = wp.where(gap < 0.0, close, 0.0)
        between[axis] = wp.where(gap < 0.0, 0.0, FAR)
    return Convex(rays, eye, gain, between, exit_a, exit_b, _nonzero(power))


@wp.func
def _linear(coefficients: wp.vec3, column: float, row: float) -> float:
    return (coefficients[0] + coefficients[2] * row) + coefficients[1] * column


@wp.func
def _enter(solid: Convex, axis: int, along: float) -> float:
    return solid.gain[axis] * along + solid.between[axis]


@wp.func
def _leave(solid: Convex, axis: int, along: float) -> float:
    return _greater(solid.exit_a[axis] * along, solid.exit_b[axis] * along)


@wp.func
def _ray(solid: Convex, column: float, row: float) -> tuple[float, float, float]:
    rays = solid.rays
    return _linear(rays[0], column, row), _linear(rays[1], column, row), _linear(rays[2], column, row)


@wp.func
def _room_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    return _greater(_greater(_leave(solid, 0, x), _leave(solid, 1, y)), _leave(solid, 2, z))


@wp.func
def _box_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    enter = _lesser(_lesser(_enter(solid, 0, x), _enter(solid, 1, y)), _enter(solid, 2, z))
    return wp.where(enter >= _room_pixel(solid, column, row), enter, 0.0)


@wp.func
def _round(solid: Convex, square: float, toward: float) -> tuple[float, float]:
    """Inverse depths at which a ray enters and leaves a sphere or an endless cylinder; it enters at 0 if it misses."""
    discriminant = toward * toward - square * solid.power
    root, scale = wp.sqrt(wp.abs(discriminant)), 1.0 / solid.power
    enter = (root - toward) * _greater(scale, 0.0) + wp.where(scale < 0.0, FAR, 0.0)
    return wp.where(discriminant < 0.0, 0.0, enter), -(root + toward) * scale


@wp.func
def _sphere_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    enter, _ = _round(solid, x * x + y * y + z * z, solid.eye[0] * x + solid.eye[1] * y + solid.eye[2] * z)
    return enter


@wp.func
def _cylinder_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    side, leave = _round(solid, x * x + y * y, solid.eye[0] * x + solid.eye[1] * y)
    enter = _lesser(side, _enter(solid, 2, z))
    return wp.where(enter >= _greater(leave, _leave(solid, 2, z)), enter, 0.0)


@wp.func
def _triangle_pixel(triangle: Triangle, column: float, row: float) -> float:
    edges = triangle.edges
    least = _lesser(_lesser(_linear(edges[0], column, row), _linear(edges[1], column, row)), _linear(edges[2], column, row))
    return wp.where(least >= 0.0, _linear(triangle.plane, column, row), 0.0)


def _painter(pixel: Any, primitive: Any) -> Any:
    """A function that keeps, within screen bounds, the nearer of the image and `pixel(primitive, column, row)`."""

    @wp.func
    def paint(image: wp.array2d[Run], bounds: wp.vec4i, shape: primitive) -> None:
        for row in range(bounds[1], bounds[3]):
            for run in range(bounds[0] // LANES, (bounds[2] + LANES - 1) // LANES):
                values = image[row, run]
                for lane in range(LANES):
                    values[lane] = _greater(pixel(shape, float(run * LANES + lane), float(row)), values[lane])
                image[row, run] = values

    return paint


_paint_room = _painter(_room_pixel, Convex)
_paint_box = _painter(_box_pixel, Convex)
_paint_sphere = _painter(_sphere_pixel, Convex)
_paint_cylinder = _painter(_cylinder_pixel, Convex)
_paint_triangle = _painter(_triangle_pixel, Triangle)


@wp.func
def _grow(span: wp.vec4, point_c: wp.vec3) -> wp.vec4:
    """Widen `span` (least right, least down, most right, most down, as tangents) to a point in front."""
    scale = -1.0 / point_c[0]
    right, down = point_c[1] * scale, point_c[2] * scale
    return wp.vec4(_lesser(span[0], right), _lesser(span[1], down), _greater(span[2], right), _greater(span[3], down))


@wp.func
def _grow_to_crossing(span: wp.vec4, a: wp.vec3, b: wp.vec3) -> wp.vec4:
    if (a[0] < CLIP) == (b[0] < CLIP):
        return span
    point = wp.lerp(a, b, (CLIP - a[0]) / (b[0] - a[0]))
    return _grow(span, wp.vec3(CLIP, point[1], point[2]))


@wp.func
def _pixels(lens: Lens, span: wp.vec4, window: wp.vec4i) -> wp.vec4i:
    """First column, first row, and one past the last of each, of the pixels of `window` with centres in `span`."""
    bounds = wp.vec4i()
    for i in range(4):
        at = span[i] * lens.focal + 0.5 * float(lens.size[i % 2] + 1) + wp.where(i < 2, -0.01, 0.01)
        bounds[i] = int(_lesser(_greater(at, float(window[i % 2])), float(window[i % 2 + 2])))
    return bounds


@wp.func
def _area(bounds: wp.vec4i) -> int:
    return wp.max(bounds[2] - bounds[0], 0) * wp.max(bounds[3] - bounds[1], 0)


@wp.func
def _box_span(centre_c: wp.vec3, axes_c: wp.mat33, half: wp.vec3) -> wp.vec4:
    x, y, z = axes_c[0] * half[0], axes_c[1] * half[1], axes_c[2] * half[2]
    span = wp.vec4(FAR, FAR, -FAR, -FAR)
    for i in range(8):
        corner = centre_c + x * float(2 * (i & 1) - 1) + y * float((i & 2) - 1) + z * float((i & 4) // 2 - 1)
        if corner[0] >= CLIP:
            span = _grow(span, corner)
    if centre_c[0] - wp.abs(x[0]) - wp.abs(y[0]) - wp.abs(z[0]) < CLIP:
        for i in range(4):
            s, t = float(2 * (i & 1) - 1), float((i & 2) - 1)
            span = _grow_to_crossing(span, centre_c + y * s + z * t - x, centre_c + y * s + z * t + x)
            span = _grow_to_crossing(span, centre_c + z * s + x * t - y, centre_c + z * s + x * t + y)
            span = _grow_to_crossing(span, centre_c + x * s + y * t - z, centre_c + x * s + y * t + z)
    return span


@wp.func
def _draw_triangle(image: wp.array2d[Run], lens: Lens, window: wp.vec4i, a: wp.vec3, b: wp.vec3, c: wp.vec3) -> None:
    span = wp.vec4(FAR, FAR, -FAR, -FAR)
    if a[0] >= CLIP:
        span = _grow(span, a)
    if b[0] >= CLIP:
        span = _grow(span, b)
    if c[0] >= CLIP:
        span = _grow(span, c)
    span = _grow_to_crossing(_grow_to_crossing(_grow_to_crossing(span, a, b), b, c), c, a)
    bounds = _pixels(lens, span, window)
    if _area(bounds) > 0:
        normal = wp.cross(b - a, c - a)
        height = wp.dot(a, normal)
        if wp.abs(height) > 1.0e-12:
            edges = wp.matrix_from_rows(wp.cross(a, b - a), wp.cross(b, c - b), wp.cross(c, a - c))
            _paint_triangle(image, bounds, Triangle(edges * lens.rays * wp.sign(height), normal * lens.rays / height))


@wp.func
def _draw_mesh(image: wp.array2d[Run], lens: Lens, bounds: wp.vec4i, solid: Solid, centre_c: wp.vec3, axes_c: wp.mat33) -> None:
    if solid.triangles <= TRIANGLES_PER_RAY * _area(bounds):
        to_camera = wp.transpose(axes_c) * solid.scale
        for face in range(solid.triangles):
            a = centre_c + to_camera * wp.mesh_get_point(solid.mesh, 3 * face)
            b = centre_c + to_camera * wp.mesh_get_point(solid.mesh, 3 * face + 1)
            c = centre_c + to_camera * wp.mesh_get_point(solid.mesh, 3 * face + 2)
            _draw_triangle(image, lens, bounds, a, b, c)
        return
    eye, rays = axes_c * centre_c / -solid.scale, axes_c * lens.rays / solid.scale
    for row in range(bounds[1], bounds[3]):
        for column in range(bounds[0], bounds[2]):
            values = image[row, column // LANES]
            ray = rays * wp.vec3(1.0, float(column), float(row))
            hit = wp.mesh_query_ray(solid.mesh, eye, ray, 1.0 / _greater(values[column % LANES], 1.0 / lens.far))
            if hit.result:
                values[column % LANES] = 1.0 / _greater(hit.t, 1.0 / FAR)
                image[row, column // LANES] = values


@wp.func
def _draw(image: wp.array2d[Run], lens: Lens, window: wp.vec4i, solid: Solid, view: View, to_camera: wp.mat33) -> None:
    centre_c = to_camera * (centre_at(solid, view.time) - wp.transform_get_translation(view.pose_w))
    wide = 0.5 * float(lens.size[0]) / lens.focal
    beside = wp.abs(centre_c[1]) - wide * centre_c[0] > solid.reach * wp.sqrt(1.0 + wide * wide)
    if beside or centre_c[0] < -solid.reach or centre_c[0] > lens.far + solid.reach:
        return
    axes_c = wp.identity(3, float)  # one row for each of the solid's axes
    if solid.kind != SPHERE:
        axes_c = wp.transpose(to_camera * wp.quat_to_matrix(rotation_at(solid, view.time)))
    bounds = _pixels(lens, _box_span(centre_c, axes_c, solid.half), window)
    if _area(bounds) == 0:
        return
    eye, rays, radius = -(axes_c * centre_c), axes_c * lens.rays, solid.half[0]
    if solid.kind == SPHERE:
        _paint_sphere(image, bounds, _convex(rays, eye, solid.half, wp.length_sq(eye) - radius * radius))
    elif solid.kind == BOX:
        _paint_box(image, bounds, _convex(rays, eye, solid.half, 1.0))
    elif solid.kind == CYLINDER:
        power = eye[0] * eye[0] + eye[1] * eye[1] - radius * radius
        _paint_cylinder(image, bounds, _convex(rays, eye, solid.half, power))
    else:
        _draw_mesh(image, lens, bounds, solid, centre_c, axes_c)


@wp.func
def in_range(depth: float, near: float, far: float) -> float:
    """The depth, or 0 for no return."""
    return wp.where(depth >= near, wp.where(depth <= far, depth, 0.0), 0.0)


@wp.kernel
def _render(scenes: Scenes, views: wp.array[View], lens: Lens, band: int, images: wp.array3d[Run]) -> None:
    """Draw `band` rows of one image."""
    index, part = wp.tid()
    view = views[index]
    image = images[index]
    window = wp.vec4i(0, part * band, lens.size[0], wp.min((part + 1) * band, lens.size[1]))
    for row in range(window[1], window[3]):
        for run in range(image.shape[1]):
            image[row, run] = Run()

    stage = scenes.stages[view.slot]
    to_world = wp.quat_to_matrix(wp.transform_get_rotation(view.pose_w))
    eye_w = wp.transform_get_translation(view.pose_w)
    room = Convex()
    room.rays = to_world * lens.rays
    room.exit_a = wp.cw_div(wp.vec3(1.0), wp.max(stage.high - eye_w, wp.vec3(CLIP)))
    room.exit_b = wp.cw_div(wp.vec3(-1.0), wp.max(eye_w - stage.low, wp.vec3(CLIP)))
    _paint_room(image, window, room)
    for i in range(stage.count):
        _draw(image, lens, window, scenes.solids[view.slot, i], view, wp.transpose(to_world))

    for row in range(window[1], window[3]):
        for run in range(image.shape[1]):
            values = image[row, run]
            for lane in range(LANES):
                values[lane] = in_range(1.0 / values[lane], lens.near, lens.far)
            image[row, run] = values


class DepthCamera:
    """Renders up to `count` views of a bank's scenes at once."""

    def __init__(self, camera: Camera, bank: SceneBank, count: int, band: int | None = None) -> None:
        """Each thread draws `band` rows."""
        lens, focal = Lens(), camera.focal
        left, top = (camera.width - 1) / 2 / focal, (camera.height - 1) / 2 / focal
        lens.rays = wp.mat33(1, 0, 0, left, -1 / focal, 0, top, 0, -1 / focal)
        lens.focal, lens.size, lens.near, lens.far = focal, wp.vec2i(camera.width, camera.height), camera.near, camera.far
        self.lens, self._bank = lens, bank
        self.views = wp.zeros(count, View, device=bank.device)
        """What `render` draws."""
        self.runs = wp.zeros((count, camera.height, math.ceil(camera.width / LANES)), Run, device=bank.device)
        rows = self.runs.view(float).reshape((count, 1, camera.height, -1))
        self.depth = rows[:, :, :, : camera.width]
        """(count, 1, height, width), metres along the optical axis; 0 outside the camera's range."""
        # A core wants a whole image, to set each shape up once. A GPU wants as many threads as it can get.
        band = band or (camera.height if bank.device == "cpu" else 1)
        self._bands = math.ceil(camera.height / band)
        inputs = [bank.data, self.views, lens, band, self.runs]
        self._launch = wp.launch(_render, (count, self._bands), inputs, device=bank.device, record_cmd=True)
        self.count = self._launched = count
        """How many of the views to draw."""

    def render(self) -> None:
        """Draw the first `count` views into `depth`."""
        if self.count != self._launched:
            self._launched = self.count
            self._launch.set_dim((self.count, self._bands))
        self._launch.launch()
