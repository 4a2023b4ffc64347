import runpy
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from clearnav.evaluate import suites
from clearnav.evaluate.flights import POINT_MASS, fly_suite
from clearnav.evaluate.tape import fly_again
from clearnav.learn.trainer import train
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from tests.support import SMALL
from tests.test_evaluate import Blindfolded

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
    print(heights)
    assert heights[1] < heights[0] - 0.3


def test_the_wrapped_network_reaches_goals_and_steers_by_its_image(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["wrap_network.py", str(file := tmp_path / "theirs.onnx")])
    runpy.run_path(str(EXAMPLES / "wrap_network.py"), run_name="__main__")
    seeing, blind = (
        np.mean(fly_suite(kind(file), suites.static()[:1], 64)["baseline"]["outcome"] == Outcome.SUCCESS)
        for kind in (Policy, Blindfolded)
    )
    print(seeing, blind)
    assert seeing > blind + 0.2 and blind > 0.1
