"""Drag and hover thrust, from how the velocity changed under the attitude and thrust that were flown."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation, Slerp

from clearnav.frames import GRAVITY
from clearnav_sim2real.fitting.estimate import Estimate, Trace, block_numbers, jackknife
from clearnav_sim2real.fitting.record import Record, Stretch

WINDOW = 0.4
"""Forces are averaged over about this long, which keeps the noise of differentiating small, s."""
POINTS = 20
BLOCK = 1.2
LEAST_SPEED_SPREAD = 0.3
MOST_DRAG_ERROR = (0.03, 0.35)
"""In 1/s, or as a share of the drag, whichever is more."""
NEAR_HOVER = 0.25
"""Thrust that is farther than this share from the weight depends on the motors' curve, and is left out."""
MOST_HOVER_ERROR = 0.1


class Windows(NamedTuple):
    """Means over each window."""

    times: np.ndarray
    force_b: np.ndarray
    """Per mass, without gravity."""
    vel_b: np.ndarray
    jerk_b: np.ndarray
    """Of turning the thrust. A small offset between the stamps of attitude and velocity looks like a share of it."""
    level_b: np.ndarray
    """The world's x and y axes, as columns."""
    thrust: np.ndarray


def _windows(stretch: Stretch) -> Windows:
    _, attitude, velocity, thrust = stretch
    # Windows end on samples of the velocity, so that its change across each is exact.
    edges = velocity.between(attitude.times[0], attitude.times[-1]).times
    edges = edges[:: max(round(WINDOW / np.median(np.diff(edges))), 1)]
    grid = np.linspace(edges[:-1], edges[1:], POINTS + 1, axis=1)
    middles, vel_w = (grid[:, 1:] + grid[:, :-1]) / 2, velocity.at(grid.ravel()).reshape(*grid.shape, 3)
    force_w = np.diff(vel_w, axis=1) / np.diff(grid)[:, :, None] + (0, 0, GRAVITY)
    turned = Slerp(attitude.times, Rotation.from_quat(attitude.values))(middles.ravel())
    axes = turned.as_matrix().reshape(*middles.shape, 3, 3)
    force_b, vel_b = (np.einsum("wpji,wpj->wpi", axes, each) for each in (force_w, (vel_w[:, 1:] + vel_w[:, :-1]) / 2))
    turning_b = np.einsum("wpji,wpj->wpi", axes, np.gradient(axes[..., 2], axis=1)) / np.diff(grid)[:, :, None]
    shares = thrust.at(middles.ravel()).reshape(middles.shape) if len(thrust.times) else middles * np.nan
    columns = (middles, force_b, vel_b, turning_b * force_b[..., 2:], axes[:, :, :2].swapaxes(2, 3), shares)
    return Windows(*(column.mean(1) for column in columns))


def _unsteady(flown: Windows, weights: np.ndarray) -> np.ndarray:
    """Speed, jerk and deceleration along the body's x and y, less what a steady wind and the trim explain."""
    both = np.column_stack([each[:, :2].ravel() for each in (flown.vel_b, flown.jerk_b, -flown.force_b)])
    steady = np.hstack([flown.level_b[:, :2].reshape(-1, 2), np.tile(np.eye(2), (len(flown.times), 1))])
    return both - steady @ np.linalg.lstsq(steady * weights[:, None], both * weights[:, None], rcond=1e-3)[0]


def _drag(pieces: list[Windows], blocks: np.ndarray) -> tuple[Estimate, Trace]:
    """The rotors push along the body's z axis, so what is left along x and y is drag. Each stretch has its own wind."""
    weights, ends = np.ones(2 * len(blocks)), np.cumsum([2 * len(piece.times) for piece in pieces])
    for _ in range(8):  # Huber's weights, so that a knock or a reset of the estimator counts for little
        columns = np.concatenate(list(map(_unsteady, pieces, np.split(weights, ends))))
        weighted = columns * weights[:, None]
        solution = np.linalg.lstsq(weighted[:, :2], weighted[:, 2], rcond=1e-6)[0]
        residuals = columns[:, 2] - columns[:, :2] @ solution
        weights = np.minimum((2 * np.median(np.abs(residuals)) + 1e-9) / (np.abs(residuals) + 1e-12), 1) ** 0.5
    drag, speed = float(solution[0]), columns[:, 0]
    error = float(jackknife(weighted[:, :2], weights * residuals, np.repeat(blocks, 2))[0])
    trace, spread = Trace(speed, {"flown": drag * speed + residuals, "model": drag * speed}), float(np.std(speed))
    remedy = "fly to and fro at 3 m/s or more, in still air"
    if spread < LEAST_SPEED_SPREAD:
        return Estimate(doubt=f"the speed varied by only {spread:.2f} m/s: {remedy}"), trace
    if not error <= max(MOST_DRAG_ERROR[0], MOST_DRAG_ERROR[1] * drag) or drag < -max(error, MOST_DRAG_ERROR[0]):
        return Estimate(doubt=f"it is lost among other forces: {remedy}"), trace
    return Estimate(drag, error), trace


def _hover(flown: Windows, blocks: np.ndarray, drag: float) -> tuple[Estimate, Trace]:
    load = (flown.force_b[:, 2] + drag * flown.vel_b[:, 2]) / GRAVITY
    near = (np.abs(load - 1) < NEAR_HOVER) & (flown.thrust > 0)
    if not near.any():
        reason = "it never flew near a hover" if np.isfinite(flown.thrust).any() else "the log has no thrust"
        return Estimate(doubt=reason), Trace(load, {"flown": flown.thrust})
    shares = flown.thrust[near] / load[near]
    hover = float(shares.mean())
    error = float(jackknife(np.ones((len(shares), 1)), shares - hover, blocks[near])[0])
    trace = Trace(load, {"flown": flown.thrust, "model": hover * load})
    if not error <= MOST_HOVER_ERROR * hover:
        return Estimate(doubt="too little steady flight: hover for ten seconds"), trace
    return Estimate(hover, error), trace


def fit_forces(record: Record, usual_drag: float) -> tuple[dict[str, Estimate], list[Trace]]:
    """Hover thrust and drag, and a trace of each. `usual_drag` stands in if the flight shows none."""
    usable = [each for each in record.stretches if len(each.velocity.between(*each.attitude.times[[0, -1]]).times) > 9]
    pieces = [piece for piece in map(_windows, usable) if len(piece.times)]
    if not pieces:
        unknown, empty = Estimate(doubt="the log has no velocity"), Trace(np.zeros(0), {})
        return {"hover_thrust": unknown, "drag": unknown}, [empty, empty]
    flown = Windows(*map(np.concatenate, zip(*pieces, strict=True)))
    blocks = block_numbers([piece.times for piece in pieces], BLOCK)
    drag, drag_trace = _drag(pieces, blocks)
    hover, hover_trace = _hover(flown, blocks, usual_drag if drag.doubt else drag.value)
    return {"hover_thrust": hover, "drag": drag}, [hover_trace, drag_trace]
