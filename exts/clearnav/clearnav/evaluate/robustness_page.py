"""A sweep, as tables and plots."""

from pathlib import Path
from typing import Any

import numpy as np

from clearnav.evaluate.report import Plot, Table, write_page
from clearnav.evaluate.robustness import AXES, TOGETHER


def verdict(swept: dict[str, Any]) -> str:
    if swept["speed_limit"] is None:
        return f"No speed limit can be recommended: {swept['reason']}."
    limit = next(cell for cell in swept["together"] if cell["speed"] == swept["speed_limit"])
    text = "Recommended speed limit: {speed:g} m/s commanded, which is flown at a mean of {mean_speed:.1f} m/s"
    return f"{text.format(**limit)}; {swept['reason']}."


def tables(swept: dict[str, Any]) -> list[Table]:
    def row(fault: str, level: str, cells: list[dict[str, Any]]) -> list[str]:
        return [fault, level, *(f"{cell['success_pct']:.0f} ({cell['collision_pct']:.0f})" for cell in cells)]

    nominal, together = swept["nominal"], swept["together"]
    rows = [row("none", "", nominal)]
    for name, (label, scale, _) in AXES.items():
        rows += [row(label, f"{each['level'] * scale:g}", each["speeds"]) for each in swept["faults"][name]]
    title = f"Each fault alone: success % (collisions %) of {nominal[0]['flights']} flights, by commanded speed"
    alone = Table(title, ["fault", "level", *(f"{cell['speed']:g} m/s" for cell in nominal)], rows)

    keys = ("mean_speed", "success_pct", "collision_pct")
    rows = [
        [f"{cell['speed']:g}", *(f"{cell[key]:.1f}" for key in keys), f"{cell['collision_interval'][1]:.1f}"]
        for cell in together
    ]
    levels = "; ".join(f"{axis.label}: {getattr(TOGETHER, name) * axis.scale:g}" for name, axis in AXES.items())
    headers = ["commanded m/s", "flown m/s", "success %", "collision %", "at most %"]
    title = f"A little of every fault, {together[0]['flights']} flights at each speed"
    return [alone, Table(title, headers, rows, labels=0, note=levels)]


def write_sweep(swept: dict[str, Any], out: Path) -> None:
    together, name = swept["together"], "a little of every fault"
    speeds = [cell["speed"] for cell in together]
    series = {
        name: (speeds, [cell["collision_pct"] for cell in together]),
        "allowed": (speeds, [swept["most_collisions_pct"]] * len(speeds)),
    }
    low, high = np.transpose([cell["collision_interval"] for cell in together])
    title = "Collisions, with 95 % intervals"
    plots = [Plot(title, "commanded speed, m/s", "collisions, %", series, "lines+markers", {name: (low, high)})]
    for name, (label, scale, levels) in AXES.items():
        columns = zip(swept["nominal"], *(each["speeds"] for each in swept["faults"][name]), strict=True)
        x = [level * scale for level in (0, *levels)]
        series = {f"{cells[0]['speed']:g} m/s": (x, [cell["success_pct"] for cell in cells]) for cells in columns}
        plots.append(Plot(name.replace("_", " ").capitalize(), label, "success, %", series, "lines+markers"))
    write_page(out, "Robustness of {policy} in {scenario}".format(**swept), [verdict(swept), *plots, *tables(swept)])
