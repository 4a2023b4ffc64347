"""The options that name a user's own scene, which several verbs share."""

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from clearnav.errors import InputError

if TYPE_CHECKING:
    from clearnav.evaluate.suites import Scenario
    from clearnav.world.scan import ScanSource

SCENE_HELP = "a scan (PLY, OBJ, STL, GLB, PCD or XYZ), or a TOML scene file that names one"


def add_scene_options(parser: argparse.ArgumentParser, positional: bool = False) -> None:
    group = parser.add_argument_group("your own scene")
    group.add_argument("scene" if positional else "--scene", type=Path, metavar="FILE", help=SCENE_HELP)
    group.add_argument("--units", choices=["m", "cm", "mm"], help="of the scan (default: m)")
    group.add_argument("--up", choices=["y", "z"], help="the scan's up axis (default: y for GLB, else z)")
    for name in ("start", "goal"):
        text = "in metres with z up, as `clearnav scene` shows it (default: drawn in free space)"
        group.add_argument(f"--{name}", type=float, nargs=3, metavar=("X", "Y", "Z"), help=text)


def source_of(options: argparse.Namespace) -> "ScanSource | None":
    """The options as plain settings, from which `load_scan` makes the scan in any process."""
    if options.scene is None:
        for name in ("units", "up", "start", "goal"):
            if getattr(options, name) is not None:
                raise InputError(f"--{name} needs --scene")
        return None

    from clearnav.world.scan import ScanSource

    start, goal = (point and tuple(point) for point in (options.start, options.goal))
    return ScanSource(str(options.scene.absolute()), options.units, options.up, start, goal)


def scenario_of(options: argparse.Namespace, radius: float) -> "Scenario | None":
    """Flights in the scene for a vehicle of `radius`, or None without `--scene`."""
    if not (source := source_of(options)):
        return None

    from clearnav.evaluate.suites import FLIGHTS_PER_SCENE, Scenario
    from clearnav.sim.device import resolve_device
    from clearnav.world.scan.courses import Courses
    from clearnav.world.scan.load import load_scan

    resolve_device("cpu")
    courses = Courses(load_scan(source), radius)
    # The name seeds the flights, so it must not be the file's.
    draw = partial(courses.draw, starts=FLIGHTS_PER_SCENE)
    return Scenario("scan", draw, courses.scan.speeds, time_limit=courses.time_limit)
