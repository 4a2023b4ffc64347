"""Lag and delay: a model of the attitude loop is run on the commands, and fitted to the attitude.

The loop is 1 / (1 + lag s (1 + inner s (1 + motor s))), after a pure delay. It trails a ramp by delay + lag, as the
point mass does. Without the two inner time constants, they would be taken for delay.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.signal import lfilter

from clearnav_sim2real.fitting.echo import echoed_delay
from clearnav_sim2real.fitting.estimate import Estimate, Trace, block_numbers, block_sums, jackknife
from clearnav_sim2real.fitting.record import Record, Series, angles_of

STEP = 0.004
SETTLE = 0.4
"""The start of a stretch depends on commands that are not known, and is not fitted, s."""
BLOCK = 1.2
"""Each block of this length has its own offset, for trim and wind, s."""
# Of delay, lag, and each inner constant as a share of the one outside it. Sampled commands can seem early.
START = np.array([0.02, 0.15, 0.3, 0.5])
LOW = np.array([-0.03, 0.01, 0.02, 0.02])
HIGH = np.array([0.5, 2.0, 1.5, 3.0])
LEAST_MOTION_DEG = 0.5
LEAST_EXPLAINED = 0.6
MOST_LAG_ERROR = 0.35
"""As a share of the lag."""
MOST_DELAY_ERROR = 0.025
FALSE_DELAY = 0.02
"""An autopilot's filters and ticks can pass for this much delay, though they are inside its loop, s."""
SHARP_STEPS = "fly sharp steps of 10° or more, forwards and sideways"


class Piece(NamedTuple):
    """One stretch of one loop."""

    grid: np.ndarray
    command: np.ndarray
    lead: np.ndarray
    """The rate that was fed forward."""
    measured: Series
    start: np.ndarray


def _piece(command: Series, lead: np.ndarray, measured: Series, held: bool) -> Piece:
    grid = np.arange(command.times[0], command.times[-1] + STEP, STEP)
    values = command.at(grid)
    if held:  # the mean over each step, so that no edge is moved to the grid
        area = np.cumsum(np.diff(command.times)[:, None] * command.values[:-1], 0)
        summed = Series(command.times, np.vstack([0 * area[:1], area]))
        values[1:-2] = np.diff(summed.at(grid[:-2] + STEP / 2), axis=0) / STEP
    fitted = measured.between(grid[0] + SETTLE, grid[-1])
    return Piece(grid, values, Series(command.times, lead).at(grid), fitted, measured.values[0])


def _simulate(piece: Piece, delay: float, lag: float, *shares: float) -> np.ndarray:
    poles = np.roots(np.cumprod([1, *np.cumprod([lag, *shares])])[::-1])
    poles = np.exp((-np.abs(poles.real) + 1j * poles.imag) * STEP)
    below = np.poly(poles).real
    response = lfilter([below.sum()], below, piece.command + lag * piece.lead - piece.start, axis=0) + piece.start
    # A sampled filter with the same poles is a little early, by an amount that is known.
    early = lag - STEP * np.sum(poles / (1 - poles)).real
    return Series(piece.grid + early + delay, response).at(piece.measured.times)


class Loop:
    """The fit of one loop, with as many inner constants as the flight shows."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces = pieces
        self._measured = np.concatenate([piece.measured.values for piece in pieces])
        self._blocks = block_numbers([piece.measured.times for piece in pieces], BLOCK)
        self._counts = np.bincount(self._blocks)[:, None]
        commands = np.concatenate([Series(each.grid, each.command).at(each.measured.times) for each in pieces])
        self.motion_deg = math.degrees(np.std(self._centred(commands)))
        """How much the command varied."""
        # What is far beyond the usual error, such as saturated motors or a reset of the estimator, counts for less.
        self._scale = max(math.radians(self.motion_deg), 1e-6)
        self._scale *= max(3 * float(np.median(np.abs(self._fit(2).fun))), 1e-4)
        samples = self._measured.size
        best = min(  # by the Bayesian information criterion
            map(self._fit, (2, 3, 4)),
            key=lambda fit: samples * math.log(fit.cost + 1e-9) + fit.x.size * math.log(samples),
        )
        self._best = best.x
        self.explained = 1 - float(np.var(best.fun) * self._scale**2 / (np.var(self._centred(self._measured)) + 1e-12))
        self.first_order = best.x.size == 2
        jacobian = best.jac[:, (best.active_mask == 0) | (np.arange(best.x.size) < 2)]
        # SciPy's Jacobian is weighted by the loss's curvature, and these are the residuals that go with it.
        residuals, blocks = best.fun * (1 + best.fun**2) ** 0.25, np.repeat(self._blocks, self._measured.shape[1])
        jacobian[:, 0] -= jacobian[:, 1]  # to that of the delay and the total
        errors = jackknife(jacobian, residuals, blocks)
        self.delay = Estimate(float(best.x[0]), float(errors[0]))
        self.total = Estimate(float(best.x[:2].sum()), float(errors[1]))
        """Of delay and lag, which a flight shows far more clearly than either."""

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - (block_sums(values, self._blocks) / self._counts)[self._blocks]

    def _residuals(self, parameters: np.ndarray) -> np.ndarray:
        model = np.concatenate([_simulate(piece, *parameters) for piece in self._pieces])
        return self._centred(model - self._measured).ravel() / self._scale

    def _fit(self, count: int) -> Any:
        start, low, high = (each[:count] for each in (START, LOW, HIGH))
        limits = {"ftol": 1e-6, "xtol": 1e-4, "max_nfev": 50}
        return least_squares(self._residuals, start, bounds=(low, high), x_scale=start, loss="soft_l1", **limits)

    def lag(self, delay: Estimate, angle: str, remedy: str) -> Estimate:
        """What is left of the total after this delay, if the flight shows it."""
        if self.motion_deg < LEAST_MOTION_DEG:
            return Estimate(doubt=f"the {angle} command varied by only {self.motion_deg:.1f}°: {remedy}")
        if self.explained < LEAST_EXPLAINED:
            share = max(self.explained, 0)
            return Estimate(doubt=f"commands explain only {share:.0%} of the {angle}: {remedy}, in still air")
        lag = Estimate(self.total.value - delay.value, math.hypot(self.total.error, delay.error))
        if not self.total.error <= MOST_LAG_ERROR * lag.value:
            return Estimate(doubt=f"too few quick changes of {angle}: {remedy}")
        return lag

    def trace(self, axis: int) -> Trace:
        """In degrees, with the stretches end to end, and the model given each block's offset."""
        ends = np.cumsum([0, *(np.ptp(piece.grid) for piece in self._pieces)])
        times = [each.measured.times - each.grid[0] + end for each, end in zip(self._pieces, ends, strict=False)]
        lines = {
            "command": np.concatenate([Series(p.grid, p.command).at(p.measured.times) for p in self._pieces]),
            "flown": self._measured,
            "model": self._measured + self._residuals(self._best).reshape(self._measured.shape) * self._scale,
        }
        return Trace(np.concatenate(times), {name: np.degrees(line[:, axis]) for name, line in lines.items()})


def _delay(record: Record, tilting: Loop) -> Estimate:
    if echoed := echoed_delay(record):
        return echoed
    found = Estimate(tilting.delay.value, math.hypot(tilting.delay.error, 0 if tilting.first_order else FALSE_DELAY))
    doubt = tilting.lag(found, "tilt", SHARP_STEPS).doubt
    if not doubt and not tilting.delay.error <= MOST_DELAY_ERROR:
        doubt = f"the commands were too smooth to tell it from lag: {SHARP_STEPS}"
    if record.onboard and (doubt or found.value < found.error + STEP):
        doubt = "a ULog does not show the link to the autopilot: fit ClearNav's own flight log for that"
    return Estimate(doubt=doubt) if doubt else found


def fit_response(record: Record, usual_delay: float) -> tuple[dict[str, Estimate], list[Trace]]:
    """Lag, delay and yaw lag, and traces of both tilts and of yaw. `usual_delay` stands in if the flight shows none."""
    tilts, yaws = [], []
    for (times, command), attitude, *_ in record.stretches:
        seen = angles_of(attitude.values)
        yaw = Series(attitude.times, np.unwrap(seen[:, 2:], axis=0))
        wanted = np.unwrap(command[:, 2:3], axis=0)
        wanted += math.tau * np.round((yaw.values[0] - wanted[0]) / math.tau)
        tilt, held = Series(attitude.times, seen[:, :2]), not record.onboard
        tilts.append(_piece(Series(times, command[:, :2]), 0 * command[:, :2], tilt, held))
        yaws.append(_piece(Series(times, wanted), command[:, 3:4], yaw, held))

    tilting, turning = Loop(tilts), Loop(yaws)
    delay = _delay(record, tilting)
    before = Estimate(0.0 if record.onboard else usual_delay, 0.0) if delay.doubt else delay
    lag = tilting.lag(before, "tilt", SHARP_STEPS)
    yaw_lag = turning.lag(before, "yaw", "turn briskly by 30° or more, to and fro")
    return {"lag": lag, "yaw_lag": yaw_lag, "delay": delay}, [tilting.trace(0), tilting.trace(1), turning.trace(0)]
