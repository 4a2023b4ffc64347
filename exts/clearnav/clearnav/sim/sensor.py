"""What a real depth camera makes of a perfect image: range noise, holes, a blind zone, a frame rate and latency."""

import math
from functools import cache

import numpy as np
import warp as wp
from scipy.ndimage import gaussian_filter

from clearnav.sim.depth import DepthCamera, in_range
from clearnav.sim.fleet import Fleet
from clearnav.sim.lanes import LANES, VECTORISED, Run
from clearnav.sim.settings import Plant

wp.set_module_options(VECTORISED)

PATTERN = wp.constant(512)
"""Side of the random images that each frame cuts its noise and holes from: far cheaper than a draw for each pixel."""
HOLE_WIDTH = 0.015
"""Radius of a typical hole, as a share of the image's width."""


@wp.struct
class Optics:
    noise: wp.array2d[Run]  # normal
    patches: wp.array2d[Run]  # uniform in 0 to 1, and smooth
    frames_per_step: float
    dt: float
    band: int  # rows for each thread
    near: float
    far: float


@cache
def _patterns(width: int) -> tuple[np.ndarray, np.ndarray]:
    noise, rough = np.random.default_rng(0).standard_normal((2, PATTERN, PATTERN), np.float32)
    ranks = gaussian_filter(rough, HOLE_WIDTH * width, mode="wrap").argsort(axis=None).argsort()
    return noise, ranks.astype(np.float32) / ranks.size


@wp.kernel
def _sense(
    t: int, fleet: Fleet, vehicles: wp.array[int], optics: Optics, recent: wp.array4d[Run], images: wp.array3d[Run]
) -> None:
    index, part = wp.tid()
    i = vehicles[index]
    status = fleet.status[t, i]
    flight = fleet.flights[i, status.leg]
    # The newest frame that has arrived was taken at this step of the flight.
    frame = wp.floor((float(status.age) - wp.round(flight.depth_latency / optics.dt)) * optics.frames_per_step + 1.0e-3)
    taken = wp.max(int(wp.ceil(frame / optics.frames_per_step - 1.0e-3)), 0)
    rng = wp.rand_init(flight.seed + 1, taken)
    down, across = wp.randi(rng, 0, PATTERN), wp.randi(rng, 0, PATTERN)
    # Copies, which the compiler need not read again after each store.
    spread, holes = float(flight.depth_noise), float(flight.depth_holes)
    near, far = float(optics.near), float(optics.far)
    newest = recent[i, status.age % recent.shape[1]]
    arrived = recent[i, taken % recent.shape[1]]
    image = images[index]
    for row in range(part * optics.band, wp.min((part + 1) * optics.band, image.shape[0])):
        for run in range(image.shape[1]):
            newest[row, run] = image[row, run]
            values = arrived[row, run]
            noise = optics.noise[(down + row) % PATTERN, (across + run) % (PATTERN // LANES)]
            patches = optics.patches[(down + row) % PATTERN, (across + run) % (PATTERN // LANES)]
            for lane in range(LANES):
                depth = values[lane] + spread * values[lane] * values[lane] * noise[lane]
                values[lane] = wp.where(patches[lane] < holes, 0.0, in_range(depth, near, far))
            image[row, run] = values


def sensor_launch(plant: Plant, dt: float, fleet: Fleet, vehicles: wp.array, camera: DepthCamera) -> wp.Launch | None:
    """A launch that spoils the camera's images of these vehicles, once each step; None for a perfect sensor."""
    frames_per_step = min(plant.frame_rate * dt, 1.0) if plant.frame_rate else 1.0
    if frames_per_step == 1 and not (plant.depth_noise[1] or plant.depth_holes[1] or plant.depth_latency[1]):
        return None
    optics, images, device = Optics(), camera.runs, camera.runs.device
    noise, patches = (
        wp.array(each.reshape(PATTERN, -1, LANES), Run, device=device) for each in _patterns(camera.lens.size[0])
    )
    optics.noise, optics.patches, optics.frames_per_step, optics.dt = noise, patches, frames_per_step, dt
    optics.near, optics.far, optics.band = camera.lens.near, camera.lens.far, camera.band
    kept = math.floor(plant.depth_latency[1] / dt + 0.5) + math.ceil(1 / frames_per_step)
    recent = wp.zeros((len(images), kept, *images.shape[1:]), Run, device=device)
    return wp.launch(
        _sense,
        (len(images), camera.bands),
        [0, fleet, vehicles, optics, recent, images],
        device=device,
        record_cmd=True,
    )
