"""`clearnav bench`"""

from pathlib import Path

from clearnav.cli import DEVICE_HELP, verb_parser
from clearnav.files import check_writable, write_json

FORMAT = 1


def main(arguments: list[str]) -> None:
    parser = verb_parser("bench")
    parser.add_argument(
        "--seconds", type=float, default=15.0, help="for training; a fifth of it for depth (default: 15)"
    )
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the figures here too")
    parser.add_argument("--device", default="auto", help=DEVICE_HELP)
    options = parser.parse_args(arguments)
    if not 0 < options.seconds <= 3600:
        parser.error(f"--seconds must be above 0 and at most 3600, not {options.seconds}")
    if options.json:
        check_writable(options.json)

    from clearnav.evaluate.speed import depth_speed, views_along_flights
    from clearnav.evaluate.suites import FLIGHTS, static
    from clearnav.learn.presets import preset
    from clearnav.learn.speed import train_speed
    from clearnav.learn.trainer import torch_device
    from clearnav.policy import Policy
    from clearnav.sim.device import cores

    device = torch_device(options.device)
    print(f"measuring on {device}, {cores()} cores")
    courses, flights = next(scenario for scenario in static() if scenario.name == "baseline").build(0, FLIGHTS)
    views = views_along_flights(Policy(), courses, flights, 128 * cores() if device == "cpu" else 8192)
    figures = depth_speed([course.scene for course in courses], views, device, options.seconds / 5)
    print(f"depth, 128 x 72          {figures['depth_frames_per_s']:12,.0f} frames/s")
    print(f"  one ray query a pixel  {figures['ray_query_frames_per_s']:12,.0f} frames/s")
    print("  {depth_speedup:.0f}x as fast; {pixels_within_10_cm_pct:.1f} % of pixels within 10 cm".format(**figures))
    figures["train_steps_per_s"] = train_speed(preset(), device, options.seconds)
    print(f"training, default preset {figures['train_steps_per_s']:12,.0f} steps/s")
    if options.json:
        write_json(options.json, {"format": FORMAT, "device": device, "cores": cores(), **figures})
