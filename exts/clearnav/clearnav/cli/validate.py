"""`clearnav validate`"""

import argparse
import sys
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.evaluate import progress
from clearnav.cli.trial_options import add_trial_options, check_outputs, trials_of, with_rotors, write_outputs
from clearnav.errors import InputError

if TYPE_CHECKING:
    from clearnav.evaluate.report import Replay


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
    add_trial_options(parser, flights=4)
    choice = "default: Isaac Sim's where it is installed"
    parser.add_argument("--physics", choices=["isaacsim_physx", "newton_mjwarp"], help=choice)
    parser.add_argument("--renderer", choices=["isaacsim_rtx", "newton_renderer"], help=choice)
    parser.add_argument("--min-success", type=float, default=0.0, metavar="PCT", help="exit with 1 below this success")
    options = parser.parse_args(arguments)
    if not 0 <= options.min_success <= 100:
        parser.error(f"--min-success must be from 0 to 100, not {options.min_success}")
    return options


def main(arguments: list[str]) -> None:
    options = _parse(arguments)
    check_installed("isaacsim" in f"{options.physics} {options.renderer}")

    from clearnav.evaluate import tabulate
    from clearnav.evaluate.flights import POINT_MASS, check_delay, fly_suite
    from clearnav.evaluate.score import drop
    from clearnav.evaluate.table import show
    from clearnav.learn.trainer import torch_device
    from clearnav.policy import Policy

    policy, device = Policy(options.policy), torch_device(options.device)
    check_delay(policy, rotors := with_rotors(options, policy))
    check_outputs(options, [options.scene, options.vehicle, policy.path])
    trial, *more = trials_of(options, rotors)
    if more:
        raise InputError("validate flies one suite at a time")
    point_mass = POINT_MASS if options.vehicle is None else replace(rotors, rotors=False)
    simpler = {"point_mass": replace(trial, conditions=point_mass), "rotors": trial}
    flown = {
        name: fly_suite(policy, trial.scenarios, options.flights, device, x.conditions) for name, x in simpler.items()
    }

    from clearnav_tasks import config, validate

    task = validate.configure(device, options.physics, options.renderer)
    replays: list[Replay] | None = [] if options.report else None
    with validate.launched(task):
        with progress("flying in Isaac Lab") as advance:
            results = validate.fly_suite(task, policy, trial.scenarios, options.flights, rotors, advance, replays)
        scored = trial.score(policy, results, config.backend_of(task))
        for name, other in simpler.items():
            scored[name] = other.score(policy, flown[name]) | {"drop": drop(flown[name], results)}
        show(tables := tabulate.tables(scored))
        write_outputs(options, scored, tabulate.records(scored), tables)
        if replays is not None:
            from clearnav.evaluate.review import write_report

            write_report(options.report, scored, replays)
        if (success := scored["success_pct"]) < options.min_success:
            print(f"clearnav: success of {success:.1f} % is below {options.min_success:g} %", file=sys.stderr)
            raise SystemExit(1)
