"""`clearnav demo`"""

from dataclasses import replace
from itertools import chain
from pathlib import Path

from clearnav.cli import POLICY_HELP, verb_parser


def main(arguments: list[str]) -> None:
    parser = verb_parser("demo")
    parser.add_argument("policy", nargs="?", default="default", metavar="POLICY", help=POLICY_HELP)
    parser.add_argument(
        "--out", type=Path, default=Path("demo.mp4"), metavar="FILE", help="an .mp4, .gif or .webp file"
    )
    parser.add_argument("--seed", type=int, default=0, metavar="S", help="chooses the scenes (default: 0)")
    parser.add_argument("--speed", type=float, default=4.0, metavar="M/S", help="commanded (default: 4)")
    options = parser.parse_args(arguments)
    if options.seed < 0 or not 0 < options.speed <= 20:
        parser.error("--seed must not be negative, and --speed must be above 0 and at most 20")

    from clearnav.evaluate import video
    from clearnav.evaluate.suites import static, validation
    from clearnav.policy import Policy
    from clearnav.sim.device import resolve_device
    from clearnav.world.course import Purpose

    resolve_device("cpu")
    policy, clips = Policy(options.policy), []
    video.check_video_name(options.out)
    for scenario in (each for each in (*static(), *validation()) if each.name in ("very_dense", "forest")):
        scenario = replace(scenario, purpose=Purpose.DEMO, speeds=(options.speed, options.speed))
        (course,), flights = scenario.build(options.seed, 8)
        longest = max(flights, key=lambda flight: sum((flight["goal_w"] - flight["start_w"]) ** 2))
        moments, outcome = video.record(policy, course, longest)
        print(f"{scenario.name}: {outcome.name.lower()} after {len(moments) / policy.control_hz:.1f} s")
        clips.append(video.frames(course, moments, outcome, policy.control_hz))
    video.write_video(options.out, chain(*clips), policy.control_hz)
    print(f"wrote {options.out}")
