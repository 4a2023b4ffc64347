"""Scenes for the page: each mesh once, and each shape as a mesh, a pose and perhaps a track."""

from typing import Any

import numpy as np

from clearnav.evaluate.report.replay import packed
from clearnav.world.scene import STILL, Kind, Mesh, Scene, Shape
from clearnav.world.solids import tracks

MOST_TRIANGLES = 120_000
"""Of one mesh."""
TRACK_HZ = 20


def coarsened(mesh: Mesh) -> tuple[np.ndarray, np.ndarray]:
    """Vertices and at most `MOST_TRIANGLES` faces, by merging the vertices in each cell of a grid."""
    vertices, faces = mesh.vertices, mesh.faces
    cell = mesh.half.max() / 200
    while len(faces) > MOST_TRIANGLES:
        cells = ((vertices - vertices.min(0)) / cell).astype(int)
        _, merged = np.unique(np.ravel_multi_index(cells.T, cells.max(0) + 1), return_inverse=True)
        vertices = np.stack([np.bincount(merged, axis) for axis in vertices.T], 1) / np.bincount(merged)[:, None]
        faces = np.sort(merged[faces])
        faces = np.unique(faces[(np.diff(faces) > 0).all(1)], axis=0)
        cell *= max(1.1 * (len(faces) / MOST_TRIANGLES) ** 0.5, 1.2)
    return vertices, faces


def scene_data(scene: Scene, seconds: float, meshes: dict[Mesh, int]) -> dict[str, Any]:
    """`meshes` numbers those of all the page's scenes, and gains this one's."""
    times = np.arange(int(seconds * TRACK_HZ) + 2) / TRACK_HZ

    def shape_data(shape: Shape) -> dict[str, Any]:
        data: dict[str, Any] = {
            "mesh": meshes.setdefault(shape.mesh, len(meshes)) if shape.mesh else Kind(shape.kind).name.lower(),
            "scale": np.round([shape.scale] * 3 if shape.mesh else shape.half, 4),
            "centre": np.round(shape.centre, 3),
            "rotation": np.round(shape.rotation, 4),
        }
        if shape.motion != STILL:
            data |= {"track": tracks([shape], times)[0].astype(float).round(3), "spin": shape.motion.spin}
        return data

    stage = {"low": scene.low, "high": scene.high, "walls": scene.walls, "track_hz": TRACK_HZ}
    return stage | {"shapes": [shape_data(shape) for shape in scene.shapes]}


def mesh_data(mesh: Mesh) -> dict[str, str]:
    vertices, faces = coarsened(mesh)
    return {"vertices": packed(vertices, "<f4"), "faces": packed(faces, "<u4")}
