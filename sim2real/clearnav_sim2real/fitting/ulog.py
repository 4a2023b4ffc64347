"""Reading a PX4 ULog."""

import io
from contextlib import redirect_stdout
from pathlib import Path

import numpy as np
from pyulog import ULog

from clearnav.errors import InputError
from clearnav_sim2real.fitting.record import Record, Series, Stretch, angles_of, split

MAGIC = ULog.HEADER_BYTES
HEADER_BYTES = 16
NEEDED = ("vehicle_attitude", "vehicle_attitude_setpoint")
TOPICS = (*NEEDED, "vehicle_land_detected", "vehicle_local_position", "vehicle_control_mode", "vehicle_status")
GROUND_MARGIN = 1.0
"""The land detector is late by about this much, and the ground still pushes as the motors spin up, s."""
FLIP = np.array([1, -1, -1])
"""From north-east-down and forward-right-down to frames with z up."""

Topic = dict[str, np.ndarray]


def _is_cut(data: bytes) -> bool:
    """Whether it ends in the middle of a message, which pyulog passes over in silence."""
    at, last = HEADER_BYTES, len(data) - 1
    while at < last:
        at += 3 + data[at] + 256 * data[at + 1]
    return at != len(data)


def _series(topic: Topic, *names: str) -> Series:
    if not all(name in topic for name in names):
        return Series(np.zeros(0), np.zeros((0, len(names))))
    times = topic.get("timestamp_sample", topic["timestamp"]) * 1e-6
    return Series.of(times, np.column_stack([topic[name] for name in names]))


def _attitudes(topic: Topic, name: str, *more: str) -> Series:
    times, values = _series(topic, *(f"{name}[{i}]" for i in (1, 2, 3, 0)), *more)
    values[:, :3] *= FLIP
    unit = np.abs(np.linalg.norm(values[:, :4], axis=1) - 1) < 0.1
    return Series(times[unit], values[unit])


def _flag(topic: Topic, name: str, times: np.ndarray, absent: int) -> np.ndarray:
    """Its last value before each of the times."""
    flag = _series(topic, name)
    if not len(flag.times):
        return np.full(len(times), absent)
    return flag.values[(np.searchsorted(flag.times, times, "right") - 1).clip(0), 0]


def read_ulog(path: Path) -> Record:
    data = path.read_bytes()
    try:
        with redirect_stdout(io.StringIO()):
            log = ULog(io.BytesIO(data), list(TOPICS))
    except Exception as error:  # pyulog's errors share no narrower base
        raise InputError(f"{path} is cut short or damaged before its first data: {error}") from error
    notes = []
    if log.file_corruption:
        notes.append(f"{path} is damaged in places, or cut short")
    elif not log.has_data_appended and _is_cut(data):
        notes.append(f"{path} is cut short")
    topics: dict[str, Topic] = {name: {} for name in TOPICS}
    topics |= {each.name: each.data for each in log.data_list if each.multi_id == 0}
    if missing := [name for name in NEEDED if not topics[name]]:
        raise InputError("; ".join([*notes, f"{path} has no {' or '.join(missing)}, which PX4 logs by default"]))

    setpoint = topics["vehicle_attitude_setpoint"]
    times, wanted = _attitudes(setpoint, "q_d")
    fed = np.nan_to_num(setpoint.get("yaw_sp_move_rate", np.zeros(len(setpoint["timestamp"]))), posinf=0, neginf=0)
    if not len(times):
        raise InputError(f"{path} has no attitude setpoint that is a quaternion (vehicle_attitude_setpoint.q_d)")
    yaw_rate = -Series.of(setpoint["timestamp"] * 1e-6, fed).at(times)
    velocity = _series(topics["vehicle_local_position"], "vx", "vy", "vz")
    thrust = _series(setpoint, "thrust_body[2]" if "thrust_body[2]" in setpoint else "thrust")
    whole = Stretch(
        Series(times, np.column_stack([angles_of(wanted), yaw_rate])),
        _attitudes(topics["vehicle_attitude"], "q"),
        Series(velocity.times, velocity.values * FLIP),
        Series(thrust.times, np.abs(thrust.values)),
    )

    following = _flag(topics["vehicle_control_mode"], "flag_control_attitude_enabled", times, 1) == 1
    following &= _flag(topics["vehicle_control_mode"], "flag_armed", times, 1) == 1
    following &= _flag(topics["vehicle_status"], "vehicle_type", times, 1) != 2  # a fixed wing
    for name in ("landed", "ground_contact"):
        for shift in (-GROUND_MARGIN, 0, GROUND_MARGIN):
            following &= _flag(topics["vehicle_land_detected"], name, times + shift, 0) == 0
    return Record(split(whole, following), True, notes)
