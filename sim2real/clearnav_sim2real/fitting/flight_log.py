"""Reading the bridge's own flight log."""

import os
from pathlib import Path

import numpy as np

from clearnav.errors import InputError
from clearnav_sim2real.fitting.record import Record, Series, Stretch, split, tilt_of
from clearnav_sim2real.log import read_log

MAGIC = b"\x89MCAP0\r\n"
"""A whole file ends with it too."""


def _series(topic: dict[str, np.ndarray], name: str) -> Series:
    return Series.of(topic["autopilot_time"], topic[name]) if topic else Series(np.zeros(0), np.zeros((0, 1)))


def read_flight_log(path: Path) -> Record:
    with path.open("rb") as file:
        file.seek(-len(MAGIC), os.SEEK_END)
        notes = [] if file.read() == MAGIC else [f"{path} is cut short"]
    try:
        log = read_log(path)
    except InputError as error:
        raise InputError(notes[0] + " before its first data" if notes else str(error)) from error
    if not (step := log.step) or not log.attitude:
        return Record([], False, notes)
    sizes = np.linalg.norm(step["thrust_w"], axis=1)
    columns = [tilt_of(step["thrust_w"]), step["yaw_w"], 0 * sizes, sizes, step["sent"]]
    times, commands = Series.of(step["autopilot_time"], np.column_stack(columns))
    if not step["sent"].any():
        notes.append(f"{path} is of shadow mode, in which the vehicle does not follow the commands")
    attitude, thrust = _series(log.attitude, "quat_w"), _series(log.thrust, "thrust")
    attitude = Series(attitude.times, np.roll(attitude.values, -1, 1))
    whole = Stretch(Series(times, commands[:, :5]), attitude, _series(log.position, "vel_w"), thrust)
    return Record(split(whole, commands[:, 5] == 1), False, notes)
