"""The paper's thesis, measured: where a vehicle looked while it flew, and whether it had seen what it struck."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
import warp as wp

from clearnav.camera import Camera
from clearnav.sim.bank import Scenes
from clearnav.sim.clearance import nearest
from clearnav.sim.depth import DepthCamera, View
from clearnav.sim.fleet import Constants, Fleet
from clearnav.sim.flight import Outcome
from clearnav.sim.point_mass import attitude, start_to_world
from clearnav.sim.referee import FLYING
from clearnav.sim.screen import Lens
from clearnav.sim.simulator import Simulator
from clearnav.world.solids import FAR, centre_at, enclosure_surface, rotation_at, surface_of

wp.set_module_options({"enable_backward": False})

PATCH = wp.constant(1.0)
"""The obstacle is so much of the struck shape as lies within this of the point struck, m. A scan is all one shape."""
ON_SURFACE = wp.constant(0.02)
MOST_VIEWS = 25
"""Of the last second's frames, this many at most are searched."""
STRUCK = ("fixture", "mover", "floor", "ceiling", "wall")
TESTIMONY = np.dtype(
    [
        # Means along the whole track.
        ("heading_error", float),
        ("blind_share", float),
        # The rest is zero, but for a collision.
        ("struck", np.int32),
        ("contact_w", float, 3),
        ("in_view_share", float),
        ("last_second_heading_error", float),
        ("last_heading_error", float),
        ("last_blind", bool),
        ("last_vel_w", float, 3),
    ]
)


@wp.struct
class Glimpse:
    """A vehicle at the start of a control step."""

    pose_w: wp.transform
    vel_w: wp.vec3
    time: float
    slot: int
    clearance: float
    heading_error: float  # between the level parts of the body's x axis and of the velocity, rad
    blind: int  # the velocity points outside the camera's field of view


@wp.struct
class Strike:
    point_w: wp.vec3
    time: float
    solid: int  # -1 for the enclosure
    kind: int  # in `STRUCK`


@wp.kernel
def _note(fleet: Fleet, constants: Constants, lens: Lens, recent: wp.array2d[Glimpse], sums: wp.array[wp.vec4]) -> None:
    i = wp.tid()
    status = fleet.status[0, i]
    if status.outcome != FLYING:
        return
    body = fleet.body[0, i]
    flight = fleet.flights[i, status.leg]
    pose_w = wp.transform(body.pos_w, wp.quat_from_matrix(start_to_world(flight) * attitude(body.thrust_s, body.yaw_s)))
    nose_w, vel_w = wp.transform_vector(pose_w, wp.vec3(1.0, 0.0, 0.0)), body.vel_w
    level_w = wp.vec3(vel_w[0], vel_w[1], 0.0)
    error = wp.abs(wp.atan2(wp.cross(nose_w, level_w)[2], wp.dot(nose_w, level_w)))
    vel_c = wp.transform_vector(wp.transform_inverse(pose_w * constants.mount_b), vel_w)
    reach = 0.5 * vel_c[0] / lens.focal
    blind = wp.abs(vel_c[1]) > reach * float(lens.size[0]) or wp.abs(vel_c[2]) > reach * float(lens.size[1])
    time = float(status.age) * constants.dt
    glimpse = Glimpse(pose_w, vel_w, time, flight.slot, status.clearance, error, wp.where(blind, 1, 0))
    recent[i, status.age % recent.shape[1]] = glimpse
    level, speed = wp.length(level_w), wp.length(vel_w)
    gained = wp.vec4(error * level, wp.where(blind, speed, 0.0), level, speed)
    sums[i] = wp.where(status.age == 0, gained, sums[i] + gained)


@wp.kernel
def _strike(scenes: Scenes, constants: Constants, last: wp.array[Glimpse], strikes: wp.array[Strike]) -> None:
    """Carry on through the step to the first contact."""
    glimpse = last[wp.tid()]
    slot, point_w, time = int(glimpse.slot), wp.vec3(), float(0.0)
    for part in range(1, 21):
        ahead = constants.dt * float(part) / 20.0
        point_w = wp.transform_get_translation(glimpse.pose_w) + glimpse.vel_w * ahead
        time = glimpse.time + ahead
        if nearest(scenes, slot, point_w, time).distance < constants.radius:
            break
    stage = scenes.stages[slot]
    best = enclosure_surface(stage.low, stage.high, point_w)
    solid, kind = int(-1), int(wp.where(best.away[2] > 0.0, 2, wp.where(best.away[2] < 0.0, 3, 4)))
    for i in range(stage.count):
        surface = surface_of(scenes.solids[slot, i], point_w, time, best.distance)
        if surface.distance < best.distance:
            best = surface
            solid = i
            kind = scenes.solids[slot, i].moves
    strikes[wp.tid()] = Strike(point_w - best.away * best.distance, time, solid, kind)


@wp.kernel
def _aim(constants: Constants, glimpses: wp.array[Glimpse], views: wp.array[View]) -> None:
    glimpse = glimpses[wp.tid()]
    views[wp.tid()] = View(glimpse.pose_w * constants.mount_b, glimpse.slot, glimpse.time)


@wp.kernel
def _search(
    scenes: Scenes,
    lens: Lens,
    views: wp.array[View],
    depth: wp.array4d[float],
    strikes: wp.array[Strike],
    seen: wp.array[int],
) -> None:
    """Whether any pixel of a frame shows the obstacle."""
    frame = wp.tid()
    view = views[frame]
    strike = strikes[0]
    stage = scenes.stages[view.slot]
    solid = scenes.solids[view.slot, wp.max(strike.solid, 0)]
    patch_w = strike.point_w
    if strike.solid >= 0:
        back = rotation_at(solid, view.time) * wp.quat_inverse(rotation_at(solid, strike.time))
        patch_w = centre_at(solid, view.time) + wp.quat_rotate(back, patch_w - centre_at(solid, strike.time))
    eye_w = wp.transform_get_translation(view.pose_w)
    rays_w = wp.quat_to_matrix(wp.transform_get_rotation(view.pose_w)) * lens.rays
    for row in range(lens.size[1]):
        for column in range(lens.size[0]):
            metres = depth[frame, 0, row, column]
            point_w = eye_w + rays_w * wp.vec3(1.0, float(column), float(row)) * metres
            if metres > 0.0 and wp.length_sq(point_w - patch_w) < PATCH * PATCH:
                off = enclosure_surface(stage.low, stage.high, point_w).distance
                if strike.solid >= 0:
                    off = surface_of(solid, point_w, view.time, ON_SURFACE).distance
                if off < ON_SURFACE:
                    seen[frame] = 1
                    return


class Witness:
    """Watches a simulator's vehicles. Call `note` before each step."""

    def __init__(self, sim: Simulator, camera: Camera) -> None:
        self.sim, self.camera = sim, replace(camera, near=sim.camera.lens.near, far=sim.camera.lens.far)
        self._recent = wp.zeros((sim.vehicles, math.ceil(1 / sim.dt - 1e-6)), Glimpse, device=sim.device)
        self._sums = wp.zeros(sim.vehicles, wp.vec4, device=sim.device)
        inputs = [sim.fleet, sim.constants, sim.camera.lens, self._recent, self._sums]
        self.note = wp.launch(_note, sim.vehicles, inputs, device=sim.device, record_cmd=True).launch

    def noted(self, vehicles: np.ndarray) -> np.ndarray:
        """The `Glimpse` records that `note` has just made of these vehicles."""
        ages = self.sim.fleet.status.numpy()["age"][0, vehicles]
        return self._recent.numpy()[vehicles, ages % self._recent.shape[1]]

    def testify(self, vehicles: np.ndarray) -> np.ndarray:
        """A `TESTIMONY` record of the flight that each of these vehicles has just ended."""
        ended, sums, recent = self.sim.fleet.ended.numpy()[vehicles], self._sums.numpy()[vehicles], self._recent.numpy()
        told = np.zeros(len(vehicles), TESTIMONY)
        told["heading_error"], told["blind_share"] = (sums[:, :2] / sums[:, 2:].clip(1 / FAR)).T
        for i in np.flatnonzero(ended["outcome"] == Outcome.COLLISION):
            ages = np.arange(ended["age"][i])[::-1][: recent.shape[1]]
            second, record = recent[vehicles[i], ages % recent.shape[1]], told[i]
            record["struck"], record["contact_w"], record["in_view_share"] = self._inquest(second)
            level = np.linalg.norm(second["vel_w"][:, :2], axis=1) + 1 / FAR
            record["last_second_heading_error"] = np.average(second["heading_error"], weights=level)
            for name in ("heading_error", "blind", "vel_w"):
                record[f"last_{name}"] = second[0][name]
        return told

    @cached_property
    def _eye(self) -> DepthCamera:
        return DepthCamera(self.camera, self.sim.bank, MOST_VIEWS)

    def _inquest(self, second: np.ndarray) -> tuple[int, np.ndarray, float]:
        """What was struck, where, and the share of these moments, newest first, at which a perfect camera saw it."""
        sim, eye, device = self.sim, self._eye, self.sim.device
        glimpses = wp.array(second[:: math.ceil(len(second) / MOST_VIEWS)].copy(), Glimpse, device=device)
        eye.count = count = len(glimpses)
        strikes, seen = wp.zeros(1, Strike, device=device), wp.zeros(count, int, device=device)
        wp.launch(_strike, 1, [sim.bank.data, sim.constants, glimpses, strikes], device=device)
        wp.launch(_aim, count, [sim.constants, glimpses, eye.views], device=device)
        eye.render()
        wp.launch(_search, count, [sim.bank.data, eye.lens, eye.views, eye.depth, strikes, seen], device=device)
        strike = strikes.numpy()[0]
        return strike["kind"], strike["point_w"].copy(), float(seen.numpy().mean())
