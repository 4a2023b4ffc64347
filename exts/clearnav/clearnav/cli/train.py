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
from clearnav.errors import InputError, describe
from clearnav.learn.config import TrainConfig
from clearnav.learn.presets import preset


def main(arguments: list[str]) -> None:
    parser = verb_parser("train", add_help=False)
    parser.add_argument("--preset", help="default, paper, baseline or oa-only")
    parser.add_argument("--out", type=Path, metavar="DIR", help="a new or empty folder (default: a new one in runs/)")
    parser.add_argument("--resume", type=Path, metavar="DIR", help="go on with this run, with its own settings")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    parser.add_argument(
        "--flights", type=int, default=128, metavar="N", help="for the score, in each scenario (default: 128; 0: none)"
    )
    options, settings = parser.parse_known_args(arguments)
    if {"-h", "--help"} & set(settings):
        print(parser.format_help())
    config = read_settings(preset(options.preset or "default"), settings)
    if options.resume and (settings or options.preset or options.out):
        parser.error(
            "--resume takes the folder and all settings from the run: give only --device and --flights with it"
        )

    from clearnav.evaluate.suites import MOST_FLIGHTS
    from clearnav.policy import POLICY_FILE

    if not 0 <= options.flights <= MOST_FLIGHTS:
        parser.error(f"--flights must be from 0 to {MOST_FLIGHTS:,}, not {options.flights}")

    from clearnav.learn.trainer import resume, train

    try:
        run = resume(options.resume, options.device) if options.resume else train(config, options.out, options.device)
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
            evaluate.main([*score, str(run.folder)])


def _flags(settings: dict[str, Any], prefix: str = "--") -> Iterator[str]:
    for name, value in settings.items():
        name = name.replace("_", "-")
        yield from _flags(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]


def read_settings(defaults: TrainConfig, arguments: list[str]) -> TrainConfig:
    """`defaults`, changed by flags such as `--objective.weights.slip 0.3`."""
    known = [*_flags(asdict(defaults)), "--help", "--out", "--resume", "--device", "--flights"]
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
