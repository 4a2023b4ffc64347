"""The memory of the image, fed by the real renderer."""

import numpy as np
import pytest
import torch
import warp as wp
from hypothesis import given
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.learn.network import pool_inverse_depth
from clearnav.learn.recall import Recall, rotation_forms
from clearnav.sim.bank import SceneBank
from clearnav.sim.depth import DepthCamera, View
from clearnav.world.scene import STILL, Motion, Scene, box, sphere
from tests.support import rngs

GRID, HZ = (32, 18), 20
LEVEL = Camera(position=(0, 0, 0))


def watch(scene, velocity, rate=(0, 0, 0), steps=10, camera=LEVEL):
    """What a vehicle in steady motion from (0, 0, 2) last recalled: the image, and its surprise."""
    eye, recall = DepthCamera(camera, SceneBank.of([scene], "cpu"), 1), Recall(GRID, camera, HZ)
    memory = torch.zeros(1, recall.size)
    for time in np.arange(steps) / HZ:
        body = Rotation.from_rotvec(np.multiply(rate, time))
        turned = body * Rotation.from_euler("y", -camera.pitch_up_deg, degrees=True)
        view = View()
        view.pose_w, view.time = wp.transform(np.multiply(velocity, time) + np.array([0, 0, 2]), turned.as_quat()), time
        eye.views.assign([view])
        eye.render()
        state = torch.tensor([[*np.roll(body.as_quat(), 1), *velocity]], dtype=torch.float32)
        image, surprise, memory = recall(
            pool_inverse_depth(torch.tensor(eye.depth.numpy()), GRID, camera), state, memory
        )
    return image[0, 0], surprise[0, 0]


@given(rngs)
def test_the_forms_give_a_quaternions_rotation(rng):
    turn = Rotation.random(random_state=rng)
    q = np.roll(turn.as_quat(), 1)
    assert (np.outer(q, q).ravel() @ rotation_forms().numpy()).reshape(3, 3) == pytest.approx(turn.as_matrix())


@pytest.mark.parametrize("pitch_up_deg", [0, 15])
def test_a_still_room_is_no_surprise_however_the_vehicle_moves(pitch_up_deg):
    camera = Camera(position=(0, 0, 0), pitch_up_deg=pitch_up_deg)
    _, surprise = watch(Scene((), (-4, -3, 0), (4, 3, 4)), (3, 1, -1), (0.4, -0.3, 0.8), camera=camera)
    assert surprise[3:-3, 5:-5].abs().max() < 0.02


def test_a_mover_surprises_at_its_leading_edge_and_the_first_image_not_at_all():
    def ball(motion):
        return Scene((sphere((4, -0.5, 2), 0.8, motion),))

    row = watch(ball(Motion((0, 2, 0))), (0, 0, 0))[1][9]
    assert row.max() > 0.1 and row.min() < -0.1 and row.argmax() < row.argmin()
    assert watch(ball(STILL), (0, 0, 0))[1].abs().max() < 1e-4
    assert not watch(ball(STILL), (1, 0, 0), steps=1)[1].any()


def test_a_wall_that_vanishes_in_the_blind_zone_stays_near_and_sky_stays_far():
    image, _ = watch(Scene((box((1.1, 0, 2), (0.2, 9, 9)),)), (0.5, 0, 0), steps=38)
    assert image.min() > 1 / 0.3
    image, _ = watch(Scene((), walls=False, ceiling=False), (3, 0, 0))
    assert image[:9].max() == pytest.approx(1 / LEVEL.far)
