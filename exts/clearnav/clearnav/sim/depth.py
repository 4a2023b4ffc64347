"""The depth camera, drawn shape by shape: each is culled, bounded on the screen, and painted within those bounds."""

import math

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.sim.bank import SceneBank, Scenes
from clearnav.sim.lanes import LANES, VECTORISED, Run
from clearnav.sim.meshes import Packets, draw_mesh
from clearnav.sim.pixels import Convex, convex, paint_box, paint_cylinder, paint_room, paint_sphere
from clearnav.sim.screen import CLIP, Lens, area, box_span, in_view, pixel_bounds
from clearnav.world.solids import BOX, CYLINDER, SPHERE, Solid, centre_at, rotation_at

wp.set_module_options(VECTORISED)


@wp.struct
class View:
    """Where one camera is, and when."""

    pose_w: wp.transform
    slot: int
    time: float


VIEW = np.dtype(View.numpy_dtype())


@wp.func
def _draw(
    image: wp.array2d[Run],
    lens: Lens,
    window: wp.vec4i,
    packets: Packets,
    solid: Solid,
    view: View,
    to_camera: wp.mat33,
) -> None:
    centre_c = to_camera * (centre_at(solid, view.time) - wp.transform_get_translation(view.pose_w))
    if not in_view(lens, centre_c, solid.reach):
        return
    axes_c = wp.identity(3, float)  # one row for each of the solid's axes
    if solid.kind != SPHERE:
        axes_c = wp.transpose(to_camera * wp.quat_to_matrix(rotation_at(solid, view.time)))
    bounds = pixel_bounds(lens, box_span(centre_c, axes_c, solid.half), window)
    if area(bounds) == 0:
        return
    eye, rays, radius = -(axes_c * centre_c), axes_c * lens.rays, solid.half[0]
    if solid.kind == SPHERE:
        paint_sphere(image, bounds, convex(rays, eye, solid.half, wp.length_sq(eye) - radius * radius))
    elif solid.kind == BOX:
        paint_box(image, bounds, convex(rays, eye, solid.half, 1.0))
    elif solid.kind == CYLINDER:
        power = eye[0] * eye[0] + eye[1] * eye[1] - radius * radius
        paint_cylinder(image, bounds, convex(rays, eye, solid.half, power))
    else:
        draw_mesh(image, lens, bounds, packets, solid, centre_c, axes_c)


@wp.func
def in_range(depth: float, near: float, far: float) -> float:
    """The depth, or 0 for no return."""
    return wp.where(depth >= near, wp.where(depth <= far, depth, 0.0), 0.0)


@wp.kernel
def _render(scenes: Scenes, views: wp.array[View], lens: Lens, band: int, images: wp.array3d[Run]) -> None:
    """Draw `band` rows of one image."""
    index, part = wp.tid()
    view = views[index]
    image = images[index]
    window = wp.vec4i(0, part * band, lens.size[0], wp.min((part + 1) * band, lens.size[1]))
    for row in range(window[1], window[3]):
        for run in range(image.shape[1]):
            image[row, run] = Run()

    stage = scenes.stages[view.slot]
    to_world = wp.quat_to_matrix(wp.transform_get_rotation(view.pose_w))
    eye_w = wp.transform_get_translation(view.pose_w)
    room = Convex()
    room.rays = to_world * lens.rays
    room.exit_a = wp.cw_div(wp.vec3(1.0), wp.max(stage.high - eye_w, wp.vec3(CLIP)))
    room.exit_b = wp.cw_div(wp.vec3(-1.0), wp.max(eye_w - stage.low, wp.vec3(CLIP)))
    paint_room(image, window, room)
    for i in range(stage.count):
        _draw(image, lens, window, scenes.packets, scenes.solids[view.slot, i], view, wp.transpose(to_world))

    for row in range(window[1], window[3]):
        for run in range(image.shape[1]):
            values = image[row, run]
            for lane in range(LANES):
                values[lane] = in_range(1.0 / values[lane], lens.near, lens.far)
            image[row, run] = values


class DepthCamera:
    """Renders up to `count` views of a bank's scenes at once."""

    def __init__(self, camera: Camera, bank: SceneBank, count: int, band: int | None = None) -> None:
        """Each thread draws `band` rows."""
        lens, focal = Lens(), camera.focal
        left, top = (camera.width - 1) / 2 / focal, (camera.height - 1) / 2 / focal
        lens.rays = wp.mat33(1, 0, 0, left, -1 / focal, 0, top, 0, -1 / focal)
        lens.focal, lens.size, lens.near, lens.far = (
            focal,
            wp.vec2i(camera.width, camera.height),
            camera.near,
            camera.far,
        )
        halves = [math.atan(side / 2 / focal) for side in (camera.width, camera.height)]
        lens.edges = wp.vec4(*(function(half) for half in halves for function in (math.sin, math.cos)))
        self.lens, self._bank = lens, bank
        self.views = wp.zeros(count, View, device=bank.device)
        """What `render` draws."""
        self.runs = wp.zeros((count, camera.height, math.ceil(camera.width / LANES)), Run, device=bank.device)
        rows = self.runs.view(float).reshape((count, 1, camera.height, -1))
        self.depth = rows[:, :, :, : camera.width]
        """(count, 1, height, width), metres along the optical axis; 0 outside the camera's range."""
        # A core wants a whole image, to set each shape up once. A GPU wants as many threads as it can get.
        self.band = band = band or (camera.height if bank.device == "cpu" else 1)
        self.bands = math.ceil(camera.height / band)
        inputs = [bank.data, self.views, lens, band, self.runs]
        self._launch = wp.launch(_render, (count, self.bands), inputs, device=bank.device, record_cmd=True)
        self.count = self._launched = count
        """How many of the views to draw."""

    def render(self) -> None:
        """Draw the first `count` views into `depth`."""
        if self.count != self._launched:
            self._launched = self.count
            self._launch.set_dim((self.count, self.bands))
        self._launch.launch()
