"""The task in real Isaac Lab, on Newton with the Warp renderer."""

import math

import numpy as np
import pytest
import torch
from isaaclab.app.sim_launcher import validate_launch

from clearnav.camera import Camera
from clearnav.frames import GRAVITY
from clearnav.learn.config import Objective
from clearnav.sim.flight import Outcome
from clearnav.vehicle import Vehicle
from clearnav.world import props
from clearnav.world.course import Course
from clearnav.world.scene import Motion, Scene, box, cylinder, instance, rotation, sphere
from clearnav_tasks import validate
from clearnav_tasks.config import backend_of
from clearnav_tasks.mission import Mission
from tests.support import HOVER, QUIET, flights, simulate

HZ, QUAD = 20, Vehicle()
CAMERA = Camera(width=64, height=36, position=(0.1, 0.02, 0.05), pitch_up_deg=10)
ARCH = props.meshes()[-1]
CLUTTER = Scene(
    (
        box((5, 3, 2), (1, 2, 3), rotation(0.4, 0.2, -0.3)),
        sphere((5, -1, 2.5), 1),
        cylinder((3, 4, 2), 0.3, 5, rotation(0, 0.3)),
        instance(props.meshes()[0], (6, 6, 0), 1.0),
        instance(ARCH, (-8, -8, 0)),
        box((4, 2, 1), (0.5, 1, 1), motion=Motion(velocity=(0, -0.5, 0.3), spin=0.8)),
    )
)
YARD = Scene((sphere((-3, 0, 30), 0.5, Motion(velocity=(3, 0, 0))),), walls=False, ceiling=False)
STARTS = {
    "free": {"slot": 0, "start_w": (0, 0, 2.5), "heading": 0.3, "drag": 0.2, "delay": 0.02, "wind_w": (1, 2, 0)},
    "high": {"slot": 1, "start_w": (0, 9, 30), "heading": -2.0},
    "at a wall": {"slot": 0, "start_w": (12, 0, 2), "velocity_w": (5, 0, 0)},
    "through an arch": {"slot": 0, "start_w": (-8, -10, 1), "velocity_w": (0, 3, 0)},
    "into an arch": {"slot": 0, "start_w": (-8, -10, 2 * ARCH.half[2] - 0.2), "velocity_w": (0, 3, 0)},
    "in a mover's way": {"slot": 1, "start_w": (0, 0, 30)},
}
FREE, HIGH, WALL = range(3)
MANOEUVRE = [(3 * math.sin(t / 3), 4 * math.cos(t / 4), GRAVITY + math.sin(t / 2), 0.04 * t) for t in range(26)]


@pytest.fixture(scope="module")
def world(device):
    plan = np.concatenate([flights(**fields) for fields in STARTS.values()])
    courses = [Course(scene, (0, 0, 0), np.zeros((0, 3)), np.zeros(0)) for scene in (CLUTTER, YARD)]
    mission = Mission(courses, np.stack([plan, plan], 1), CAMERA, HZ, QUAD, QUIET, objective=Objective())
    config = validate.configure(device, "newton_mjwarp", "newton_renderer")
    with validate.launched(config), validate.make(config, mission) as env:
        yield env


@pytest.fixture
def env(world):
    world.reset()
    return world


def step(env, action):
    return env.step(torch.tensor([action] * env.num_envs, dtype=torch.float32))


def body(env, vehicle):
    return env.flying.fleet.body.numpy()[0, vehicle].copy()


def our_image(env, vehicle):
    env.flying.look(0)
    return env.flying.camera.depth.numpy()[vehicle, 0].copy()


def test_it_hovers(env):
    for _ in range(HZ):
        step(env, HOVER)
    assert body(env, HIGH)["pos_w"] == pytest.approx((0, 9, 30), abs=2e-3)


def test_it_falls_freely_but_for_its_idling_rotors(env):
    speeds = [step(env, (0, 0, 0, 0)) and body(env, HIGH)["vel_w"][2] for _ in range(HZ)]
    assert (speeds[-1] - speeds[9]) / 0.5 == pytest.approx(-GRAVITY + 4 * QUAD.idle_thrust / QUAD.mass, abs=5e-3)


@pytest.mark.parametrize("axis", range(3))
def test_a_torque_step_turns_it_as_its_inertia_says(env, axis):
    torque_b, vehicle = torch.zeros(env.num_envs, 1, 3, device=env.device), env.scene["vehicle"]
    torque_b[..., axis] = 0.05
    for _ in range(20):
        vehicle.permanent_wrench_composer.set_forces_and_torques_index(0 * torque_b, torque_b)
        env.scene.write_data_to_sim()
        env.sim.step(render=False)
        env.scene.update(env.physics_dt)
    expected = np.eye(3)[axis] * 0.05 * 20 * env.physics_dt / QUAD.inertia[axis]
    assert vehicle.data.root_com_ang_vel_b.torch[HIGH].tolist() == pytest.approx(expected, abs=5e-3)


def test_the_two_rigid_bodies_agree_on_a_manoeuvre(env):
    for action in MANOEUVRE:
        seen, *_ = step(env, action)
    light = simulate(MANOEUVRE, hz=HZ, vehicle=QUAD, **STARTS["free"]).fleet
    assert np.linalg.norm(body(env, FREE)["pos_w"] - STARTS["free"]["start_w"]) > 0.5
    assert body(env, FREE)["pos_w"] == pytest.approx(light.body.numpy()["pos_w"][-1, 0], abs=0.01)
    assert seen["state"][FREE].tolist() == pytest.approx(light.state.numpy()[-1, 0], abs=0.02)


def test_its_depth_agrees_with_ours_pixel_for_pixel_from_a_tilted_and_yawed_pose(env):
    for _ in range(10):
        seen, *_ = step(env, (2, -2.5, GRAVITY, 0.3))
    assert np.abs(seen["state"][FREE, 1:4].cpu().numpy()).min() > 0.05
    theirs, ours = seen["policy"][FREE, 0].cpu().numpy(), our_image(env, FREE)
    assert np.mean((ours > 0) & (ours < 6)) > 0.15
    # Isaac Lab's spheres and cylinders are tessellated, so the pixels on their outlines may differ.
    assert np.mean(np.abs(theirs - ours) > 0.03) < 0.005
    assert np.median(np.abs(theirs - ours)) < 1e-3


def test_a_contact_is_a_collision_with_walls_meshes_and_movers_alike(env):
    ended, cost = {}, 0.0
    for count in range(1, 25):
        _, reward, terminated, _, extras = step(env, HOVER)
        for vehicle in terminated.nonzero()[:, 0].tolist():
            assert extras["outcome"][vehicle] == Outcome.COLLISION
            ended.setdefault(list(STARTS)[vehicle], count)
        cost = max(cost, -float(reward[WALL]))
    assert ended.keys() == {"at a wall", "into an arch", "in a mover's way"}
    for name, count in ended.items():
        scene = (CLUTTER, YARD)[STARTS[name]["slot"]]
        exact = simulate([HOVER] * 24, scene, hz=HZ, **STARTS[name] | {"slot": 0}).fleet.ended.numpy()[0]
        assert exact["outcome"] == Outcome.COLLISION and count == pytest.approx(exact["age"], abs=1)
    assert cost > env.cfg.crash_cost


def test_the_first_frame_after_a_reset_is_fresh(env):
    before = seen = env.obs_buf
    first, ended = seen["policy"][WALL].clone(), [False] * env.num_envs
    while not ended[WALL]:
        before, (seen, _, ended, _, _) = seen, step(env, HOVER)
    assert not torch.allclose(before["policy"][WALL], first, atol=0.5)
    assert torch.allclose(seen["policy"][WALL], first, atol=1e-3)
    assert first[0].cpu().numpy() == pytest.approx(our_image(env, WALL), abs=5e-3)


@pytest.mark.parametrize("physics", ["isaacsim_physx", "newton_mjwarp"])
def test_the_rtx_presets_resolve_and_pass_the_launch_check(physics):
    config = validate.configure("cuda:0", physics, "isaacsim_rtx")
    scan, needs_isaac_sim = validate_launch(config)
    assert scan.has_kit_camera and needs_isaac_sim
    assert backend_of(config) == {"physics": physics, "renderer": "isaacsim_rtx"}


def test_each_flight_goes_to_one_vehicle_and_a_moving_scene_keeps_its_own():
    plan = flights(12, slot=np.repeat([0, 1, 2], 4), speed=np.linspace(1, 9, 12))
    shares = validate.share_out(plan, [False, True, False], 24)
    assert sorted(number for share in shares for number in share) == list(range(12))
    assert [4, 5, 6, 7] in shares and [0] in shares
