"""`clearnav fly`"""

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.errors import InputError
from clearnav_sim2real.cli.settings_options import add_settings_options, settings_of
from clearnav_sim2real.settings import FRAMES, Goal

if TYPE_CHECKING:
    from clearnav.policy import Policy

WAIT = 30.0
FAULT_STATUS = 3
"""Unlike the 2 of bad input or a failed preflight, so that a service knows not to start again."""


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = verb_parser("fly")
    add = parser.add_argument
    add("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    what = parser.add_mutually_exclusive_group(required=True).add_argument
    what("--connect", metavar="URL", help="/dev/NAME[:BAUD], or udpin, udpout, tcp or tcpin and :[HOST:]PORT")
    what("--replay", type=Path, metavar="LOG", help="fly nothing: run a log's inputs again, and compare the actions")
    sources = "realsense[:SERIAL] (the default), sim[:HOST[:PORT]], a flight log, a RealSense recording, MODULE:CLASS"
    add("--depth", default="realsense", metavar="SOURCE", help=sources)
    goal = "in metres; repeat it for a list (default: hold, and wait for a ground station's)"
    add("--goal", type=float, nargs=3, action="append", default=[], metavar=("X", "Y", "Z"), help=goal)
    frames = "start (the default): forward, left and up from the hand-over; local: the autopilot's north, east, down"
    add("--frame", choices=FRAMES, default=FRAMES[0], help=frames)
    add("--check", action="store_true", help="run the preflight checks, and end")
    add("--shadow", action="store_true", help="run everything, and send neither setpoint nor mode")
    add("--log", type=Path, metavar="PATH", help="a new .mcap file, or a folder for one (default: flights)")
    add("--wait", type=float, default=WAIT, metavar="S", help=f"for preflight to pass, or inf (default: {WAIT:g})")
    add("--system", type=int, metavar="ID", help="the autopilot's MAVLink system (default: 1)")
    add("--device", default="auto", choices=["auto", "cpu"], help="auto (the default) takes TensorRT or CUDA if there")
    add_vehicle_option(parser)
    add_settings_options(parser)
    options = parser.parse_args(arguments)
    if not options.wait > 0:
        parser.error("--wait must be above 0")
    return options


def _new_log(given: Path | None) -> Path:
    """A Jetson without a clock battery starts at the same time again and again."""
    if given and given.suffix and not given.is_dir():
        return given
    folder, stamp = given or Path("flights"), time.strftime("%Y-%m-%d_%H%M%S")
    return next(path for n in range(10**6) if not (path := folder / f"{stamp}{f'-{n}' * bool(n)}.mcap").exists())


def _replay(log: Path, policy: "Policy") -> None:
    from clearnav_sim2real.log import read_rows
    from clearnav_sim2real.replay import SAME, replay

    logged, again = replay(log, policy)
    flown, worst = next(read_rows(log))[1]["policy"], float(abs(logged - again).max())
    if not worst < SAME:
        other = f": it was flown by another policy, {flown['name']}" * (flown["sha256"] != policy.sha256)
        raise InputError(f"the actions in {log} differ by up to {worst:.3g}{other}")
    print(f"{len(logged)} steps replay to the same actions (they differ by at most {worst:.2g})")


def main(arguments: list[str]) -> None:
    options = _parse(arguments)

    from clearnav.policy import Policy
    from clearnav.vehicle import Vehicle
    from clearnav_sim2real.autopilot import COMPONENT
    from clearnav_sim2real.bridge import Bridge, State, check_policy
    from clearnav_sim2real.depth.sources import open_source
    from clearnav_sim2real.flight import printer, run
    from clearnav_sim2real.link import Link
    from clearnav_sim2real.mission import check_goals

    policy = Policy(options.policy, accelerated=options.device == "auto")
    if options.replay:
        return _replay(options.replay, policy)
    options.shadow |= options.check
    vehicle, settings = vehicle_of(options, policy), settings_of(options)
    goals = [Goal(x, y, z, options.frame) for x, y, z in options.goal]
    check_policy(policy, settings)
    check_goals(settings, goals)
    link, source = Link(options.connect, settings.system, COMPONENT), open_source(options.depth, vehicle or Vehicle())
    log = None if options.check and not options.log else _new_log(options.log)
    with printer() as tell:
        bridge = Bridge(policy, link, settings, goals, vehicle, log, tell)
        tell(f"preflight: {policy.name} on {policy.provider}, at {settings.speed:g} m/s" + f", log {log}" * bool(log))
        run(bridge, source, lambda: options.check and bridge.state != State.PREFLIGHT, options.wait)
    if bridge.leaving.startswith("interrupted") and not bridge.error:
        raise KeyboardInterrupt
    if bridge.problems and not bridge.fault:
        raise InputError("preflight failed. " + ". ".join(f"{name}: {text}" for name, text in bridge.problems.items()))
    if bridge.fault and (bridge.error or not settings.shadow):
        print("clearnav: fault:", *bridge.fault.split(), file=sys.stderr)
        raise SystemExit(FAULT_STATUS)
    return None
