"""`clearnav demo`"""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from clearnav.cli import POLICY_HELP, verb_parser
from clearnav.cli.scene_options import add_scene_options, scenario_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of


def main(arguments: list[str]) -> None:
    parser = verb_parser("demo")
    parser.add_argument("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    parser.add_argument(
        "--out", type=Path, default=Path("demo.mp4"), metavar="FILE", help="an .mp4, .gif or .webp file"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="chooses the scenes (default: 0)")
    parser.add_argument("--speed", type=float, metavar="M/S", help="commanded (default: 4, or a scan's highest)")
    add_vehicle_option(parser)
    add_scene_options(parser)
    options = parser.parse_args(arguments)
    if options.seed < 0 or not (options.speed is None or 0 < options.speed <= 20):
        parser.error("--seed must not be negative, and --speed must be above 0 and at most 20")

    from clearnav.evaluate import video
    from clearnav.evaluate.flights import Conditions
    from clearnav.evaluate.suites import static, validation
    from clearnav.policy import Policy
    from clearnav.sim.device import resolve_device
    from clearnav.world.course import Purpose

    resolve_device("cpu")
    policy, clips = Policy(options.policy), []
    video.check_video_name(options.out)
    conditions = Conditions(vehicle_of(options, policy))
    if scan := scenario_of(options, conditions.plant.radius):
        shown, speed = [(scan, 2 * options.seed + i) for i in range(2)], options.speed or scan.speeds[1]
    else:
        shown = [(each, options.seed) for each in (*static(), *validation()) if each.name in ("very_dense", "forest")]
        speed = options.speed or 4.0
    for scenario, number in shown:
        scenario = replace(scenario, purpose=Purpose.DEMO, speeds=(speed, speed))
        (course,), flights = scenario.build(number, 8, conditions.plant)
        longest = max(flights, key=lambda flight: sum((flight["goal_w"] - flight["start_w"]) ** 2))
        moments, outcome = video.record(policy, course, longest, conditions)
        print(f"{scenario.name}: {outcome.name.lower()} after {len(moments) / policy.control_hz:.1f} s")
        clips.append(video.frames(course, moments, outcome, policy.control_hz, indoors=bool(scan)))
    video.write_video(options.out, chain(*clips), policy.control_hz)
    print(f"wrote {options.out}")
