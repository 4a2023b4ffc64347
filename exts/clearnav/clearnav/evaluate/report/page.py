"""Writing the page."""

from collections.abc import Iterator, Sequence
from html import escape
from itertools import groupby
from pathlib import Path
from typing import Any

from plotly.io.json import to_json_plotly
from plotly.offline import get_plotlyjs

from clearnav.evaluate.report.replay import Replay, replay_data
from clearnav.evaluate.table import Table
from clearnav.files import write_whole

HERE = Path(__file__).parent
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><meta name="generator" content="ClearNav">
<meta http-equiv="Content-Security-Policy" content="default-src 'unsafe-inline' 'unsafe-eval' data: blob:">
<meta name="viewport" content="width=device-width,initial-scale=1"><link rel="icon" href="data:,">"""


def _asset(name: str) -> str:
    return (HERE / name).read_text("utf-8")


def _data(value: Any, attributes: str = "") -> str:
    # plotly's JSON has no "<" in it, so nothing can end the element early.
    return f'<script type="application/json" {attributes}>{to_json_plotly(value, engine="json")}</script>'


def _table(table: Table) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        kinds = [' class="label"'] * table.labels + [""] * len(cells)
        return "<tr>" + "".join(f"<{tag}{kinds[i]}>{escape(cell)}</{tag}>" for i, cell in enumerate(cells))

    spans = "".join(f'<th colspan="{span}" class="group">{escape(name)}</th>' for name, span in table.groups)
    head = (spans and f'<tr><th colspan="{table.labels}"></th>{spans}') + row(table.headers, "th")
    body = "".join(row(cells, "td") for cells in table.rows)
    return (
        f'<h2>{escape(table.title)}</h2><div class="scroll"><table class="{"total" * table.total}">'
        f'<thead>{head}<tbody>{body}</table></div><p class="note">{escape(table.note)}</p>'
    )


def _player(replays: Sequence[Replay]) -> Iterator[str]:
    replays = sorted(replays, key=lambda replay: replay.outcome == "success")
    options = (
        f'<option class="{"failed" * (each.outcome != "success")}">{escape(f"{each.outcome}: {each.title}")}</option>'
        for each in replays
    )
    yield _asset("player.html").replace("<option>", "".join(options))
    meshes: dict[Any, int] = {}
    for number, replay in enumerate(replays):
        data = replay_data(replay)
        if replay.scene is not None:
            from clearnav.evaluate.report import scenery  # loads Warp, which a vehicle's computer may lack

            data["scene"] = scenery.scene_data(replay.scene, replay.times[-1], meshes)
        yield _data(data, f'id="flight-{number}"')
    for mesh, number in meshes.items():
        yield _data(scenery.mesh_data(mesh), f'id="mesh-{number}"')


def write_page(out: Path, title: str, parts: Sequence[Any]) -> None:
    """Write the parts in order: each a paragraph, a `Table`, a `Plot`, a plotly figure or a `Replay`.

    All the replays share one player, which stands where the first does.
    """
    replays = [part for part in parts if isinstance(part, Replay)]
    body = [HEAD, f"<title>{escape(title)}</title><style>{_asset('page.css')}</style><h1>{escape(title)}</h1>"]
    for are_plots, run in groupby(parts, lambda part: hasattr(part, "to_plotly_json")):
        if are_plots:
            plots = (f'<div class="plot">{_data(plot.to_plotly_json())}</div>' for plot in run)
            body += ['<div class="plots">', *plots, "</div>"]
            continue
        for part in run:
            if isinstance(part, Table):
                body.append(_table(part))
            elif isinstance(part, str):
                body.append(f"<p>{escape(part)}</p>")
            elif part is replays[0]:
                body += _player(replays)
    # plotly takes longer to start than all the rest, so plots.js runs it when a plot first comes into sight.
    body.append(f'<script type="text/plain" id="plotly">{get_plotlyjs()}</script>')
    scripts = ["plots.js", "canvas.js", "player.js"] if replays else ["plots.js"]
    body += (f"<script>{_asset(name)}</script>" for name in scripts)
    write_whole(out, "\n".join(body).encode(errors="replace"))
