"""`clearnav eval`"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.trial_options import (
    SUITE_HELP,
    add_trial_options,
    check_outputs,
    trials_of,
    with_rotors,
    write_outputs,
)

LONGEST_IN_TERMINAL = 5
"""Policies with longer names go by letters there."""


@contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """A bar on the terminal, and a function that adds a share of the work to it."""
    console = Console()
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        yield partial(bar.advance, bar.add_task(label, total=1))


def main(arguments: list[str]) -> None:
    parser = verb_parser("eval")
    parser.add_argument("policies", nargs="*", default=["default"], metavar="POLICY", help=POLICY_HELP)
    plants = "point, or rotors with a depth sensor (default: rotors with --vehicle, else point)"
    parser.add_argument("--plant", choices=["point", "rotors"], help=plants)
    add_trial_options(parser, 128, f"{SUITE_HELP}; several with commas; or paper, for all the paper's tables")
    options = parser.parse_intermixed_args(arguments)
    own_vehicle = options.plant == "rotors" or options.vehicle is not None
    if not own_vehicle and (options.wind, options.delay) != (None, None):
        parser.error("--wind and --delay need --plant rotors or --vehicle")

    from clearnav.evaluate import tabulate
    from clearnav.evaluate.flights import POINT_MASS, check_delay
    from clearnav.evaluate.table import show
    from clearnav.policy import Policy
    from clearnav.sim.device import resolve_device

    policies, device = [Policy(name) for name in options.policies], resolve_device(options.device)
    conditions = (
        replace(with_rotors(options, *policies), rotors=options.plant != "point") if own_vehicle else POINT_MASS
    )
    for policy in policies:
        check_delay(policy, conditions)
    check_outputs(options, [options.scene, options.vehicle, *(policy.path for policy in policies)])
    scores = []
    for trial in trials_of(options, conditions):
        with progress(f"flying {trial.suite}") as advance:
            scores.append(trial.fly(policies, options.flights, device, advance))
        show(tabulate.suite_tables(scores[-1], LONGEST_IN_TERMINAL))
    document = scores[0] | {"other_suites": scores[1:]}
    write_outputs(options, document, tabulate.records(document), tabulate.tables(document))
    if options.report:
        from clearnav.cli.report import report_scores

        report_scores(document, Path(), options.report)
