"""The record of one flight, wherever it was flown, and what the page needs of it."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.evaluate.report.plot import Plot

if TYPE_CHECKING:
    from clearnav.world.scene import Scene

MOST_MOMENTS = 6000
MOST_FRAMES = 1200
MOST_POINTS = 60_000
FRAME_SIDE = 128
"""Larger images are shown with every second, third, ... pixel."""
FILM_COLUMNS = 20
SHADES = 63
NEAR_TO_FAR = np.array([(252, 232, 140), (240, 126, 52), (160, 44, 110), (58, 20, 104), (14, 10, 40)])
NO_RETURN = (120, 126, 134)


@dataclass(frozen=True)
class Replay:
    """A flight in a frame with z up. Times are seconds since it began. Long records are thinned for the page."""

    title: str
    outcome: str
    """Flights whose outcome is `success` are listed last."""
    times: np.ndarray
    pos_w: np.ndarray
    """(times, 3)"""
    vel_w: np.ndarray
    attitude_w: np.ndarray
    """(times, 4): the body (x forward, y left, z up) in the world, as x, y, z, w."""
    goals_w: ArrayLike = ()
    """One point or several."""
    camera: Camera | None = None
    depth_times: ArrayLike = ()
    depth: Sequence[np.ndarray] = ()
    """What the camera saw, (rows, columns) at any resolution, m. 0, NaN and infinity mean no return."""
    scene: "Scene | None" = None
    """Without one, the replay shows the points that the camera saw."""
    radius: float = 0.25
    contact_w: ArrayLike = ()
    """The point that was struck, if any."""
    facts: Mapping[str, str] = field(default_factory=dict)
    events: Sequence[tuple[float, str]] = ()
    plots: Sequence[Plot] = ()
    """Against time. A click on one moves the replay there."""


def thinned(count: int, most: int) -> np.ndarray:
    """At most `most` evenly spread indices, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def packed(values: np.ndarray, dtype: str) -> str:
    return base64.b64encode(values.astype(dtype).tobytes()).decode()


def _film(depth: np.ndarray, camera: Camera) -> str:
    """The frames side by side in one PNG, coloured by the logarithm of depth."""
    count, rows, columns = depth.shape
    share = np.log(depth.clip(camera.near, camera.far) / camera.near) / math.log(camera.far / camera.near)
    shades = np.zeros((math.ceil(count / FILM_COLUMNS) * FILM_COLUMNS, rows, columns), np.uint8)
    shades[:count] = np.where(depth > 0, 1.5 + share * (SHADES - 1), 0)
    sheet = shades.reshape(-1, FILM_COLUMNS, rows, columns).swapaxes(1, 2).reshape(-1, FILM_COLUMNS * columns)
    ramp = [np.interp(np.linspace(0, 4, SHADES), range(5), channel) for channel in NEAR_TO_FAR.T]
    image, file = Image.fromarray(sheet), io.BytesIO()
    image.putpalette(np.vstack([NO_RETURN, np.transpose(ramp)]).astype(np.uint8).tobytes())
    image.save(file, "png")
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()


def _cloud(replay: Replay, camera: Camera, times: np.ndarray, depth: np.ndarray) -> np.ndarray:
    """Some of the pixels, as points in the world. Far ones are left out, as stereo depth scatters them."""
    seen = np.flatnonzero((depth > 0) & (depth < 8))
    seen = np.random.default_rng(0).choice(seen, min(len(seen), MOST_POINTS), replace=False)
    frame, row, column = np.unravel_index(seen, depth.shape)
    moment = np.searchsorted(replay.times, times[frame]).clip(max=len(replay.times) - 1)
    posed = np.linalg.norm(replay.attitude_w[moment], axis=1) > 0.5
    if not posed.any():
        return np.zeros((0, 3))
    left = (0.5 - (column + 0.5) / depth.shape[2]) * camera.width / camera.focal
    up = (0.5 - (row + 0.5) / depth.shape[1]) * camera.height / camera.focal
    points_c = np.stack([np.ones_like(left), left, up], 1) * depth.ravel()[seen, None]
    points_b = Rotation.from_euler("y", -camera.pitch_up_deg, degrees=True).apply(points_c) + camera.position
    return Rotation.from_quat(replay.attitude_w[moment[posed]]).apply(points_b[posed]) + replay.pos_w[moment[posed]]


def replay_data(replay: Replay) -> dict[str, Any]:
    """All but the scene."""
    kept = thinned(len(replay.times), MOST_MOMENTS)
    data: dict[str, Any] = {
        name: np.asarray(getattr(replay, name), float)[kept].round(3)
        for name in ("times", "pos_w", "vel_w", "attitude_w")
    }
    data |= {name: np.reshape(getattr(replay, name), (-1, 3)) for name in ("goals_w", "contact_w")}
    data |= {"radius": replay.radius, "facts": list(replay.facts.items()), "events": replay.events}
    data["plots"] = [plot.to_plotly_json() for plot in replay.plots]
    if camera := replay.camera:
        data["camera"] = asdict(camera) | {"focal": camera.focal}
    if camera and len(replay.depth):
        frames, step = thinned(len(replay.depth), MOST_FRAMES), math.ceil(max(replay.depth[0].shape) / FRAME_SIDE)
        depth = np.array([replay.depth[i][::step, ::step] for i in frames], np.float32)
        depth, times = np.nan_to_num(depth, posinf=0), np.asarray(replay.depth_times, float)[frames]
        data["film"] = {"image": _film(depth, camera), "times": times.round(3), "size": depth.shape[:0:-1]}
        if replay.scene is None:
            data["cloud"] = packed(_cloud(replay, camera, times, depth), "<f4")
    return data
