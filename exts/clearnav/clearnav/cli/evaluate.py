"""`clearnav eval`"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.progress import Progress

from clearnav.cli import DEVICE_HELP, POLICY_HELP, verb_parser
from clearnav.files import check_writable, write_json

if TYPE_CHECKING:
    from clearnav.evaluate.flights import Conditions


def add_suite_options(parser: argparse.ArgumentParser, flights: int) -> None:
    parser.add_argument("--suite", default="static", help="static (the default) or validation")
    parser.add_argument(
        "--flights", type=int, default=flights, metavar="N", help=f"in each scenario (default: {flights})"
    )
    parser.add_argument("--wind", type=float, metavar="M/S", help="steady, from any side (default: 0)")
    parser.add_argument("--delay", type=float, metavar="S", help="of each command (default: the vehicle's, 0.02)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the scores here too")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)


def with_rotors(options: argparse.Namespace) -> "Conditions":
    from clearnav.evaluate.flights import Conditions
    from clearnav.vehicle import Vehicle

    return Conditions(
        Vehicle() if options.delay is None else replace(Vehicle(), delay=options.delay), options.wind or 0
    )


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on the terminal, and a function that adds a share of the work to it."""
    console = Console()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(label, total=1))


def main(arguments: list[str]) -> None:
    parser = verb_parser("eval")
    parser.add_argument("policies", nargs="*", default=["default"], metavar="POLICY", help=POLICY_HELP)
    parser.add_argument(
        "--plant",
        default="point",
        choices=["point", "rotors"],
        help="point (the default), or rotors with a depth sensor",
    )
    add_suite_options(parser, flights=128)
    options = parser.parse_intermixed_args(arguments)
    if options.plant == "point" and (options.wind, options.delay) != (None, None):
        parser.error("--wind and --delay need --plant rotors")

    from clearnav.evaluate.flights import POINT_MASS
    from clearnav.evaluate.score import evaluate, table
    from clearnav.policy import Policy

    policies, scores = [Policy(name) for name in options.policies], []
    conditions = with_rotors(options) if options.plant == "rotors" else POINT_MASS
    if options.json:
        check_writable(options.json)
    for policy in policies:
        with progress("flying") as advance:
            scores.append(evaluate(policy, options.suite, options.flights, options.device, conditions, advance))
        Console().print(table(scores[-1]))
    if options.json:
        write_json(options.json, scores[0] | {"others": scores[1:]})
