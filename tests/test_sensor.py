from dataclasses import replace

import numpy as np
import pytest

from clearnav.camera import Camera
from clearnav.world.scene import box
from tests.support import HOVER, QUIET, VOID, simulate


def frames(device, wall=10.0, speed=0.0, steps=8, frame_rate=None, **faults):
    """What a vehicle sees at 20 Hz, flying at a wall."""
    plant = replace(QUIET, frame_rate=frame_rate, **{name: (value, value) for name, value in faults.items()})
    scene = replace(VOID, shapes=(box((wall + 0.5, 0, 0), (1, 99, 99)),))
    sim = simulate(
        [HOVER] * steps, scene, device, 20, plant, camera=Camera(position=(0, 0, 0)), velocity_w=(speed, 0, 0), **faults
    )
    return np.array([sim.look(t) or sim.camera.depth.numpy()[0, 0].copy() for t in range(steps)])


@pytest.mark.parametrize("wall", [2.0, 6.0])
def test_noise_grows_with_the_square_of_depth_and_is_new_each_frame(device, wall):
    seen = frames(device, wall, depth_noise=0.004)
    assert (seen.mean(), seen.std()) == pytest.approx((wall, 0.004 * wall**2), rel=0.03)
    assert abs(np.corrcoef(seen[0].ravel(), seen[1].ravel())[0, 1]) < 0.1


def test_holes_take_their_share_of_the_image_in_patches(device):
    holes = frames(device, depth_holes=0.2, steps=30) == 0
    assert holes.mean() == pytest.approx(0.2, abs=0.02)
    assert holes[..., 1:][holes[..., :-1]].mean() > 0.7


def test_noise_never_gives_a_reading_outside_the_cameras_range(device):
    seen = frames(device, wall=19.5, depth_noise=0.05)
    assert seen[seen != 0].min() >= 0.25 and seen.max() <= 20


@pytest.mark.parametrize(
    ("timing", "taken"),
    [
        ({"depth_latency": 0.1}, [0, 0, 0, 1, 2, 3, 4, 5]),
        ({"frame_rate": 10}, [0, 0, 2, 2, 4, 4, 6, 6]),
        ({"frame_rate": 15}, [0, 0, 2, 3, 4, 4, 6, 7]),
        ({"frame_rate": 90}, [0, 1, 2, 3, 4, 5, 6, 7]),
        ({"frame_rate": 10, "depth_latency": 0.05}, [0, 0, 0, 2, 2, 4, 4, 6]),
    ],
)
def test_a_frame_arrives_late_and_is_held_until_the_next(device, timing, taken):
    assert frames(device, speed=4.0, **timing)[:, 36, 64] == pytest.approx(10 - 0.2 * np.array(taken), abs=1e-3)
