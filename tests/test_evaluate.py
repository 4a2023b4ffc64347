import numpy as np
import pytest

from clearnav.evaluate import flights, suites
from clearnav.evaluate.score import evaluate, summarise
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from tests.support import foreign_policy


class Blindfolded(Policy):
    def act(self, depth, *others):
        return super().act(np.zeros_like(depth), *others)


def test_the_shipped_policy_matches_the_paper(device):
    scored = evaluate(Policy(), device=device)
    assert scored["flights"] == 2304
    assert scored["success_pct"] >= 97.1 and scored["mean_speed"] >= 3.39


def test_the_same_policy_flying_blind_fails_the_suite():
    scored = evaluate(Blindfolded(), flights=16)
    assert scored["success_pct"] < 45 and scored["collision_pct"] > 45


def test_a_policy_from_another_framework_is_flown_with_its_own_camera_and_rate(tmp_path):
    scored = evaluate(Policy(foreign_policy(tmp_path / "straight.onnx")), flights=32)
    success = {scenario["name"]: scenario["success_pct"] for scenario in scored["scenarios"]}
    assert success["very_sparse"] > 65 and success["very_dense"] < 15


def test_a_flight_ends_the_same_way_in_any_batch(monkeypatch):
    scenarios = suites.static()[4:5]
    together = flights.fly_suite(Policy(), scenarios, 20)["dense"]
    monkeypatch.setattr(flights, "BATCH_PIXELS", 1)
    apart = flights.fly_suite(Policy(), scenarios, 20)["dense"]
    assert np.array_equal(together["outcome"], apart["outcome"])
    assert together["path"] == pytest.approx(apart["path"], rel=1e-2)


def test_mean_speed_averages_each_flights_path_over_its_duration_failures_included():
    results = [
        (Outcome.SUCCESS, 2, 10, 1),
        (Outcome.SUCCESS, 4, 12, 1),
        (Outcome.COLLISION, 1, 4, 0),
        (Outcome.TIMEOUT, 30, 0, 1),
    ]
    assert summarise(np.array(results, flights.RESULT)) == {
        "flights": 4,
        "success_pct": 50,
        "collision_pct": 25,
        "timeout_pct": 25,
        "mean_speed": 3,
    }
