"""`clearnav sweep`"""

import argparse
from pathlib import Path

from clearnav.cli import DEVICE_HELP, POLICY_HELP, verb_parser
from clearnav.cli.evaluate import progress
from clearnav.cli.scene_options import add_scene_options, scenario_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.errors import InputError
from clearnav.files import check_writable, write_json

SPEEDS = (1, 2, 3, 4, 6, 8)
SCAN_SPEEDS = (1, 1.5, 2, 2.5, 3, 4)
SCENARIO = "very_dense"
"""Of the static suite. A limit found in lighter clutter would promise too much."""
MOST_FLIGHTS = 10_000


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = verb_parser("sweep")
    parser.add_argument("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    add_vehicle_option(parser)
    parser.add_argument("--flights", type=int, default=48, metavar="N", help="at each level and speed (default: 48)")
    parser.add_argument("--speeds", type=float, nargs="+", metavar="M/S", help="default: 1 to 8, or to 4 in a scan")
    text = "the share of collisions that the speed limit allows (default: 3)"
    parser.add_argument("--max-collisions", type=float, default=3.0, metavar="PCT", help=text)
    parser.add_argument("--out", type=Path, default=Path("sweep.html"), metavar="FILE", help="default: sweep.html")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    add_scene_options(parser)
    options = parser.parse_args(arguments)
    if not 1 <= options.flights <= MOST_FLIGHTS:
        parser.error(f"--flights must be from 1 to {MOST_FLIGHTS:,}, not {options.flights}")
    if not all(0.5 <= speed <= 30 for speed in options.speeds or ()):
        parser.error("--speeds must be from 0.5 to 30 m/s")
    if not 0 < options.max_collisions <= 100:
        parser.error(f"--max-collisions must be above 0 and at most 100, not {options.max_collisions}")
    for flag, file, suffix in (("--out", options.out, ".html"), ("--json", options.json, ".json")):
        if file and file.suffix.lower() != suffix and file.is_file():
            parser.error(f"{flag} would overwrite {file}, which is not a {suffix} file")
    return options


def main(arguments: list[str]) -> None:
    options = _parse(arguments)

    from clearnav.evaluate import robustness, robustness_page, suites
    from clearnav.evaluate.table import show
    from clearnav.policy import Policy
    from clearnav.sim.device import resolve_device
    from clearnav.vehicle import Vehicle

    policy = Policy(options.policy)
    vehicle = vehicle_of(options, policy) or Vehicle()
    for file in filter(None, (options.out, options.json)):
        check_writable(file)
    scan = scenario_of(options, vehicle.radius)
    _, fastest = (policy.metadata.get("trained_on") or {}).get("speed", (0, float("inf")))
    speeds = options.speeds or {min(speed, fastest) for speed in (SCAN_SPEEDS if scan else SPEEDS)}
    if max(speeds) > fastest:
        raise InputError(f"{policy.name} was trained for up to {fastest:g} m/s, and --speeds has {max(speeds):g}")
    scenario = scan or next(each for each in suites.static() if each.name == SCENARIO)
    device = resolve_device(options.device)
    with progress("sweeping") as advance:
        swept = robustness.sweep(
            policy, vehicle, scenario, list(speeds), options.flights, options.max_collisions, device, advance
        )
    show(robustness_page.tables(swept))
    robustness_page.write_sweep(swept, options.out)
    if options.json:
        write_json(options.json, swept | {"vehicle": options.vehicle})
    print(f"wrote {options.out}\n{robustness_page.verdict(swept)}")
