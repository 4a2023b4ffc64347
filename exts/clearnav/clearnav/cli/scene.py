"""`clearnav scene`"""

from pathlib import Path

from clearnav.cli import verb_parser
from clearnav.cli.scene_options import add_scene_options, source_of
from clearnav.cli.vehicle_options import add_vehicle_option, vehicle_of
from clearnav.files import check_writable, write_whole


def main(arguments: list[str]) -> None:
    parser = verb_parser("scene")
    add_scene_options(parser, positional=True)
    add_vehicle_option(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="a .png file (default: NAME.preview.png, here)")
    parser.add_argument("--sample", action="store_true", help="first write a sample lab as FILE")
    options = parser.parse_args(arguments)
    out = options.out or Path(f"{options.scene.stem}.preview.png")
    if out.suffix.lower() != ".png":
        parser.error("--out must end in .png")
    check_writable(out)

    from clearnav.sim.device import resolve_device
    from clearnav.vehicle import Vehicle
    from clearnav.world.scan.courses import Courses
    from clearnav.world.scan.load import load_scan
    from clearnav.world.scan.preview import preview

    if options.sample:
        from clearnav.world.scan.sample import write_sample

        write_sample(options.scene)
        print(f"wrote {options.scene}")
    resolve_device("cpu")
    radius, source = (vehicle_of(options) or Vehicle()).radius, source_of(options)
    assert source
    scan = load_scan(source)
    (x, y, z), (read, *notes), (slowest, fastest) = scan.survey.high, scan.survey.notes.tolist(), scan.speeds
    lines = [read, f"size: {2 * x:.1f} x {2 * y:.1f} m, and {z:.1f} m from floor to lid", *notes]
    lines.append(f"flown as: {len(scan.survey.faces):,} triangles, with routes on a {scan.cell:g} m grid")
    if scan.added:
        lines.append(f"added: nets {len(scan.file.net)}, no-fly boxes {len(scan.file.no_fly)}, all solid and visible")
    courses = None
    try:
        courses = Courses(scan, radius)
        area = courses.space.any(2).sum() * scan.cell**2
        lines.append(f"flights: at {slowest:g} to {fastest:g} m/s, in {area:,.0f} m² for a {radius:g} m radius")
    finally:  # the picture is most use when a start or a goal is refused
        write_whole(out, preview(scan, courses, lines))
        print(*lines, f"wrote {out}", sep="\n")
