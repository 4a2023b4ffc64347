"""Starts and goals in a scan: drawn in the free space that a vehicle can reach, or given and checked."""

from functools import lru_cache
from itertools import product

import numpy as np
import warp as wp
from PIL import Image, ImageDraw
from scipy import ndimage

from clearnav.errors import InputError
from clearnav.world import route
from clearnav.world.course import Course, Purpose, bearings, stream
from clearnav.world.route import Route, corners_of, shut_within, solve_on
from clearnav.world.scan.cache import cached, digest_of
from clearnav.world.scan.load import Scan
from clearnav.world.scan.plan import node_heights
from clearnav.world.scan.survey import REACH
from clearnav.world.scene import Vec3
from clearnav.world.solids import FAR, distances

HEIGHTS = (0.8, 2.0)
"""Of drawn starts and goals above the ground, m."""
ROOM = 0.35
"""Their least clearance, m."""
SQUEEZE = 0.05
"""The least clearance of some way between them, m."""
SHORTEST, LONGEST = 5.0, 20.0
"""Drawn flights are this long, if there is the room: the least in a straight line, the most along the route, m."""
GOALS = {Purpose.TRAINING: 64, Purpose.SUITE: 256}
"""Each purpose has this many goals of its own, so that their routes can be kept."""


class Courses:
    """Courses in a scan for a vehicle of `radius`. Training's differ from evaluation's, and have their routes."""

    def __init__(self, scan: Scan, radius: float, purpose: Purpose = Purpose.SUITE) -> None:
        self.scan, self.radius, self._purpose = scan, radius, purpose
        wp.load_module(route, "cpu")  # now, since threads may draw courses, and only one may load kernels
        self.route = lru_cache(max(2 * 10**8 // scan.distance.nbytes, 1))(self._route)
        self._parts = ndimage.label(scan.distance >= shut_within(radius, scan.cell))[0]
        given = [("start", point) for point in scan.file.starts_m] + [("goal", point) for point in scan.file.goals_m]
        parts = [self._part_of(*each) for each in given]
        self._starts_w, self._goals_w = (
            np.reshape(points, (-1, 3)) - scan.survey.offset for points in (scan.file.starts_m, scan.file.goals_m)
        )
        both = len(self._starts_w) and len(self._goals_w)
        self.space = self._flying_space(parts[0] if len(self._starts_w) else None, needed=not both)
        """(X, Y, Z): the nodes at which starts and goals are drawn."""
        home = parts[0] if len(self._starts_w) else self._parts[self.space][0]
        for (name, point), part in zip(given, parts, strict=True):
            if part != home:
                there = "the first start" if len(self._starts_w) else "the room's open space"
                raise InputError(
                    f"the {name} at {_shown(point)} is sealed off, or inside a wall or furniture: "
                    f"a vehicle of radius {radius:g} m has no way to it from {there}"
                )
        self._nodes = np.flatnonzero(self.space)
        self._nodes_w = scan.origin + scan.cell * np.argwhere(self.space)

    def _part_of(self, name: str, point: Vec3) -> int:
        """Which connected part of free space a given point is in."""
        scan, where = self.scan, f"the {name} at {_shown(point)}"
        point_w, (low, high) = point - scan.survey.offset, np.array(scan.scene.enclosure)
        column = tuple(np.round((point_w - scan.origin) / scan.cell).astype(int)[:2])
        if (point_w < low).any() or (point_w > high).any() or not scan.survey.inside[column]:
            corners = " to ".join(_shown(corner + scan.survey.offset) for corner in (low, high))
            raise InputError(f"{where} is outside the scan's room, which lies within {corners}, in metres with z up")
        gaps = distances(scan.scene.shapes, point_w)[:, 0]
        obstacles = {
            "a wall or furniture": min(gaps[: len(scan.meshes)].min(), (high - np.abs(point_w))[:2].min()),
            "a net or no-fly box": gaps[len(scan.meshes) :].min(initial=FAR),
            "the floor": point_w[2] - 0.05,
            "the ceiling": high[2] - point_w[2],
        }
        if obstacles[nearest := min(obstacles, key=lambda name: obstacles[name])] < self.radius:
            raise InputError(
                f"{where} is inside {nearest}, or nearer to it than the vehicle's {self.radius:g} m radius"
            )
        part = self._parts[tuple(corners_of(point_w, scan.origin, scan.cell, scan.grid).T)].max(initial=0)
        if not part:
            raise InputError(
                f"{where} is sealed off: it is in a gap too tight for a vehicle of radius {self.radius:g} m"
            )
        return part

    def _flying_space(self, part: int | None, needed: bool) -> np.ndarray:
        """The roomiest stretch of flying heights that hangs together: so not the inside of a cupboard."""
        scan, survey = self.scan, self.scan.survey
        above = node_heights(scan.grid[2], scan.cell) - survey.ground[..., None]
        passable = (scan.distance >= shut_within(self.radius + SQUEEZE, scan.cell)) & (above <= HEIGHTS[1])
        if part is not None:
            passable &= self._parts == part
        roomy = passable & (above >= HEIGHTS[0]) & (scan.distance >= min(self.radius + ROOM, REACH))
        if (floored := roomy & survey.floored[..., None]).sum() > 0.2 * roomy.sum():
            roomy = floored
        if part is None and (caged := roomy & self._cages()[..., None]).any():
            roomy = caged
        stretches = ndimage.label(passable)[0]
        space = roomy & (stretches == np.bincount(stretches[roomy], minlength=1).argmax())
        if needed and not (space.any() and np.ptp(np.argwhere(space), axis=0).max() * scan.cell >= 1.5):
            raise InputError(
                f"{scan.name} has no room to fly a vehicle of radius {self.radius:g} m between {HEIGHTS[0]:g} and "
                f"{HEIGHTS[1]:g} m above its floor: check --units and --up, or give --start and --goal"
            )
        return space

    def _cages(self) -> np.ndarray:
        """The columns within nets that end where they begin."""
        scan, plan = self.scan, Image.new("1", list(self.scan.grid[1::-1]))
        for net in scan.file.net:
            if len(net.corners_m) > 3 and net.corners_m[0] == net.corners_m[-1]:
                corners = (net.corners_m - (scan.survey.offset + scan.origin)[:2]) / scan.cell
                ImageDraw.Draw(plan).polygon(corners[:, ::-1].ravel().tolist(), 1)
        return np.array(plan)

    def _route(self, goal_w: Vec3) -> Route:
        grid = self.scan.distance, self.scan.origin, self.scan.cell
        key = digest_of(self.scan.digest, self.radius, goal_w)
        return Route(cached(key, lambda: {"arrival": solve_on(*grid, goal_w, self.radius).arrival})["arrival"], *grid)

    def _pick(self, rng: np.random.Generator, count: int, end_w: Vec3 | None = None, least: float = 0) -> np.ndarray:
        """Places in the flying space, if possible at a good distance from `end_w`."""
        wanted = np.ones(len(self._nodes), bool)
        if end_w is not None:
            arrival = self.route(end_w).arrival.flat[self._nodes]
            away = np.linalg.norm(self._nodes_w - end_w, axis=1) * (arrival <= max(LONGEST, arrival.min() + least))
            wanted = away >= min(least, 0.7 * away.max())
        # A lot for every node of the grid, so that two scans of one room give nearly the same places.
        lots = rng.random(self.space.size, np.float32)[self._nodes[wanted]]
        return self._nodes_w[wanted][np.resize(np.argsort(lots)[:count], count)]

    def _goal(self, rng: np.random.Generator) -> Vec3:
        if len(self._goals_w):
            return tuple(rng.choice(self._goals_w).tolist())
        own = stream(self._purpose, 0, 0, int(rng.integers(GOALS[self._purpose])))
        start_w = tuple(own.choice(self._starts_w).tolist()) if len(self._starts_w) else None
        return tuple(self._pick(own, 1, start_w, SHORTEST)[0].tolist())

    def draw(self, rng: np.random.Generator, starts: int) -> Course:
        """A goal and starts that face it. In training some flights are short, and some begin facing anywhere."""
        goal_w, training = self._goal(rng), self._purpose == Purpose.TRAINING
        if len(self._starts_w):
            starts_w = np.resize(rng.permutation(self._starts_w), (starts, 3))
        else:
            starts_w = self._pick(rng, starts, goal_w, 1.5 if training else SHORTEST)
        anywhere = rng.random(starts) < 0.15 * training
        turn = np.where(anywhere, rng.uniform(-np.pi, np.pi, starts), rng.normal(0, 0.2, starts))
        routed = self.route(goal_w) if training else None
        return Course(self.scan.scene, goal_w, starts_w, bearings(starts_w, goal_w) + turn, routed)

    @property
    def time_limit(self) -> float:
        """For the longest flight at the lowest speed, with half as much again to spare; at least 30 s."""
        scan, longest = self.scan, LONGEST
        for goal_w, start_w in product(self._goals_w.tolist(), self._starts_w):
            corners = corners_of(start_w, scan.origin, scan.cell, scan.grid)
            arrival = self.route(tuple(goal_w)).arrival[tuple(corners.T)].min()
            longest = max(longest, float(arrival) if arrival < FAR else 0)
        return max(30.0, 1.5 * longest / scan.speeds[0])


def _shown(point: Vec3 | np.ndarray) -> str:
    return "(" + ", ".join(f"{value:.2f}".rstrip("0").rstrip(".") for value in point) + ")"
