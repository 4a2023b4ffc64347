"""Summaries and comparisons of flights, as `--json` writes them. docs/evaluation.md gives the format."""

import math
from collections.abc import Callable, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from clearnav.evaluate import suites
from clearnav.evaluate.flights import POINT_MASS, WITNESSED, Conditions, fly_suite
from clearnav.evaluate.statistics import holm, mean_difference, paired_difference, rate_interval, signed_rank
from clearnav.evaluate.tabulate import table
from clearnav.evaluate.witness import STRUCK
from clearnav.policy import Policy
from clearnav.sim.device import resolve_device
from clearnav.sim.flight import ENDS, Outcome
from clearnav.sim.referee import IDLE_SPEED

__all__ = ["compare", "drop", "evaluate", "failure", "score", "summarise", "table"]

FORMAT = 1
Results = dict[str, np.ndarray]
"""Each scenario's records, as many for each."""
COMPARED = {"success_pct": 1, "collision_pct": -1, "mean_speed": 1, "least_clearance": 1}
"""And whether more is better."""


def _measures(results: np.ndarray) -> dict[str, np.ndarray]:
    """Of each flight."""
    ends = {f"{end.name.lower()}_pct": 100.0 * (results["outcome"] == end) for end in ENDS}
    speeds = results["path"] / results["seconds"]
    return ends | {"mean_speed": speeds, "least_clearance": results["least_clearance"].clip(0)}


def _stacked(results: Results) -> np.ndarray:
    return np.stack(list(results.values()))


def summarise(results: np.ndarray) -> dict[str, Any]:
    """Means over flights, with rates in per cent. Speed is a flight's path length over its duration."""
    summary: dict[str, Any] = {"flights": results.size}
    summary |= {name: float(values.mean()) for name, values in _measures(results).items()}
    for end in (Outcome.SUCCESS, Outcome.COLLISION):
        summary[f"{end.name.lower()}_interval"] = list(rate_interval(results["outcome"] == end))
    if results.dtype == WITNESSED:
        summary["heading_error_deg"] = math.degrees(results["heading_error"].mean())
        summary["blind_pct"] = 100 * float(results["blind_share"].mean())
    return summary


def failure(result: np.void) -> dict[str, Any]:
    """How one flight ended, and for a collision what the vehicle could have known."""
    told = {"outcome": Outcome(result["outcome"]).name.lower(), "seconds": round(float(result["seconds"]), 3)}
    if result["outcome"] != Outcome.COLLISION or result.dtype != WITNESSED:
        return told
    speed, level = (float(np.linalg.norm(result["last_vel_w"][:axes])) for axes in (3, 2))
    return told | {
        "struck": STRUCK[result["struck"]],
        "speed": round(speed, 2),
        "in_view": bool(result["in_view_share"]),
        "in_view_pct": round(100 * float(result["in_view_share"]), 1),
        "blind": bool(result["last_blind"] and speed > IDLE_SPEED),
        "heading_error_deg": round(math.degrees(result["last_heading_error"]), 1) if level > IDLE_SPEED else None,
        "last_second_heading_error_deg": round(math.degrees(result["last_second_heading_error"]), 1),
    }


def _collisions(failures: list[dict[str, Any]]) -> dict[str, Any]:
    hits = [each for each in failures if each["outcome"] == "collision"]
    summary: dict[str, Any] = {"count": len(hits)}
    summary |= {key: sum(each[key] for each in hits) for key in ("in_view", "blind")}
    for key in ("in_view_pct", "heading_error_deg", "last_second_heading_error_deg"):
        values = [each[key] for each in hits if each[key] is not None]
        summary[key] = float(np.mean(values)) if values else None
    return summary


def score(policy: str, suite: str, backend: dict[str, str], results: Results) -> dict[str, Any]:
    """The summary of all flights, that of each scenario, and each flight that failed."""
    flown = _stacked(results)
    failures = [
        {"scenario": name, "flight": int(number), **failure(flights[number])}
        for name, flights in results.items()
        for number in np.flatnonzero(flights["outcome"] != Outcome.SUCCESS)
    ]
    return {
        "format": FORMAT,
        "policy": policy,
        "suite": suite,
        **backend,
        **summarise(flown),
        **({"collisions": _collisions(failures)} if flown.dtype == WITNESSED else {}),
        "scenarios": [{"name": name, **summarise(flights)} for name, flights in results.items()],
        "failures": failures,
    }


def drop(before: Results, after: Results) -> dict[str, float]:
    """How many points of success the same flights lost, with a 95 % interval."""
    return paired_difference(*(_stacked(results)["outcome"] == Outcome.SUCCESS for results in (before, after)))


def compare(flown: Sequence[Results]) -> list[dict[str, Any]]:
    """Each measure of each pair of policies on the same flights: the first less the second."""
    measures, rows = [_measures(_stacked(results)) for results in flown], []
    for pair in combinations(range(len(flown)), 2):
        for name, better in COMPARED.items():
            first, second = (measures[i][name] for i in pair)
            gap = paired_difference(first > 0, second > 0) if name.endswith("pct") else mean_difference(first, second)
            test = signed_rank(better * first.mean(1), better * second.mean(1))
            ends = dict(zip(("difference", "low", "high"), gap.values(), strict=True))
            rows.append({"pair": list(pair), "measure": name, **ends, **test})
    return [row | {"p_holm": p} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]


def evaluate(
    policy: Policy,
    suite: str = "static",
    flights: int = suites.FLIGHTS,
    device: str = "auto",
    conditions: Conditions = POINT_MASS,
    advance: Callable[[float], object] = lambda share: None,
) -> dict[str, Any]:
    """Fly `flights` flights in each of the suite's scenarios, and score them."""
    results = fly_suite(policy, suites.suite(suite), flights, resolve_device(device), conditions, advance)
    return score(policy.name, suite, conditions.backend, results)
