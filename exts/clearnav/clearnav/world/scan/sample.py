"""A furnished lab to try things in."""

from pathlib import Path

import numpy as np
import trimesh

from clearnav.errors import InputError
from clearnav.files import write_whole
from clearnav.world.scene import Shape, box, cylinder, rotation, sphere
from clearnav.world.tessellate import tessellate

SIDES = (10.0, 8.0, 3.0)
WRITTEN = (".ply", ".obj", ".stl", ".glb")


def _table(x: float, y: float, length: float, depth: float) -> list[Shape]:
    corners = np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]) * (length - 0.1, depth - 0.1) / 2
    legs = [box((x + dx, y + dy, 0.36), (0.05, 0.05, 0.72)) for dx, dy in corners]
    return [box((x, y, 0.74), (length, depth, 0.04)), *legs]


def sample_room() -> trimesh.Trimesh:
    """10 x 8 x 3 m, with a corner at the origin and z up."""
    shapes = [
        box((5, 4, 1.5), SIDES),
        *(box((x, 4.0, 1.5), (0.45, 0.45, 3.0)) for x in (3.4, 6.8)),  # columns
        box((0.35, 2.0, 1.0), (0.6, 1.8, 2.0)),  # cupboards
        box((9.2, 7.2, 1.1), (1.5, 1.5, 2.2)),
        box((5.2, 6.2, 0.95), (1.2, 0.4, 1.9), rotation(0.5)),  # shelves
        box((5.0, 1.9, 0.6), (0.8, 0.8, 1.2), rotation(0.3)),  # crate
        *_table(2.2, 7.4, 3.0, 0.9),
        box((2.0, 7.6, 1.0), (0.6, 0.06, 0.45)),  # screen
        *_table(8.2, 1.2, 1.8, 0.9),
        cylinder((1.9, 5.4, 0.85), 0.04, 1.7),  # lamp
        sphere((1.9, 5.4, 1.8), 0.18),
        cylinder((8.4, 4.8, 0.45), 0.3, 0.9),  # drum
    ]
    return trimesh.util.concatenate([tessellate(shape) for shape in shapes])


def write_sample(path: Path, mesh: trimesh.Trimesh | None = None) -> None:
    """The sample room, or `mesh`, in metres and with the format's own up axis."""
    suffix, mesh = path.suffix.lower(), sample_room() if mesh is None else mesh
    if suffix not in WRITTEN:
        raise InputError(f"cannot write a room as {path.name}: end its name with {', '.join(WRITTEN)}")
    if suffix == ".glb":
        mesh = trimesh.Trimesh(mesh.vertices[:, [0, 2, 1]] * [1, 1, -1], mesh.faces, process=False)
    data = mesh.export(file_type=suffix[1:])
    data = data.encode() if isinstance(data, str) else data
    if path.exists() and path.read_bytes() != data:
        raise InputError(f"{path} exists, and is not the sample room: give another name")
    write_whole(path, data)
