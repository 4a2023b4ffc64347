"""Intervals and tests. Flights are given in the order of their numbers, as (flights,) or (scenarios, flights)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from clearnav.evaluate.suites import FLIGHTS_PER_SCENE

Z = 1.959964
"""A normal variable lies within so many standard deviations of its mean 19 times in 20."""
MOST_EXACT = 13
"""Wilcoxon's test tries every choice of signs for up to this many differences."""


def design_effect(values: np.ndarray) -> float:
    """How many times the variance of the mean grows because flights share scenes; at least 1."""
    values = np.atleast_2d(values).astype(float)
    firsts = np.arange(0, values.shape[1], FLIGHTS_PER_SCENE)
    # Scenarios are chosen and not drawn, so scenes are compared within each, if it has two.
    axis, scenes = (1, len(firsts)) if len(firsts) > 1 else (None, len(values))
    if scenes == 1 or not values.var():
        return 1.0
    excess = np.add.reduceat(values - values.mean(axis, keepdims=True), firsts, 1)
    return max(float(np.square(excess).sum() * scenes / (scenes - 1) / (values.size * values.var())), 1.0)


def rate_interval(hits: ArrayLike) -> tuple[float, float]:
    """Wilson's 95 % interval for the share of flights that are true, in per cent."""
    hits = np.asarray(hits, bool)
    rate, pull = float(hits.mean()), Z**2 * design_effect(hits) / hits.size
    spread = (pull * rate * (1 - rate) + pull**2 / 4) ** 0.5
    low, high = ((rate + pull / 2 + side * spread) / (1 + pull) for side in (-1, 1))
    return 100 * min(max(low, 0), rate), 100 * max(min(high, 1), rate)


def paired_difference(first: np.ndarray, second: np.ndarray) -> dict[str, float]:
    """By how many points more of the same flights are true in `first`, with Agresti and Min's 95 % interval."""
    change = first.astype(int) - second
    effect = design_effect(change)
    more, fewer = (float(np.sum(change == sign)) / effect + 0.5 for sign in (1, -1))
    count = change.size / effect + 2
    middle, spread = (more - fewer) / count, Z * (more + fewer - (more - fewer) ** 2 / count) ** 0.5 / count
    low, high = max(middle - spread, -1), min(middle + spread, 1)
    return {"points": 100 * float(change.mean()), "low": 100 * low, "high": 100 * high}


def mean_difference(first: np.ndarray, second: np.ndarray) -> dict[str, Any]:
    """The mean of `first` less `second` over the same flights, with Student's 95 % interval where there are enough."""
    change = first - second
    mean, count = float(change.mean()), change.size / design_effect(change)
    if count < 2:
        return {"mean": mean, "low": None, "high": None}
    spread = float(stdtrit(count - 1, 0.975) * change.std(ddof=1) / count**0.5)
    return {"mean": mean, "low": mean - spread, "high": mean + spread}


def signed_rank(first: ArrayLike, second: ArrayLike) -> dict[str, Any]:
    """Wilcoxon's two-sided test of paired figures. A win is a higher figure in `first`, and ties are left out."""
    from scipy import stats  # takes a second, which a single policy's score need not wait

    change = np.subtract(first, second)
    untied = change[change != 0]
    counts = {"wins": int(np.sum(change > 0)), "losses": int(np.sum(change < 0)), "ties": int(np.sum(change == 0))}
    if len(untied) > MOST_EXACT:
        return counts | {"p": float(stats.wilcoxon(untied, method="approx").pvalue), "method": "normal"}
    if len(untied) < 2:
        return counts | {"p": 1.0, "method": "exact"}
    # Rounding keeps differences that are equal from being ranked by their floating-point error.
    ranks = np.sign(untied) * stats.rankdata(np.abs(untied).round(9))
    exact = stats.permutation_test((ranks,), np.sum, permutation_type="samples", n_resamples=2**MOST_EXACT)
    return counts | {"p": float(exact.pvalue), "method": "exact"}


def holm(p: Sequence[float]) -> list[float]:
    """Holm's correction of the p-values of one family of tests."""
    order, corrected = np.argsort(p), np.zeros(len(p))
    corrected[order] = np.maximum.accumulate(np.sort(p) * np.arange(len(p), 0, -1))
    return corrected.clip(max=1).tolist()
