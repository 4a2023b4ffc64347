"""Reading meshes and point clouds, in the file's own units and axes."""

import codecs
import io
import json
import re
import struct
from collections.abc import Callable
from pathlib import Path

import numpy as np

from clearnav.errors import InputError

Geometry = tuple[np.ndarray, np.ndarray]
"""Vertices (N, 3) and triangles (M, 3). A point cloud has no triangles."""

MOST_ELEMENTS = 25_000_000
"""Triangles, or points of a cloud."""
MOST_BYTES = 2 * 10**9
MOST_TEXT_BYTES = 6 * 10**8
NO_FACES = np.zeros((0, 3), np.int32)
CUT = "it is cut short: copy or export it again"


def _limit(count: int, noun: str) -> None:
    if count > MOST_ELEMENTS:
        raise InputError(f"it has {count:,} {noun}, and the limit is {MOST_ELEMENTS:,}: decimate or crop it")


def check_size(path: Path) -> None:
    """Refuse, from its first bytes alone, a file that is of no known format, empty or past a limit."""
    suffix, size = path.suffix.lower(), path.stat().st_size
    if suffix not in READERS:
        raise InputError(f"a scan's name must end in one of {', '.join(READERS)}")
    if not size:
        raise InputError("it is empty")
    with path.open("rb") as file:
        head = file.read(2**16)
    for noun, count in re.findall(rb"^(element vertex|element face|POINTS) +(\d+)", head, re.MULTILINE):
        _limit(int(count), "faces" if noun == b"element face" else "points")
    text = suffix in (".obj", ".xyz") or bool(re.search(rb"format ascii|DATA ascii|facet normal", head))
    if size > (most := MOST_TEXT_BYTES if text else MOST_BYTES):
        advice = "save it as a binary PLY" if text else "decimate or crop it"
        raise InputError(f"it is {size / 1e6:,.0f} MB, and the limit is {most / 1e6:,.0f} MB: {advice}")
    if suffix == ".stl" and not text:
        _limit(size // 50, "triangles")


def _fans(corners: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """Triangles for polygons with these numbers of sides, whose corners are listed one after another."""
    if (sides == 3).all():
        return corners.reshape(-1, 3)
    first = np.repeat(np.cumsum(sides) - sides, sides)
    third = np.flatnonzero(np.arange(len(corners)) - first >= 2)
    return np.stack([corners[first[third]], corners[third - 1], corners[third]], 1)


def _splat_points(centres: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """The centre of each Gaussian that is more solid than clear, and a point to each side along each of its axes."""
    from scipy.spatial.transform import Rotation

    def columns(*names: str) -> np.ndarray:
        return np.column_stack([np.ravel(fields[name]) for name in names])

    sigmas = np.exp(columns("scale_0", "scale_1", "scale_2").clip(max=0))
    solid = (columns("opacity")[:, 0] > 0) & (sigmas.max(1) < 0.5)
    axes = Rotation.from_quat(columns("rot_1", "rot_2", "rot_3", "rot_0")[solid]).as_matrix() * sigmas[solid, None]
    return (centres[solid, None] + np.vstack([np.zeros(3), np.eye(3), -np.eye(3)]) @ axes.swapaxes(1, 2)).reshape(-1, 3)


def _ply(data: bytes) -> Geometry:
    from trimesh.exchange.ply import load_ply

    if not data.startswith(b"ply"):
        raise InputError("it is not a PLY file")
    if not (end := re.search(rb"end_header\r?\n", data)):
        raise InputError(CUT)
    head = data[: end.end()]
    if b"format ascii" in head:
        body = data[end.end() :].strip()
        if body.count(b"\n") + bool(body) < sum(map(int, re.findall(rb"element \w+ (\d+)", head))):
            raise InputError(CUT)
        # Text often holds more digits than the type that it declares, and map coordinates need them.
        data = re.sub(rb"property float(32)? ", b"property double ", head) + body
    try:
        loaded = load_ply(io.BytesIO(data), fix_texture=False, skip_materials=True)
    except ValueError as error:
        raise InputError("it is cut short, or mixes faces of different sizes: export it again as triangles") from error
    if "vertices" not in loaded:
        return np.zeros((0, 3)), NO_FACES
    if (faces := loaded.get("faces")) is not None:
        if np.ndim(faces) != 2 or faces.shape[1] < 3:
            raise InputError(CUT)
        return loaded["vertices"], _fans(faces.ravel(), np.full(len(faces), faces.shape[1]))
    if re.search(rb"element face 0*[1-9]", head):
        raise InputError(CUT)
    if all(name in head for name in (b" opacity", b" scale_2", b" rot_3")):
        return _splat_points(loaded["vertices"], loaded["metadata"]["_ply_raw"]["vertex"]["data"]), NO_FACES
    return loaded["vertices"], NO_FACES


def _obj(data: bytes) -> Geometry:
    """Only positions and faces are parsed, which in a textured scan are a small part of the file."""
    lines = [line for line in map(bytes.strip, data.splitlines()) if line[:2] in (b"v ", b"f ", b"v\t", b"f\t")]
    is_vertex = np.array([line[0] == ord("v") for line in lines], bool)
    if not lines:
        return np.zeros((0, 3)), NO_FACES
    if is_vertex.all():
        raise InputError("it has no faces: if it is not cut short but a point cloud, save it as PLY")
    if len(lines[-1].split()) < 4:
        raise InputError(CUT)
    vertices = np.loadtxt((line for line in lines if line[0] == ord("v")), usecols=(1, 2, 3), ndmin=2)
    text = re.sub(rb"/\S*|#.*", b"", b"\n".join(line for line in lines if line[0] == ord("f")))
    numbers = np.fromstring(text.replace(b"f", b"0"), np.int64, sep=" ")  # no vertex has the number 0
    sides, corners = np.diff(np.flatnonzero(numbers == 0), append=len(numbers)) - 1, numbers[numbers != 0]
    corners += np.where(corners < 0, np.repeat(np.cumsum(is_vertex)[~is_vertex], sides), -1)
    # The format has no count and no end mark, but a cut leaves vertices that no face uses.
    used = np.bincount(corners.clip(0, len(vertices)), minlength=len(vertices)).astype(bool).mean()
    if corners.max() < 0.8 * len(vertices) - 1 or (used < 0.99 and not data.endswith(b"\n")):
        raise InputError("many of its vertices are in no face, so it seems cut short: copy it again, or save it as PLY")
    return vertices, _fans(corners, sides)


def _stl(data: bytes) -> Geometry:
    if len(data) >= 84 and len(data) >= 84 + 50 * (count := struct.unpack_from("<I", data, 80)[0]):
        vertices = np.frombuffer(data, [("", "<f4", 3), ("corners", "<f4", 9), ("", "<u2")], count, 84)["corners"]
    elif b"endsolid" in data[-1024:].lower():
        vertices = np.fromstring(b" ".join(re.findall(rb"vertex\s+(.*)", data, re.IGNORECASE)), sep=" ")
    else:
        raise InputError(CUT)
    vertices = vertices.reshape(-1, 3)
    return vertices, np.arange(len(vertices), dtype=np.int32).reshape(-1, 3)


def _glb(data: bytes) -> Geometry:
    import trimesh

    if not data.startswith(b"glTF"):
        raise InputError("it is not a GLB file")
    if len(data) < 20 or len(data) < struct.unpack_from("<I", data, 8)[0]:
        raise InputError(CUT)
    header = json.loads(data[20 : 20 + struct.unpack_from("<I", data, 12)[0]])
    accessors = header.get("accessors", ())
    parts = (part for mesh in header.get("meshes", ()) for part in mesh["primitives"] if "indices" in part)
    _limit(sum(accessors[part["indices"]]["count"] for part in parts) // 3, "triangles")
    if packed := [name for name in header.get("extensionsRequired", ()) if re.search("draco|meshopt", name)]:
        raise InputError(f"its geometry is compressed with {packed[0]}: export it without compression")
    scene = trimesh.load_scene(io.BytesIO(data), "glb", process=False, skip_materials=True)
    placed = [(pose, scene.geometry[name]) for pose, name in map(scene.graph.get, scene.graph.nodes_geometry)]
    meshes = [(pose, part) for pose, part in placed if isinstance(part, trimesh.Trimesh)]
    _limit(sum(len(part.faces) for _, part in meshes), "triangles")
    vertices, faces, count = [np.zeros((0, 3))], [NO_FACES], 0
    for pose, part in meshes or [(pose, part) for pose, part in placed if isinstance(part, trimesh.PointCloud)]:
        vertices.append(np.asarray(part.vertices) @ pose[:3, :3].T + pose[:3, 3])
        faces.append(np.asarray(getattr(part, "faces", NO_FACES), np.int32) + count)
        count += len(part.vertices)
    return np.concatenate(vertices), np.concatenate(faces)


def _pcd(data: bytes) -> Geometry:
    if not (end := re.search(rb"^DATA (\w+)\r?\n", data, re.MULTILINE)):
        raise InputError(CUT)
    head = {words[0]: words[1:] for words in map(str.split, data[: end.start()].decode().splitlines()) if words}
    repeats, count = np.array(head.get("COUNT", [1] * len(head["FIELDS"])), int), int(head["POINTS"][0])
    axes = [head["FIELDS"].index(name) for name in "xyz"]
    if end[1] == b"ascii":
        rows = data[end.end() :].strip().splitlines()
        if len(rows) < count:
            raise InputError(CUT)
        return np.loadtxt(rows, usecols=(np.cumsum(repeats) - repeats)[axes].tolist(), ndmin=2), NO_FACES
    if end[1] != b"binary":
        raise InputError("it is a compressed PCD: convert it with pcl_pcd2ply")
    kinds = zip(head["TYPE"], head["SIZE"], repeats, strict=True)
    record = np.dtype([("", f"<{kind.lower()}{size}", (repeat,)) for kind, size, repeat in kinds])
    if len(data) - end.end() < count * record.itemsize:
        raise InputError(CUT)
    records = np.frombuffer(data, record, count, end.end())
    return np.hstack([records[f"f{axis}"] for axis in axes]), NO_FACES


def _xyz(data: bytes) -> Geometry:
    """A point on each line that begins with a number. Further columns, such as colour, are passed over."""
    rows = re.findall(rb"^[ \t]*[-+.\d].*", data, re.MULTILINE)
    if not rows:
        return np.zeros((0, 3)), NO_FACES
    delimiter = next((mark for mark in ";," if mark.encode() in rows[0]), None)
    return np.loadtxt(rows, delimiter=delimiter, usecols=(0, 1, 2), ndmin=2), NO_FACES


READERS: dict[str, Callable[[bytes], Geometry]] = {
    ".ply": _ply,
    ".obj": _obj,
    ".stl": _stl,
    ".glb": _glb,
    ".pcd": _pcd,
    ".xyz": _xyz,
}


def read(path: Path) -> Geometry:
    """The file's geometry, without the vertices that are not numbers, which is how scanners mark a missed return."""
    suffix = path.suffix.lower()
    try:
        vertices, faces = READERS[suffix](path.read_bytes().removeprefix(codecs.BOM_UTF8))
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AssertionError, NotImplementedError) as error:
        raise InputError(f"it is damaged, or not a {suffix[1:].upper()} file: {error}") from error
    if len(faces) and (faces.min() < 0 or faces.max() >= len(vertices)):
        raise InputError("it is cut short or damaged: its faces name vertices that it does not have")
    _limit(len(faces) or len(vertices), "triangles" if len(faces) else "points")
    if not np.isfinite(vertices).all():
        finite = np.isfinite(vertices).all(1)
        vertices, faces = vertices[finite], (np.cumsum(finite) - 1)[faces[finite[faces].all(1)]]
    if not len(vertices):
        raise InputError("it is empty: it has no triangles and no points")
    return vertices, np.ascontiguousarray(faces, np.int32)
