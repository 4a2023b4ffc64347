"""The simulator, in Warp: one source for the CPU and for CUDA."""
