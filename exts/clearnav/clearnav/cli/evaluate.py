"""`clearnav eval`"""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from clearnav.cli import DEVICE_HELP, POLICY_HELP, verb_parser
from clearnav.files import check_writable, write_json


def main(arguments: list[str]) -> None:
    parser = verb_parser("eval")
    parser.add_argument("policies", nargs="*", default=["default"], metavar="POLICY", help=POLICY_HELP)
    parser.add_argument("--suite", default="static", help="static (the default) or validation")
    parser.add_argument("--plant", default="point", choices=["point"], help="the vehicle's model")
    parser.add_argument("--flights", type=int, metavar="N", help="in each scenario (default: 128)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the scores here too")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    options = parser.parse_intermixed_args(arguments)
    report(options.policies, options.suite, options.flights, options.device, options.json)


def report(names: Sequence[str | Path], suite: str, flights: int | None, device: str, json: Path | None) -> None:
    """Fly each policy, print its table, and write the first one's score with the others' inside it."""
    from rich.console import Console
    from rich.progress import Progress

    from clearnav.evaluate.score import evaluate, table
    from clearnav.evaluate.suites import FLIGHTS
    from clearnav.policy import Policy

    policies, console, scores = [Policy(name) for name in names], Console(), []
    if json:
        check_writable(json)
    for policy in policies:
        with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
            task = bar.add_task("flying", total=1)
            count = FLIGHTS if flights is None else flights
            scores.append(evaluate(policy, suite, count, device, partial(bar.advance, task)))
        console.print(table(scores[-1]))
    if json:
        write_json(json, scores[0] | {"others": scores[1:]})
