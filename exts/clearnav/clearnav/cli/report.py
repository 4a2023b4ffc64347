"""`clearnav report`"""

import json
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from clearnav.cli import verb_parser
from clearnav.errors import InputError
from clearnav.files import check_writable

if TYPE_CHECKING:
    from clearnav.evaluate.trial import Trial

REPLAYS = 24
MOST_REPLAYS = 500
MOST_BYTES = 2**30
IN_A_FOLDER = ("score.json", "ablation.json")


def _trial_of(scored: dict[str, Any]) -> "Trial":
    from pydantic import TypeAdapter

    from clearnav.cli.trial_options import trial_of
    from clearnav.evaluate.flights import Conditions

    setup = scored["setup"]
    conditions = TypeAdapter(Conditions).validate_python(setup["conditions"])
    return trial_of(scored["suite"], setup["overlap"], setup["scene"], conditions)


def report_scores(
    document: dict[str, Any], folder: Path, out: Path, only: Sequence[str] = (), most: int = REPLAYS
) -> None:
    """A policy that has moved is looked for in `folder`."""
    from clearnav.evaluate.review import replays_of, write_report
    from clearnav.sim.device import resolve_device

    resolve_device("cpu")
    replays = replays_of(document, folder, _trial_of, only, most)
    write_report(out, document, replays)
    print(*(note for note in replays if isinstance(note, str)), f"wrote {out}", sep="\n")


def _report_json(path: Path, out: Path, only: Sequence[str], most: int) -> None:
    from clearnav.evaluate import ablation, score

    if path.stat().st_size > MOST_BYTES:
        raise InputError(f"{path} is larger than the 1 GiB that scores may be")
    try:
        document = json.loads(path.read_bytes())
        if document["format"] != score.FORMAT:
            raise InputError(f"{path} has format {document['format']!r}, and this release reads format {score.FORMAT}")
        if "arms" in document:
            ablation.write_report(out, document)
            print(f"wrote {out}")
        else:
            report_scores(document, path.parent, out, only, most)
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(f"{path} is neither scores that --json wrote nor a flight log (.mcap): {cause}") from error


def main(arguments: list[str]) -> None:
    parser = verb_parser("report")
    parser.add_argument("path", type=Path, metavar="PATH", help="a file from --json, a run folder or a flight log")
    parser.add_argument("--out", type=Path, metavar="FILE", help="(default: beside it, ending in .html)")
    parser.add_argument(
        "--replays", type=int, default=REPLAYS, metavar="N", help=f"about so many flights (default: {REPLAYS})"
    )
    parser.add_argument(
        "--only", action="append", default=[], metavar="SCENARIO[:N]", help="replay just these; may be repeated"
    )
    options = parser.parse_args(arguments)
    if not 0 <= options.replays <= MOST_REPLAYS:
        parser.error(f"--replays must be from 0 to {MOST_REPLAYS}, not {options.replays}")
    path = options.path
    if path.is_dir():
        path = next((path / name for name in IN_A_FOLDER if (path / name).is_file()), None)
        if not path:
            remedy = f"clearnav eval {options.path} --json {options.path / IN_A_FOLDER[0]}"
            raise InputError(f"{options.path} holds no {' or '.join(IN_A_FOLDER)}: for a run, make it with `{remedy}`")
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    out = options.out or path.with_suffix(".html")
    if out.resolve() == path.resolve() or (out.is_file() and out.suffix.lower() not in (".html", ".htm")):
        raise InputError(f"the report would overwrite {out}: choose another --out")
    check_writable(out)
    if path.suffix.lower() == ".mcap":
        import_module("clearnav_sim2real.review").write_report(path, out)
        print(f"wrote {out}")
    else:
        _report_json(path, out, options.only, options.replays)
