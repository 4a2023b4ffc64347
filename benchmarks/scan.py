"""How long a large scan takes to be ready, the first time and again, and how fast it is flown in.

python benchmarks/scan.py [MILLIONS_OF_TRIANGLES ...]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import trimesh

from clearnav.world.scan.sample import sample_room

NOISE = 0.005


def write_dense(path: Path, triangles: float) -> None:
    """The sample room as a binary PLY of about this many triangles, with a scanner's noise on each vertex."""
    room = sample_room()
    coarse = trimesh.Trimesh(*trimesh.remesh.subdivide_to_size(room.vertices, room.faces, 0.9)).triangles
    cuts = round((triangles / len(coarse)) ** 0.5)
    i, j = np.nonzero(np.add.outer(*[np.arange(cuts + 1)] * 2) <= cuts)
    number = np.full((cuts + 2, cuts + 2), -1)
    number[i, j] = np.arange(len(i))
    both = np.hstack([number[[i, i + 1, i], [j, j, j + 1]], number[[i + 1, i + 1, i], [j, j + 1, j + 1]]]).T
    pattern = both[(both >= 0).all(1)]
    vertices = (np.stack([i, j, cuts - i - j], 1) / cuts @ coarse).reshape(-1, 3)
    # The noise follows from the position, so that the copies of a vertex stay together.
    noise = np.random.default_rng(0).normal(0, NOISE, (100_003, 3))
    vertices += noise[np.round(vertices * 1e4 + 0.123).astype(int) @ [7_919, 104_729, 1_299_709] % len(noise)]
    faces = np.zeros(len(coarse) * len(pattern), "u1, 3<i4")
    faces["f0"], faces["f1"] = 3, (pattern + len(i) * np.arange(len(coarse))[:, None, None]).reshape(-1, 3)
    head = ["ply", "format binary_little_endian 1.0", f"element vertex {len(vertices)}"]
    head += [*(f"property float {axis}" for axis in "xyz"), f"element face {len(faces)}"]
    head += ["property list uchar int vertex_indices", "end_header\n"]
    path.write_bytes("\n".join(head).encode() + vertices.astype("<f4").tobytes() + faces.tobytes())


def run(label: str, folder: str, *arguments: str) -> None:
    began, environment = time.perf_counter(), os.environ | {"CLEARNAV_CACHE": folder}
    command = subprocess.Popen([sys.executable, "-m", "clearnav", *arguments], cwd=folder, env=environment)
    _, status, usage = os.wait4(command.pid, 0)
    assert status == 0, f"{label} failed"
    used = f"{usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1e6:.2f} GB"
    print(f"== {label}: {time.perf_counter() - began:.1f} s, {used}", flush=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        sys.exit(write_dense(Path(sys.argv[2]), float(sys.argv[3]) * 1e6))  # type: ignore[func-returns-value]
    for millions in sys.argv[1:] or ["2", "20"]:
        with tempfile.TemporaryDirectory() as folder:
            # In a process of its own, or its memory would count towards that of the commands.
            subprocess.run([sys.executable, __file__, "--write", f"{folder}/lab.ply", millions], check=True)
            run(f"{millions} M, first time", folder, "scene", "lab.ply")
            run(f"{millions} M, again", folder, "scene", "lab.ply")
            run(f"{millions} M, 128 flights", folder, "eval", "--scene", "lab.ply")
