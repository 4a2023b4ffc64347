"""What each kind of shape looks like along one ray, and the painting of runs of pixels with it.

An image holds inverse depth while it is drawn, because that of a plane is linear in the pixel: a box or a triangle
takes no division. Pixels go in runs of `LANES` without a branch, which the CPU compiler turns into vector instructions.
"""

from typing import Any

import warp as wp

from clearnav.sim.lanes import LANES, Run, greater, lesser
from clearnav.world.solids import FAR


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
def _nonzero(value: float) -> float:
    return wp.sign(value) * greater(wp.abs(value), 1.0e-6)


@wp.func
def convex(rays: wp.mat33, eye: wp.vec3, half: wp.vec3, power: float) -> Convex:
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
    return greater(solid.exit_a[axis] * along, solid.exit_b[axis] * along)


@wp.func
def _ray(solid: Convex, column: float, row: float) -> tuple[float, float, float]:
    rays = solid.rays
    return _linear(rays[0], column, row), _linear(rays[1], column, row), _linear(rays[2], column, row)


@wp.func
def _room_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    return greater(greater(_leave(solid, 0, x), _leave(solid, 1, y)), _leave(solid, 2, z))


@wp.func
def _box_pixel(solid: Convex, column: float, row: float) -> float:
    x, y, z = _ray(solid, column, row)
    enter = lesser(lesser(_enter(solid, 0, x), _enter(solid, 1, y)), _enter(solid, 2, z))
    return wp.where(enter >= _room_pixel(solid, column, row), enter, 0.0)


@wp.func
def _round(solid: Convex, square: float, toward: float) -> tuple[float, float]:
    """Inverse depths at which a ray enters and leaves a sphere or an endless cylinder; it enters at 0 if it misses."""
    discriminant = toward * toward - square * solid.power
    root, scale = wp.sqrt(wp.abs(discriminant)), 1.0 / solid.power
    enter = (root - toward) * greater(scale, 0.0) + wp.where(scale < 0.0, FAR, 0.0)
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
    enter = lesser(side, _enter(solid, 2, z))
    return wp.where(enter >= greater(leave, _leave(solid, 2, z)), enter, 0.0)


@wp.func
def _triangle_pixel(triangle: Triangle, column: float, row: float) -> float:
    edges = triangle.edges
    least = lesser(
        lesser(_linear(edges[0], column, row), _linear(edges[1], column, row)), _linear(edges[2], column, row)
    )
    return wp.where(least >= 0.0, _linear(triangle.plane, column, row), 0.0)


def _painter(pixel: Any, primitive: Any) -> Any:
    """A function that keeps, within screen bounds, the nearer of the image and `pixel(primitive, column, row)`."""

    @wp.func
    def paint(image: wp.array2d[Run], bounds: wp.vec4i, shape: primitive) -> None:
        for row in range(bounds[1], bounds[3]):
            for run in range(bounds[0] // LANES, (bounds[2] + LANES - 1) // LANES):
                values = image[row, run]
                for lane in range(LANES):
                    values[lane] = greater(pixel(shape, float(run * LANES + lane), float(row)), values[lane])
                image[row, run] = values

    return paint


paint_room = _painter(_room_pixel, Convex)
paint_box = _painter(_box_pixel, Convex)
paint_sphere = _painter(_sphere_pixel, Convex)
paint_cylinder = _painter(_cylinder_pixel, Convex)
paint_triangle = _painter(_triangle_pixel, Triangle)
