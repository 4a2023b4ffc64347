"""A flight log as a page, for `clearnav report`."""

from pathlib import Path

import numpy as np

from clearnav.camera import Camera
from clearnav.evaluate.report import Plot, Replay, Table, write_page
from clearnav_sim2real.depth.frame import MILLIMETRE
from clearnav_sim2real.log import FlightLog, image_of, read_log, read_rows

MOST_IMAGES = 600
TIMES = {"compute_s": "frame to setpoint", "state_age_s": "age of the state", "depth_age_s": "age of the image"}


def _flight(path: Path, log: FlightLog, events: list[tuple[float, str]]) -> Replay:
    times, step, camera = log.position["time"], log.step, log.settings["policy"]["camera"]
    attitudes = np.searchsorted(log.attitude["time"], times).clip(max=len(log.attitude["time"]) - 1)
    gap, depth = (times[-1] - times[0]) / MOST_IMAGES, {}
    latest = -np.inf
    for topic, row in read_rows(path):
        if topic == "depth" and row["time"] >= latest + gap:
            depth[latest := row["time"]] = image_of(row) * np.float32(MILLIMETRE)
    states = log.event["name"].tolist() if log.event else []
    plots = [Plot("Speed", "s", "m/s", {"speed": (times, np.linalg.norm(log.position["vel_w"], axis=1))})]
    if step:
        sent = {name: (step["time"], step["thrust_w"][:, i]) for i, name in enumerate(("north", "west", "up"))}
        plots.append(Plot("Thrust per mass, as limited", "s", "m/s²", sent | {"trim": (step["time"], step["trim"])}))
        ages = {label: (step["time"], 1000 * step[name]) for name, label in TIMES.items()}
        plots.append(Plot("Timing", "s", "ms", ages))
    facts = {name: str(log.settings.get(name, "unknown")) for name in ("autopilot", "setpoint", "speed", "shadow")}
    return Replay(
        path.name,
        next((state for state in ("fault", "arrived", "flying") if state in states), "no hand-over"),
        times,
        log.position["pos_w"],
        log.position["vel_w"],
        np.roll(log.attitude["quat_w"][attitudes], -1, 1),
        goals_w=np.unique(step["goal_w"], axis=0) if step else np.zeros((0, 3)),
        camera=Camera(**{name: camera[name] for name in ("width", "height", "hfov_deg", "position", "pitch_up_deg")}),
        depth_times=np.array(list(depth)),
        depth=list(depth.values()),
        facts={"policy": log.settings["policy"]["name"]} | facts,
        events=events,
        plots=plots,
    )


def write_report(log: Path, out: Path) -> None:
    flight = read_log(log)
    columns = [flight.event[name].tolist() for name in ("time", "name", "message") if flight.event]
    told = list(zip(*columns, strict=True))
    parts: list = [Table("Events", ["s", "state", "what"], [[f"{t:.2f}", *rest] for t, *rest in told], labels=3)]
    if not flight.settings["whole"]:
        parts.insert(0, "This log was cut short or is damaged. It is shown as far as it can be read.")
    if flight.step:
        shares = {label: 1000 * np.percentile(flight.step[name], (50, 99, 100)) for name, label in TIMES.items()}
        rows = [[label, *(f"{value:.1f}" for value in values)] for label, values in shares.items()]
        parts.append(Table("Timing", ["ms", "median", "99 %", "greatest"], rows))
    if flight.position and flight.attitude:
        parts.append(_flight(log, flight, [(t, f"{state}: {text}") for t, state, text in told]))
    write_page(out, f"Flight log {log.name}", parts)
