import json

import numpy as np
import pytest

from clearnav.cli import main
from clearnav.evaluate.flights import Conditions, fly_suite
from clearnav.evaluate.robustness import AXES, Faults, Impaired, impair, speed_limit
from clearnav.evaluate.suites import Scenario
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.vehicle import Vehicle
from clearnav.world.course import Course
from tests.support import HOVER, VOID, foreign_policy

OPEN = Scenario(
    "open",
    lambda rng: Course(VOID, (0, 0, 0), rng.normal((-10, 0, 0), 0.1, (8, 3)), np.zeros(8)),
    (3, 3),
    time_limit=12,
)


@pytest.fixture(scope="module")
def straight(tmp_path_factory):
    """Its action is hover + goal - 2 velocity."""
    return Policy(foreign_policy(tmp_path_factory.mktemp("policy") / "straight.onnx"))


def actions(pilot, steps, speed=0.0, count=32):
    state = np.tile(np.float32([1, 0, 0, 0, speed, 0, 0]), (count, 1))
    goal = np.random.default_rng(0).normal(0, 1, (count, 4)).astype(np.float32)
    depth, hidden, given = (
        np.zeros((count, 1, 10, 20), np.float32),
        np.zeros((count, pilot.hidden_size), np.float32),
        [],
    )
    for _ in range(steps):
        action, hidden = pilot.act(depth, state, goal, hidden)
        given.append(action)
    return np.array(given)


def test_without_faults_the_flights_are_those_of_eval(straight):
    pilot, conditions = impair(straight, Vehicle(), Faults())
    swept, plain = (
        fly_suite(pilot, [OPEN], 8, "cpu", conditions),
        fly_suite(straight, [OPEN], 8, "cpu", Conditions(Vehicle())),
    )
    assert swept["open"]["path"] == pytest.approx(plain["open"]["path"], abs=1e-3)


def test_thrust_is_off_by_its_share_either_way(straight):
    ratios = actions(Impaired(straight, Faults(thrust_error=0.2)), 3)[..., 2] / actions(straight, 3)[..., 2]
    assert set(ratios.astype(float).round(3).ravel()) == {0.8, 1.2} and np.ptp(ratios, axis=0).max() < 1e-6


def test_odometry_drifts_by_its_share_of_the_distance(straight):
    errors = actions(Impaired(straight, Faults(odometry_drift=0.05)), 61, speed=3) - actions(straight, 61, speed=3)
    assert np.linalg.norm(errors[60] - errors[0], axis=1) == pytest.approx(0.05 * 3 * 2, rel=1e-3)


def test_a_delay_longer_than_the_simulator_holds_is_made_up_in_whole_steps(straight):
    pilot, conditions = impair(straight, Vehicle(delay=0.05), Faults(delay=0.16, wind=3, depth_holes=0.2))
    given = actions(pilot, 5)
    assert given[:3] == pytest.approx(np.broadcast_to(HOVER, (3, 32, 4)))
    assert given[3] == pytest.approx(actions(straight, 1)[0], abs=1e-5)
    flown = conditions.vehicle
    assert (flown.delay, flown.depth_holes, conditions.wind) == pytest.approx((0.21 - 3 / 30, 0.25, 3))


def test_enough_drift_makes_flights_miss_their_goal(straight):
    outcomes = []
    for drift in (0.0, 0.1):
        pilot, conditions = impair(straight, Vehicle(), Faults(odometry_drift=drift))
        outcomes.append(np.mean(fly_suite(pilot, [OPEN], 16, "cpu", conditions)["open"]["outcome"] == Outcome.SUCCESS))
    assert outcomes[0] == 1 and outcomes[1] < 0.5


def cell(speed, collided=0.0, high=1.0, success=99.0):
    rates = {"collision_pct": collided, "collision_interval": (0, high), "success_pct": success}
    return {"speed": speed, "flights": 100, **rates}


@pytest.mark.parametrize(
    ("cells", "limit", "reason"),
    [
        ([cell(1), cell(2)], 2, "no higher speed"),
        ([cell(3), cell(2, 5, 9), cell(1)], 1, "at 2 m/s, 5.0 % of flights collide"),
        ([cell(1), cell(2, 1, 4)], 1, "cannot rule out"),
        ([cell(1, success=10), cell(2)], None, "only 10.0 % of flights arrive"),
    ],
)
def test_the_limit_is_the_last_speed_before_one_that_fails(cells, limit, reason):
    found = speed_limit(cells, 3.0)
    assert found[0] == limit and reason in found[1]


def test_a_blind_policy_gets_no_speed_limit(straight, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["sweep", straight.name, "--flights", "2", "--speeds", "3", "--json", "sweep.json"]) == 0
    swept = json.loads((tmp_path / "sweep.json").read_text())
    assert swept["speed_limit"] is None and swept["together"][0]["collision_pct"] > 30
    assert swept["faults"].keys() == AXES.keys()
    assert "No speed limit can be recommended" in capsys.readouterr().out
    assert "Odometry drift" in (tmp_path / "sweep.html").read_text("utf-8")


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--speeds", "nan"], "--speeds must be"),
        (["--speeds", "25"], "trained for up to"),
        (["--flights", "0"], "--flights must be"),
        (["--out", "quad.toml"], "would overwrite"),
        (["--vehicle", "quad.toml"], "camera.pitch_up_deg is 30"),
    ],
)
def test_bad_options_are_refused(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quad.toml").write_text('base = "5inch"\ncamera.pitch_up_deg = 30')
    assert main(["sweep", *flags]) == 2 and cause in capsys.readouterr().err
