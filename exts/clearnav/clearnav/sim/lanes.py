"""Runs of numbers that one vector instruction can work on."""

import warp as wp

VECTORISED = {"enable_backward": False, "cpu_compiler_flags": "-march=native -vectorize-slp"}
"""Module options. Warp's CPU compiler vectorises nothing unless it is asked to."""
LANES = wp.constant(16)
Run = wp.types.vector(LANES, float)


@wp.func
def lesser(a: float, b: float) -> float:
    # wp.min and wp.max pass over NaN, which takes several instructions in place of one.
    return wp.where(a < b, a, b)


@wp.func
def greater(a: float, b: float) -> float:
    return wp.where(a > b, a, b)
