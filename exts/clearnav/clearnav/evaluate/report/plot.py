"""Plots, as plotly's figures."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html import escape
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

COLOURS = ["#2a6fbb", "#e0682f", "#199a6c", "#a04ab0", "#b8921a", "#4aa8c4", "#c43d5c", "#6b7280"]


@dataclass(frozen=True)
class Plot:
    """Named series of x and y. NaN leaves a gap, and x may be names."""

    title: str
    x_title: str
    y_title: str
    series: Mapping[str, tuple[ArrayLike, ArrayLike]]
    kind: Literal["lines", "lines+markers", "markers", "bars"] = "lines"
    intervals: Mapping[str, tuple[ArrayLike, ArrayLike]] = field(default_factory=dict)
    """The low and high end of each y, for the series that have them."""

    def to_plotly_json(self) -> dict[str, Any]:
        traces, named = [], False
        for name, (x, y) in self.series.items():
            x, y = np.asarray(x), np.asarray(y, float)
            named = x.dtype.kind == "U"
            trace: dict[str, Any] = {"type": "bar"} if self.kind == "bars" else {"mode": self.kind}
            trace |= {"name": _text(name), "x": list(map(_text, x)) if named else x.astype(float).round(4)}
            trace["y"] = y.round(4)
            if name in self.intervals:
                low, high = np.asarray(self.intervals[name], float)
                trace["error_y"] = {"array": high - y, "arrayminus": y - low, "thickness": 1, "width": 2}
            traces.append(trace)
        axis = {"automargin": True, "gridcolor": "#e8ebf0", "zeroline": False}
        layout = {
            "title": {"text": _text(self.title), "x": 0, "font": {"size": 15}},
            "xaxis": axis | {"title": {"text": _text(self.x_title)}, "type": "category" if named else "linear"},
            "yaxis": axis | {"title": {"text": _text(self.y_title)}},
            "colorway": COLOURS,
            "scattermode": "group" if named else "overlay",
            "scattergap": 0.5,
            "showlegend": len(traces) > 1,
            "margin": {"l": 50, "r": 10, "t": 40, "b": 40},
        }
        return {"data": traces, "layout": layout}


def _text(text: str) -> str:
    """plotly reads tags and links in its labels."""
    return escape(text, quote=False)
