"""`clearnav fit`"""

from pathlib import Path

from clearnav.cli import verb_parser
from clearnav.cli.vehicle_options import add_vehicle_option
from clearnav.errors import InputError
from clearnav.files import check_writable, write_json, write_whole
from clearnav.vehicle_file import DEFAULT, find_vehicle

FORMAT = 1


def main(arguments: list[str]) -> None:
    parser = verb_parser("fit")
    parser.epilog = f"What the log cannot tell, such as mass and camera, is copied from --vehicle (default: {DEFAULT})."
    parser.add_argument("logs", nargs="+", type=Path, metavar="LOG", help="a PX4 ULog or a ClearNav flight log")
    add_vehicle_option(parser)
    parser.add_argument("--out", type=Path, metavar="FILE", help="a new file (default: the log's name with .toml)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="write the estimates here too")
    options = parser.parse_intermixed_args(arguments)
    source = find_vehicle(options.vehicle or DEFAULT)
    out = options.out or Path(f"{options.logs[0].stem}.toml")
    if out.exists():
        raise InputError(f"{out} exists already: name a new file with --out")
    page = out.with_suffix(".fit.html")
    for file in filter(None, (page, options.json)):
        if file.resolve() in [each.resolve() for each in (*options.logs, source, out)]:
            raise InputError(f"{file} is already a file of this command: give another name")
        check_writable(file)

    from clearnav.evaluate.table import show
    from clearnav.vehicle import load_vehicle
    from clearnav_sim2real.fitting.fit import fit_logs, vehicle_text
    from clearnav_sim2real.fitting.page import table_of, write_plots

    fit = fit_logs(options.logs, load_vehicle(source))
    show([table_of(fit)])
    write_plots(fit, f"Fit to {', '.join(log.name for log in options.logs)}", page)
    write_whole(out, vehicle_text(fit, source.read_text("utf-8-sig")).encode())
    if options.json:
        found = {
            name: {"doubt": each.doubt} if each.doubt else {"value": each.value, "error": each.error}
            for name, each in fit.estimates.items()
        }
        write_json(options.json, {"format": FORMAT, "seconds": fit.record.seconds, **found})
    load_vehicle(out)  # says so now if what was measured contradicts the rest of the file
    print(f"wrote {out} and {page}; mass, size and camera are those of {options.vehicle or DEFAULT}")
