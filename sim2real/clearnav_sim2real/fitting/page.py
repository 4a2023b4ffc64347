"""A fit, as a table and as plots."""

from pathlib import Path

from clearnav.evaluate.report import Plot, Table, write_page
from clearnav.vehicle_file import KEY_OF
from clearnav_sim2real.fitting.fit import QUANTITIES, Fit

AXES = (
    ("Tilt towards north", "time in flight, s", "degrees"),
    ("Tilt towards west", "time in flight, s", "degrees"),
    ("Yaw", "time in flight, s", "degrees"),
    ("Thrust", "thrust that the flight shows, as a share of the weight", "share of full thrust commanded"),
    ("Drag", "speed along the body's x or y axis, less its steady part, m/s", "deceleration, m/s²"),
)
MOST_POINTS = 20_000


def table_of(fit: Fit) -> Table:
    rows = []
    for name in QUANTITIES:
        value, remark = fit.written(name)
        shown = f"{getattr(fit.base, name):.3f} kept" if value is None else f"{value:.3f}"
        rows.append([KEY_OF[name].split(".")[1], shown, remark])
    title = f"{fit.record.seconds:.0f} s of flight; ± is the 95 % interval"
    note = "".join(f"{each}: the rest was used. " for each in fit.record.notes).strip()
    return Table(title, ["key", "value", "from"], rows, labels=3, note=note)


def write_plots(fit: Fit, title: str, out: Path) -> None:
    plots = []
    for (name, x_title, y_title), (x, lines) in zip(AXES, fit.traces, strict=True):
        kept = slice(None, None, len(x) // MOST_POINTS + 1)
        series = {label: (x[kept], y[kept]) for label, y in lines.items()}
        plots.append(Plot(name, x_title, y_title, series, "lines" if "command" in lines else "markers"))
    write_page(out, title, [table_of(fit), *plots])
