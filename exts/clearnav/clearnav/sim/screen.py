"""Where on the screen a shape can be."""

import warp as wp

from clearnav.sim.lanes import greater, lesser
from clearnav.world.solids import FAR

CLIP = wp.constant(1.0e-3)
"""Screen bounds are those of the part of a shape that is at least this far in front of the camera, m."""
SLACK = wp.constant(0.01)
"""Added to bounds for rounding, pixels."""


@wp.struct
class Lens:
    rays: wp.mat33  # (1, column, row) to the ray in the camera frame, whose x is 1
    focal: float
    size: wp.vec2i  # columns, rows
    edges: wp.vec4  # sine and cosine of half the field of view, across and then down
    near: float
    far: float


@wp.func
def in_view(lens: Lens, centre_c: wp.vec3, radius: float) -> bool:
    """False only for a sphere that is wholly out of sight."""
    beside = wp.abs(centre_c[1]) * lens.edges[1] - centre_c[0] * lens.edges[0]
    above = wp.abs(centre_c[2]) * lens.edges[3] - centre_c[0] * lens.edges[2]
    return greater(greater(beside, above), centre_c[0] - lens.far) < radius


@wp.func
def _grow(span: wp.vec4, point_c: wp.vec3) -> wp.vec4:
    """Widen `span` (least right, least down, most right, most down, as tangents) to a point in front."""
    scale = -1.0 / point_c[0]
    right, down = point_c[1] * scale, point_c[2] * scale
    return wp.vec4(lesser(span[0], right), lesser(span[1], down), greater(span[2], right), greater(span[3], down))


@wp.func
def _grow_to_crossing(span: wp.vec4, a: wp.vec3, b: wp.vec3) -> wp.vec4:
    if (a[0] < CLIP) == (b[0] < CLIP):
        return span
    point = wp.lerp(a, b, (CLIP - a[0]) / (b[0] - a[0]))
    return _grow(span, wp.vec3(CLIP, point[1], point[2]))


@wp.func
def pixel_bounds(lens: Lens, span: wp.vec4, window: wp.vec4i) -> wp.vec4i:
    """First column, first row, and one past the last of each, of the pixels of `window` with centres in `span`."""
    bounds = wp.vec4i()
    for i in range(4):
        at = span[i] * lens.focal + 0.5 * float(lens.size[i % 2] + 1) + wp.where(i < 2, -SLACK, SLACK)
        bounds[i] = int(lesser(greater(at, float(window[i % 2])), float(window[i % 2 + 2])))
    return bounds


@wp.func
def area(bounds: wp.vec4i) -> int:
    return wp.max(bounds[2] - bounds[0], 0) * wp.max(bounds[3] - bounds[1], 0)


@wp.func
def box_span(centre_c: wp.vec3, axes_c: wp.mat33, half: wp.vec3) -> wp.vec4:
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
def triangle_span(a: wp.vec3, b: wp.vec3, c: wp.vec3) -> wp.vec4:
    span = wp.vec4(FAR, FAR, -FAR, -FAR)
    if a[0] >= CLIP:
        span = _grow(span, a)
    if b[0] >= CLIP:
        span = _grow(span, b)
    if c[0] >= CLIP:
        span = _grow(span, c)
    return _grow_to_crossing(_grow_to_crossing(_grow_to_crossing(span, a, b), b, c), c, a)
