"""A video of flights: a chase view, what the depth camera saw, and the track from above."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import imageio_ffmpeg
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.evaluate.flights import POINT_MASS, Conditions, fly, prepare
from clearnav.files import check_writable
from clearnav.policy import Policy
from clearnav.sim.bank import SceneBank
from clearnav.sim.depth import DepthCamera
from clearnav.sim.flight import Outcome
from clearnav.world.course import Course
from clearnav.world.scan.plan import cut
from clearnav.world.scene import rotation
from clearnav.world.solids import distances
from clearnav.world.tessellate import tessellate

CHASE = Camera(width=640, height=432, hfov_deg=80.0, near=0.05, far=60.0)
SIDE = 320
"""Width of the two small panels, pixels."""
DEPTH_HEIGHT = 180
SIZE = (CHASE.width + SIDE, CHASE.height)
FORMATS = (".mp4", ".gif", ".webp")
SKY, INK, TRAIL, GOAL = (226, 234, 242), (28, 34, 46), (235, 104, 52), (22, 160, 110)
LIGHT_W = np.array([-0.45, 0.35, 0.82], np.float32)
NEAR_TO_FAR = np.array([(252, 232, 140), (240, 126, 52), (160, 44, 110), (58, 20, 104), (14, 10, 40)])


@dataclass(frozen=True)
class Moment:
    """One control step of a flight."""

    time: float
    pos_w: np.ndarray
    vel_w: np.ndarray
    camera_w: Rotation
    depth: np.ndarray


def record(
    policy: Policy, course: Course, flight: np.ndarray, conditions: Conditions = POINT_MASS
) -> tuple[list[Moment], Outcome]:
    """Fly one `Flight` record in the course."""
    sim, moments = prepare(policy, [course], flight[None], "cpu", conditions), []
    for _ in fly(policy, sim):
        body, view = sim.fleet.body.numpy()[0, 0].copy(), sim.camera.views.numpy()[0]
        turned, depth = Rotation.from_quat(view["pose_w"][3:]), sim.camera.depth.numpy()[0, 0].copy()
        moments.append(Moment(float(view["time"]), body["pos_w"], body["vel_w"], turned, depth))
    return moments, Outcome(sim.fleet.status.numpy()[0, 0]["outcome"])


class ChaseView:
    """A camera that follows the vehicle. Its picture is the simulator's own depth image, shaded by its slopes."""

    def __init__(self, course: Course, indoors: bool) -> None:
        self._goal_w, self._boom = np.array(course.goal_w), 1.0
        self._walls = course.scene.shapes if indoors else ()
        self._camera = DepthCamera(CHASE, SceneBank.of([replace(course.scene, walls=False, ceiling=False)], "cpu"), 1)
        columns, rows = np.meshgrid(np.arange(CHASE.width), np.arange(CHASE.height))
        self._rays = np.array(self._camera.lens.rays, np.float32).reshape(3, 3)
        self._pixels = np.stack([np.ones_like(rows), columns, rows]).astype(np.float32)

    def draw(self, moments: list[Moment]) -> Image.Image:
        """The last of the moments, with the others as its trail."""
        now, before = moments[-1], moments[max(len(moments) - 8, 0)]
        ahead_w = now.camera_w.apply([1, 0, 0]) + before.camera_w.apply([1, 0, 0]) + 0.6 * (now.pos_w - before.pos_w)
        yaw = math.atan2(ahead_w[1], ahead_w[0])
        boom_w, shares = np.array([-1.5 * math.cos(yaw), -1.5 * math.sin(yaw), 0.55]), np.linspace(0.1, 1, 37)
        # The boom shortens at once, so as not to pass through a wall, and lengthens slowly.
        blocked = (distances(self._walls, now.pos_w + shares[:, None] * boom_w) < 0.08).any(0)
        self._boom = min(self._boom + 0.02, shares[blocked].min(initial=1))
        self._eye_w = now.pos_w + self._boom * boom_w
        self._turned = Rotation.from_quat(rotation(yaw, 0.17))
        view = self._camera.views.numpy()
        view["pose_w"], view["time"] = [*self._eye_w, *self._turned.as_quat()], now.time
        self._camera.render()
        image = Image.fromarray(self._shade(self._camera.depth.numpy()[0, 0]))
        pen = ImageDraw.Draw(image)
        self._mark_goal(pen)
        if len(trail := self._project(np.array([moment.pos_w for moment in moments[-20:]]))) > 1:
            pen.line(trail, TRAIL, 3, "curve")
        self._draw_vehicle(pen, now)
        return image

    def _shade(self, depth: np.ndarray) -> np.ndarray:
        seen = depth > 0
        depth = np.where(seen, depth, np.float32(CHASE.far))
        to_world = self._turned.as_matrix().astype(np.float32)
        x, y, z = self._eye_w.astype(np.float32)[:, None, None] + depth * np.tensordot(
            to_world @ self._rays, self._pixels, 1
        )
        # Inverse depth is linear over a plane, and its coefficients are the plane's normal.
        inverse = 1 / depth
        down, right = np.gradient(inverse)
        plane = np.stack([inverse - right * self._pixels[1] - down * self._pixels[2], right, down])
        normal_w = -np.tensordot(to_world @ np.linalg.inv(self._rays).T, plane, 1)
        lit = 0.72 + 0.3 * np.tensordot(LIGHT_W, normal_w, 1) / np.sqrt(np.square(normal_w).sum(0))
        tile = ((np.floor(x) + np.floor(y)).astype(np.int32) & 1).astype(np.float32)
        clear = np.exp(-np.square(depth / 24)) * seen
        colours = [
            sky + clear * (np.where(z < (0.05 if self._walls else 0.01), floor - 12 * tile, solid * lit) - sky)
            for sky, floor, solid in zip(SKY, (208, 208, 200), (104, 146, 196), strict=True)
        ]
        return np.stack(colours, -1).astype(np.uint8)

    def _project(self, points_w: np.ndarray) -> list[tuple[float, float]]:
        """Pixels of those of the points that are in front of the camera."""
        points_c = self._turned.apply(points_w - self._eye_w, inverse=True).reshape(-1, 3)
        points_c = points_c[points_c[:, 0] > 0.2]
        pixels = np.array([CHASE.width, CHASE.height]) / 2 - CHASE.focal * points_c[:, 1:] / points_c[:, :1]
        return [(x, y) for x, y in pixels]

    def _mark_goal(self, pen: ImageDraw.ImageDraw) -> None:
        for x, y in self._project(self._goal_w):
            radius = max(0.2 * CHASE.focal / float(np.linalg.norm(self._goal_w - self._eye_w)), 5)
            pen.ellipse((x - radius, y - radius, x + radius, y + radius), outline=GOAL, width=3)

    def _draw_vehicle(self, pen: ImageDraw.ImageDraw, now: Moment) -> None:
        angles = np.linspace(0, math.tau, 20)
        disc = 0.075 * np.stack([np.cos(angles), np.sin(angles), np.zeros_like(angles)], 1)
        for hub in np.array([(1, 1, 0), (1, -1, 0), (-1, 1, 0), (-1, -1, 0)]) * 0.115:
            pen.line(self._project(now.pos_w + now.camera_w.apply([(0, 0, 0), hub])), INK, 5)
            if len(outline := self._project(now.pos_w + now.camera_w.apply(hub + disc))) > 2:
                pen.polygon(outline, TRAIL if hub[0] > 0 else "white", INK, 2)


def depth_view(depth: np.ndarray) -> Image.Image:
    """Near is bright; far, and no return, are dark."""
    farness = np.where(depth > 0, np.sqrt(depth / 14), 1) * (len(NEAR_TO_FAR) - 1)
    colours = [np.interp(farness, range(len(NEAR_TO_FAR)), channel) for channel in NEAR_TO_FAR.T]
    return Image.fromarray(np.stack(colours, -1).astype(np.uint8)).resize(
        (SIDE, DEPTH_HEIGHT), Image.Resampling.NEAREST
    )


class TrackView:
    """The scene from above, turned so that the goal lies to the right of the start."""

    def __init__(self, course: Course, track_w: np.ndarray, indoors: bool) -> None:
        x, y = (course.goal_w - track_w[0])[:2]
        turn, self._size = np.array([[x, y], [y, -x]]), np.array([SIDE, CHASE.height - DEPTH_HEIGHT])
        points = np.vstack([track_w, course.goal_w])[:, :2] @ turn
        scale = 0.8 / (np.ptp(points, axis=0) / self._size).max()
        self._to_pixels, self._middle = turn * scale, (points.min(0) + points.max(0)) / 2 * scale
        self._map = Image.new("RGB", (SIDE, CHASE.height - DEPTH_HEIGHT), (246, 246, 242))
        pen = ImageDraw.Draw(self._map, "RGBA")
        for shape in course.scene.shapes:
            mesh = tessellate(shape)
            if indoors and shape.mesh:  # its outline would cover the whole room
                for height in np.arange(track_w[:, 2].min() - 0.3, track_w[:, 2].max() + 0.3, 0.15):
                    for line in cut(mesh.triangles, mesh.triangles[..., 2] - height):
                        pen.line(self._pixels(line), (104, 146, 196), 2)
            else:
                outline = np.array(self._pixels(mesh.vertices))
                pen.polygon(outline[ConvexHull(outline).vertices].ravel().tolist(), (104, 146, 196, 130))
        pen.circle(self._pixels(np.array([course.goal_w]))[0], 6, outline=GOAL, width=3)

    def _pixels(self, points_w: np.ndarray) -> list[tuple[float, float]]:
        return [(x, y) for x, y in points_w[:, :2] @ self._to_pixels - self._middle + self._size / 2]

    def draw(self, moments: list[Moment]) -> Image.Image:
        image, track = self._map.copy(), self._pixels(np.array([moment.pos_w for moment in moments]))
        pen = ImageDraw.Draw(image)
        pen.line([track[0], *track], TRAIL, 3, "curve")
        pen.circle(track[-1], 4, INK)
        return image


def frames(
    course: Course, moments: list[Moment], outcome: Outcome, hz: float, indoors: bool = False
) -> Iterator[Image.Image]:
    """A frame for each moment, and the last again for half a second with the outcome on it. A scan is `indoors`."""
    chase, track, font = (
        ChaseView(course, indoors),
        TrackView(course, np.array([moment.pos_w for moment in moments]), indoors),
        ImageFont.load_default(15),
    )
    for count, now in enumerate(moments, 1):
        frame = Image.new("RGB", SIZE)
        frame.paste(chase.draw(moments[:count]))
        frame.paste(depth_view(now.depth), (CHASE.width, 0))
        frame.paste(track.draw(moments[:count]), (CHASE.width, DEPTH_HEIGHT))
        pen, last = ImageDraw.Draw(frame), count == len(moments)
        status = f"{now.time:.1f} s   {np.linalg.norm(now.vel_w):.1f} m/s   {outcome.name.lower() if last else ''}"
        for corner, text in {(0, 0): status, (CHASE.width, 0): "depth", (CHASE.width, DEPTH_HEIGHT): "track"}.items():
            pen.text((corner[0] + 10, corner[1] + 8), text, "white", font, stroke_width=2, stroke_fill=INK)
        yield from [frame] * (math.ceil(hz / 2) if last else 1)


def check_video_name(out: Path) -> None:
    if out.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write a video as {out.name}: end its name with {', '.join(FORMATS)}")
    check_writable(out)


def write_video(out: Path, images: Iterator[Image.Image], hz: float) -> None:
    check_video_name(out)
    if out.suffix.lower() != ".mp4":
        # Every frame is a key frame, or WebP leaves ghosts of earlier ones on flat surfaces.
        next(images).save(
            out, save_all=True, append_images=images, duration=round(1000 / hz), loop=0, quality=45, kmax=1
        )
        return
    # An absolute name cannot be taken for one of ffmpeg's options or protocols.
    writer = imageio_ffmpeg.write_frames(str(out.resolve()), SIZE, fps=hz, output_params=["-preset", "veryfast"])
    writer.send(None)
    for image in images:
        writer.send(image.tobytes())
    writer.close()
