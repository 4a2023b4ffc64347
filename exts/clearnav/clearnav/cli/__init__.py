"""The `clearnav` command. A verb's module is loaded only when it is used, so that `--help` is instant."""

import argparse
import importlib
import sys
from collections.abc import Sequence
from typing import NoReturn

from clearnav.errors import InputError

VERBS = {
    "demo": ("clearnav.cli.demo", "fly a policy and write a video of it"),
    "train": ("clearnav.cli.train", "train a policy, export it and print its score"),
    "eval": ("clearnav.cli.evaluate", "fly policies through a suite"),
    "validate": ("clearnav.cli.validate", "fly the same flights in Isaac Lab, and compare"),
    "hil": ("clearnav_sim2real.cli.hil", "fly the bridge and an autopilot on a simulated vehicle"),
    "fly": ("clearnav_sim2real.cli.fly", "fly a real vehicle over MAVLink"),
    "report": ("clearnav.cli.report", "write an HTML page of scores or of a flight log, with a 3D replay"),
    "fit": ("clearnav_sim2real.cli.fit", "write a vehicle file from a flight log"),
    "scene": ("clearnav.cli.scene", "show what was understood of a scan"),
    "sweep": ("clearnav.cli.sweep", "find how much disturbance a policy takes, and a speed limit"),
    "ablate": ("clearnav.cli.ablate", "train with and without each of the paper's three terms, and compare"),
    "export": ("clearnav.cli.export", "write a policy's ONNX file, checked against its network"),
    "bench": ("clearnav.cli.bench", "measure how fast this machine renders and trains"),
}
POLICY_HELP = "an ONNX file, a run folder or a shipped policy's name (default: default)"
DEVICE_HELP = "auto (the default), cpu, cuda or cuda:N"


class Parser(argparse.ArgumentParser):
    """Reports a mistake as every other bad input is reported."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def verb_parser(verb: str, add_help: bool = True) -> Parser:
    return Parser(f"clearnav {verb}", description=VERBS[verb][1], allow_abbrev=False, add_help=add_help)


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    parser = Parser("clearnav", description="Fly a quadrotor through clutter from one depth camera.")
    verbs = parser.add_subparsers(dest="verb", metavar="COMMAND", required=True)
    for verb, (_, summary) in VERBS.items():
        verbs.add_parser(verb, help=summary)
    try:
        verb = parser.parse_args(arguments[:1] or ["--help"]).verb
        importlib.import_module(VERBS[verb][0]).main(list(arguments[1:]))
    except (InputError, OSError, MemoryError) as error:
        print("clearnav: error:", *(str(error) or "out of memory").split(), file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("clearnav: interrupted", file=sys.stderr)
        return 130
    return 0
