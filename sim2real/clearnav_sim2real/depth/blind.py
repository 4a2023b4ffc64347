"""Too close and open sky both give no return. What was near, and has not been seen to go, is taken to be there."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from clearnav.camera import Camera
from clearnav.frames import matrix_of
from clearnav_sim2real.depth.frame import MILLIMETRE

REACH = 0.75
"""Returns within this of the camera's least range are remembered, m."""
CELLS = 16
"""Across the image. A remembered point covers its whole cell, so that a surface that comes nearer shows no gaps."""
SAMPLES = 4
"""Points along a cell's side."""


def _closed(cells: np.ndarray) -> np.ndarray:
    """With the gaps filled that open between remembered points as their surface comes nearer and looks larger."""
    for pick in (np.max, np.min):
        cells = pick(sliding_window_view(np.pad(cells, 1, "edge"), (3, 3)), axis=(2, 3))
    return cells


class BlindZone:
    """Keeps near returns as points in the world, and draws them where the camera has no return.

    A point is forgotten once the camera measures something in its direction, or has moved away from it.
    """

    def __init__(self, camera: Camera) -> None:
        self._camera, self._cell = camera, math.ceil(camera.width / CELLS)
        self._limit, self._stride = camera.near + REACH, max(self._cell // SAMPLES, 1)
        self._centre = np.array([[camera.width - 1], [camera.height - 1]]) / 2
        self._widest = math.hypot(1, camera.width / 2 / camera.focal, camera.height / 2 / camera.focal)
        half = -math.radians(camera.pitch_up_deg) / 2
        self._mount_b = matrix_of([math.cos(half), 0, math.sin(half), 0])
        self._most = 2 * camera.width * camera.height // self._stride**2
        self.forget()

    def forget(self) -> None:
        self._points_w = np.zeros((3, 0))

    def fill(self, image: np.ndarray, pos_w: np.ndarray, quat_w: np.ndarray) -> np.ndarray:
        """The image, in millimetres, with what is remembered in place of no return."""
        camera, stride, cell = self._camera, self._stride, self._cell
        sparse = image[::stride, ::stride]
        rows, columns = np.nonzero((sparse > 0) & (sparse < self._limit / MILLIMETRE))
        if not len(rows) and not self._points_w.size:
            return image
        body_w = matrix_of(quat_w)
        axes_w, eye_w = body_w @ self._mount_b, (pos_w + body_w @ camera.position)[:, None]
        across = (self._centre - np.stack([columns, rows]) * stride) / camera.focal
        new_c = np.vstack([np.ones(len(rows)), across]) * (sparse[rows, columns] * MILLIMETRE)

        old_c = axes_w.T @ (self._points_w - eye_w)
        old_c = old_c[:, (old_c[0] < self._limit) & ((old_c**2).sum(0) < (self._limit * self._widest) ** 2)]
        columns, rows = np.rint(self._centre - old_c[1:] * (camera.focal / np.maximum(old_c[0], 1e-3))).astype(int)
        in_view = (old_c[0] > 0) & (columns >= 0) & (columns < camera.width) & (rows >= 0) & (rows < camera.height)
        unseen = np.flatnonzero(in_view)
        unseen = unseen[image[rows[unseen], columns[unseen]] == 0]
        kept_c = np.hstack([old_c[:, unseen], new_c, old_c[:, ~in_view]])[:, : self._most]
        self._points_w = axes_w @ kept_c + eye_w
        if not len(unseen):
            return image

        cells = np.zeros((math.ceil(camera.height / cell), math.ceil(camera.width / cell)), np.uint16)
        unseen = unseen[np.argsort(-old_c[0, unseen])]  # the nearest is written last
        cells[rows[unseen] // cell, columns[unseen] // cell] = np.maximum(old_c[0, unseen], camera.near) / MILLIMETRE
        cells = np.where(cells > 0, cells, _closed(cells))
        return np.where(image > 0, image, cells.repeat(cell, 0).repeat(cell, 1)[: camera.height, : camera.width])
