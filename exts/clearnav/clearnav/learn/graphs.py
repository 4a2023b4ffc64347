"""Replaying a rollout's thousands of small kernels as one CUDA graph."""

from collections.abc import Callable

import torch

EAGER_CALLS = 3
"""Before the capture, so that libraries and kernels have done all their setting up."""


class Graphed:
    """Calls `work`, which must read and write only tensors that stay where they are, and never wait for the GPU.

    Warp and torch must share the current stream, which must not be the default one.
    """

    def __init__(self, work: Callable[[], None]) -> None:
        self._work, self._calls = work, 0
        self._graph = torch.cuda.CUDAGraph()

    def __call__(self) -> None:
        self._calls += 1
        if self._calls <= EAGER_CALLS:
            self._work()
            return
        if self._calls == EAGER_CALLS + 1:
            with torch.cuda.graph(self._graph, stream=torch.cuda.current_stream()):
                self._work()
        self._graph.replay()
