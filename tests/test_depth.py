import math
from dataclasses import replace

import numpy as np
import pytest
import trimesh
import warp as wp
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

from clearnav.camera import Camera
from clearnav.evaluate.speed import RayCaster
from clearnav.evaluate.suites import static
from clearnav.sim.bank import SceneBank
from clearnav.sim.depth import DepthCamera
from clearnav.world.scene import UPRIGHT, Mesh, Motion, Scene, box, cylinder, instance, rotation, sphere
from clearnav.world.solids import distances
from tests.support import HOVER, VOID, random_scene, rngs, scene_as_trimesh, simulate

ODD = Camera(width=33, height=19, hfov_deg=90)
CENTRE = (9, 16)


def render(scene, device, eye=(0, 0, 0), turn=UPRIGHT, camera=ODD, time=0.0, **options):
    view = DepthCamera(camera, SceneBank.of([scene], device), 1, **options)
    view.views.assign(np.array([((*eye, *turn), 0, time)], view.views.numpy().dtype))
    view.render()
    return view.depth.numpy()[0, 0]


def alone(*shapes):
    return replace(VOID, shapes=shapes)


def trimesh_depth(mesh, eye, turn, camera):
    focal = camera.width / 2 / math.tan(math.radians(camera.hfov_deg / 2))
    rows, columns = np.indices((camera.height, camera.width)).reshape(2, -1) + 0.5
    rays = np.stack([np.ones_like(rows), (camera.width / 2 - columns) / focal, (camera.height / 2 - rows) / focal], 1)
    points, hit, _ = mesh.ray.intersects_location(np.tile(eye, (len(rays), 1)), turn.apply(rays))
    depth = np.full(len(rays), np.inf)
    np.minimum.at(depth, hit, (points - eye) @ turn.apply([1, 0, 0]))
    return np.where((depth < camera.near) | (depth > camera.far), 0, depth).reshape(camera.height, camera.width)


@settings(max_examples=8)
@given(rngs)
def test_depth_agrees_with_trimesh(device, rng):
    scene, turn = random_scene(rng), Rotation.random(random_state=rng)
    eyes = rng.uniform((-5, -5, 0.3), (5, 5, 4.7), (50, 3))
    eye = eyes[distances(scene.shapes, eyes).min(0) > 0.05][0]
    camera = Camera(width=int(rng.integers(15, 36)), height=18, hfov_deg=rng.uniform(60, 120), far=9)
    error = np.abs(
        render(scene, device, eye, turn.as_quat(), camera) - trimesh_depth(scene_as_trimesh(scene), eye, turn, camera)
    )
    # Only a ray that grazes a tessellated outline may differ.
    assert np.mean(error > 0.02) < 0.01
    assert np.median(error) < 2e-3


@pytest.mark.parametrize(
    ("shape", "depth"),
    [
        (sphere((5, 0, 0), 1.5), 3.5),
        (box((5, 0, 0), (2, 2, 2), rotation(math.pi / 4)), 5 - math.sqrt(2)),
        (cylinder((5, 0, 0), 0.5, 4), 4.5),
        (cylinder((5, 0, 0), 0.5, 4, rotation(0, math.pi / 2)), 3),
        (instance(Mesh([(2, -1, -1), (2, 1, -1), (2, 0, 1)], [(0, 1, 2)]), scale=2), 4),
        (sphere((-5, 0, 0), 1.5), 0),
        (sphere((0, 0, 0), 1.5), 0),
    ],
)
def test_the_optical_axis_hits_where_geometry_says(device, shape, depth):
    assert render(alone(shape), device)[CENTRE] == pytest.approx(depth, abs=1e-4)


def test_depth_is_along_the_axis_with_row_0_up_and_column_0_left(device):
    image = render(alone(box((5.5, 0, 0), (1, 40, 40)), sphere((3, 2, 1), 0.5)), device)
    assert image[:, 16:] == pytest.approx(5) and image[10:] == pytest.approx(5)
    assert image[:9, :16].min() < 3


@pytest.mark.parametrize(("gap", "depth"), [(0.2, 0), (0.3, 0.3), (19.5, 19.5), (20.5, 0)])
def test_surfaces_out_of_range_give_no_return_and_still_hide_what_is_behind(device, gap, depth):
    walls = (box((at + 0.05, 0, 0), (0.1, 99, 99)) for at in (gap, gap + 1))
    assert render(alone(*walls), device) == pytest.approx(depth, abs=1e-3)


def test_open_sky_gives_no_return_above_the_ground(device):
    image = render(Scene(walls=False, ceiling=False), device, eye=(0, 0, 1))
    assert not image[:10].any()
    assert image[-1] == pytest.approx(16.5 / 9)


@pytest.mark.parametrize("subdivisions", [3, 7], ids=["rasterised", "by ray queries"])
def test_a_fine_mesh_looks_like_the_sphere_that_it_approximates(device, subdivisions):
    ball = trimesh.creation.icosphere(subdivisions)
    post = cylinder((1.5, 0.3, 0), 0.1, 9)
    meshed = render(alone(post, instance(Mesh(ball.vertices, ball.faces), (4, 0.5, 0.2), 1.0, 2.0)), device)
    exact = render(alone(post, sphere((4, 0.5, 0.2), 2.0)), device)
    assert np.count_nonzero(exact) > 200
    assert np.mean(np.abs(meshed - exact) > 0.05) < 0.015


@given(rngs)
def test_a_moving_shape_looks_like_a_still_one_where_it_has_got_to(device, rng):
    motion = Motion(*(tuple(rng.normal(0, 0.3, 3)) for _ in range(3)), rate=1.3, spin=0.7)
    offset = np.array([2, math.sin(2.6), math.cos(2.6) - 1]) @ [motion.velocity, motion.sine, motion.cosine]
    wedge = Mesh([(-1, -1, -1), (1, 1, -1), (0, 0, 1)], [(0, 1, 2)])
    moving = alone(box((5, -2, 0), (1, 2, 3), motion=motion), instance(wedge, (4, 1, 0), motion=motion))
    moved = alone(
        box(offset + np.array([5, -2, 0]), (1, 2, 3), rotation(1.4)), instance(wedge, offset + np.array([4, 1, 0]), 1.4)
    )
    assert render(moving, device, time=2.0) == pytest.approx(render(moved, device), abs=1e-3)


@given(rngs)
def test_drawing_a_row_at_a_time_as_cuda_does_gives_the_same_image(device, rng):
    scene, turn = random_scene(rng), Rotation.random(random_state=rng).as_quat()
    whole, rows = (render(scene, device, (0, 0, 2), turn, band=band) for band in (ODD.height, 1))
    assert rows == pytest.approx(whole, abs=2e-3)


def test_the_camera_sits_where_it_is_mounted(device):
    camera = replace(ODD, position=(0.3, 0, 0.2), pitch_up_deg=30)
    wall = alone(box((0, 4.5, 0), (99, 1, 99)))
    sim = simulate([HOVER], wall, device, camera=camera, heading=math.pi / 2)
    sim.look(1)
    image = sim.camera.depth.numpy()[0, 0]
    assert image[CENTRE] == pytest.approx(3.7 / math.cos(math.radians(30)), abs=1e-3)
    assert image[0, 16] > image[-1, 16]


def test_the_benchmark_baseline_draws_the_same_image_up_to_the_spheres_tessellation(device):
    cubes = next(scenario for scenario in static() if scenario.name == "pure_cubes")
    (course,), plan = cubes.build(0, 8)
    camera = DepthCamera(Camera(), SceneBank.of([course.scene], device), 8)
    views = [((*flight["start_w"], *rotation(flight["heading"], 0.2, -0.3)), 0, 0) for flight in plan]
    camera.views.assign(np.array(views, camera.views.numpy().dtype))
    baseline = RayCaster(camera, [course.scene])
    camera.render(), baseline.render(), wp.synchronize()
    assert np.mean(np.abs(camera.depth.numpy() - baseline.depth.numpy()) > 1e-3) < 2e-4
