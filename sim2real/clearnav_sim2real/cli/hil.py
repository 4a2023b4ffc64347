"""`clearnav hil`"""

import argparse
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.scene_options import add_scene_options, scenario_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.files import check_writable, write_json
from clearnav_sim2real.cli.settings_options import add_settings_options, settings_of

if TYPE_CHECKING:
    from clearnav.vehicle import Vehicle
    from clearnav_sim2real.hil.session import Firmware

SPEED, PORT = 3.0, 14600


def _parse(arguments: list[str]) -> argparse.Namespace:
    parser = verb_parser("hil")
    add = parser.add_argument
    add("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    add("--autopilot", default="builtin", choices=["builtin", "px4", "ardupilot"], help="(default: builtin)")
    add("--like", choices=["px4", "ardupilot"], help="which one the builtin autopilot stands in for (default: px4)")
    add("--connect", metavar="URL", help="SITL's MAVLink (default: udpin:14540 for PX4, tcp:5760 for ArduCopter)")
    add("--board", metavar="URL", help="a PX4 board with SYS_HITL = 1, such as /dev/ttyACM0")
    add("--set-parameters", action="store_true", help="let the simulator change the board's parameters, for good")
    add("--no-gps", action="store_true", help="give PX4 visual odometry instead, as in a lab")
    add("--external", action="store_true", help="wait for a `clearnav fly` of your own, in real time")
    add("--listen", default="127.0.0.1", metavar="HOST", help="the address that listeners bind (default: loopback)")
    add("--port", type=int, default=PORT, help=f"for --external: MAVLink's, and depth's less one (default: {PORT})")
    add("--flights", type=int, default=8, metavar="N", help="(default: 8)")
    add("--wind", type=float, default=0.0, metavar="M/S", help="steady, from any side (default: 0)")
    add("--json", type=Path, metavar="FILE", help="write the scores here too")
    add("--log", type=Path, metavar="FILE.mcap", help="write a flight log; several flights get numbered files")
    add_vehicle_option(parser)
    roomy = dict.fromkeys(("fence", "above", "below"), "beyond the scene")
    add_settings_options(parser, speed=f"{SPEED:g}, or the middle of a --scene's speeds", **roomy)
    add_scene_options(parser)
    options = parser.parse_args(arguments)
    for wrong, message in (
        (options.like and options.autopilot != "builtin", "--like is for --autopilot builtin"),
        (options.connect and (options.autopilot == "builtin" or options.board), "--connect is for SITL"),
        (options.board and options.autopilot != "px4", "--board needs --autopilot px4"),
        (options.set_parameters and not options.board, "--set-parameters needs --board"),
        (options.no_gps and "ardupilot" in (options.autopilot, options.like), "--no-gps is for PX4"),
        (options.external and options.log, "with --external, give --log to `clearnav fly`"),
    ):
        if wrong:
            parser.error(message)
    return options


def _firmware(options: argparse.Namespace, vehicle: "Vehicle") -> "Firmware":
    from clearnav_sim2real.dialects import ARDUCOPTER, PX4
    from clearnav_sim2real.hil.builtin import Builtin
    from clearnav_sim2real.hil.firmware import ArduCopterSitl, Px4Board, Px4Sitl

    if options.autopilot == "builtin":
        return Builtin(vehicle, ARDUCOPTER if options.like == "ardupilot" else PX4, not options.no_gps)
    if options.autopilot == "ardupilot":
        return ArduCopterSitl(vehicle, options.listen, options.connect)
    if options.board:
        return Px4Board(vehicle, options.board, not options.no_gps)
    return Px4Sitl(vehicle, options.listen, options.connect, not options.no_gps)


def main(arguments: list[str]) -> None:
    options = _parse(arguments)

    from rich.console import Console

    from clearnav.evaluate.score import table
    from clearnav.evaluate.suites import suite
    from clearnav.policy import Policy
    from clearnav.sim.device import resolve_device
    from clearnav.sim.rigid_body import plant_of
    from clearnav.vehicle import Vehicle
    from clearnav_sim2real.bridge import check_policy
    from clearnav_sim2real.hil.flights import ROOMY, fly_flights, log_names
    from clearnav_sim2real.hil.session import Session

    policy, logs = Policy(options.policy), log_names(options.log, options.flights)
    vehicle = vehicle_of(options, policy) or Vehicle()
    resolve_device("cpu")
    scan = scenario_of(options, plant_of(vehicle, options.wind).radius)
    settings = settings_of(options, speed=sum(scan.speeds) / 2 if scan else SPEED, **ROOMY)
    check_policy(policy, settings)
    if options.json:
        check_writable(options.json)
    with closing(firmware := _firmware(options, vehicle)):
        if firmware.waits_for:
            print(f"waiting for {firmware.waits_for}", flush=True)
        with closing(Session(firmware, policy, vehicle, settings)) as session:
            if options.external:
                session.serve(options.listen, options.port)
                host = "HOST" if options.listen == "0.0.0.0" else options.listen
                links = f"--connect udpout:{host}:{options.port} --depth sim:{host}:{options.port + 1}"
                limits = " ".join(f"--{name} {getattr(settings, name):g}" for name in ("speed", *ROOMY))
                print(f"start the bridge: clearnav fly {links} {limits} --setpoint {settings.setpoint}", flush=True)
            scenario = scan or next(each for each in suite("static") if each.name == "baseline")
            may_set = options.set_parameters or not options.board
            scored = fly_flights(session, scenario, logs, options.wind, may_set, print)
    Console().print(table(scored))
    if options.json:
        write_json(options.json, scored | {"autopilot": options.autopilot})
