"""The report of a score: which flights it replays, and its tables and plots."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.evaluate.report import Plot, Replay, Table, write_page
from clearnav.evaluate.tabulate import Score, figure, names_of, policies_in, suite_name, suite_tables, suites_in
from clearnav.evaluate.tape import fly_again
from clearnav.evaluate.trial import Trial, digest
from clearnav.policy import POLICY_FILE, Policy, find_policy

MOST_LISTED = 300
"""Collisions in one suite's table."""


def in_turn(groups: Sequence[Any]) -> list[int]:
    """The places of the first of each group, then of the second of each, and so on."""
    counters: dict[Any, Iterator[int]] = defaultdict(count)
    turns = [next(counters[group]) for group in groups]
    return sorted(range(len(groups)), key=turns.__getitem__)


def choose(scored: Score, only: Sequence[str], most: int) -> list[dict[str, Any]]:
    """The ends of the flights to replay: failures of every kind and scenario in turn, and then a success."""
    failed = {(end["scenario"], end["flight"]): end for end in scored["failures"]}
    sizes = {each["name"]: each["flights"] for each in scored["scenarios"]}
    asked = [(name, number) for name, _, number in (each.partition(":") for each in only) if name in sizes]
    whole = [name for name, number in asked if not number] if only else list(sizes)
    ends = [end for end in failed.values() if end["scenario"] in whole]
    ends = [ends[i] for i in in_turn([(end["scenario"], end["outcome"]) for end in ends])]
    keys = [(name, int(number)) for name, number in asked if number.isdecimal() and int(number) < sizes[name]]
    keys += [(ends[i]["scenario"], ends[i]["flight"]) for i in in_turn([end["outcome"] for end in ends])]
    successes = [(name, next(n for n in count() if (name, n) not in failed)) for name in whole]
    successes = [key for key in successes if key[1] < sizes[key[0]]][: max(min(most - len(keys), 3), most > 3)]
    keys = list(dict.fromkeys(keys))[: most - len(successes)] + successes
    return [failed.get(key, {"scenario": key[0], "flight": key[1], "outcome": "success"}) for key in keys]


def _policy_of(scored: Score, folder: Path) -> Policy:
    """The very file that was scored, where it was or else beside the score."""
    found = False
    for place in (scored["file"], scored["policy"], folder / POLICY_FILE, folder / Path(scored["file"]).name):
        try:
            file = find_policy(place)
        except InputError:
            continue
        if digest(file) == scored["sha256"]:
            return Policy(file)
        found |= place == scored["file"]
    raise InputError(f"{scored['file']} has changed since it was scored" if found else f"{scored['file']} is gone")


def _replays(scored: Score, ends: list[dict], trial: Trial, folder: Path, label: str) -> Iterator[Replay]:
    scenarios = {scenario.name: scenario for scenario in trial.scenarios}
    wanted = [(scenarios[end["scenario"]], end["flight"]) for end in ends]
    for was, (replay, now) in zip(ends, fly_again(_policy_of(scored, folder), wanted, trial.conditions), strict=True):
        replay = replace(replay, title=replay.title + label)
        if was["outcome"] != now["outcome"] or abs(was.get("seconds", now["seconds"]) - now["seconds"]) > 0.25:
            told = was["outcome"] + (f" after {was['seconds']:.1f} s" if "seconds" in was else "")
            facts = {"not as scored": f"it was a {told}, and went another way when flown again", **replay.facts}
            replay = replace(replay, title=f"{replay.title} (not as scored)", facts=facts)
        yield replay


def replays_of(
    document: Score, folder: Path, trial_of: Callable[[Score], Trial], only: Sequence[str], most: int
) -> list[Replay | str]:
    """Up to `most` flights, flown again, after a sentence for each score whose flights cannot be."""
    scores = [scored for suite in suites_in(document) for scored in policies_in(suite)]
    if not all("setup" in scored and scored["physics"].startswith("warp_") for scored in scores):
        return ["There is no replay: only flights that this release's `clearnav eval` scored can be flown again."]
    for each in only:
        if not any(choose(scored, [each], 1) for scored in scores):
            raise InputError(f"no flight is called {each!r}: give SCENARIO or SCENARIO:NUMBER, counting from 0")
    share = -(-most // max(sum(bool(choose(scored, only, 1)) for scored in scores), 1))
    parts: list[Replay | str] = []
    for scored in scores:
        label = f", {scored['policy']}" * bool(document.get("others"))
        label += f", on {suite_name(scored)}" * bool(document.get("other_suites"))
        try:
            if ends := choose(scored, only, share):
                parts += _replays(scored, ends, trial_of(scored), folder, label)
        except InputError as error:
            parts.insert(0, f"There is no replay of {scored['policy']} on {suite_name(scored)}: {error}.")
    return parts


def _plots(scores: list[Score], names: list[str]) -> Iterator[Plot]:
    rows = {name: each["scenarios"] for name, each in zip(names, scores, strict=True)}
    for end in ("success", "collision"):
        series = {name: ([x["name"] for x in own], [x[f"{end}_pct"] for x in own]) for name, own in rows.items()}
        spans: dict[str, Any] = {
            name: np.transpose([x[f"{end}_interval"] for x in own])
            for name, own in rows.items()
            if f"{end}_interval" in own[0]
        }
        yield Plot(
            f"{end.title()} in each scenario" + ", with 95 % intervals" * bool(spans), "", "%", series, "markers", spans
        )
    points = {}
    for name, each in zip(names, scores, strict=True):
        if hits := [end for end in each.get("failures", ()) if end.get("heading_error_deg") is not None]:
            points[name] = ([end["heading_error_deg"] for end in hits], [end["in_view_pct"] for end in hits])
    if points:
        yield Plot(
            "Each collision", "heading off travel at impact, °", "in view, % of the last second", points, "markers"
        )


def _collisions(scores: list[Score], names: list[str]) -> Iterator[Table]:
    forms = {"seconds": ".1f", "speed": ".1f", "in_view_pct": ".0f", "heading_error_deg": ".0f"}
    rows = [
        [name, end["scenario"], str(end["flight"]), end["struck"], "blind" if end["blind"] else ""]
        + [figure(end[key], form) for key, form in forms.items()]
        for name, each in zip(names, scores, strict=True)
        for end in each.get("failures", ())
        if "struck" in end
    ]
    if rows:
        headers = ["policy", "scenario", "flight", "struck", "travel", "s", "m/s", "in view %", "heading off °"]
        note = f"These are {MOST_LISTED} of {len(rows):,}. The JSON has them all." if len(rows) > MOST_LISTED else ""
        kept = sorted(in_turn([row[0] for row in rows])[:MOST_LISTED])
        yield Table("Collisions", headers, [rows[i] for i in kept], 5, note)


def write_report(out: Path, document: Score, replays: Sequence[Replay | str]) -> None:
    parts: list[Any] = []
    for suite in suites_in(document):
        scores = policies_in(suite)
        names = names_of(scores) if len(scores) > 1 else [str(suite["policy"])]
        parts += [*suite_tables(suite), *_plots(scores, names), *_collisions(scores, names)]
    scores = [scored for suite in suites_in(document) for scored in policies_in(suite)]
    flights = sum(scored["flights"] for scored in scores)
    failed = round(sum(scored["flights"] * (1 - scored["success_pct"] / 100) for scored in scores))
    shown = sum(isinstance(each, Replay) and each.outcome != "success" for each in replays)
    title = ", ".join(str(each["policy"]) for each in policies_in(document))
    title += f" on {len(suites_in(document))} suites" if document.get("other_suites") else f" on {suite_name(document)}"
    write_page(
        out, title, [f"Flights: {flights:,}. Failed: {failed:,}. Failures replayed here: {shown}.", *replays, *parts]
    )
