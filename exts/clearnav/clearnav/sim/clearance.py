"""Exact clearance (equation 7), at a point and along a step."""

import warp as wp

from clearnav.sim.bank import Scenes
from clearnav.world.solids import Surface, enclosure_surface, surface_of

wp.set_module_options({"enable_backward": False})

STRIDE = wp.constant(0.02)
"""Shortest advance along a step, m. A graze that fits between two advances is under a millimetre deep."""


@wp.struct
class Sweep:
    """Where a step ended: at its end, or at the first contact."""

    point_w: wp.vec3
    surface: Surface


@wp.func
def nearest(scenes: Scenes, slot: int, point_w: wp.vec3, time: float) -> Surface:
    """The nearest surface of a scene."""
    stage = scenes.stages[slot]
    best = enclosure_surface(stage.low, stage.high, point_w)
    for i in range(stage.count):
        surface = surface_of(scenes.solids[slot, i], point_w, time, best.distance)
        if surface.distance < best.distance:
            best = surface
    return best


@wp.func
def sweep(
    scenes: Scenes, slot: int, from_w: wp.vec3, to_w: wp.vec3, time: float, dt: float, radius: float, known: float
) -> Sweep:
    """Move a ball along a step, never farther at once than its clearance, which is at least `known` to begin with."""
    closing = wp.max(wp.length(to_w - from_w) + scenes.stages[slot].fastest * dt, STRIDE)
    share, clearance = float(0.0), known
    result = Sweep()
    while share < 1.0:
        share = wp.min(share + wp.max(clearance, STRIDE) / closing, 1.0)
        point_w = wp.lerp(from_w, to_w, share)
        result = Sweep(point_w, nearest(scenes, slot, point_w, time + share * dt))
        clearance = result.surface.distance - radius
        if clearance < 0.0:
            break
    return result
