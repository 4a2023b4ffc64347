"""The scene file: TOML that names a scan and adds to it. docs/scenes.md describes each key."""

from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any

import tomli
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from clearnav.errors import InputError, describe
from clearnav.world.scan import Units, Up

FORMAT = 1
MOST_BYTES = 2**16
Number = Annotated[float, Field(strict=True, ge=-1e8, le=1e8)]
Point = tuple[Number, Number, Number]
Speed = Annotated[float, Field(strict=True, gt=0, le=20)]


class Table(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, table: Any) -> Any:
        for key in table if isinstance(table, dict) else ():
            if key not in cls.model_fields:
                nearest = get_close_matches(key.lower(), cls.model_fields, 1, 0)[0]
                hint = ", above the first [[table]]" if key in SceneFile.model_fields else ""
                raise ValueError(
                    f"{key} belongs at the top{hint}" if hint else f"unknown key {key}: the nearest is {nearest}"
                )
        return table


class Net(Table):
    corners_m: Annotated[tuple[tuple[Number, Number], ...], Field(min_length=2)]
    heights_m: tuple[Number, Number] | None = None


class NoFly(Table):
    from_m: Point
    to_m: Point


class SceneFile(Table):
    format: int = FORMAT
    scan: str
    units: Units | None = None
    up: Up | None = None
    floor_m: Number | None = None
    ceiling_m: Number | None = None
    speeds_m_s: tuple[Speed, Speed] = (1.0, 2.5)
    starts_m: tuple[Point, ...] = ()
    goals_m: tuple[Point, ...] = ()
    net: tuple[Net, ...] = ()
    no_fly: tuple[NoFly, ...] = ()


def read_scene_file(path: Path) -> SceneFile:
    if path.stat().st_size > MOST_BYTES:
        raise InputError("it is larger than the 64 KiB that a scene file may be")
    try:
        table = tomli.loads(path.read_text("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise InputError(f"it is not TOML in UTF-8: {error}") from error
    if table.get("format", FORMAT) != FORMAT:
        raise InputError(f"its format is {table['format']!r}, and this release reads format {FORMAT}")
    try:
        return SceneFile.model_validate(table)
    except ValidationError as error:
        raise InputError(describe(error).replace("Field required", "it is missing").replace("tuple", "list")) from error
