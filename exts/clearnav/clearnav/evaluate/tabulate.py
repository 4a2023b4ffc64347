"""Scores, as `--json` writes them, as tables. A score from a simulator that measures less gives fewer columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from clearnav.evaluate.table import Table

Score = dict[str, Any]
MEASURES = {
    "success_pct": ("success %", ".1f"),
    "collision_pct": ("collision %", ".1f"),
    "timeout_pct": ("timeout %", ".1f"),
    "mean_speed": ("m/s", ".2f"),
    "least_clearance": ("clearance m", ".2f"),
}
FEWEST_SCENARIOS = 6
"""With fewer, Wilcoxon's test cannot give a p below 0.05."""


def suites_in(document: Score) -> list[Score]:
    return [document, *document.get("other_suites", ())]


def policies_in(scored: Score) -> list[Score]:
    return [scored, *scored.get("others", ())]


def suite_name(scored: Score) -> str:
    setup = scored.get("setup", {})
    if setup.get("scene"):
        return "the scene " + setup["scene"]["scene"].replace("\\", "/").rpartition("/")[2]
    return f"the {scored['suite']} suite" + (" with overlapping movers" if setup.get("overlap") else "")


def figure(value: float | None, form: str) -> str:
    return "–" if value is None else format(value, form)


def span(ends: Sequence[float], form: str = ".1f") -> str:
    return f"{ends[0]:{form}} to {ends[1]:{form}}"


def _columns(rows: Sequence[Score], wanted: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Headers and cells for those of the keys that all rows have."""
    keys = [key for key in wanted if all(key in row for row in rows)]
    headers = [MEASURES[key][0] if key in MEASURES else "95 %" for key in keys]
    cells = [
        [figure(row[key], MEASURES[key][1]) if key in MEASURES else span(row[key]) for key in keys] for row in rows
    ]
    return headers, cells


def table(scored: Score) -> Table:
    """One policy's scenarios."""
    rows = [*scored["scenarios"], scored]
    headers, cells = _columns(rows, list(MEASURES))
    title = f"{scored['policy']} on {suite_name(scored)} ({scored['physics']}, {scored['renderer']})"
    body = [[row.get("name", "all"), str(row["flights"]), *own] for row, own in zip(rows, cells, strict=True)]
    ends = (end for end in ("success", "collision") if f"{end}_interval" in scored)
    note = ", ".join(f"{end} {span(scored[f'{end}_interval'])} %" for end in ends)
    return Table(title, ["scenario", "flights", *headers], body, note=note and f"95 % intervals: {note}.", total=True)


def _side_by_side(scores: list[Score], names: list[str]) -> Table:
    """The layout of the paper's tables."""
    first, keys = scores[0], ("success_pct", "collision_pct", "mean_speed")
    rows = [
        [each[0].get("name", "all"), *(figure(row[key], MEASURES[key][1]) for key in keys for row in each)]
        for each in zip(*([*scored["scenarios"], scored] for scored in scores), strict=True)
    ]
    count = first["scenarios"][0]["flights"]
    title = f"{suite_name(first).replace('t', 'T', 1)} ({first['physics']}), flights in each scenario: {count}"
    legend = ", ".join(f"{name} is {each['policy']}" for name, each in zip(names, scores, strict=True))
    note = "" if names == [each["policy"] for each in scores] else f"{legend}."
    groups = [(MEASURES[key][0], len(scores)) for key in keys]
    return Table(title, ["scenario", *names * len(keys)], rows, note=note, total=True, groups=groups)


def _overall(scores: list[Score], names: list[str]) -> Table:
    keys = ["success_pct", "success_interval", "collision_pct", "collision_interval", *list(MEASURES)[2:]]
    headers, cells = _columns(scores, keys)
    sensing = [
        f"{name}, {each['camera']['width']} x {each['camera']['height']} pixels over {each['camera']['hfov_deg']:g}° "
        f"at {each['control_hz']:g} Hz"
        for name, each in zip(names, scores, strict=True)
        if any((each.get(key) != other.get(key)) for other in scores for key in ("camera", "control_hz"))
    ]
    note = f"Cameras or rates differ, and each policy flew with its own: {'; '.join(sensing)}." if sensing else ""
    return Table("All flights", ["", *headers], [[a, *b] for a, b in zip(names, cells, strict=True)], note=note)


def _comparisons(scored: Score, names: list[str]) -> Table:
    rows = []
    for each in scored["comparisons"]:
        label, form = MEASURES[each["measure"]]
        pair = " - ".join(names[i] for i in each["pair"])
        interval = "–" if each["low"] is None else span([each["low"], each["high"]], f"+{form}")
        counts = "{wins}/{losses}/{ties}".format(**each)
        tests = (f"{each[key]:.2g}" for key in ("p", "p_holm"))
        rows.append([pair, label, figure(each["difference"], f"+{form}"), interval, counts, *tests])
    note = "Scenarios won, lost and tied by the first of each pair; fewer collisions win. "
    note += "p is Wilcoxon's over scenarios, and Holm corrects it for all these rows."
    if not any(each["wins"] or each["losses"] for each in scored["comparisons"]):
        note += " Every scenario is a tie, so there is no difference to test."
    elif len(scored["scenarios"]) < FEWEST_SCENARIOS:
        note += f" With fewer than {FEWEST_SCENARIOS} scenarios p cannot fall below 0.05: go by the interval."
    return Table("Paired differences", ["", "", "by", "95 %", "won/lost/tied", "p", "Holm"], rows, 2, note)


def _thesis(scores: list[Score], names: list[str]) -> Table:
    rows = []
    for name, each in zip(names, scores, strict=True):
        hits = each["collisions"]
        angles = (each["heading_error_deg"], hits["last_second_heading_error_deg"], hits["heading_error_deg"])
        seen = (str(hits["count"]), str(hits["in_view"]), figure(hits["in_view_pct"], ".0f"))
        blind = (str(hits["blind"]), f"{each['blind_pct']:.1f}")
        rows.append([name, *seen, *blind, *(figure(angle, ".0f") for angle in angles)])
    headers = ["", "collisions", "ever", "% of 1 s", "impacts", "% of track", "track", "last 1 s", "impact"]
    groups = [("", 1), ("seen", 2), ("blind", 2), ("off°", 3)]
    note = "Seen: the obstacle was in view in the last second. Blind: travelling outside the field of view. "
    note += "Off: mean angle between heading and travel. The track is that of all flights."
    return Table("Where the camera looked", headers, rows, note=note, groups=groups)


def _simulators(scored: Score) -> Iterator[Table]:
    """For `validate`: how the same flights went elsewhere."""
    others = [scored["point_mass"], scored["rotors"]]
    rows = []
    for each in others:
        lost, figures = each["drop"], (f"{each['success_pct']:.1f}", f"{each['mean_speed']:.2f}")
        drop = (f"{lost['points']:+.1f}", span([lost["low"], lost["high"]], "+.1f"))
        rows.append([each["physics"], each["renderer"], *figures, *drop])
    headers = ["physics", "renderer", "success %", "m/s", "drop", "95 % interval"]
    yield Table("The same flights in simpler simulators", headers, rows, 2)
    ends = [
        {
            (end["scenario"], end["flight"]): "{outcome} {seconds:.1f} s".format(**end)
            for end in each.get("failures", ())
        }
        for each in (scored, *others)
    ]
    if failed := sorted(set().union(*ends)):
        rows = [[key[0], str(key[1]), *(own.get(key, "success") for own in ends)] for key in failed]
        yield Table("Flights that failed", ["scenario", "flight", *(x["physics"] for x in (scored, *others))], rows, 5)


def names_of(scores: list[Score], longest: int = 16) -> list[str]:
    """The policies' names, or letters if one is long or two are the same."""
    names = [str(each["policy"]) for each in scores]
    if len(set(names)) == len(names) and max(map(len, names)) <= longest:
        return names
    return [chr(ord("A") + i) if i < 26 else f"#{i + 1}" for i in range(len(names))]


def suite_tables(scored: Score, longest: int = 16) -> Iterator[Table]:
    scores = policies_in(scored)
    names = names_of(scores, longest) if len(scores) > 1 else [""]
    yield from (_side_by_side(scores, names), _overall(scores, names)) if len(scores) > 1 else [table(scored)]
    if scored.get("comparisons"):
        yield _comparisons(scored, names)
    if all("collisions" in each for each in scores):
        yield _thesis(scores, names)
    if "point_mass" in scored:
        yield from _simulators(scored)


def tables(document: Score, longest: int = 16) -> list[Table]:
    """Policies go by letters if a name has more than `longest` characters."""
    return [each for scored in suites_in(document) for each in suite_tables(scored, longest)]


def records(document: Score) -> list[Score]:
    """For a spreadsheet: a record for each scenario of each score, for all of them, and for each comparison."""
    found = []
    for suite in suites_in(document):
        scores, where = policies_in(suite), {"suite": suite["suite"], "overlap": suite["setup"]["overlap"]}
        for scored in scores:
            for row in (*scored["scenarios"], scored):
                record = where | {"policy": scored["policy"], "scenario": row.get("name", "all")}
                record |= {key: row[key] for key in ("flights", *MEASURES, "heading_error_deg", "blind_pct")}
                for end in ("success", "collision"):
                    record[f"{end}_low"], record[f"{end}_high"] = row[f"{end}_interval"]
                found.append(record)
        for each in suite.get("comparisons", ()):
            pair = {key: scores[i]["policy"] for key, i in zip(("policy", "against"), each["pair"], strict=True)}
            found.append(where | pair | {key: value for key, value in each.items() if key != "pair"})
    return found
