"""From a real camera's frames to the policy's image."""

import math
import sys
import time
from dataclasses import replace

import numpy as np
import pyrealsense2 as rs
import pytest
from hypothesis import given
from hypothesis import strategies as st

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.frames import yaw_quaternion
from clearnav.policy import Policy, hover_inputs
from clearnav.vehicle import Vehicle
from clearnav_sim2real.depth import Frame, Intrinsics
from clearnav_sim2real.depth.blind import BlindZone
from clearnav_sim2real.depth.eye import Eye
from clearnav_sim2real.depth.frame import in_metres, resample
from clearnav_sim2real.depth.sources import frame_of, open_source
from tests.support import rngs

CAMERA = Camera()
D435 = Intrinsics(425.0, 426.0, 421.3, 242.1)


def room(rng):
    """Millimetres, with holes."""
    depth = np.kron(rng.integers(300, 9000, (30, 53)), np.ones((16, 16))).astype(np.uint16)
    return depth * (rng.random(depth.shape) > 0.3)


@given(rngs, st.sampled_from([np.uint16, np.float32, np.float64, np.int32]))
def test_each_pixel_keeps_the_nearest_return_that_falls_in_it(rng, kind):
    depth = (rng.integers(300, 19000, (480, 848)) * (rng.random((480, 848)) > 0.97)).astype(kind)
    rows, columns = np.nonzero(depth)
    down = np.floor((rows - D435.cy) / D435.fy * CAMERA.focal + 36).astype(int)
    across = np.floor((columns - D435.cx) / D435.fx * CAMERA.focal + 64).astype(int)
    inside, wanted = (down >= 0) & (down < 72) & (across >= 0) & (across < 128), np.full((72, 128), np.inf)
    np.minimum.at(wanted, (down[inside], across[inside]), depth[rows, columns][inside])
    assert np.array_equal(resample(Frame(depth, D435, 0.001), CAMERA), np.nan_to_num(wanted, posinf=0))


def test_a_camera_with_fewer_pixels_leaves_no_gaps_and_the_policys_own_is_unchanged():
    small, depth = Camera(40, 24, 90), np.random.default_rng(0).integers(300, 9000, (72, 128), np.uint16)
    assert resample(Frame(np.full((24, 40), 2.0), Intrinsics.of(small)), CAMERA).min() == 2000
    assert np.array_equal(resample(Frame(depth, Intrinsics.of(CAMERA), 0.001), CAMERA), depth)


def test_the_same_scene_as_uint16_and_as_float_gives_the_same_action():
    policy, depth = Policy(), room(np.random.default_rng(0))
    metres = np.where(depth, depth / 1000, np.resize([np.nan, np.inf, -np.inf, 0, -1], depth.shape))
    frames = Frame(depth, D435, 0.001), Frame(metres, D435), Frame(depth * np.uint16(4), D435, 0.00025)
    rest = hover_inputs(policy.camera, policy.hidden_size, 1)[1:]
    first, *others = (policy.act(in_metres(resample(frame, policy.camera)), *rest)[0] for frame in frames)
    assert all(np.array_equal(first, other) for other in others)


def test_a_return_nearer_than_the_policy_knows_is_an_obstacle_and_not_free_space():
    assert resample(Frame(np.full((480, 848), 0.1), D435), CAMERA).max() == 250


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (Frame(np.ones((480, 848), np.uint16), D435), "needs its scale"),
        (Frame(np.ones((480, 848)), D435, 0.0), "needs its scale"),
        (Frame(np.ones((480, 640)), Intrinsics.of(Camera(640, 480, 75))), "too narrow.* 75.0 degrees wide"),
        (Frame(np.ones((300, 848)), replace(D435, cy=150)), "too narrow.* high"),
        (Frame(np.ones((480, 848)), replace(D435, cx=200)), "too narrow"),
        (Frame(np.ones((480, 848)), replace(D435, fx=math.nan)), "intrinsics"),
        (Frame(np.ones((480, 848, 3)), D435), "rows, columns"),
        (np.ones((480, 848)), "must return a Frame"),
    ],
)
def test_a_frame_that_cannot_be_flown_on_is_refused(frame, message):
    with pytest.raises(InputError, match=message):
        resample(frame, CAMERA)


@pytest.mark.parametrize(
    ("depth", "age", "problem"),
    [(2.0, 0, None), (2.0, 0.4, "400 ms old"), (2000.0, 0, "blank"), (math.nan, 0, "blank")],
)
def test_old_frames_and_millimetres_taken_for_metres_are_not_flown_on(depth, age, problem):
    eye = Eye(CAMERA, lambda: 5.0)
    eye.put(Frame(np.full((480, 848), depth), D435, age=age))
    eye.update()
    assert problem in eye.problem(5.0) if problem else eye.problem(5.0) is None


def wall(distance):
    return np.full((72, 128), 1000 * distance * (distance >= 0.25), np.uint16)


@pytest.mark.parametrize("step", [0.02, 0.15, 0.3])
@pytest.mark.parametrize("heading", [0, 2.0])
def test_a_wall_stays_in_the_blind_zone_even_after_a_look_away(step, heading):
    blind, ahead, facing = (
        BlindZone(CAMERA),
        np.array([math.cos(heading), math.sin(heading), 0]),
        yaw_quaternion(heading),
    )
    for distance in np.arange(1.5, 0.149, -step):
        seen = blind.fill(wall(distance), -distance * ahead, facing).astype(int)
        assert seen.min() > 0 and np.abs(seen / 1000 - max(distance, 0.25)).max() < 0.002
    for _ in range(100):
        blind.fill(wall(5), -distance * ahead, yaw_quaternion(heading + math.pi))
    assert blind.fill(wall(0), -distance * ahead, facing) == pytest.approx(seen, abs=1)


def test_what_was_near_is_forgotten_once_seen_through_or_left_behind_and_sky_stays_free():
    level, here, pole = yaw_quaternion(0), np.zeros(3), wall(0)
    pole[:, 56:72] = 400
    for then, where in ((wall(6), here), (wall(0), np.array([-1.0, 0, 0]))):
        blind = BlindZone(CAMERA)
        blind.fill(pole, here, level)
        for _ in range(50):
            assert np.abs(blind.fill(wall(0), here, level).astype(int) - pole).max() <= 1
        blind.fill(then, where, level)
        assert not blind.fill(wall(0), here, level).any()


class SoftwareCamera:
    """librealsense's software device, as a D435 with a scale of a quarter of a millimetre."""

    def __init__(self):
        self.device, lens, stream = rs.software_device(), rs.intrinsics(), rs.video_stream()
        lens.width, lens.height, lens.fx, lens.fy, lens.ppx, lens.ppy = 848, 480, D435.fx, D435.fy, D435.cx, D435.cy
        stream.type, stream.fmt, stream.intrinsics, stream.bpp = rs.stream.depth, rs.format.z16, lens, 2
        stream.width, stream.height, stream.fps = 848, 480, 30
        self.sensor = self.device.add_sensor("Stereo Module")
        self.profile = self.sensor.add_video_stream(stream, True)
        self.sensor.add_read_only_option(rs.option.depth_units, 0.00025)

    def show(self, depth, number):
        frame = rs.software_video_frame()
        frame.pixels, frame.bpp, frame.stride, frame.depth_units = depth, 2, 2 * 848, 0.00025
        frame.timestamp, frame.frame_number, frame.domain = 33.0 * number, number, rs.timestamp_domain.hardware_clock
        frame.profile = self.profile.as_video_stream_profile()
        self.sensor.on_video_frame(frame)


def test_a_realsense_frame_brings_its_own_scale_and_intrinsics():
    camera, queue, depth = SoftwareCamera(), rs.frame_queue(4), room(np.random.default_rng(1)) * np.uint16(4)
    camera.sensor.open(camera.profile)
    camera.sensor.start(queue)
    camera.show(depth, 1)
    frame = frame_of(queue.wait_for_frame(30_000).as_depth_frame())
    camera.sensor.stop()
    camera.sensor.close()
    assert frame.scale == pytest.approx(0.00025) and frame.intrinsics.cx == pytest.approx(D435.cx) and frame.age == 0
    assert np.array_equal(resample(frame, CAMERA), resample(Frame(depth // 4, D435, 0.001), CAMERA))


def test_a_realsense_recording_plays_through_the_pipeline(tmp_path):
    camera, depth, path = SoftwareCamera(), room(np.random.default_rng(1)), str(tmp_path / "taken.db3")
    recorder = rs.recorder(path, camera.device)
    camera.sensor.open(camera.profile)
    camera.sensor.start(rs.frame_queue(9))
    for number in range(1, 9):
        camera.show(depth, number)
        time.sleep(0.03)
    camera.sensor.stop()
    camera.sensor.close()
    del recorder
    source = open_source(path, Vehicle())
    frame = source.read()
    source.close()
    assert np.array_equal(frame.depth, depth) and (frame.scale, frame.intrinsics.fy) == pytest.approx(
        (0.00025, D435.fy)
    )


def test_a_users_class_is_found_beside_the_user(tmp_path, monkeypatch):
    (tmp_path / "my_camera.py").write_text("class Lidar:\n    def read(self):\n        return 7\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    assert open_source("my_camera:Lidar", Vehicle()).read() == 7


@pytest.mark.parametrize("name", ["kinect", "sim:host:port", "no_such:Camera", "builtins:dict", "missing.bag"])
def test_a_bad_source_is_named(name):
    with pytest.raises(InputError, match=name):
        open_source(name, Vehicle())
