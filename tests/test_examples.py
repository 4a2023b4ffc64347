import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from clearnav.evaluate import suites
from clearnav.evaluate.flights import POINT_MASS, fly_suite
from clearnav.evaluate.tape import fly_again
from clearnav.frames import turned, yaw_quaternion
from clearnav.learn.trainer import train
from clearnav.policy import Policy, hover_inputs
from clearnav.sim.flight import Outcome
from tests.support import SMALL

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_term_from_outside_teaches_the_policy_to_fly_lower(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    plain = replace(SMALL, steps=40_000, horizon=25)
    low = replace(plain, objective=replace(plain.objective, extra=(("own_term:stay_low", 20),)))
    heights = []
    for name, config in {"plain": plain, "low": low}.items():
        policy = Policy(train(config, tmp_path / name, "cpu").folder)
        flown = fly_again(policy, [(suites.static()[3], number) for number in range(16)], POINT_MASS)
        heights.append(np.mean([replay.pos_w[:60, 2][-1] for replay, _ in flown]))
    assert heights[1] < heights[0] - 0.3


def test_the_wrapped_network_reaches_goals_and_steers_by_its_image(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["wrap_network.py", str(file := tmp_path / "theirs.onnx")])
    runpy.run_path(str(EXAMPLES / "wrap_network.py"), run_name="__main__")
    policy = Policy(file)
    assert np.mean(fly_suite(policy, suites.static()[3:4], 32)["very_sparse"]["outcome"] == Outcome.SUCCESS) > 0.5
    for heading in (0, 2.0, -2.5):
        depth, state, goal, hidden = hover_inputs(policy.camera, 1, 2)
        state[:, :4], goal[:, :3] = yaw_quaternion(heading), turned((3, 0, 0), heading)
        depth[0, :, :, 32:], depth[1, :, :, :32] = 2, 2
        right, left = (turned(action[:3], -heading) for action in policy.act(depth, state, goal, hidden)[0])
        assert right[1] > 1 and right == pytest.approx(left * (1, -1, 1), abs=1e-3) and left[0] > 1
