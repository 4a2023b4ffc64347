"""Scenes of what the paper leaves out."""

import math
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from clearnav.evaluate.scenes.blob import FLIGHTS_PER_SCENE, GOAL_W, KEEP_OUT, facing, fixtures, obstacle, ring
from clearnav.world.course import Course
from clearnav.world.scene import Scene, Shape, Vec3, box, cylinder, rotation, sphere
from clearnav.world.solids import distances


def _vector(level: np.ndarray, z: float) -> Vec3:
    return level[0], level[1], z


def _starts(rng: np.random.Generator, low: Vec3, high: Vec3) -> np.ndarray:
    return rng.uniform(low, high, (FLIGHTS_PER_SCENE, 3))


def _sparing(shapes: Iterable[Shape], starts_w: np.ndarray, goal_w: Vec3) -> tuple[Shape, ...]:
    """The shapes that keep out of the starts and the goal."""
    shapes = list(shapes)
    clear = distances(shapes, [*starts_w, goal_w]).min(1) >= KEEP_OUT
    return tuple(shape for shape, kept in zip(shapes, clear, strict=True) if kept)


def _panel(a: complex, b: complex, bottom: float, top: float) -> Shape:
    """An upright wall 0.2 m thick between two points of the floor."""
    middle = (a + b) / 2
    return box(
        (middle.real, middle.imag, (bottom + top) / 2), (abs(b - a), 0.2, top - bottom), rotation(np.angle(b - a))
    )


def doorways(rng: np.random.Generator) -> Course:
    """Three furnished rooms in a row, 6 x 8 x 3 m each, with one door of 1.2 to 1.8 x 2.2 m in each partition."""
    starts_w, goal_w = _starts(rng, (-8, -3, 1), (-6.5, 3, 2)), (rng.uniform(5.5, 8), rng.uniform(-3, 3), 1.5)
    shapes = []
    for x in (-3, 3):
        middle, half = rng.uniform(-2.8, 2.8), rng.uniform(0.6, 0.9)
        edges = [complex(x, y) for y in (-4, middle - half, middle + half, 4)]
        shapes += [_panel(a, b, bottom, 3) for a, b, bottom in zip(edges, edges[1:], (0, 2.2, 0), strict=False)]
    furniture = (
        box(
            (x + rng.uniform(-1, 1), rng.uniform(-3.5, 3.5), 0),
            _vector(rng.uniform(0.5, 1.2, 2), rng.uniform(1.4, 3.6)),
        )
        for x in (-6, 0, 6) * 2
    )
    scene = Scene((*shapes, *_sparing(furniture, starts_w, goal_w)), (-9, -4, 0), (9, 4, 3))
    return facing(rng, scene, starts_w, goal_w)


def thin(rng: np.random.Generator) -> Course:
    """70 poles and 25 level bars, 3 to 10 cm across."""
    starts_w = ring(rng, 25)
    poles = [
        cylinder(_vector(rng.normal(0, 5.5, 2), 2.5), rng.uniform(0.015, 0.05), 5.5, rotation(*rng.normal(0, [9, 0.1])))
        for _ in range(70)
    ]
    bars = [
        cylinder(
            _vector(rng.normal(0, 5.5, 2), rng.uniform(0.7, 3)),
            rng.uniform(0.015, 0.05),
            rng.uniform(3, 6),
            rotation(rng.uniform(0, math.tau), math.pi / 2),
        )
        for _ in range(25)
    ]
    return facing(rng, Scene(_sparing(poles + bars, starts_w, GOAL_W)), starts_w)


def _course_past(rng: np.random.Generator, shapes: Iterable[Shape]) -> Course:
    """From x = -12 m to x = 10 m, under a ceiling that the shapes reach."""
    starts_w, goal_w = _starts(rng, (-13, -2, 1), (-11, 2, 2)), (10.0, rng.uniform(-2, 2), 1.5)
    return facing(rng, Scene(tuple(shapes)), starts_w, goal_w)


def large(rng: np.random.Generator) -> Course:
    """A block 6 to 12 m wide and up to 6 m deep, across the way."""
    sides = (rng.uniform(0.3, 6), rng.uniform(6, 12), 5)
    return _course_past(rng, [box((0, rng.uniform(-1, 1), 2.5), sides, rotation(rng.uniform(-0.4, 0.4)))])


def concave(rng: np.random.Generator) -> Course:
    """A pocket 4 to 8 m wide and 2 to 4 m deep, which opens towards the start."""
    half, depth, turn = rng.uniform(2, 4), rng.uniform(2, 4), np.exp(1j * rng.uniform(-0.3, 0.3))
    corners = turn * np.array([-depth - half * 1j, -half * 1j, half * 1j, -depth + half * 1j]) + rng.uniform(0, 3)
    return _course_past(rng, (_panel(a, b, 0, 5) for a, b in pairwise(corners)))


def open_sky(rng: np.random.Generator) -> Course:
    """100 m through a wood of trunks with crowns, with neither walls nor a ceiling."""
    starts_w, goal_w = _starts(rng, (-51, -5, 1), (-49, 5, 2)), (50.0, rng.uniform(-5, 5), 1.5)
    shapes = []
    for x, y, height in rng.uniform((-48, -12, 4), (52, 12, 7), (110, 3)):
        shapes += [cylinder((x, y, height / 2), rng.uniform(0.1, 0.4), height), sphere((x, y, height), height / 4)]
    scene = Scene(_sparing(shapes, starts_w, goal_w), (-55, -20, 0), (55, 20, 10), walls=False, ceiling=False)
    return facing(rng, scene, starts_w, goal_w)


def close_by(rng: np.random.Generator) -> Course:
    """The goal is 1 to 3 m away, on any side, among obstacles."""
    starts_w = ring(rng, 2) * np.stack([*[rng.uniform(1, 3, FLIGHTS_PER_SCENE)] * 2, np.ones(FLIGHTS_PER_SCENE)], 1)
    scene = Scene(tuple(fixtures(rng, 20, 0.33, (4, 5), starts_w)))
    return Course(scene, GOAL_W, starts_w, rng.uniform(-math.pi, math.pi, FLIGHTS_PER_SCENE))


def above(rng: np.random.Generator) -> Course:
    """The goal is 5 to 8 m up, over a tower, and the starts are 3 to 8 m from its foot."""
    height, starts_w = rng.uniform(5, 8), ring(rng, rng.uniform(6, 16))
    tower = box((0, 0, 0), _vector(rng.uniform(1, 2.5, 2), 2 * (height - 1.2)), rotation(rng.uniform(0, math.tau)))
    shapes = (obstacle(rng, i < 4, *rng.normal(0, 5, 2)) for i in range(10))
    goal_w = (0.0, 0.0, height)
    return facing(rng, Scene((tower, *_sparing(shapes, starts_w, goal_w)), high=(15, 15, 10)), starts_w, goal_w)


def behind(rng: np.random.Generator) -> Course:
    """The flight begins with its back to the goal, 7.5 m away through clutter."""
    starts_w = ring(rng, 15)
    course = facing(rng, Scene(tuple(fixtures(rng, 30, 0.33, (4, 5), starts_w))), starts_w)
    return replace(course, headings=course.headings + math.pi + rng.uniform(-0.6, 0.6, FLIGHTS_PER_SCENE))
