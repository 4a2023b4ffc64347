"""Warp's adjoints, through the torch bridge, against finite differences."""

import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from clearnav.learn.config import Objective
from clearnav.learn.rollout import Environment
from clearnav.sim.bank import SceneBank
from clearnav.sim.settings import Plant, Rules
from clearnav.sim.simulator import Simulator
from clearnav.world.scene import Mesh, box, cylinder, instance, rotation, sphere
from tests.support import HOVER, TINY_CAMERA, VOID, flights, rngs

HZ, STEPS, NUDGE = 10, 7, 0.02
REALISTIC = {"lag": 0.12, "yaw_lag": 0.2, "delay": 0.13, "drag": 0.3, "wind_w": (1, 0, 0), "heading": 0.7}
OUTPUTS = ("pos_w", "vel_w", "vel_b", "acc_w", "jerk_w", "rate_b", "forward_w", "mean_vel_w", "state", "goal")


def environment(device, vehicles=1, scene=VOID, decay=0.0, legs=1, plant=None, **fields):
    plan = np.repeat(flights(vehicles, goal_w=(9, 2, 1), velocity_w=(1, 0.5, 0), **fields)[:, None], legs, 1)
    sim = Simulator(SceneBank.of([scene], device), plan, TINY_CAMERA, HZ, plant or Plant(), Rules(), STEPS, decay)
    return Environment(sim, Objective(window=0.3))


def fly(env, actions):
    """Everything that a rollout gives, by name."""
    seen = []
    for t, action in enumerate(actions):
        env.step(t, action)
        seen.append(env.observe(t + 1)[1:])
    state, goal = map(torch.stack, zip(*seen, strict=True))
    return vars(env.trajectory()) | {"state": state, "goal": goal}


def check(device, rng, name, **options):
    """Vehicle 0 gives the adjoint. Each pair of the others has one number of the actions nudged up and down."""
    nudges = NUDGE * np.eye(STEPS * 4).reshape(-1, STEPS, 4)
    actions = rng.normal(HOVER, (2, 2, 1.5, 0.4), (STEPS, 4)) + np.concatenate([0 * nudges[:1], nudges, -nudges])
    actions = torch.tensor(actions.swapaxes(0, 1), dtype=torch.float32, device=device).requires_grad_()
    values = fly(environment(device, actions.shape[1], **options), actions)[name].transpose(0, 1).flatten(1)
    totals = values.double() @ torch.tensor(rng.normal(size=values.shape[1]), device=device)
    totals[0].backward()
    up, down = totals[1:].detach().cpu().numpy().reshape(2, STEPS, 4)
    expected = (up - down) / (2 * NUDGE)
    assert np.abs(expected).max() > 1e-3
    assert actions.grad[:, 0].cpu().numpy() == pytest.approx(expected, abs=0.01 * np.abs(expected).max() + 1e-4)
    assert not actions.grad[:, 1:].any()


@pytest.mark.parametrize("name", OUTPUTS)
@pytest.mark.parametrize("response", [{}, REALISTIC], ids=["ideal", "realistic"])
@settings(max_examples=4)
@given(rngs)
def test_dynamics_match_finite_differences(device, name, response, rng):
    check(device, rng, name, **response)


def test_so_does_capped_thrust(device):
    check(device, np.random.default_rng(0), "vel_w", plant=Plant(max_thrust=9.9))


@pytest.mark.parametrize(
    "shape",
    [
        sphere((1, 3, 1), 1),
        box((1, 3, 2), (1, 1, 1), rotation(0.3, 0.4)),
        cylinder((1, -3, 0), 0.5, 9, rotation(0, 0.3)),
        instance(Mesh([(3, -1, 1), (4, 1, 1), (3, 0, 3)], [(0, 1, 2)])),
    ],
)
def test_so_does_clearance(device, shape):
    check(device, np.random.default_rng(0), "clearance", scene=replace(VOID, shapes=(shape,)))


def gradient(env, loss, action=HOVER):
    actions = torch.tensor([[action]] * STEPS, dtype=torch.float32, device=env.sim.device).requires_grad_()
    loss(fly(env, actions)).backward()
    return actions.grad[:, 0].cpu().numpy()


def test_gradients_decay_back_through_time_at_the_stated_rate(device):
    kept, faded = (
        gradient(environment(device, decay=decay), lambda out: out["vel_w"][-1, 0, 0]) for decay in (0.0, 2.0)
    )
    assert faded[:-2, 0] / faded[1:-1, 0] == pytest.approx(math.exp(-2.0 / HZ), rel=1e-4)
    assert kept[:-1, 0] == pytest.approx(1 / HZ)


def test_no_gradient_crosses_a_restart(device):
    env = environment(device, legs=2, time_limit=0.3, **REALISTIC)
    found = gradient(env, lambda out: out["pos_w"][5].sum() + out["state"][2:6].sum())
    assert not found[:3].any()
    assert found[3].any()


def test_no_gradient_is_left_over_from_the_last_rollout(device):
    env = environment(device, legs=2, time_limit=STEPS / HZ, **REALISTIC)
    first = gradient(env, lambda out: out["pos_w"].sum() + out["state"].sum())
    env.rewind()
    assert gradient(env, lambda out: out["pos_w"].sum() + out["state"].sum()) == pytest.approx(first)


@pytest.mark.parametrize("action", [HOVER, (0, 0, 0, 0), (5, 0, 0, 0)])
def test_gradients_are_finite_at_degenerate_attitudes(device, action):
    found = gradient(environment(device), lambda out: sum(out[name].sum() for name in OUTPUTS), action)
    assert np.isfinite(found).all()


def test_depth_and_guidance_carry_no_gradient(device):
    env = environment(device)
    out = fly(env, torch.full((STEPS, 1, 4), 5.0, device=device, requires_grad=True))
    assert not env.observe(STEPS)[0].requires_grad
    assert {name for name, values in out.items() if values.requires_grad} == {*OUTPUTS, "clearance", "intrusion"}


def test_the_mean_velocity_spans_rollouts_but_not_flights(device):
    env, speeds, means = environment(device, legs=2, time_limit=1.0), [], []
    for _ in range(2):
        out = fly(env, torch.tensor([[(2, 0, 9.81, 0)]] * STEPS, device=device))
        speeds, means = speeds + out["vel_w"][:, 0, 0].tolist(), means + out["mean_vel_w"][:, 0, 0].tolist()
        env.rewind()
    assert means == pytest.approx([np.mean(speeds[max(t - 2, t // 10 * 10) : t + 1]) for t in range(14)], abs=1e-5)
