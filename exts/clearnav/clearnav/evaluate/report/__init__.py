"""One HTML file that works offline: text, tables, plots, and a 3D replay of flights, simulated or real.

Nothing here imports torch, and only a replay with a `scene` imports Warp.
"""

from clearnav.evaluate.report.page import write_page
from clearnav.evaluate.report.plot import Plot
from clearnav.evaluate.report.replay import Replay
from clearnav.evaluate.table import Table

__all__ = ["Plot", "Replay", "Table", "write_page"]
