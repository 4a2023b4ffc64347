"""`clearnav train`"""

import contextlib
import difflib
import io
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import tyro
from pydantic import ValidationError

from clearnav.cli import DEVICE_HELP, evaluate, verb_parser
from clearnav.cli.scene_options import add_scene_options, source_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.errors import InputError, describe
from clearnav.learn import tuning
from clearnav.learn.config import TrainConfig
from clearnav.learn.presets import PRESETS, preset


def main(arguments: list[str]) -> None:
    parser = verb_parser("train", add_help=False)
    origin = parser.add_mutually_exclusive_group()
    origin.add_argument("--preset", help=", ".join(PRESETS))
    origin.add_argument("--from", dest="tuned", metavar="POLICY", help="fine-tune this policy, with its own settings")
    add_vehicle_option(parser)
    add_scene_options(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder (default: a new one in runs/)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="go on with this run, with its own settings")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    parser.add_argument(
        "--flights", type=int, default=128, metavar="N", help="for the score, in each scenario (default: 128; 0: none)"
    )
    options, settings = parser.parse_known_args(arguments)
    if {"-h", "--help"} & set(settings):
        print(parser.format_help())
        read_settings(preset(options.preset or "default"), settings)
    source = source_of(options)
    if options.resume and (settings or options.preset or options.out or options.tuned or options.vehicle or source):
        parser.error(
            "--resume takes the folder and all settings from the run: give only --device and --flights with it"
        )

    from clearnav.evaluate.suites import MOST_FLIGHTS
    from clearnav.policy import POLICY_FILE, Policy

    if not 0 <= options.flights <= MOST_FLIGHTS:
        parser.error(f"--flights must be from 0 to {MOST_FLIGHTS:,}, not {options.flights}")

    try:
        config, start = preset(options.preset or "default"), None
        if options.tuned:
            config, start = tuning.starting_from(Policy(options.tuned))
        if vehicle := vehicle_of(options):
            config = tuning.for_vehicle(config, vehicle)
        config = read_settings(config, settings)
        if source:
            config = tuning.for_scan(config, source)

        from clearnav.learn.trainer import resume, train

        device = options.device
        run = resume(options.resume, device) if options.resume else train(config, options.out, device, start)
    except ValidationError as error:
        raise InputError(describe(error)) from error
    if run:
        print(f"wrote {run.folder / POLICY_FILE}")
        if options.flights:
            score = [
                f"--flights={options.flights}",
                f"--device={options.device}",
                f"--json={run.folder / 'score.json'}",
            ]
            evaluate.main([*score, *([f"--vehicle={options.vehicle}"] if vehicle else []), str(run.folder)])


def _flags(settings: dict[str, Any], prefix: str = "--") -> Iterator[str]:
    for name, value in settings.items():
        name = name.replace("_", "-")
        yield from _flags(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


def read_settings(defaults: TrainConfig, arguments: list[str]) -> TrainConfig:
    """`defaults`, changed by flags such as `--objective.weights.slip 0.3`."""
    known = [
        *_flags(asdict(defaults)),
        "--help",
        "--out",
        "--resume",
        "--device",
        "--flights",
        "--from",
        "--vehicle",
        "--scene",
    ]
    for flag in (argument.partition("=")[0] for argument in arguments if argument.startswith("--")):
        if flag.replace("_", "-") not in known:
            nearest = [name for name in known if name.endswith(f".{flag[2:]}")] or difflib.get_close_matches(
                flag, known
            )
            raise InputError(f"unknown setting {flag}" + (f": did you mean {nearest[0]}?" if nearest else ""))
    complaint = io.StringIO()
    try:
        with contextlib.redirect_stderr(complaint):
            markers = (tyro.conf.FlagConversionOff,)
            return tyro.cli(TrainConfig, default=defaults, args=arguments, prog="clearnav train", config=markers)
    except SystemExit as stop:
        if not stop.code:
            raise
        cause: BaseException | None = stop
        while cause := cause and cause.__context__:
            if isinstance(cause, ValidationError):
                raise InputError(describe(cause)) from None
        # tyro draws a box round its message, and rules its advice off below it.
        message = re.sub(r"\x1b\[[0-9;]*m", "", complaint.getvalue()).partition("\n")[2]
        raise InputError(re.split("─{3}", message)[0].replace("│", " ")) from None
