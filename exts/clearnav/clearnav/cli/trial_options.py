"""The options that say what is flown and where its scores go, which `eval`, `validate` and `ablate` share."""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearnav.cli import DEVICE_HELP
from clearnav.cli.scene_options import add_scene_options, scenario_of, source_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.errors import InputError
from clearnav.files import check_writable, write_json, write_whole

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from clearnav.evaluate.flights import Conditions
    from clearnav.evaluate.table import Table
    from clearnav.evaluate.trial import Trial
    from clearnav.policy import Policy

SUITE_HELP = "static (the default), matched, moving, mixed, crossing, hard or validation"
WITH_MOVERS = ("moving", "mixed", "crossing")
PAPER = [
    ("static", False),
    ("matched", False),
    ("moving", False),
    ("moving", True),
    ("mixed", False),
    ("crossing", False),
]
"""The suites of the paper's tables, and whether their movers overlap."""
OUTPUTS = {"json": "the scores", "csv": "the scores", "latex": "the tables", "report": "an HTML report"}


def add_output_options(parser: argparse.ArgumentParser) -> None:
    for name, what in OUTPUTS.items():
        parser.add_argument(f"--{name}", type=Path, metavar="FILE", help=f"write {what} here")


def add_trial_options(parser: argparse.ArgumentParser, flights: int, suite_help: str = SUITE_HELP) -> None:
    parser.add_argument("--suite", help=suite_help)
    parser.add_argument("--overlap", action="store_true", help="let moving obstacles pass through others")
    parser.add_argument(
        "--flights", type=int, default=flights, metavar="N", help=f"in each scenario (default: {flights})"
    )
    add_vehicle_option(parser)
    parser.add_argument("--wind", type=float, metavar="M/S", help="steady, from any side (default: 0)")
    parser.add_argument("--delay", type=float, metavar="S", help="of each command (default: the vehicle's)")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    add_output_options(parser)
    add_scene_options(parser)


def with_rotors(options: argparse.Namespace, *policies: "Policy") -> "Conditions":
    from clearnav.evaluate.flights import Conditions
    from clearnav.vehicle import Vehicle

    vehicle = vehicle_of(options, *policies) or Vehicle()
    return Conditions(vehicle if options.delay is None else replace(vehicle, delay=options.delay), options.wind or 0)


def trial_of(suite: str, overlap: bool, scene: dict[str, Any] | None, conditions: "Conditions") -> "Trial":
    from clearnav.evaluate import suites
    from clearnav.evaluate.trial import Trial

    scan = scene and scenario_of(argparse.Namespace(**scene | {"scene": Path(scene["scene"])}), conditions.plant.radius)
    return Trial(suite, [scan] if scan else suites.suite(suite, not overlap), conditions, overlap, scene)


def trials_of(options: argparse.Namespace, conditions: "Conditions") -> "list[Trial]":
    from clearnav.evaluate.flights import check_count

    check_count(options.flights)
    if source_of(options):
        if options.suite or options.overlap:
            raise InputError("--scene stands for a suite: give it without --suite and --overlap")
        scene = {name: getattr(options, name) for name in ("units", "up", "start", "goal")}
        return [trial_of("scene", False, {"scene": str(options.scene.absolute()), **scene}, conditions)]
    names = [name.strip() for name in ("static" if options.suite is None else options.suite).split(",")]
    if options.overlap and not set(names) & set(WITH_MOVERS):
        raise InputError(f"--overlap needs one of the suites {', '.join(WITH_MOVERS)}")
    own = ([(name, options.overlap and name in WITH_MOVERS)] if name != "paper" else PAPER for name in names)
    return [trial_of(*each, None, conditions) for each in dict.fromkeys(each for some in own for each in some)]


def check_outputs(options: argparse.Namespace, inputs: "Iterable[str | Path | None]") -> None:
    """Refuse, before the work, a file that cannot be written, or that is an input or another output."""
    taken = {Path(each).resolve() for each in inputs if each}
    for name in OUTPUTS:
        if file := getattr(options, name):
            if file.resolve() in taken:
                raise InputError(f"--{name} {file} would overwrite another of this command's files")
            check_writable(file)
            taken.add(file.resolve())


def write_outputs(
    options: argparse.Namespace, document: dict[str, Any], records: "Sequence[dict]", tables: "Sequence[Table]"
) -> None:
    """All but the report."""
    from clearnav.evaluate.table import as_csv

    if options.json:
        write_json(options.json, document)
    if options.csv:
        write_whole(options.csv, as_csv(records).encode(errors="replace"))
    if options.latex:
        text = "\n".join(["% These tables need \\usepackage{booktabs}.", *(table.latex() for table in tables)])
        write_whole(options.latex, text.encode(errors="replace"))
