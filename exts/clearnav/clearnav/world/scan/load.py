"""From a scan or a scene file to a scene."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path

import numpy as np

from clearnav.errors import InputError
from clearnav.world.route import carve
from clearnav.world.scan import ScanSource
from clearnav.world.scan.cache import cached, digest_of
from clearnav.world.scan.formats import check_size
from clearnav.world.scan.scene_file import SceneFile, read_scene_file
from clearnav.world.scan.survey import REACH, Reading, Survey, stage_of, survey
from clearnav.world.scene import Mesh, Scene, Shape, box, instance, rotation

NET_THICKNESS = 0.02


@dataclass(frozen=True)
class Scan:
    """A user's scene in the world frame, whose origin is at `survey.offset` in hers."""

    name: str
    scene: Scene
    survey: Survey
    file: SceneFile
    """With the command line's settings in it."""
    added: tuple[Shape, ...]
    """Those of the scene's shapes that are nets and no-fly boxes."""
    distance: np.ndarray
    """To the nearest surface at each node of the route grid, capped at `REACH`; 0 outside."""
    digest: str
    """Of the scan's content and of every setting that shapes the scene."""

    @property
    def meshes(self) -> list[Mesh]:
        return [shape.mesh for shape in self.scene.shapes if shape.mesh]

    @property
    def grid(self) -> tuple[int, ...]:
        return self.distance.shape

    @property
    def cell(self) -> float:
        return float(self.survey.cell)

    @property
    def origin(self) -> np.ndarray:
        """World position of the grid's node 0, 0, 0."""
        return np.array(self.scene.low) - self.cell / 2

    @property
    def speeds(self) -> tuple[float, float]:
        return min(self.file.speeds_m_s), max(self.file.speeds_m_s)


@contextmanager
def _about(path: Path) -> Iterator[None]:
    """Names the file in any complaint about it."""
    if not path.is_file():
        raise InputError(
            f"{path} is a folder: give a scan or a scene file" if path.is_dir() else f"{path} does not exist"
        )
    try:
        yield
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from error


def _additions(file: SceneFile, offset: np.ndarray, stage: Scene) -> Iterator[Shape]:
    def checked(name: str, points: np.ndarray) -> None:
        if (points.min(0) > np.add(stage.high, 0.1)).any() or (points.max(0) < np.subtract(stage.low, 0.1)).any():
            spans = zip("xyz", stage.low + offset, stage.high + offset, strict=True)
            spanned = ", ".join(f"{axis} {low:.1f} to {high:.1f}" for axis, low, high in spans)
            raise InputError(f"{name} lies outside the scan, which in metres with z up spans {spanned}")

    for number, net in enumerate(file.net, 1):
        bottom, top = np.sort(net.heights_m) - offset[2] if net.heights_m else (0, stage.high[2])
        corners = np.array(net.corners_m) - offset[:2]
        checked(f"net {number}", np.vstack([np.insert(corners, 2, z, 1) for z in (bottom, top)]))
        for a, b in pairwise(corners):
            sides = (math.dist(a, b) + NET_THICKNESS, NET_THICKNESS, max(top - bottom, NET_THICKNESS))
            yield box((*(a + b) / 2, (bottom + top) / 2), sides, rotation(math.atan2(*(b - a)[::-1])))  # type: ignore[arg-type]
    for number, zone in enumerate(file.no_fly, 1):
        checked(f"no_fly {number}", corners := np.array([zone.from_m, zone.to_m]) - offset)
        corners = corners.clip(np.subtract(stage.low, 1), np.add(stage.high, 1))
        yield box(tuple(corners.mean(0)), tuple(np.ptp(corners, axis=0).clip(NET_THICKNESS)))


def load_scan(source: ScanSource) -> Scan:
    """The first call for a scan's content surveys it, and later ones read the cache."""
    path = scanned = Path(source.path)
    with _about(path):
        file = SceneFile(scan=path.name)
        if path.suffix.lower() == ".toml":
            file = read_scene_file(path)
            scanned = path.parent / Path(file.scan).expanduser()
    if not all(abs(value) < 1e8 for point in (source.start, source.goal) for value in point or ()):
        raise InputError("--start and --goal must be finite, in metres")
    given = {"units": source.units, "up": source.up}
    given |= {name: point and (point,) for name, point in (("starts_m", source.start), ("goals_m", source.goal))}  # type: ignore[misc]
    file = file.model_copy(update={name: value for name, value in given.items() if value})

    with _about(scanned):
        check_size(scanned)
        reading = Reading(file.units or "m", file.up, file.floor_m, file.ceiling_m)
        content = digest_of(reading, scanned.suffix.lower(), file=scanned)
        found = Survey(**cached(content, lambda: vars(survey(scanned, reading))))
    stage, meshes = stage_of(found.high), [Mesh(found.vertices, found.faces)]
    if len(found.fence):
        meshes.append(Mesh(found.fence, np.arange(3 * len(found.fence))))
    with _about(path):
        added = tuple(_additions(file, found.offset, stage))
    scene = replace(stage, shapes=(*map(instance, meshes), *added))
    scan = Scan(path.name, scene, found, file, added, found.distance.copy(), digest_of(content, file.net, file.no_fly))
    if added:
        carve(scan.distance, scan.origin, scan.cell, added, REACH)
    return scan
