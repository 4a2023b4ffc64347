"""What a scene is: shapes inside an enclosure, as plain data in the world frame."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

from clearnav.errors import InputError

Vec3 = tuple[float, float, float]
Quat = tuple[float, float, float, float]

ZERO: Vec3 = (0.0, 0.0, 0.0)
UPRIGHT: Quat = (0.0, 0.0, 0.0, 1.0)
OPEN = 1.0e4
"""An enclosure's side this far away is not there, m."""


class Kind(IntEnum):
    SPHERE = 0
    BOX = 1
    CYLINDER = 2
    MESH = 3


class Mesh:
    """A triangle mesh, open or closed, that any number of shapes can share."""

    def __init__(self, vertices: ArrayLike, faces: ArrayLike) -> None:
        points = np.asarray(vertices, np.float64).reshape(-1, 3)
        self.faces = np.asarray(faces, np.int32).reshape(-1, 3)
        if not len(self.faces) or self.faces.min() < 0 or self.faces.max() >= len(points):
            raise InputError("a mesh needs at least one triangle, and triangles that name its vertices")
        if not np.isfinite(points).all():
            raise InputError("a mesh has vertices that are not finite")
        self.centre = (points.min(0) + points.max(0)) / 2
        self.half = (points.max(0) - points.min(0)) / 2
        self.vertices = (points - self.centre).astype(np.float32)
        """About `centre`, which keeps float32 exact for a mesh far from its origin."""


@dataclass(frozen=True)
class Motion:
    """A shape's offset at time t: velocity t + sine sin(rate t) + cosine (cos(rate t) - 1).

    That covers drift, oscillation and orbits. The shape also turns about the vertical at `spin` rad/s.
    """

    velocity: Vec3 = ZERO
    sine: Vec3 = ZERO
    cosine: Vec3 = ZERO
    rate: float = 0.0
    spin: float = 0.0
    shuttle: tuple[float, float] = (0.0, 0.0)
    """If not zero, the drift goes to and fro between two ends, this many seconds behind and ahead of its start."""


STILL = Motion()


@dataclass(frozen=True)
class Shape:
    """One obstacle. `sphere`, `box`, `cylinder` and `instance` make them."""

    kind: Kind
    centre: Vec3
    half: Vec3
    """Half the sides of its bounding box, along its own axes, m."""
    rotation: Quat = UPRIGHT
    """Its own axes to the world's, as x, y, z, w."""
    motion: Motion = STILL
    mesh: Mesh | None = None
    scale: float = 1.0


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Quat:
    """Roll about x, then pitch about y, then yaw about z, as x, y, z, w."""
    (cy, sy), (cp, sp), (cr, sr) = ((math.cos(angle / 2), math.sin(angle / 2)) for angle in (yaw, pitch, roll))
    return (
        sr * cp * cy - cr * sp * sy,
        cr * sp * cy + sr * cp * sy,
        cr * cp * sy - sr * sp * cy,
        cr * cp * cy + sr * sp * sy,
    )


def sphere(centre: Vec3, radius: float, motion: Motion = STILL) -> Shape:
    return Shape(Kind.SPHERE, centre, (radius, radius, radius), UPRIGHT, motion)


def box(centre: Vec3, sides: Vec3, rotation: Quat = UPRIGHT, motion: Motion = STILL) -> Shape:
    return Shape(Kind.BOX, centre, (sides[0] / 2, sides[1] / 2, sides[2] / 2), rotation, motion)


def cylinder(centre: Vec3, radius: float, length: float, rotation: Quat = UPRIGHT, motion: Motion = STILL) -> Shape:
    """A capped cylinder along its own z axis: a pole when upright, a bar when laid over."""
    return Shape(Kind.CYLINDER, centre, (radius, radius, length / 2), rotation, motion)


def instance(mesh: Mesh, origin: Vec3 = ZERO, yaw: float = 0.0, scale: float = 1.0, motion: Motion = STILL) -> Shape:
    """`mesh`, scaled and yawed about its own origin, which is put at `origin`."""
    (x, y, z), cos, sin = scale * mesh.centre, math.cos(yaw), math.sin(yaw)
    centre = (origin[0] + cos * x - sin * y, origin[1] + sin * x + cos * y, origin[2] + z)
    return Shape(Kind.MESH, centre, tuple(scale * mesh.half), rotation(yaw), motion, mesh, scale)


@dataclass(frozen=True)
class Scene:
    """Shapes on a stage, a box with a floor, and with or without walls and a ceiling."""

    shapes: tuple[Shape, ...] = field(default=(), repr=False)
    low: Vec3 = (-15.0, -15.0, 0.0)
    high: Vec3 = (15.0, 15.0, 5.0)
    walls: bool = True
    ceiling: bool = True

    @property
    def fixtures(self) -> list[Shape]:
        """The shapes that stand still."""
        return [shape for shape in self.shapes if shape.motion == STILL]

    @property
    def movers(self) -> list[Shape]:
        return [shape for shape in self.shapes if shape.motion != STILL]

    @property
    def enclosure(self) -> tuple[Vec3, Vec3]:
        """Opposite corners of the box whose inside faces can be seen and hit."""
        top = self.high[2] if self.ceiling else OPEN
        if self.walls:
            return self.low, (self.high[0], self.high[1], top)
        return (-OPEN, -OPEN, self.low[2]), (OPEN, OPEN, top)
