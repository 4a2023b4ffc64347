"""Depth at 128 x 72 beside one `wp.mesh_query_ray` a pixel, on small and large scenes: python benchmarks/depth.py"""

import sys
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import trimesh
from scipy.spatial.transform import Rotation

from clearnav.evaluate.speed import depth_speed, views_along_flights
from clearnav.evaluate.suites import static, validation
from clearnav.policy import Policy
from clearnav.sim.depth import VIEW
from clearnav.sim.device import cores, resolve_device
from clearnav.world import props
from clearnav.world.scene import Mesh, Scene, instance
from clearnav.world.solids import distances
from clearnav.world.tessellate import tessellate_scene


def crowd(rng: np.random.Generator, count: int, half: float, height: float = 5.0) -> Scene:
    makers = (props.ball, props.pillar, props.crate, props.pole)
    shapes = (makers[i % 4](rng, *rng.uniform(-half, half, 2).tolist(), height) for i in range(count))  # type: ignore[call-arg]
    return Scene(tuple(shapes), (-half, -half, 0), (half, half, height))


def as_scan(rng: np.random.Generator, room: Scene, triangles: int) -> Scene:
    """The room as one rough mesh of about this many even triangles, as a scanner would give it."""
    mesh, edge = tessellate_scene(room, detail=1), 1.0
    while len((fine := trimesh.remesh.subdivide_to_size(mesh.vertices, mesh.faces, edge, max_iter=20))[1]) < triangles:
        edge *= 0.97 if len(fine[1]) > 0.5 * triangles else 0.75
    scan = trimesh.Trimesh(*fine)
    rough = Mesh(scan.vertices + rng.normal(0, 0.003, scan.vertices.shape), scan.faces)
    return Scene((instance(rough),), (-50, -50, -50), (50, 50, 50))


def views_in(rng: np.random.Generator, scene: Scene, count: int) -> np.ndarray:
    """Nearly level views from free space."""
    eyes = rng.uniform(np.add(scene.low, 0.8), np.subtract(scene.high, 0.8), (10 * count, 3))
    views: np.ndarray = np.zeros(count, VIEW)
    views["pose_w"][:, :3] = eyes[distances(scene.shapes, eyes).min(0) > 0.4][:count]
    views["pose_w"][:, 3:] = Rotation.from_euler("ZYX", rng.normal(0, (3, 0.2, 0.2), (count, 3))).as_quat()
    return views


def cases(count: int) -> Iterator[tuple[str, list[Scene], np.ndarray]]:
    rng, named = np.random.default_rng(0), {each.name: each for each in (*static(), *validation())}
    for name in ("very_sparse", "baseline", "very_dense", "tight_cluster", "forest"):
        courses, flights = named[name].build(0, 64)
        yield name, [course.scene for course in courses], views_along_flights(Policy(), courses, flights, count)
    scene = crowd(rng, 2000, 50)
    yield "2,000 obstacles", [scene], views_in(rng, scene, count)
    room = replace(crowd(rng, 16, 5, 3), low=(-5, -4, 0), high=(5, 4, 3))
    for triangles in (20_000, 200_000, 2_000_000):
        scan = as_scan(rng, room, triangles)
        assert scan.shapes[0].mesh
        yield f"room of {len(scan.shapes[0].mesh.faces):,} triangles", [scan], views_in(rng, room, count)


def main() -> None:
    device = resolve_device(sys.argv[1] if len(sys.argv) > 1 else "auto")
    print("| scene | frames/s | ray queries, frames/s | ratio | pixels within 10 cm |\n|---|--:|--:|--:|--:|")
    for name, scenes, views in cases(64 * cores() if device == "cpu" else 4096):
        ours, plain, ratio, alike = depth_speed(scenes, views, device, 1.5).values()
        print(f"| {name} | {ours:,.0f} | {plain:,.0f} | {ratio:.1f} | {alike:.1f} % |", flush=True)


if __name__ == "__main__":
    main()
