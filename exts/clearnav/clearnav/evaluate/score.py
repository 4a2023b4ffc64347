"""Summaries of flights, as data and as a table."""

from collections.abc import Callable
from typing import Any

import numpy as np
from rich.table import Table
from rich.text import Text

from clearnav.evaluate import suites
from clearnav.evaluate.flights import POINT_MASS, Conditions, fly_suite
from clearnav.policy import Policy
from clearnav.sim.device import resolve_device
from clearnav.sim.flight import ENDS, Outcome

FORMAT = 1


def summarise(results: np.ndarray) -> dict[str, Any]:
    """Rates in per cent, and the mean over flights of path length over duration."""
    rates = {f"{end.name.lower()}_pct": 100 * float(np.mean(results["outcome"] == end)) for end in ENDS}
    return {"flights": len(results), **rates, "mean_speed": float(np.mean(results["path"] / results["seconds"]))}


def score(policy: str, suite: str, backend: dict[str, str], results: dict[str, np.ndarray]) -> dict[str, Any]:
    """What `--json` writes: the summary of all flights, and that of each scenario."""
    return {
        "format": FORMAT,
        "policy": policy,
        "suite": suite,
        **backend,
        **summarise(np.concatenate(list(results.values()))),
        "scenarios": [{"name": name, **summarise(flights)} for name, flights in results.items()],
    }


def drop(before: dict[str, np.ndarray], after: dict[str, np.ndarray]) -> dict[str, float]:
    """How many points of success the same flights lost, and Agresti and Min's 95 % interval for paired proportions."""
    was, now = (np.concatenate(list(results.values()))["outcome"] == Outcome.SUCCESS for results in (before, after))
    lost, gained, count = int((was & ~now).sum()) + 0.5, int((now & ~was).sum()) + 0.5, len(was) + 2
    middle, spread = (lost - gained) / count, 1.96 * (lost + gained - (lost - gained) ** 2 / count) ** 0.5 / count
    low, high = max(middle - spread, -1), min(middle + spread, 1)
    return {"points": 100 * (lost - gained) / len(was), "low": 100 * low, "high": 100 * high}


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


def table(scored: dict[str, Any]) -> Table:
    title = "{policy} on the {suite} suite ({physics}, {renderer})".format(**scored)
    view = Table("scenario", title=Text(title), box=None, title_justify="left")
    for header in ("flights", "success %", "collision %", "timeout %", "speed m/s"):
        view.add_column(header, justify="right")
    for row in (*scored["scenarios"], scored):
        rates = (f"{row[f'{end}_pct']:.1f}" for end in ("success", "collision", "timeout"))
        style = "bold" if row is scored else None
        view.add_row(row.get("name", "all"), str(row["flights"]), *rates, f"{row['mean_speed']:.2f}", style=style)
    return view
