"""The scores of an ablation's runs, by arm. The unit of its tests is the run, as seeds differ more than flights do."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.evaluate.report import Plot, Table, write_page
from clearnav.evaluate.score import FORMAT
from clearnav.evaluate.statistics import holm
from clearnav.evaluate.tabulate import MEASURES, Score, figure, span

SHOWN = MEASURES | {"heading_error_deg": ("off°", ".1f"), "blind_pct": ("blind %", ".1f")}
TESTED = ("success_pct", "collision_pct", "heading_error_deg")


def _welch(first: list[float], second: list[float]) -> dict[str, Any]:
    from scipy import stats

    found = {"difference": float(np.mean(first) - np.mean(second)), "low": None, "high": None, "p": 1.0}
    if np.ptp(first) or np.ptp(second):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", RuntimeWarning)  # of an arm whose runs all score the same
            test = stats.ttest_ind(first, second, equal_var=False)
        found |= dict(zip(("low", "high", "p"), map(float, (*test.confidence_interval(), test.pvalue)), strict=True))
    return found


def summarise(scores: dict[str, list[Score]], steps: int | None) -> dict[str, Any]:
    """From the score of each run of each arm. Each arm is compared with the first."""
    arms: list[dict[str, Any]] = [
        {
            "name": name,
            **{key: float(np.mean([each[key] for each in own])) for key in SHOWN},
            "runs": [{key: each[key] for key in ("policy", *SHOWN, "collisions")} for each in own],
        }
        for name, own in scores.items()
    ]
    rows = [
        {"arm": arm["name"], "measure": key, **_welch(*([run[key] for run in x["runs"]] for x in (arm, arms[0])))}
        for key in TESTED
        for arm in arms[1:]
    ]
    rows = [row | {"p_holm": p} for row, p in zip(rows, holm([row["p"] for row in rows]), strict=True)]
    first = next(iter(scores.values()))[0]
    flown = {"suite": first["suite"], "flights": first["flights"], "steps": steps}
    return {"format": FORMAT, **flown, "arms": arms, "comparisons": rows}


def tables(document: dict[str, Any]) -> list[Table]:
    arms = document["arms"]
    means = [[arm["name"], *(figure(arm[key], form) for key, (_, form) in SHOWN.items())] for arm in arms]
    title = "Means of {} runs, each on {flights:,} flights of the {suite} suite".format(
        len(arms[0]["runs"]), **document
    )
    note = "Off: mean angle between heading and travel. Blind: share of the track flown outside the field of view."
    differences = [
        [
            SHOWN[row["measure"]][0],
            row["arm"],
            f"{row['difference']:+.1f}",
            "–" if row["low"] is None else span([row["low"], row["high"]], "+.1f"),
            *("–" if row["low"] is None else f"{row[key]:.2g}" for key in ("p", "p_holm")),
        ]
        for row in document["comparisons"]
    ]
    method = "Welch's test over runs, which needs two that differ. Holm corrects it for all these rows."
    each = [[arm["name"], *("  ".join(f"{run[key]:.1f}" for run in arm["runs"]) for key in TESTED)] for arm in arms]
    return [
        Table(title, ["terms", *(label for label, _ in SHOWN.values())], means, note=note),
        Table("Each run", ["terms", *(SHOWN[key][0] for key in TESTED)], each),
        Table(f"Differences from {arms[0]['name']}", ["", "terms", "by", "95 %", "p", "Holm"], differences, 2, method),
    ]


def records(document: dict[str, Any]) -> list[dict[str, Any]]:
    """For a spreadsheet: each run, and each comparison."""
    runs = ((arm["name"], run) for arm in document["arms"] for run in arm["runs"])
    return [{"arm": arm, **{key: run[key] for key in ("policy", *SHOWN)}} for arm, run in runs] + document[
        "comparisons"
    ]


def write_report(out: Path, document: dict[str, Any]) -> None:
    names, runs = zip(*((arm["name"], run) for arm in document["arms"] for run in arm["runs"]), strict=True)
    plots = [
        Plot("Each run", "terms", SHOWN[key][0], {"": (names, [run[key] for run in runs])}, "markers") for key in TESTED
    ]
    pointer = "`clearnav report` on a run's folder replays its flights."
    write_page(out, "The paper's three terms, alone and together", [pointer, *tables(document), *plots])
