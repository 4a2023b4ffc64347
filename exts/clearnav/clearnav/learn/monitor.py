"""What a user sees of a run: a progress line, and TensorBoard curves."""

import math
from collections import Counter, deque
from pathlib import Path

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn
from torch.utils.tensorboard import SummaryWriter

from clearnav.learn.config import TrainConfig
from clearnav.learn.learner import Iteration
from clearnav.learn.run import Position
from clearnav.sim.flight import Outcome

RECENT = 50
"""Iterations over which the rate and the outcomes are averaged."""
CURVE_SECONDS, LINE_SECONDS = 0.5, 15.0
"""Between points of the curves, and between lines where there is no terminal to redraw."""


class Monitor:
    def __init__(self, config: TrainConfig, folder: Path, start: Position) -> None:
        self._config, self._console = config, Console(highlight=False)
        # Points that a killed run wrote after its last checkpoint are dropped.
        self._curves = SummaryWriter(str(folder), purge_step=start.steps(config) + 1, flush_secs=10)
        columns = (TextColumn("training"), BarColumn(20), TaskProgressColumn(), TextColumn("{task.description}"))
        self._bar = Progress(
            *columns, console=self._console, refresh_per_second=2, disable=not self._console.is_terminal
        )
        self._task = self._bar.add_task("", total=1)
        self._positions = deque([start], maxlen=RECENT)
        self._outcomes: deque[dict[Outcome, int]] = deque(maxlen=RECENT)
        self._unlogged: list[Iteration] = []
        self._logged = self._printed = -math.inf
        self._skipped = 0

    def __enter__(self) -> "Monitor":
        self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._bar.stop()
        self._curves.close()

    def record(self, position: Position, iteration: Iteration) -> None:
        self._positions.append(position)
        self._outcomes.append(iteration.outcomes)
        self._unlogged.append(iteration)
        self._skipped += not math.isfinite(iteration.gradient_norm)
        if position.finished or position.seconds >= self._logged + CURVE_SECONDS:
            self._logged = position.seconds
            self._report(position)
            self._unlogged.clear()

    def _report(self, position: Position) -> None:
        config, then, batch = self._config, self._positions[0], self._unlogged
        elapsed, progress = position.seconds - then.seconds, 1.0 if position.finished else position.progress(config)
        rate = (position.steps(config) - then.steps(config)) / elapsed
        left = (1 - progress) * elapsed / (position.progress(config) - then.progress(config))
        ends: Counter[Outcome] = sum(map(Counter, self._outcomes), Counter())
        shares = {end: 100 * ends[end] / max(ends.total(), 1) for end in batch[0].outcomes}

        curves = {f"cost/{name}": sum(each.costs[name] for each in batch) / len(batch) for name in batch[0].costs}
        curves["cost/total"] = sum(curves.values())
        curves |= {f"flights/{end.name.lower()}_pct": share for end, share in shares.items()}
        curves |= {
            "flights/speed": batch[-1].speed,
            "learning/gradient_norm": batch[-1].gradient_norm,
            "learning/rate": batch[-1].learning_rate,
            "learning/skipped_updates": self._skipped,
            "learning/steps_per_s": rate,
        }
        for name, value in curves.items():
            self._curves.add_scalar(name, value, position.steps(config))

        line = (
            f"{rate:,.0f} steps/s  {int(left // 60)}:{int(left % 60):02d} left  success {shares[Outcome.SUCCESS]:.1f} %"
        )
        if self._skipped:
            line += f"  {self._skipped} non-finite updates skipped"
        self._bar.update(self._task, completed=progress, description=line)
        if self._bar.disable and (position.finished or position.seconds >= self._printed + LINE_SECONDS):
            self._printed = position.seconds
            self._console.print(f"training {progress:4.0%}  {line}", soft_wrap=True)
