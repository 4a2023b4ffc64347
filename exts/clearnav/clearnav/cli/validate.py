"""`clearnav validate`"""

import argparse
import sys
from importlib.util import find_spec
from pathlib import Path

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.evaluate import add_suite_options, progress, with_rotors
from clearnav.errors import InputError
from clearnav.files import check_writable


def check_installed(needs_isaac_sim: bool) -> None:
    extra = "isaacsim" if needs_isaac_sim else "isaac"
    remedy = f'run pip install ".[{extra}]" in ClearNav\'s checkout'
    if sys.version_info[:2] != (3, 12):
        running = ".".join(map(str, sys.version_info[:2]))
        raise InputError(f"Isaac Lab needs Python 3.12, and this is {running}: in a 3.12 environment, {remedy}")
    if not find_spec("isaaclab"):
        raise InputError(f"Isaac Lab is not installed: {remedy}")
    if needs_isaac_sim and not find_spec("isaacsim"):
        raise InputError(f"RTX and PhysX need Isaac Sim, which is not installed: {remedy}")


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = verb_parser("validate")
    parser.add_argument("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    add_suite_options(parser, flights=4)
    choice = "default: Isaac Sim's where it is installed"
    parser.add_argument("--physics", choices=["isaacsim_physx", "newton_mjwarp"], help=choice)
    parser.add_argument("--renderer", choices=["isaacsim_rtx", "newton_renderer"], help=choice)
    parser.add_argument("--min-success", type=float, default=0.0, metavar="PCT", help="exit with 1 below this success")
    parser.add_argument("--report", type=Path, metavar="FILE", help="write an HTML report here")
    options = parser.parse_args(arguments)
    if not 0 <= options.min_success <= 100:
        parser.error(f"--min-success must be from 0 to 100, not {options.min_success}")
    return options


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    check_installed("isaacsim" in f"{options.physics} {options.renderer}")

    from clearnav.evaluate import flights, suites, transfer
    from clearnav.learn.trainer import torch_device
    from clearnav.policy import Policy

    policy, scenarios, rotors = Policy(options.policy), suites.suite(options.suite), with_rotors(options)
    device = torch_device(options.device)
    for file in filter(None, (options.json, options.report)):
        check_writable(file)
    references = {
        name: transfer.Flown(
            conditions.backend, flights.fly_suite(policy, scenarios, options.flights, device, conditions)
        )
        for name, conditions in {"point_mass": flights.POINT_MASS, "rotors": rotors}.items()
    }

    from clearnav_tasks import config, validate

    task = validate.configure(device, options.physics, options.renderer)
    with validate.launched(task):
        with progress("flying in Isaac Lab") as advance:
            results = validate.fly_suite(task, policy, scenarios, options.flights, rotors, advance)
        flown = transfer.Flown(config.backend_of(task), results)
        success = transfer.report(policy.name, options.suite, flown, references, options.json, options.report)
        if success < options.min_success:
            print(f"clearnav: success of {success:.1f} % is below {options.min_success:g} %", file=sys.stderr)
            raise SystemExit(1)
