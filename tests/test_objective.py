import math
from dataclasses import asdict, fields, replace

import numpy as np
import pytest
import torch
from hypothesis import given, settings

from clearnav.learn import objective
from clearnav.learn.config import Objective, Weights
from clearnav.learn.objective import Trajectory
from clearnav.learn.presets import preset
from tests.support import rngs

PAPER, DEFAULT = preset("paper").objective, preset().objective
SCALARS = ("clearance", "intrusion", "encounter_in", "approach", "speed", "departed", "age", "outcome")
MOVING = ("vel_w", "vel_b", "acc_w", "jerk_w", "rate_b", "forward_w", "mean_vel_w", "clearance", "intrusion")


def one_step(**values):
    """A trajectory of one step of one vehicle, far from its goal, with zeros where nothing is given."""
    values = {"goal_w": (10, 0, 0)} | values
    given = {each.name: values.get(each.name, 0 if each.name in SCALARS else (0, 0, 0)) for each in fields(Trajectory)}
    return Trajectory(**{name: torch.tensor([[value]], dtype=torch.float64) for name, value in given.items()})


def random_step(rng):
    values = {each.name: rng.normal(0, 2, 3) for each in fields(Trajectory) if each.name not in SCALARS}
    values |= {
        name: values[name] / np.linalg.norm(values[name]) for name in ("toward_w", "route_w", "ahead_w", "forward_w")
    }
    values = {name: value.tolist() for name, value in values.items()}
    return one_step(
        **values, clearance=rng.uniform(-0.2, 1.2), approach=1, speed=rng.uniform(0.5, 6), departed=rng.uniform(0, 2)
    )


def cost(term, config=PAPER, **values):
    return float(term(one_step(**values), config))


def test_each_term_has_a_weight_and_the_paper_uses_nine():
    assert [term.__name__ for term in objective.TERMS] == list(asdict(Weights()))
    assert sum(map(bool, asdict(PAPER.weights).values())) == 9 and not PAPER.weights.cruise


def test_cruise_asks_for_forward_speed_until_near_the_goal():
    assert cost(objective.cruise, DEFAULT, speed=3, vel_b=(1, 5, 0)) == pytest.approx(1.5)
    assert cost(objective.cruise, DEFAULT, speed=10, vel_b=(8, 0, 0)) == pytest.approx(1.5 / 2)
    assert cost(objective.cruise, DEFAULT, speed=3, vel_b=(4, 0, 0)) == 0
    assert cost(objective.cruise, DEFAULT, speed=3, goal_w=(1.4, 0, 0)) == 0


def test_progress_is_equation_10():
    on_route = {"speed": 4, "route_w": (1, 0, 0)}
    assert cost(objective.progress, **on_route, mean_vel_w=(4, 0.6, 0)) == pytest.approx(0.6**2 / 2)
    assert cost(objective.progress, **on_route, mean_vel_w=(1, 0, 4)) == pytest.approx(5 - 0.5)
    assert cost(objective.progress, **on_route, mean_vel_w=(4, 0, 0), vel_w=(0, 9, 0), goal_w=(0.6, 0, 0)) == 0


def test_the_default_progress_asks_for_a_stop_at_the_goal():
    arrived = {"speed": 3, "route_w": (1, 0, 0), "goal_w": (0, 0, 0)}
    assert cost(objective.progress, DEFAULT, **arrived) == 0
    assert cost(objective.progress, DEFAULT, **arrived, mean_vel_w=(3, 0, 0)) > 1


def test_overspeed_is_equation_11():
    assert cost(objective.overspeed, speed=3, vel_w=(3, 4, 0)) == pytest.approx(4)
    assert cost(objective.overspeed, speed=6, vel_w=(3, 4, 0)) == 0


@pytest.mark.parametrize(
    ("closing", "clearance", "shell"), [(2, 0.4, 2 * 0.6**2), (-2, 0.4, 0), (2, 1.5, 0), (1, -0.5, 2.25)]
)
def test_collision_is_equation_12(closing, clearance, shell):
    found = cost(objective.collision, vel_w=(7, closing, 0), toward_w=(0, 1, 0), clearance=clearance)
    assert found == pytest.approx(shell + 2.5 * math.log(1 + math.exp(-6 * clearance)))


@pytest.mark.parametrize(
    ("term", "name"), [(objective.acceleration, "acc_w"), (objective.jerk, "jerk_w"), (objective.body_rate, "rate_b")]
)
def test_smoothness_terms_are_squared_norms(term, name):
    assert cost(term, **{name: (1, 2, -2)}) == pytest.approx(9)


@pytest.mark.parametrize(("departed", "degrees"), [(0, 0), (1 / 3, 30), (1, 90), (7, 90)])
def test_heading_is_equations_13_and_14_where_there_is_no_look_ahead(departed, degrees):
    pitched = {"forward_w": (0.6, 0, -0.8), "smooth_vel_w": (0, 3, 0), "departed": departed}
    expected = pytest.approx(-math.cos(math.radians(degrees)), abs=1e-6)
    assert cost(objective.heading, **pitched) == expected
    assert cost(objective.heading, preset("baseline").objective, **pitched, ahead_w=(-1, 0, 0)) == expected


def test_heading_is_equation_15_where_there_is_one_and_off_near_the_goal():
    looking = {"forward_w": (0, 1, 0), "ahead_w": (0.6, 0.8, 0)}
    assert cost(objective.heading, **looking) == pytest.approx(-0.8)
    assert cost(objective.heading, **looking, goal_w=(0.9, 0, 0)) == 0


def test_heading_faces_the_goal_when_the_vehicle_stands_still():
    assert cost(objective.heading, forward_w=(1, 0, 0), departed=5) == pytest.approx(-1)


@pytest.mark.parametrize(("clearance", "share"), [(0.1, 1), (0.7, math.exp(-1))])
def test_proximity_is_equation_16(clearance, share):
    assert cost(objective.proximity, vel_w=(0, 3, 4), clearance=clearance) == pytest.approx(5 * share)


def test_slip_is_equation_17_and_its_speed_factor_carries_no_gradient():
    flown = one_step(vel_w=(0, 3, 4), vel_b=(4, 3, 0))
    flown.vel_w.requires_grad_(), flown.vel_b.requires_grad_()
    slip = objective.slip(flown, PAPER)
    slip.backward()
    assert slip.item() == pytest.approx(9 * 6)
    assert flown.vel_w.grad is None
    assert flown.vel_b.grad.flatten().tolist() == pytest.approx([0, 2 * 3 * 6, 0])


@pytest.mark.parametrize("config", [PAPER, replace(PAPER, look_ahead=None)])
def test_the_heading_reference_carries_no_gradient(config):
    flown = random_step(np.random.default_rng(0))
    reference = [
        values.requires_grad_() for values in (flown.goal_w, flown.smooth_vel_w, flown.ahead_w, flown.departed)
    ]
    flown.forward_w.requires_grad_()
    objective.heading(replace(flown, goal_w=flown.goal_w * 9), config).backward()
    assert flown.forward_w.grad.any()
    assert all(values.grad is None for values in reference)


@pytest.mark.parametrize("term", objective.TERMS)
@pytest.mark.parametrize("config", [PAPER, DEFAULT], ids=["paper", "default"])
@settings(max_examples=6)
@given(rngs)
def test_each_terms_gradient_matches_finite_differences(term, config, rng):
    flown = random_step(rng)
    names = [name for name in MOVING if (term, name) != (objective.slip, "vel_w")]
    inputs = [getattr(flown, name).requires_grad_() for name in names]
    assert torch.autograd.gradcheck(
        lambda *moved: term(replace(flown, **dict(zip(names, moved, strict=True))), config), inputs
    )


@pytest.mark.parametrize("term", objective.TERMS)
def test_each_terms_gradient_is_finite_at_rest(term):
    flown = one_step(speed=1)
    inputs = [getattr(flown, name).requires_grad_() for name in MOVING]
    gradients = torch.autograd.grad(term(flown, DEFAULT), inputs, materialize_grads=True)
    assert all(gradient.isfinite().all() for gradient in gradients)


def test_the_discount_starts_again_with_each_rollout_and_each_flight():
    flown = replace(one_step(), age=torch.tensor([[7], [8], [9], [0], [1]]))
    assert objective.discounts(flown, Objective(discount=0.5)).flatten().tolist() == [1, 0.5, 0.25, 1, 0.5]


def test_closing_speed_can_count_the_obstacles_own_motion():
    relative, near = replace(DEFAULT, relative=True), {"clearance": 0.2, "toward_w": (1, 0, 0)}
    flying_at_it = cost(objective.collision, DEFAULT, **near, vel_w=(2, 0, 0), approach=5)
    assert cost(objective.collision, relative, **near, vel_w=(-1, 0, 0), approach=3) == pytest.approx(flying_at_it)
    assert flying_at_it > cost(objective.collision, relative, **near, vel_w=(-3, 0, 0), approach=3)


def test_off_the_route_cruise_asks_for_no_more_than_its_own_speed():
    capped, flying = replace(DEFAULT, cruise_speed=2.5), {"speed": 5, "vel_b": (3, 0, 0), "smooth_vel_w": (3, 0, 0)}
    assert cost(objective.cruise, capped, **flying, route_w=(1, 0, 0)) == cost(objective.cruise, DEFAULT, **flying) > 0
    assert cost(objective.cruise, capped, **flying, route_w=(0, 1, 0)) == 0


def test_a_threat_costs_more_the_sooner_and_the_deeper_it_is():
    assert cost(objective.threat, intrusion=0.4, encounter_in=0.4) == pytest.approx(0.5 * 0.4**2 / 2)
    assert cost(objective.threat, intrusion=0.4, encounter_in=0.1) > cost(
        objective.threat, intrusion=0.4, encounter_in=0.7
    )
    assert cost(objective.threat) == 0


def test_at_a_crawl_overspeed_counts_as_a_share_of_the_command():
    slow, brisk, fast = (
        cost(objective.overspeed, replace(DEFAULT, crawl=4), speed=speed, vel_w=(1.25 * speed, 0, 0))
        for speed in (1, 4, 8)
    )
    assert (slow, brisk, fast) == pytest.approx((1, 1, 4))
