"""Seeded generators of the scenes that policies train in, and of goals and starts in them."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.world import props
from clearnav.world.course import Course, bearings
from clearnav.world.route import SLOWEST, solve
from clearnav.world.scene import Motion, Scene, Shape, Vec3, box, rotation
from clearnav.world.solids import distances

Generator = Callable[[np.random.Generator], tuple[Scene, Vec3]]
"""Makes a scene and a goal in it."""

LARGEST_STAGE = (28.0, 28.0, 6.0)
MOST_SHAPES = 160
ROOM_AT_START = 0.8
"""No surface is nearer than this to a goal or a start, m."""


def _stage(rng: np.random.Generator, heights: tuple[float, float], outdoors: float) -> Scene:
    x, y = rng.uniform(9, LARGEST_STAGE[0] / 2, 2)
    indoors = rng.random() >= outdoors
    height = rng.uniform(*heights) if indoors else LARGEST_STAGE[2]
    return Scene((), (-x, -y, 0.0), (x, y, height), walls=indoors or rng.random() < 0.3, ceiling=indoors)


def _goal(rng: np.random.Generator, stage: Scene, spread: float) -> Vec3:
    x, y = rng.uniform(-spread, spread, 2) * stage.high[:2]
    return x, y, rng.uniform(0.9, min(stage.high[2] - 0.9, 3.0))


def _furnish(rng: np.random.Generator, stage: Scene, places: np.ndarray, mix: Mapping[Any, float]) -> list[Shape]:
    """An obstacle at each place, made by the makers of `mix`, in proportions that scatter about its weights."""
    makers = list(mix)
    kinds = rng.choice(len(makers), len(places), p=rng.dirichlet(list(mix.values())))
    return [makers[kind](rng, x, y, stage.high[2]) for kind, (x, y) in zip(kinds, places.tolist(), strict=True)]


def _scattered(rng: np.random.Generator, stage: Scene, density: tuple[float, float]) -> np.ndarray:
    """Places spread evenly over the floor, at a number per square metre drawn from `density`."""
    count = min(int(rng.uniform(*density) * 4 * stage.high[0] * stage.high[1]), MOST_SHAPES)
    return rng.uniform(stage.low[:2], stage.high[:2], (count, 2))


def _clear(rng: np.random.Generator, stage: Scene, shapes: list[Shape], goal_w: Vec3) -> tuple[Scene, Vec3]:
    """The scene without the shapes that crowd its goal."""
    keep = distances(shapes, goal_w)[:, 0] > ROOM_AT_START + rng.uniform(0, 0.4)
    return replace(stage, shapes=tuple(shape for shape, kept in zip(shapes, keep, strict=True) if kept)), goal_w


def arena(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """The empty walled arena of the first stage."""
    stage = _stage(rng, (4, 6), outdoors=0)
    return stage, _goal(rng, stage, 0.6)


def scatter(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """Every kind of analytic shape, spread evenly."""
    stage = _stage(rng, (3, 6), outdoors=0.3)
    mix = {props.ball: 1.2, props.pillar: 1.5, props.crate: 0.6, props.pole: 0.8, props.bar: 0.4, props.wall: 0.15}
    return _clear(rng, stage, _furnish(rng, stage, _scattered(rng, stage, (0.04, 0.24)), mix), _goal(rng, stage, 0.6))


def thickets(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """A few dense heaps of bulky shapes, with the goal in or beside one of them."""
    stage = _stage(rng, (4, 6), outdoors=0.15)
    goal_w = _goal(rng, stage, 0.3)
    heaps = goal_w[:2] + rng.normal(0, 2.0, (rng.integers(1, 5), 2))
    count = int(rng.integers(25, 75))
    places = heaps[rng.integers(len(heaps), size=count)] + rng.normal(0, rng.uniform(2.0, 5.0), (count, 2))
    mix = {props.ball: 3.0, props.pillar: 3.0, props.crate: 0.4, props.pole: 0.3}
    return _clear(rng, stage, _furnish(rng, stage, places, mix), goal_w)


def forest(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """Trees, poles and boulders under open sky."""
    stage = _stage(rng, (6, 6), outdoors=1)
    mix = {props.tree: 3.0, props.pole: 3.0, props.ball: 0.5, props.bar: 0.5}
    return _clear(rng, stage, _furnish(rng, stage, _scattered(rng, stage, (0.05, 0.18)), mix), _goal(rng, stage, 0.6))


def yard(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """Large walls, arches, bars and crates."""
    stage = _stage(rng, (3.5, 6), outdoors=0.4)
    mix = {props.wall: 4.0, props.arch: 2.0, props.bar: 2.0, props.crate: 2.0, props.pillar: 1.0}
    return _clear(rng, stage, _furnish(rng, stage, _scattered(rng, stage, (0.03, 0.09)), mix), _goal(rng, stage, 0.6))


def rooms(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """A low hall, divided by walls with doorways, and some furniture."""
    stage = _stage(rng, (2.5, 4), outdoors=0)
    height, shapes = stage.high[2], []
    axis = int(rng.integers(2))
    length, breadth = stage.high[axis], stage.high[1 - axis]

    def piece(across: float, ends: tuple[float, float], bottom: float) -> Shape:
        along, sides = sum(ends) / 2, (ends[1] - ends[0], 0.15, height - bottom)
        x, y = (across, along) if axis else (along, across)
        return box((x, y, (height + bottom) / 2), sides, rotation(axis * math.pi / 2))

    for across in np.arange(-breadth + rng.uniform(3, 6), breadth - 2, rng.uniform(5, 8)):
        at = -length
        while at < length:
            door = at + rng.uniform(1, 4.5)
            beyond = door + rng.uniform(1.3, 2.6)
            shapes += [piece(across, (at, door), 0), piece(across, (door, beyond), rng.uniform(2.1, height - 0.05))]
            at = beyond
    mix = {props.crate: 2.0, props.pillar: 1.0, props.pole: 1.0, props.ball: 0.5}
    shapes += _furnish(rng, stage, _scattered(rng, stage, (0.01, 0.06)), mix)
    return _clear(rng, stage, shapes, _goal(rng, stage, 0.6))


def traffic(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """A light scatter in which about half of the shapes swing to and fro or go round."""
    stage = _stage(rng, (4, 6), outdoors=0.3)
    mix = {props.ball: 2.0, props.pillar: 2.0, props.pole: 0.5}
    shapes = _furnish(rng, stage, _scattered(rng, stage, (0.03, 0.08)), mix)
    for i in range(len(shapes) // 2):
        reach, angle, roundness = rng.uniform(1.5, 6), rng.uniform(-math.pi, math.pi), rng.random()
        x, y = reach * math.cos(angle), reach * math.sin(angle)
        swing = Motion(sine=(x, y, 0), cosine=(-y * roundness, x * roundness, 0), rate=rng.uniform(0.3, 2.5) / reach)
        shapes[i] = replace(shapes[i], motion=swing)
    return _clear(rng, stage, shapes, _goal(rng, stage, 0.6))


def swarm(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """Shapes that cross the stage or wheel about on it at up to 6 m/s, and a few that stand still."""
    stage = _stage(rng, (4, 6), outdoors=0.25)
    mix = {props.ball: 3.0, props.pillar: 5.0, props.pole: 0.5, props.crate: 0.3}
    shapes = _furnish(rng, stage, _scattered(rng, stage, (0.025, 0.065)), mix)
    pace, wheeling = rng.uniform(1, 5), rng.choice([0.1, 0.8], p=[0.7, 0.3])
    for i in range(round(len(shapes) * rng.uniform(0.55, 1))):
        speed, way = pace * rng.uniform(0.6, 1.2), np.exp(1j * rng.uniform(-math.pi, math.pi))
        motion = Motion((speed * way.real, speed * way.imag, 0), shuttle=tuple(rng.uniform(2, 9, 2) / speed))
        if rng.random() < wheeling:
            arm = way * rng.uniform(1.5, 8)
            x, y, roundness = arm.real, arm.imag, rng.choice([0, 1, -1])
            motion = Motion(sine=(x, y, 0), cosine=(-y * roundness, x * roundness, 0), rate=speed / abs(arm))
        shapes[i] = replace(shapes[i], motion=motion)
    return _clear(rng, stage, shapes, _goal(rng, stage, 0.5))


def pockets(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """Walls bent into corners and dead ends, which mostly face away from the goal, and a building or two."""
    stage = _stage(rng, (3, 6), outdoors=0.3)
    goal_w, height = _goal(rng, stage, 0.3), stage.high[2]
    shapes = _furnish(rng, stage, _scattered(rng, stage, (0.0, 0.03)), {props.pillar: 1.0, props.ball: 1.0})
    count, first = rng.integers(2, 5), rng.uniform(0, math.tau)
    for angle in first + math.tau * np.arange(count) / count:
        at = complex(*goal_w[:2]) + rng.uniform(3, 7) * np.exp(1j * angle)
        make = props.pocket if rng.random() < 0.75 else props.building
        shapes += make(rng, at, angle + rng.normal(0, 0.4), height)
    return _clear(rng, stage, shapes, goal_w)


def offices(rng: np.random.Generator) -> tuple[Scene, Vec3]:
    """A small, low room full of furniture, which is often split in two by a wall with one narrow door."""
    x, y = rng.uniform(4.5, 8), rng.uniform(2.5, 6)
    stage = Scene((), (-x, -y, 0.0), (x, y, rng.uniform(2.4, 3.6)))
    mix = {props.desk: 3.0, props.cabinet: 3.0, props.pole: 1.5, props.crate: 0.6, props.pillar: 0.6, props.bar: 0.3}
    shapes = _furnish(rng, stage, _scattered(rng, stage, (0.05, 0.25)), mix)
    if rng.random() < 0.65:
        shapes += props.partition(rng, rng.uniform(-2, 2), y, stage.high[2])
    return _clear(rng, stage, shapes, _goal(rng, stage, 0.7))


FAMILIES: dict[str, Generator] = {
    each.__name__: each for each in (scatter, thickets, forest, yard, rooms, traffic, swarm, pockets, offices)
}


def draw_course(
    rng: np.random.Generator, generator: Generator, starts: int, cell: float, radius: float, slowest: float = SLOWEST
) -> Course:
    """A routed scene with starts that can all reach its goal. Most face the goal; some face anywhere."""
    for _ in range(100):
        scene, goal_w = generator(rng)
        route = solve(scene, goal_w, cell, radius, slowest)
        nodes = route.open_nodes(ROOM_AT_START)
        nodes = nodes[rng.integers(len(nodes), size=12 * starts)] if len(nodes) else nodes
        away = np.linalg.norm(nodes - goal_w, axis=1)
        # Nearly all flights are long, and begin at the heights that people fly at.
        wanted = (away > np.where(rng.random(len(nodes)) < 0.2, 1.0, 6.0)) & (away < 16) & (nodes[:, 2] < 3.2)
        nodes = nodes[wanted][(distances(scene.movers, nodes[wanted]) > 2.5).all(0)][:starts]
        if len(nodes) == starts and away.max() > 6:
            turn = np.where(
                rng.random(starts) < 0.15, rng.uniform(-math.pi, math.pi, starts), rng.normal(0, 0.3, starts)
            )
            return Course(scene, goal_w, nodes, bearings(nodes, goal_w) + turn, route)
    raise InputError(f"a vehicle of radius {radius} m found no way to the goal in 100 scenes: is it too large?")
