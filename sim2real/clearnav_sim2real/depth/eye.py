"""The newest frame of a depth source, and whether it can be flown on."""

import math
import threading
from collections.abc import Callable

import numpy as np

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav_sim2real.depth.frame import DepthSource, Frame, resample
from clearnav_sim2real.estimate import Beat

FROZEN = 0.15
"""The longest wait for a new image, s."""
OLDEST = 0.25
"""The greatest age of an image, s."""
BLANK = 0.005
"""An image with a smaller share of returns than this is blank. One row of ground under open sky is more."""


class Eye:
    """Frames are `put` from any thread, and the control loop never waits for one."""

    def __init__(self, camera: Camera, clock: Callable[[], float]) -> None:
        self._camera, self._clock = camera, clock
        self.image = np.zeros((camera.height, camera.width), np.uint16)
        """In millimetres."""
        self.beat, self.taken = Beat(), -math.inf
        self._newest: tuple[Frame, float] | None = None
        self._used: tuple[Frame, float] | None = None
        self._blank = self._closed = False
        self._failure: str | None = None
        self._reader: threading.Thread | None = None

    def put(self, frame: Frame) -> None:
        self._newest = frame, self._clock()

    def watch(self, source: DepthSource) -> None:
        """Read the source on a thread of its own until `close`, and then close it."""
        self._reader = threading.Thread(target=self._read, args=(source,), name="depth", daemon=True)
        self._reader.start()

    def _read(self, source: DepthSource) -> None:
        try:
            while not self._closed:
                self.put(source.read())
        except BaseException as error:
            self._failure = f"the camera failed with {type(error).__name__} ({error})"
        finally:
            getattr(source, "close", lambda: None)()

    def update(self) -> None:
        if self._failure:
            raise InputError(self._failure)
        if (newest := self._newest) is self._used or not newest:
            return
        self._used = frame, arrived = newest
        image = resample(frame, self._camera)
        self._blank = int(np.count_nonzero(image)) < BLANK * image.size
        if not np.array_equal(image, self.image):  # no real sensor gives the same image twice
            self.image, self.taken = image, arrived - max(frame.age, 0)
            self.beat.mark(arrived)

    def problem(self, now: float) -> str | None:
        if not self._used:
            return "no depth frame has come"
        if self._blank:
            return "the depth image is blank"
        if self.beat.age(now) > FROZEN:
            return "the camera is frozen" if now - self._used[1] < FROZEN else "depth frames have stopped"
        return None if now - self.taken <= OLDEST else f"the depth image is {(now - self.taken) * 1000:.0f} ms old"

    def close(self) -> None:
        self._closed = True
        if self._reader:
            self._reader.join(1)
