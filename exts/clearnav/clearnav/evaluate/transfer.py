"""Comparing the same flights in a more realistic simulator and in simpler ones."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.table import Table

from clearnav.evaluate.score import drop, score, table
from clearnav.files import write_json, write_whole
from clearnav.sim.flight import Outcome


@dataclass(frozen=True)
class Flown:
    backend: dict[str, str]
    results: dict[str, np.ndarray]


def _failures(flown: Flown, references: dict[str, Flown]) -> Table:
    """Each flight that failed anywhere, and how it ended everywhere."""
    everywhere = [flown, *references.values()]
    headers = ("scenario", "flight", *(each.backend["physics"] for each in everywhere))
    view = Table(*headers, title="Flights that failed", title_justify="left", box=None)
    for name in flown.results:
        ends = np.stack([each.results[name] for each in everywhere], 1)
        for number in np.flatnonzero((ends["outcome"] != Outcome.SUCCESS).any(1)):
            cells = (f"{Outcome(end['outcome']).name.lower()} {end['seconds']:.1f} s" for end in ends[number])
            view.add_row(name, str(number), *cells)
    return view


def report(
    policy: str, suite: str, flown: Flown, references: dict[str, Flown], json: Path | None, html: Path | None
) -> float:
    """Print the comparison, and write it to the files given. Returns the success of `flown`, per cent."""
    scored, console = score(policy, suite, flown.backend, flown.results), Console(record=True)
    headers = ("physics", "renderer", "success %", "m/s", "drop", "95 % interval")
    view = Table(*headers, title="The same flights in simpler simulators", title_justify="left", box=None)
    for name, reference in references.items():
        lost = drop(reference.results, flown.results)
        other = score(policy, suite, reference.backend, reference.results)
        scored[name] = other | {"drop": lost}
        figures = (f"{other['success_pct']:.1f}", f"{other['mean_speed']:.2f}", f"{lost['points']:+.1f}")
        view.add_row(*reference.backend.values(), *figures, f"{lost['low']:+.1f} to {lost['high']:+.1f}")
    console.print(table(scored), "", view)
    if (failures := _failures(flown, references)).rows:
        console.print("", failures)
    if json:
        write_json(json, scored)
    if html:
        write_whole(html, console.export_html().encode())
    return scored["success_pct"]
