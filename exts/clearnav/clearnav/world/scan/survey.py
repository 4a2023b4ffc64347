"""Making sense of a scan: where its room is, where the floor is, and which part is inside."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import ndimage

from clearnav.errors import InputError
from clearnav.world.route import carve, distance_grid
from clearnav.world.scan import Units, Up
from clearnav.world.scan.cloud import surface_of_cloud
from clearnav.world.scan.formats import read
from clearnav.world.scan.plan import fence_of, footprint, ground_of
from clearnav.world.scan.simplify import compact, simplify
from clearnav.world.scene import Mesh, Scene, instance

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001}
WIDEST, LARGEST, NARROWEST = 300.0, 250_000.0, 1.5
"""Limits on a scan's longest side in m, on its box in m³, and on its second side in m."""
LOWEST_LID = 2.5
FINEST_CELL, MOST_NODES = 0.15, 2_000_000
REACH = 1.2
"""Distances on the grid are capped at this, m."""
SAMPLES = 200_000


@dataclass(frozen=True)
class Reading:
    """How to read a scan. With the file's content, it decides the survey."""

    units: Units
    up: Up | None
    floor: float | None
    ceiling: float | None


@dataclass(frozen=True)
class Survey:
    """A scan in the world frame, whose origin is the middle of its floor."""

    vertices: np.ndarray
    faces: np.ndarray
    fence: np.ndarray
    """(triangles, 3, 3): upright sheets round the inside, which close the holes in its walls."""
    offset: np.ndarray
    """The world's origin in the scan, in metres with z up."""
    high: np.ndarray
    """The stage's upper corner."""
    cell: np.ndarray
    distance: np.ndarray
    """(X, Y, Z), as `distance_grid` gives it, and 0 outside the fence."""
    inside: np.ndarray
    """(X, Y), within the fence."""
    floored: np.ndarray
    """(X, Y), over ground that the scan shows."""
    ground: np.ndarray
    """(X, Y), its height."""
    notes: np.ndarray
    """Lines that say what was understood."""


def stage_of(high: np.ndarray) -> Scene:
    x, y, z = high.tolist()
    return Scene((), (-x, -y, 0.0), (x, y, z))


def _samples(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Points spread evenly over the surface, so that large triangles count for more than small ones."""
    rng = np.random.default_rng(0)
    if not len(faces):
        return vertices[rng.integers(len(vertices), size=SAMPLES)].astype(float)
    areas = []
    for part in np.array_split(faces, len(faces) // 100_000 + 1):
        a, b, c = (vertices[corner].astype(float) for corner in part.T)
        areas.append(np.linalg.norm(np.cross(b - a, c - a), axis=1))
    total = np.cumsum(np.concatenate(areas))
    if not 0 < total[-1] < np.inf:
        raise InputError("it is empty: its triangles have no area")
    chosen = faces[np.searchsorted(total, (np.arange(SAMPLES) + 0.5) / SAMPLES * total[-1])]
    return np.einsum("nc,ncx->nx", rng.dirichlet(np.ones(3), SAMPLES), vertices[chosen])


def _check_sides(sides: np.ndarray, units: Units) -> None:
    size = f"read in {units}, it is " + " x ".join(f"{side:,.{1 if side > 1 else 3}f}" for side in sides) + " m"
    if sides.max() > WIDEST or sides.clip(LOWEST_LID).prod() > LARGEST:
        limit = f"{WIDEST:.0f} m a side and {LARGEST:,.0f} m³"
        raise InputError(f"{size}, past the limit of {limit}: give its --units (m, cm or mm), or crop it")
    if np.sort(sides)[1] < NARROWEST:
        raise InputError(f"{size}, which is too small to fly in: give its --units (m, cm or mm)")


def _check_upright(samples: np.ndarray, up: str) -> None:
    """Refuse a scan that has a room's shape only if it is turned on its side."""
    width, depth, height = np.ptp(np.quantile(samples, [0.02, 0.98], axis=0), axis=0)
    towering = height > 4 and min(width, height) > 1.3 * depth
    other, turned = ("y", samples[:, 1]) if up == "z" else ("z", -samples[:, 1])
    floorless = (
        depth < 4 and _floor(turned)[1] and max(_layers(sign * samples[:, 2])[1].max() for sign in (1, -1)) < 0.05
    )
    if towering or floorless:
        shape = f"{height:.1f} m high and {depth:.1f} m deep" if towering else "without a floor"
        raise InputError(
            f"with {up} up it is {shape}, so it seems to lie on its side: give --up {other}, or --up {up} to insist"
        )


def _main_part(samples: np.ndarray, units: Units) -> np.ndarray:
    """The samples without those of floaters: scraps that hang apart from the rest."""
    low, high = np.quantile(samples, [0.02, 0.98], axis=0)
    _check_sides(high - low, units)
    slack = (high - low).max() / 2 + 2
    samples = samples[((samples > low - slack) & (samples < high + slack)).all(1)]
    cells = tuple(((samples - samples.min(0)) / max(0.4, slack / 30)).astype(int).T)
    counts = np.zeros(np.max(cells, 1) + 1, int)
    np.add.at(counts, cells, 1)
    parts = ndimage.label(counts > 0.05 * np.median(counts[counts > 0]), np.ones((3, 3, 3)))[0][cells]
    sizes = np.bincount(parts[parts > 0], minlength=parts.max() + 1)
    order = np.argsort(-sizes)
    return samples[np.isin(parts, order[: np.searchsorted(np.cumsum(sizes[order]), 0.97 * sizes.sum()) + 1])]


def _layers(heights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The median height and the share of the samples in each of the lowest 8 cm layers, which are 1 cm apart."""
    heights = np.sort(heights)
    middles = heights[len(heights) // 50] + np.arange(-0.05, 0.5, 0.01)
    first, last = np.searchsorted(heights, [middles - 0.04, middles + 0.04])
    return heights[(first + last - 1) // 2], (last - first) / len(heights)


def _floor(heights: np.ndarray) -> tuple[float, bool]:
    """The height of the floor and True, or where there is no level one that of the lowest ground and False."""
    medians, shares = _layers(heights)
    # A floor that is modelled as a slab has two faces, of which the upper counts.
    upper = np.flatnonzero(shares[:40] >= 0.8 * shares[:40].max())[-1]
    if shares[upper] > max(0.05, 2 * shares[upper + 12]):
        return medians[upper], True
    return np.quantile(heights, 0.002), False


def survey(path: Path, reading: Reading) -> Survey:
    vertices, faces = read(path)
    up, scale = reading.up or ("y" if path.suffix.lower() == ".glb" else "z"), METRES[reading.units]
    notes = [f"{len(faces):,} triangles" if len(faces) else f"{len(vertices):,} points"]
    notes[0] = f"read: {notes[0]}, in {reading.units}, with {up} up"

    def upright(points: np.ndarray) -> np.ndarray:
        return (points[:, [0, 2, 1]] * [1, -1, 1] if up == "y" else points.astype(float)) * scale

    samples = _main_part(upright(_samples(vertices, faces)), reading.units)
    if reading.up is None:
        _check_upright(samples, up)
    floor, level = _floor(samples[:, 2]) if reading.floor is None else (reading.floor, True)
    floor, top = round(floor, 2), samples[:, 2].max()
    lid = max(top, LOWEST_LID + (floor if level else np.quantile(samples[:, 2], 0.25)))
    height = round((lid - floor) / 0.05) * 0.05 if reading.ceiling is None else reading.ceiling - floor
    if floor > top + 0.1 or height < 1:
        raise InputError(f"it reaches from z = {samples[:, 2].min():.2f} to {top:.2f} m: check floor_m and ceiling_m")
    low, high = np.round(np.array([samples.min(0) - 0.1, samples.max(0) + 0.1])[:, :2] / 0.05) * 0.05
    offset, high = np.append((low + high) / 2, floor), np.append((high - low) / 2, height).round(3)
    stage = stage_of(high)
    notes.append(f"floor: at z = {floor:.2f} m" + ("" if level else ", the lowest ground, as no level floor was found"))

    vertices = np.concatenate(
        [(upright(part) - offset).astype(np.float32) for part in np.array_split(vertices, len(vertices) // 2**18 + 1)]
    )
    beyond = np.packbits(np.hstack([vertices < np.subtract(stage.low, 0.1), vertices > high + 0.1]), 1)[:, 0]
    if len(faces):
        faces = faces[beyond[faces[:, 0]] & beyond[faces[:, 1]] & beyond[faces[:, 2]] == 0]
    else:
        (vertices, faces), side, strays = surface_of_cloud(vertices[beyond == 0])
        notes.append(f"points: gaps of up to {200 * side:.0f} cm closed, {strays:,} strays left out")
    if not len(faces):
        raise InputError("it has nothing between its floor and its ceiling: check floor_m and ceiling_m")
    vertices, faces = compact(vertices, faces)
    vertices, faces = simplify(np.ascontiguousarray(vertices), faces)

    cell = max(FINEST_CELL, round(float(np.cbrt(4 * high.prod() / MOST_NODES)), 2))
    walls, origin = distance_grid(stage, cell, REACH)
    distance = np.full_like(walls, REACH)
    carve(distance, origin, cell, [instance(Mesh(vertices, faces))], REACH)
    solid = distance < 0.75 * cell
    ground, floored = ground_of(solid, cell, level)
    inside, edge = footprint(solid, ground, cell)
    notes.append(f"inside: {inside.sum() * cell**2:,.0f} m², bounded by {edge}")
    if len(fence := fence_of(inside, origin, cell, high[2])):
        carve(distance, origin, cell, [instance(Mesh(fence, np.arange(3 * len(fence))))], REACH)
    distance = np.minimum(distance, walls) * inside[..., None]
    return Survey(
        vertices, faces, fence, offset, high, np.array(cell), distance, inside, floored, ground, np.array(notes)
    )
