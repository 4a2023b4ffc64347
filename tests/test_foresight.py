from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

from clearnav.learn.config import Objective
from clearnav.learn.rollout import Environment
from clearnav.sim.bank import SceneBank
from clearnav.sim.guidance import BERTH
from clearnav.sim.settings import Rules
from clearnav.sim.simulator import Simulator
from clearnav.world.scene import STILL, Motion, sphere
from tests.support import HOVER, QUIET, TINY_CAMERA, VOID, flights, rngs

HZ, RADIUS = 20, 0.5


def foreseen(ball, velocity, action=HOVER):
    bank = SceneBank.of([replace(VOID, shapes=(ball,))], "cpu")
    sim = Simulator(bank, flights(velocity_w=velocity)[:, None], TINY_CAMERA, HZ, QUIET, Rules(), 1, 0.0)
    env, action = (
        Environment(sim, Objective()),
        torch.tensor(np.array([action]), dtype=torch.float32, requires_grad=True),
    )
    env.step(0, action)
    return env.trajectory(), action


@settings(max_examples=20)
@given(rngs)
def test_it_foresees_when_and_by_how_much_a_crossing_ball_will_pass(rng):
    turn, when, miss = Rotation.random(random_state=rng), rng.uniform(0.4, 0.8), rng.uniform(0.1, 1.2)
    velocity, (along, aside, _) = rng.uniform(-3, 3, 3), turn.as_matrix()
    ball = sphere(tuple(4 * when * along + miss * aside), RADIUS, Motion(tuple(velocity - 4 * along)))
    flown, _ = foreseen(ball, velocity)
    assert float(flown.encounter_in) == pytest.approx(when - 1 / HZ, abs=1e-3)
    assert flown.intrusion.item() == pytest.approx(QUIET.radius + BERTH + RADIUS - miss, abs=1e-3)
    assert flown.dodge_w[0, 0].numpy() == pytest.approx(-aside, abs=1e-2)


@pytest.mark.parametrize(
    ("centre", "motion"),
    [
        ((2, 0, 0), STILL),
        ((3, 0, 0), Motion((4, 0, 0))),
        ((9, 0, 0), Motion((-1, 0, 0))),
        ((2, 2, 0), Motion((-1, 0, 0))),
    ],
    ids=["fixture", "receding", "far off", "wide"],
)
def test_these_are_no_threat(centre, motion):
    assert foreseen(sphere(centre, RADIUS, motion), (3, 0, 0))[0].intrusion.item() == 0


def test_its_gradient_matches_a_finite_difference():
    ball, step = sphere((2.1, 1.8, 0.2), RADIUS, Motion((0, -2, 0))), 0.1
    flown, action = foreseen(ball, (3, 0, 0))
    flown.intrusion.sum().backward()
    ends = [
        [foreseen(ball, (3, 0, 0), HOVER + sign * each)[0].intrusion.item() for sign in (1, -1)]
        for each in step * np.eye(4)
    ]
    assert action.grad.abs().max() > 0.01
    assert action.grad[0].numpy() == pytest.approx(np.array(ends) @ (1, -1) / (2 * step), abs=5e-4)
