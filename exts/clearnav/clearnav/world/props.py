"""Random obstacles. Each maker takes a generator, a place on the floor and the stage's height."""

import cmath
import math
from functools import cache

import numpy as np
import trimesh

from clearnav.world.scene import Mesh, Shape, box, cylinder, instance, rotation, sphere

VARIANTS = 12
"""How many different meshes there are of each kind."""


def _yaw(rng: np.random.Generator) -> float:
    return rng.uniform(-math.pi, math.pi)


def _tilted(rng: np.random.Generator, most: float) -> tuple[float, float, float, float]:
    return rotation(_yaw(rng), rng.uniform(-most, most), rng.uniform(-most, most))


def ball(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    return sphere((x, y, rng.uniform(0, 0.8 * height)), rng.uniform(0.25, min(2.0, 0.45 * height)))


def pillar(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    return box((x, y, height / 2), (rng.uniform(0.25, 1.5), rng.uniform(0.25, 1.5), 1.3 * height), _tilted(rng, 0.35))


def crate(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    sides = (rng.uniform(0.4, 2.5), rng.uniform(0.4, 2.0), rng.uniform(0.1, 2.5))
    if rng.random() < 0.5:
        return box((x, y, sides[2] / 2), sides, rotation(_yaw(rng)))
    return box((x, y, rng.uniform(0.5, height)), sides, _tilted(rng, 1.0))


def pole(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    return cylinder((x, y, height / 2), 0.03 * 15 ** rng.random(), 1.3 * height, _tilted(rng, 0.25))


def bar(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    lying = rotation(_yaw(rng), math.pi / 2 + rng.normal(0, 0.25))
    return cylinder((x, y, rng.uniform(0.5, 0.8 * height)), 0.03 * 8 ** rng.random(), rng.uniform(2, 7), lying)


def wall(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    tall = 1.2 * height if rng.random() < 0.6 else rng.uniform(1, height)
    return box((x, y, tall / 2), (rng.uniform(2, 7), rng.uniform(0.1, 0.5), tall), rotation(_yaw(rng)))


def desk(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    """A desk's top, a shelf or a hanging lamp."""
    sides = (rng.uniform(0.8, 2.2), rng.uniform(0.4, 1.0), rng.uniform(0.03, 0.15))
    return box(
        (x, y, rng.uniform(0.7, 1.1) if rng.random() < 0.7 else rng.uniform(1, height)), sides, rotation(_yaw(rng))
    )


def cabinet(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    tall = rng.uniform(0.8, height)
    return box((x, y, tall / 2), (rng.uniform(0.4, 2.5), rng.uniform(0.05, 0.7), tall), rotation(_yaw(rng)))


def _slab(a: complex, b: complex, thickness: float, height: float) -> Shape:
    middle = (a + b) / 2
    return box((middle.real, middle.imag, height / 2), (abs(b - a), thickness, height), rotation(cmath.phase(b - a)))


def pocket(rng: np.random.Generator, at: complex, facing: float, height: float) -> list[Shape]:
    """A wall at this point of the floor, with a wing at one end or both on the side that it faces."""
    out, half, thickness = cmath.rect(1, facing), rng.uniform(1, 3.5), rng.uniform(0.1, 0.5)
    ends = [at + side * half * out * 1j for side in rng.permutation([1, -1])]
    wings = [(end, end + out * cmath.rect(rng.uniform(1, 4), rng.normal(0, 0.3))) for end in ends]
    return [_slab(a, b, thickness, height) for a, b in [ends, *wings[: 1 + (rng.random() < 0.75)]]]


def partition(rng: np.random.Generator, x: float, reach: float, height: float) -> list[Shape]:
    """A wall across the stage from y = -reach to reach, with a door 0.95 to 1.5 m wide."""
    door, half, lintel = rng.uniform(0.9 - reach, reach - 0.9), rng.uniform(0.475, 0.75), rng.uniform(2.0, 2.3)
    sides = [_slab(complex(x, door + side * half), complex(x, side * reach), 0.12, height) for side in (1, -1)]
    return [*sides, box((x, door, (lintel + height) / 2), (0.12, 2 * half, height - lintel))]


def building(rng: np.random.Generator, at: complex, facing: float, height: float) -> list[Shape]:
    half = cmath.rect(rng.uniform(2, 5), facing) * 1j
    return [_slab(at - half, at + half, rng.uniform(0.3, 3), height)]


@cache
def _tree_mesh(variant: int) -> Mesh:
    rng = np.random.default_rng(variant)
    top, girth = np.array([*rng.normal(0, 0.25, 2), rng.uniform(3, 4.5)]), rng.uniform(0.1, 0.25)
    parts = [trimesh.creation.cylinder(girth, segment=[(0, 0, -0.1), top], sections=5)]
    for _ in range(2):
        fork, angle = top * rng.uniform(0.35, 0.8), _yaw(rng)
        tip = fork + rng.uniform(0.8, 1.5) * np.array([math.cos(angle), math.sin(angle), rng.uniform(0.2, 0.9)])
        parts.append(trimesh.creation.cylinder(girth / 2, segment=[fork, tip], sections=3))
    crown = trimesh.creation.icosahedron()
    crown.vertices = top + crown.vertices * rng.uniform(0.8, 1.4, (12, 1))
    whole = trimesh.util.concatenate([*parts, crown])
    return Mesh(whole.vertices, whole.faces)


@cache
def _arch_mesh(variant: int) -> Mesh:
    rng = np.random.default_rng(variant)
    span, rise, thickness = rng.uniform(1.1, 2.0), rng.uniform(2.2, 3.4), rng.uniform(0.1, 0.35)
    ring = trimesh.creation.torus(span, thickness, major_sections=12, minor_sections=4)
    across, up, through = ring.vertices.T
    vertices = np.stack([across, through, up * rise / span], axis=1)
    faces = ring.faces[(up[ring.faces] > -1e-6).all(1)]  # the half above the floor
    used, faces = np.unique(faces, return_inverse=True)
    return Mesh(vertices[used], faces)


def meshes() -> list[Mesh]:
    """Every mesh that a prop can have."""
    return [make(variant) for make in (_tree_mesh, _arch_mesh) for variant in range(VARIANTS)]


def tree(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    return instance(_tree_mesh(int(rng.integers(VARIANTS))), (x, y, 0), _yaw(rng), rng.uniform(0.7, 1.3))


def arch(rng: np.random.Generator, x: float, y: float, height: float) -> Shape:
    return instance(_arch_mesh(int(rng.integers(VARIANTS))), (x, y, 0), _yaw(rng), rng.uniform(0.85, 1.2))
