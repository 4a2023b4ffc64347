"""How fast depth is rendered, beside the plain way of doing it: one `wp.mesh_query_ray` for each pixel."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.evaluate.flights import fly, prepare
from clearnav.policy import Policy
from clearnav.sim.bank import SceneBank
from clearnav.sim.depth import DepthCamera, View
from clearnav.sim.device import cores
from clearnav.sim.screen import Lens
from clearnav.world.course import Course
from clearnav.world.scene import Mesh, Scene
from clearnav.world.solids import mesh_id
from clearnav.world.tessellate import tessellate_scene

wp.set_module_options({"enable_backward": False})


@wp.kernel
def _cast(meshes: wp.array[wp.uint64], views: wp.array[View], lens: Lens, depth: wp.array4d[float]) -> None:
    index, row, column = wp.tid()
    view = views[index]
    ray_w = wp.transform_vector(view.pose_w, lens.rays * wp.vec3(1.0, float(column), float(row)))
    hit = wp.mesh_query_ray(meshes[view.slot], wp.transform_get_translation(view.pose_w), ray_w, lens.far)
    depth[index, 0, row, column] = wp.where(hit.result and hit.t >= lens.near, hit.t, 0.0)


class RayCaster:
    """The baseline: each scene is one triangle mesh, and each pixel one query. It draws the views of `camera`."""

    def __init__(self, camera: DepthCamera, scenes: Sequence[Scene]) -> None:
        device = camera.views.device.alias
        self._meshes = [Mesh(mesh.vertices, mesh.faces) for mesh in map(tessellate_scene, scenes)]
        self._ids = wp.array([mesh_id(mesh, device) for mesh in self._meshes], wp.uint64, device=device)
        # A `Mesh` is stored about its centre.
        views = camera.views.numpy().copy()
        views["pose_w"][:, :3] -= np.array([mesh.centre for mesh in self._meshes])[views["slot"]]
        self._views = wp.array(views, View, device=device)
        self.depth = wp.zeros(camera.depth.shape, float, device=device)
        count, _, height, width = self.depth.shape
        inputs = [self._ids, self._views, camera.lens, self.depth]
        self.render = wp.launch(_cast, (count, height, width), inputs, device=device, record_cmd=True).launch


def views_along_flights(policy: Policy, courses: Sequence[Course], flights: np.ndarray, count: int) -> np.ndarray:
    """`count` records of `View`, picked at random from every step of the flights."""
    sim = prepare(policy, courses, flights)
    views = np.concatenate([sim.camera.views.numpy()[: len(flying)].copy() for flying in fly(policy, sim)])
    return np.random.default_rng(0).choice(views, count)


def _calls_per_second(renders: Sequence[Callable[[], None]], seconds: float, device: str) -> float:
    """The total rate of the functions, each called again and again in a thread of its own."""

    def repeat(render: Callable[[], None]) -> float:
        began, calls = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - began) < seconds:
            render()
            wp.synchronize_device(device)
            calls += 1
        return calls / elapsed

    with ThreadPoolExecutor(len(renders)) as pool:
        return sum(pool.map(repeat, renders))


def depth_speed(scenes: Sequence[Scene], views: np.ndarray, device: str, seconds: float) -> dict[str, float]:
    """Frames a second at 128 x 72 on the whole machine, ours and the baseline's, and how alike their images are."""
    bank, cameras = SceneBank.of(scenes, device), []
    shares = (
        np.stack(np.array_split(views[: len(views) - len(views) % cores()], cores())) if device == "cpu" else [views]
    )
    for share in shares:
        cameras.append(DepthCamera(Camera(width=128, height=72), bank, len(share)))
        cameras[-1].views.assign(share)
    casters = [RayCaster(camera, scenes) for camera in cameras]
    ours = len(shares[0]) * _calls_per_second([camera.render for camera in cameras], seconds, device)
    plain = len(shares[0]) * _calls_per_second([caster.render for caster in casters], seconds, device)
    alike = [np.abs(a.depth.numpy() - b.depth.numpy()) < 0.1 for a, b in zip(cameras, casters, strict=True)]
    return {
        "depth_frames_per_s": ours,
        "ray_query_frames_per_s": plain,
        "depth_speedup": ours / plain,
        "pixels_within_10_cm_pct": 100 * float(np.mean(alike)),
    }
