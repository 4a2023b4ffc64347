import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.transform import Rotation

from clearnav.frames import GRAVITY
from clearnav.sim.flight import Outcome, draw_flights
from clearnav.sim.settings import Plant, Rules
from clearnav.world.course import Course
from clearnav.world.scene import Scene, box
from tests.support import HOVER, QUIET, VOID, rngs, simulate


def history(sim, name):
    return sim.fleet.body.numpy()[name][:, 0]


def attitude(sim):
    return Rotation.from_quat(np.roll(sim.fleet.state.numpy()[-1, 0, :4], -1))


def test_a_hover_stays_put(device):
    assert history(simulate([HOVER] * 50, device=device, lag=0.1, delay=0.03), "pos_w") == pytest.approx(0, abs=1e-5)


def test_free_fall_follows_the_episodes_gravity(device):
    sim = simulate([(0, 0, 0, 0)] * 51, device=device, gravity=8.0)
    pos, vel = history(sim, "pos_w")[:, 2], history(sim, "vel_w")[:, 2]
    assert vel[51] - vel[1] == pytest.approx(-8, abs=1e-4)
    assert pos[51] - pos[1] - vel[1] == pytest.approx(-4, abs=1e-4)


@given(rngs)
def test_steps_follow_equations_4_to_6(device, rng):
    actions, heading, dt = rng.normal(HOVER, 3, (6, 4)), rng.uniform(-3, 3), 0.02
    sim = simulate(actions, device=device, heading=heading, velocity_w=(1, -2, 0.5))
    to_world = Rotation.from_euler("z", heading)
    pos, vel, acc = np.zeros(3), np.array([1, -2, 0.5]), np.zeros(3)
    for action in actions:
        after = to_world.apply(action[:3]) - (0, 0, GRAVITY)
        pos, vel, acc = pos + vel * dt + acc * dt**2 / 2, vel + (acc + after) * dt / 2, after
    assert history(sim, "pos_w")[-1] == pytest.approx(pos, abs=1e-5)
    assert sim.fleet.state.numpy()[-1, 0, 4:] == pytest.approx(to_world.inv().apply(vel), abs=1e-5)
    assert sim.fleet.goal.numpy()[-1, 0] == pytest.approx([*to_world.inv().apply((400, 0, 0) - pos), 3], abs=1e-3)
    z = action[:3] / np.linalg.norm(action[:3])
    y = np.cross(z, (math.cos(action[3]), math.sin(action[3]), 0))
    y /= np.linalg.norm(y)
    assert attitude(sim).as_matrix() == pytest.approx(np.stack([np.cross(y, z), y, z], 1), abs=1e-4)


@pytest.mark.parametrize(("thrust", "z"), [((0, 0, 0), (0, 0, 1)), ((7, 0, 0), (1, 0, 0)), ((0, 0, -7), (0, 0, -1))])
def test_degenerate_thrust_still_gives_a_rotation(device, thrust, z):
    sim = simulate([(*thrust, 0)] * 2, device=device)
    assert attitude(sim).apply((0, 0, 1)) == pytest.approx(z, abs=1e-5)
    assert np.linalg.norm(sim.fleet.state.numpy()[-1, 0, :4]) == pytest.approx(1)
    assert np.isfinite(sim.motion.rate_b.numpy()).all()


def test_thrust_lags_its_command_exponentially_and_is_capped(device):
    lagging = history(simulate([(4, 0, GRAVITY, 0)] * 5, device=device, lag=0.1), "thrust_s")
    assert lagging[-1, 0] == pytest.approx(4 * (1 - math.exp(-1)), abs=1e-5)
    assert history(simulate([(300, 0, 400, 0)], device=device), "thrust_s")[-1] == pytest.approx((19.2, 0, 25.6))


@pytest.mark.parametrize(
    ("delay", "felt"), [(0.04, [0, 0, 4, 4, 4]), (0.025, [0, 3, 4, 4, 4]), (0.08, [0, 0, 0, 0, 4])]
)
def test_a_command_takes_effect_after_its_delay(device, delay, felt):
    sim = simulate([(4, 0, GRAVITY, 0)] * 5, device=device, delay=delay)
    assert history(sim, "thrust_s")[1:, 0] == pytest.approx(felt, abs=1e-4)


def test_drag_brings_the_vehicle_to_the_winds_velocity(device):
    sim = simulate([HOVER] * 100, device=device, drag=0.5, velocity_w=(3, 0, 0), wind_w=(0, 2, 0))
    assert history(sim, "vel_w")[-1] == pytest.approx((3 / math.e, 2 - 2 / math.e, 0), abs=1e-3)


def test_yaw_crosses_180_degrees_the_short_way_and_the_rate_shows_it(device):
    yaws = np.angle(np.exp(0.1j * np.arange(1, 80)))
    sim = simulate([(0, 0, GRAVITY, yaw) for yaw in yaws], device=device, yaw_lag=0.03)
    assert sim.motion.rate_b.numpy()[20:, 0] == pytest.approx(np.tile((0, 0, 5), (59, 1)), abs=1e-2)


def test_observation_noise_has_its_spread_and_depends_on_the_flight_alone(device):
    first, again, other = (simulate([HOVER] * 800, device=device, plant=Plant(), seed=seed) for seed in (1, 1, 2))
    state = first.fleet.state.numpy()[:, 0]
    assert state[:, 4:].std(0) == pytest.approx(0.05, rel=0.1)
    assert 2 * state[:, 1:4].std(0) == pytest.approx(0.02, rel=0.1)
    assert np.array_equal(state, again.fleet.state.numpy()[:, 0])
    assert not np.array_equal(state, other.fleet.state.numpy()[:, 0])


def test_each_flight_draws_its_own_gravity_and_response():
    course = Course(Scene(), (0, 0, 1), np.zeros((4000, 3)), np.zeros(4000))
    drawn = draw_flights(np.random.default_rng(0), Plant(gravity_sigma=1.5, lag=(0.05, 0.15)), course, 0, (1, 5), 30)
    assert (drawn["gravity"].mean(), drawn["gravity"].std()) == pytest.approx((GRAVITY, 1.5), abs=0.08)
    assert (drawn["lag"].min(), drawn["lag"].max()) == pytest.approx((0.05, 0.15), abs=1e-3)


@pytest.mark.parametrize(
    ("settings", "outcome", "steps"),
    [
        ({"goal_w": (2.05, 0, 0), "velocity_w": (1, 0, 0)}, Outcome.SUCCESS, 16),
        ({"goal_w": (2.5, 0.4, 0), "velocity_w": (10, 0, 0)}, Outcome.SUCCESS, 3),
        ({"goal_w": (2.05, 0, 0), "velocity_w": (1, 0, 0), "rules": Rules(linger=0.55)}, Outcome.SUCCESS, 21),
        ({"scene": replace(VOID, high=(1, 9, 9)), "velocity_w": (1, 0, 0)}, Outcome.COLLISION, 8),
        ({"time_limit": 2.0}, Outcome.TIMEOUT, 20),
        ({"rules": Rules(patience=0.95)}, Outcome.TIMEOUT, 10),
    ],
)
def test_a_flight_ends_when_the_rules_say_and_then_stays_ended(device, settings, outcome, steps):
    status = simulate([HOVER] * 30, device=device, hz=10, **settings).fleet.status.numpy()[-1, 0]
    assert (status["outcome"], status["age"]) == (outcome, steps)


def test_a_vehicle_with_more_flights_restarts_afresh(device):
    wall = replace(VOID, shapes=(box((1.5, 0, 0), (1, 9, 9)),))
    sim = simulate([(5, 0, GRAVITY, 0.3)] * 12, wall, device, hz=10, plant=QUIET, legs=2, delay=0.1)
    (crash,) = np.flatnonzero(sim.verdict.outcome.numpy()[:, 0])
    pos = history(sim, "pos_w")
    assert pos[crash + 1 :] == pytest.approx(pos[: len(pos) - crash - 1])
    assert sim.motion.pos_w.numpy()[crash, 0, 0] > 0.75


def test_an_action_that_is_not_finite_ends_the_flight(device):
    status = simulate([(math.nan, 0, 0, 0)] * 3, device=device).fleet.status.numpy()[-1, 0]
    assert status["outcome"] == Outcome.COLLISION
