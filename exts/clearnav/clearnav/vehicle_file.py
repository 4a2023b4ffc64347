"""The vehicle file: TOML, with units in its key names. docs/vehicle.md describes each key."""

from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

import tomli

from clearnav.errors import InputError

FORMAT = 1
SHIPPED = Path(__file__).parent / "vehicles"
DEFAULT = "5inch"
MAX_BYTES = 2**16


class Key(NamedTuple):
    field: str
    """What it is called in Python."""
    shape: tuple[int, ...] = ()
    kind: type = float


KEYS = {
    "body.mass_kg": Key("mass"),
    "body.inertia_kg_m2": Key("inertia", (3,)),
    "body.radius_m": Key("radius"),
    "rotors.positions_m": Key("hubs", (4, 2)),
    "rotors.clockwise": Key("clockwise", (4,), bool),
    "rotors.max_thrust_n": Key("max_thrust"),
    "rotors.idle_thrust_n": Key("idle_thrust"),
    "rotors.torque_per_thrust_m": Key("torque_per_thrust"),
    "rotors.motor_lag_s": Key("motor_lag"),
    "response.hover_thrust_share": Key("hover_thrust"),
    "response.attitude_lag_s": Key("lag"),
    "response.yaw_lag_s": Key("yaw_lag"),
    "response.delay_s": Key("delay"),
    "response.drag_per_s": Key("drag"),
    "response.max_rate_rad_s": Key("max_rate", (3,)),
    "camera.width_px": Key("width", kind=int),
    "camera.height_px": Key("height", kind=int),
    "camera.hfov_deg": Key("hfov_deg"),
    "camera.near_m": Key("near"),
    "camera.far_m": Key("far"),
    "camera.rate_hz": Key("frame_rate"),
    "camera.position_m": Key("position", (3,)),
    "camera.pitch_up_deg": Key("pitch_up_deg"),
    "camera.latency_s": Key("depth_latency"),
    "camera.noise_at_1m_m": Key("depth_noise"),
    "camera.holes_share": Key("depth_holes"),
}
KEY_OF = {key.field: name for name, key in KEYS.items()}
THRUSTS = {"max_thrust", "hover_thrust"}
"""Two ways to say the same thing, of which a file takes one."""


def shipped_vehicles() -> dict[str, Path]:
    return {file.stem: file for file in sorted(SHIPPED.glob("*.toml"))}


def find_vehicle(name: str | Path) -> Path:
    """The file that a file name or a shipped vehicle's name stands for."""
    if Path(name).is_file():
        return Path(name)
    if path := shipped_vehicles().get(str(name).lower()):
        return path
    raise InputError(f"{name} is not a vehicle file or a shipped vehicle ({', '.join(shipped_vehicles())})")


def read_values(path: Path) -> dict[str, Any]:
    """A value for each key, under its Python name, with its type checked and the file's base filled in."""
    if path.stat().st_size > MAX_BYTES:
        raise InputError("it is larger than the 64 KiB that a vehicle file may be")
    try:
        tables = tomli.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not TOML in UTF-8: {error}") from error
    if (version := tables.pop("format", FORMAT)) != FORMAT:
        raise InputError(f"its format is {version!r}, and this release reads format {FORMAT}")
    base = tables.pop("base", None)
    given: dict[str, Any] = {}
    for table, entries in tables.items():
        given |= {f"{table}.{k}": v for k, v in entries.items()} if isinstance(entries, dict) else {table: entries}
    values = dict(_checked(name, value) for name, value in given.items())
    if values.keys() >= THRUSTS:
        raise InputError(f"{KEY_OF['max_thrust']} and {KEY_OF['hover_thrust']} say the same thing: keep one of them")
    if base is not None:
        if str(base) not in shipped_vehicles():
            raise InputError(f"its base must be a shipped vehicle ({', '.join(shipped_vehicles())}), not {base!r}")
        values = read_values(shipped_vehicles()[base]) | values
    spare = "max_thrust" if "hover_thrust" in values else "hover_thrust"
    if missing := [name for field, name in KEY_OF.items() if field not in values and field != spare]:
        more = f" and {len(missing) - 1} more keys" if missing[1:] else ""
        raise InputError(f'it lacks {missing[0]}{more}: give each key, or begin the file with base = "{DEFAULT}"')
    return values


def _checked(name: str, value: Any) -> tuple[str, Any]:
    if name not in KEYS:
        # By the last part alone, so that a key in the wrong table is found too.
        full = {each.rpartition(".")[2]: each for each in (*KEYS, "format", "base")}
        last = name.rpartition(".")[2].lower()
        near = [each for each in full if each.startswith(last)] or get_close_matches(last, list(full), 1, 0)
        raise InputError(f"unknown key {name}: the nearest is {full[near[0]]}")
    field, shape, kind = KEYS[name]

    def convert(item: Any, shape: tuple[int, ...]) -> Any:
        if shape and isinstance(item, list) and len(item) == shape[0]:
            return tuple(convert(each, shape[1:]) for each in item)
        if not shape and (type(item) is kind or (kind is float and type(item) is int and abs(item) < 2**63)):
            return kind(item)  # type: ignore[arg-type]
        raise InputError(f"{name} must be {wanted}, not {value!r}")

    noun = {float: "number", int: "whole number", bool: "true or false value"}[kind]
    wanted = f"a list of {' lists of '.join(map(str, shape))} {noun}s" if shape else f"a {noun}"
    return field, convert(value, shape)
