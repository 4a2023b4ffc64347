"""From a camera's frames to the policy's image."""

from clearnav_sim2real.depth.frame import DepthSource, Frame, Intrinsics

__all__ = ["DepthSource", "Frame", "Intrinsics"]
