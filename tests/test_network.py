import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.learn.network import build_network, encode_goal, pool_inverse_depth
from clearnav.learn.presets import preset
from tests.support import rngs


def network(name):
    torch.manual_seed(0)
    return build_network(preset(name).network, preset(name).camera)


def inputs(rng, size, turn=0.0, sign=1):
    """Random inputs, seen from a start frame that is turned by `turn`."""
    frame = Rotation.from_euler("z", turn)
    attitude = frame * Rotation.from_euler("ZYX", rng.normal(0, (2, 0.3, 0.3), (6, 3)))
    state = np.hstack([sign * np.roll(attitude.as_quat(), 1, 1), frame.apply(rng.normal(0, 2, (6, 3)))])
    goal = np.hstack([frame.apply(rng.normal(0, 5, (6, 3))), rng.uniform(1, 8, (6, 1))])
    values = (rng.uniform(1, 9, (6, 1, 72, 128)), state, goal, rng.uniform(-1, 1, (6, size)))
    return [torch.tensor(each, dtype=torch.float32) for each in values]


def test_the_papers_presets_have_its_network_and_rate_and_differ_only_as_it_says():
    paper, alone, baseline = map(preset, ("paper", "oa-only", "baseline"))
    assert sum(weights.numel() for weights in network("paper").parameters()) == pytest.approx(2.2e6, rel=0.02)
    assert (paper.control_hz, paper.camera.hfov_deg, paper.shrink, paper.optimiser.rotate) == (50, 89, 1, False)
    new_terms = [
        (
            bool(each.objective.weights.proximity),
            bool(each.objective.weights.slip),
            each.objective.look_ahead is not None,
        )
        for each in (paper, alone, baseline)
    ]
    assert new_terms == [(True, True, True), (True, False, False), (False, False, False)]
    assert [each.curriculum.speeds for each in (paper, baseline)] == [(0.5, 10), (1, 5)]
    assert replace(baseline, preset="paper", objective=paper.objective, curriculum=paper.curriculum) == paper


def test_a_d435_can_serve_the_default_camera():
    camera = preset().camera
    assert camera.hfov_deg <= 85
    assert 2 * math.degrees(math.atan(camera.height / 2 / camera.focal)) <= 58


def test_pooling_keeps_the_nearest_return_and_takes_no_return_as_far():
    depth = torch.tensor([[[[4, 2, 0, math.nan, 0.01, 9], [math.nan, 5, math.inf, -1, 9, 9]]]])
    assert pool_inverse_depth(depth, (3, 1), Camera()).flatten().tolist() == pytest.approx([1 / 2, 1 / 20, 1 / 0.25])


def test_the_goal_encoding_is_a_clamped_command_and_an_inverse_range():
    command, nearness = encode_goal(torch.tensor([[0, 10, 0, 4], [1, 0, 0, 4], [0, 0, 0, 4.0]]), 1.5)
    assert command.numpy() == pytest.approx(np.array([[0, 4, 0], [1.5, 0, 0], [0, 0, 0]]))
    assert nearness.flatten().tolist() == pytest.approx([0.1, 1, 2])


@pytest.mark.parametrize("name", ["default", "paper"])
def test_either_sign_of_the_quaternion_gives_the_same_action(name):
    policy = network(name)
    plus, minus = (policy(*inputs(np.random.default_rng(0), policy.hidden_size, sign=sign))[0] for sign in (1, -1))
    assert torch.allclose(plus, minus)


@given(rngs)
def test_the_default_network_acts_the_same_in_every_compass_direction(rng):
    policy, seed, turn = network("default").requires_grad_(False), rng.integers(999), rng.uniform(-math.pi, math.pi)
    plain, turned = (
        policy(*inputs(np.random.default_rng(seed), policy.hidden_size, each))[0].numpy() for each in (0, turn)
    )
    assert turned[:, :3] == pytest.approx(Rotation.from_euler("z", turn).apply(plain[:, :3]), abs=1e-4)
    assert np.exp(1j * turned[:, 3]) == pytest.approx(np.exp(1j * (plain[:, 3] + turn)), abs=1e-4)
    assert np.abs(turned[:, 3]).max() <= math.pi + 1e-6


def test_the_default_network_cannot_ask_for_more_than_bounded_upward_thrust():
    policy = network("default").requires_grad_(False)
    policy.trunk.head.weight.mul_(1e4)
    thrust = policy(*inputs(np.random.default_rng(0), policy.hidden_size))[0][:, :3]
    assert thrust[:, 2].min() > 2 and thrust.norm(dim=1).max() < 25
