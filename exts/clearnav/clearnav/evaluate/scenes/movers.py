"""The paper's scenes of moving obstacles. Each mover's path is drawn again until it misses those before it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from clearnav.evaluate.scenes.blob import GOAL_W, KEEP_OUT, facing, fixtures, obstacle, ring
from clearnav.world.course import Course
from clearnav.world.scene import Kind, Motion, Scene, Shape
from clearnav.world.solids import tracks

TIME_LIMIT = 12.0
GRACE = 1.0
"""No mover comes within the keep-out of a start for this long, s."""
REACH = 11.0
"""The middle of every run and swing is this near the goal, m."""
TRIES = 24
"""Paths drawn at once for a mover."""

Path = Callable[[], tuple[float, float, Motion]]
"""Draws where a mover begins, and its motion."""


@dataclass(frozen=True)
class Lines:
    """To and fro along straight runs whose middles lie within `REACH` of the goal."""

    speed: float
    run: float = 8.0
    across: bool = False
    """At right angles to the flights, which all go inwards. Otherwise any way."""

    def __call__(self, rng: np.random.Generator) -> tuple[Path, float]:
        """The scene's paths, and for how long they must be compared: here the period that they share."""
        behind = rng.uniform(0, 0.5) * self.run

        def path() -> tuple[float, float, Motion]:
            middle = REACH * math.sqrt(rng.random()) * (outwards := np.exp(1j * rng.uniform(0, math.tau)))
            way = outwards * rng.choice([1j, -1j]) if self.across else np.exp(1j * rng.uniform(0, math.tau))
            begin, velocity = middle + way * (behind - self.run / 2), way * self.speed
            shuttle = (behind / self.speed, (self.run - behind) / self.speed)
            return begin.real, begin.imag, Motion((velocity.real, velocity.imag, 0), shuttle=shuttle)

        return path, 2 * self.run / self.speed


def orbits(rng: np.random.Generator) -> tuple[Path, float]:
    """Round the goal at 3 to 11 m, in three rings that each turn at 0.3 to 0.8 rad/s, either way."""
    rates = rng.uniform(0.3, 0.8, 3) * rng.choice([1, -1], 3)

    def path() -> tuple[float, float, Motion]:
        which = rng.integers(3)
        at = (rng.uniform(3, 4) + 3.5 * which) * np.exp(1j * rng.uniform(0, math.tau))
        return at.real, at.imag, Motion(sine=(-at.imag, at.real, 0), cosine=(at.real, at.imag, 0), rate=rates[which])

    return path, TIME_LIMIT


def swings(rng: np.random.Generator) -> tuple[Path, float]:
    """By 1 to 3 m each way, at 0.8 or 1.6 rad/s, and so at up to 4.8 m/s."""

    def path() -> tuple[float, float, Motion]:
        middle, way, phase = np.exp(1j * rng.uniform(0, math.tau, 3)) * (
            REACH * rng.random() ** 0.5,
            rng.uniform(1, 3),
            1,
        )
        sine, cosine = way * phase.real, way * phase.imag
        swing = Motion(
            sine=(sine.real, sine.imag, 0), cosine=(cosine.real, cosine.imag, 0), rate=float(rng.choice([0.8, 1.6]))
        )
        return (middle + cosine).real, (middle + cosine).imag, swing

    return path, math.tau / 0.8


def _girth(shape: Shape) -> float:
    """The radius of its level section through its centre."""
    return shape.half[0] if shape.kind == Kind.SPHERE else math.hypot(*shape.half[:2])


def _gaps(these: np.ndarray, those: np.ndarray) -> np.ndarray:
    """The least level distance between tracks (A, times, 3) and (B, times or 1, 3): (A, B)."""
    return np.linalg.norm(these[:, None, :, :2] - those[..., :2], axis=-1).min(-1)


def _set_going(
    shape: Shape, path: Path, period: float, others: Sequence[Shape], starts_w: np.ndarray, hurry: float
) -> Shape | None:
    """The shape on a path that misses the others and spares the starts, if one is found."""
    times, girth = np.linspace(0, period, 320), _girth(shape)
    taken, room = tracks(others, times), girth + np.array([_girth(other) for other in others])
    for _ in range(20):
        paths = [path() for _ in range(TRIES)]
        drawn = [replace(shape, centre=(x, y, shape.centre[2]), motion=motion) for x, y, motion in paths]
        early = tracks(drawn, np.linspace(0, GRACE * hurry, 20))
        clear = (_gaps(early, starts_w[:, None]) >= girth + KEEP_OUT).all(1)
        clear &= _gaps(early[:, :1], np.array([[GOAL_W]]))[:, 0] >= girth + KEEP_OUT
        clear &= (_gaps(tracks(drawn, times), taken) >= room).all(1)
        if clear.any():
            return drawn[clear.argmax()]
    return None


def traffic(
    count: int,
    paths: Callable[[np.random.Generator], tuple[Path, float]],
    rng: np.random.Generator,
    still: int = 0,
    spheres: float = 0.33,
    still_spheres: float = 0.33,
    apart: bool = True,
    fastest: float | None = None,
) -> Course:
    """`count` movers among `still` fixtures. Scenes of `Lines` with one `fastest` speed differ only in their speed."""
    starts_w = ring(rng, 25)
    hurry = fastest / paths.speed if fastest and isinstance(paths, Lines) else 1.0
    while True:
        shapes = fixtures(rng, still, still_spheres, (6, 7), starts_w)
        path, period = paths(rng)
        # Sizes are drawn once and the largest placed first, so that keeping apart does not favour small movers.
        movers = [obstacle(rng, i < round(spheres * count), 0, 0) for i in range(count)]
        for shape in sorted(movers, key=_girth, reverse=True):
            if not (mover := _set_going(shape, path, period, shapes if apart else (), starts_w, hurry)):
                break
            shapes.append(mover)
        else:
            return facing(rng, Scene(tuple(shapes)), starts_w)
