"""From logs to a vehicle file."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tomlkit

from clearnav.errors import InputError
from clearnav.vehicle import LEAST_LAG, Vehicle
from clearnav.vehicle_file import KEY_OF
from clearnav_sim2real.fitting import flight_log, ulog
from clearnav_sim2real.fitting.estimate import Estimate, Trace
from clearnav_sim2real.fitting.forces import fit_forces
from clearnav_sim2real.fitting.record import LEAST_STRETCH, Record
from clearnav_sim2real.fitting.response import fit_response

MAX_BYTES = 2**31
QUANTITIES = ("hover_thrust", "lag", "yaw_lag", "delay", "drag")
"""By their names in `Vehicle`."""
ALLOWANCE, DELAY_ALLOWANCE = 0.04, 0.004
"""What the models leave out, which no length of log reveals: a share of each value, and seconds of the delay."""


@dataclass(frozen=True)
class Fit:
    base: Vehicle
    record: Record
    estimates: dict[str, Estimate]
    traces: list[Trace]
    """Of the two tilts, yaw, thrust and drag."""

    def written(self, name: str) -> tuple[float | None, str]:
        """The value for the file, or None where the base's stays, and a remark on it."""
        found = self.estimates[name]
        if found.doubt:
            return None, f"not measured: {found.doubt}"
        remark = f"measured {found.value:.3f} ± {found.error:.3f}"
        if name == "delay" and self.record.onboard:
            remark += " inside the autopilot, without the link's share"
            if found.value - found.error < self.base.delay:
                return None, remark
        return round(max(found.value, LEAST_LAG if "lag" in name else 0.0), 3), remark


def read_record(path: Path) -> Record:
    """The flying in a ULog or a flight log, which is known by its first bytes."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path} is larger than the 2 GiB that a log may be")
    with path.open("rb") as file:
        head = file.read(ulog.HEADER_BYTES)
    if head.startswith(ulog.MAGIC):
        return ulog.read_ulog(path)
    if head.startswith(flight_log.MAGIC):
        return flight_log.read_flight_log(path)
    if ulog.MAGIC.startswith(head) or flight_log.MAGIC.startswith(head):
        raise InputError(f"{path} is empty, or cut short in its header")
    raise InputError(f"{path} is neither a PX4 ULog nor a ClearNav flight log")


def fit_record(record: Record, base: Vehicle) -> Fit:
    if not record.stretches:
        cause = f"the log has no {LEAST_STRETCH:g} s of unbroken flight under attitude control"
        raise InputError("; ".join([*record.notes, cause]))
    response, turning = fit_response(record, base.delay)
    forces, pushing = fit_forces(record, base.drag)
    estimates = {}
    for name, found in (response | forces).items():
        allowance = DELAY_ALLOWANCE if name == "delay" else ALLOWANCE * found.value
        estimates[name] = found if found.doubt else replace(found, error=math.hypot(found.error, allowance))
    fit = Fit(base, record, estimates, turning + pushing)
    if all(found.doubt for found in fit.estimates.values()):
        cause = f"nothing can be measured in {record.seconds:.0f} s of log: {response['lag'].doubt}"
        raise InputError("; ".join([*record.notes, cause]))
    return fit


def fit_logs(paths: Sequence[Path], base: Vehicle) -> Fit:
    """One fit to all the flying in the logs. `base` stands in for what they do not show."""
    records = [read_record(path) for path in dict.fromkeys(paths)]
    if len({record.onboard for record in records}) > 1:
        raise InputError("ULogs and ClearNav's flight logs see different delays: fit one kind at a time")
    stretches = [stretch for record in records for stretch in record.stretches]
    return fit_record(Record(stretches, records[0].onboard, [note for each in records for note in each.notes]), base)


def vehicle_text(fit: Fit, base_text: str) -> str:
    """The base's file, comments and all, with the values that were measured."""
    document: Any = tomlkit.parse(base_text)

    def put(name: str, value: float, remark: str) -> None:
        table, key = KEY_OF[name].split(".")
        item = tomlkit.item(value).comment(remark)
        item.trivia.comment_ws = "  "
        document.setdefault(table, tomlkit.table()).pop(key, None)
        document[table][key] = item

    values = {}
    for name in QUANTITIES:
        value, remark = fit.written(name)
        values[name] = getattr(fit.base, name) if value is None else value
        if name != "hover_thrust":
            put(name, values[name], remark if value is not None else f"kept; {remark}")
        elif value is not None:
            put(name, value, remark)
            document.get("rotors", {}).pop(KEY_OF["max_thrust"].split(".")[1], None)
    if (quickest := min(values["lag"], values["yaw_lag"]) / 2) < fit.base.motor_lag:
        put("motor_lag", quickest, "not measured: lowered, as slower motors could not give these lags")
    head = "# `clearnav fit` wrote the values marked as measured. Check all the others against your own vehicle.\n"
    return head + tomlkit.dumps(document).removeprefix(head)
