import numpy as np
import pytest

from clearnav.evaluate import flights, suites
from clearnav.evaluate.score import drop, evaluate, summarise
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.vehicle import Vehicle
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
    wanted = {
        "flights": 4,
        "success_pct": 50,
        "collision_pct": 25,
        "timeout_pct": 25,
        "mean_speed": 3,
        "least_clearance": 0.75,
    }
    assert summarise(np.array(results, flights.RESULT)).items() >= wanted.items()


def test_the_shipped_policy_flies_with_rotors_delay_wind_and_a_real_sensor(device):
    scored = evaluate(Policy(), flights=32, device=device, conditions=flights.Conditions(Vehicle(delay=0.04), wind=3))
    assert scored["physics"] == "warp_rotors" and scored["success_pct"] > 96


def test_rotors_fly_the_same_flights_as_the_point_mass():
    scenario, rotors = suites.static()[0], flights.Conditions(Vehicle(), wind=2)
    plain, real = (scenario.build(0, 16, plant)[1] for plant in (suites.PLANT, rotors.plant))
    assert all(
        np.array_equal(plain[name], real[name]) for name in ("start_w", "velocity_w", "heading", "speed", "seed")
    )
    assert np.linalg.norm(real["wind_w"], axis=1) == pytest.approx(2)


def paired(both, lost, gained, neither):
    ends = np.repeat([(1, 1), (1, 2), (3, 1), (2, 2)], [both, lost, gained, neither], axis=0)
    ends = np.random.default_rng(lost).permutation(ends)
    return drop(*({"scenario": np.rec.fromarrays([column], names="outcome")} for column in ends.T))


def test_the_drops_interval_covers_the_truth_19_times_in_20_and_is_never_empty():
    assert paired(90, 7, 2, 1)["points"] == pytest.approx(5)
    assert paired(72, 0, 0, 0) == pytest.approx({"points": 0, "low": -2.65, "high": 2.65}, abs=0.01)
    drops = [paired(*counts) for counts in np.random.default_rng(0).multinomial(288, (0.9, 0.05, 0.02, 0.03), 1000)]
    assert np.mean([each["low"] < 3 < each["high"] for each in drops]) == pytest.approx(0.95, abs=0.025)
