from dataclasses import replace

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings, strategies

from clearnav.errors import InputError
from clearnav.sim.bank import SceneBank
from clearnav.sim.flight import Outcome
from clearnav.sim.settings import Rules
from clearnav.sim.simulator import Simulator
from clearnav.world.scene import Kind, Mesh, Motion, box, cylinder, instance, sphere
from clearnav.world.solids import distances
from tests.support import (
    HOVER,
    QUIET,
    TINY_CAMERA,
    VOID,
    as_trimesh,
    flights,
    random_scene,
    rngs,
    scene_as_trimesh,
    simulate,
)


def outcome(sim):
    return sim.fleet.status.numpy()[-1, 0]["outcome"]


@settings(max_examples=6)
@given(rngs)
def test_clearance_and_nearest_point_agree_with_trimesh(device, rng):
    scene, points = random_scene(rng), rng.uniform((-6, -5, 0.1), (6, 7, 4.9), (80, 3))
    solids = [as_trimesh(shape) for shape in scene.shapes if shape.kind != Kind.MESH]
    points = points[~np.any([solid.contains(points) for solid in solids], axis=0)]
    sim = Simulator(
        SceneBank.of([scene], device), flights(len(points), start_w=points)[:, None], TINY_CAMERA, 50, QUIET, Rules()
    )
    sim.fleet.action.fill_(HOVER)
    sim.step(0)
    whole = scene_as_trimesh(scene)
    distance = sim.verdict.clearance.numpy()[0] + QUIET.radius
    assert distance == pytest.approx(trimesh.proximity.closest_point(whole, points)[1], abs=3e-3)
    nearest = points + distance[:, None] * sim.verdict.toward_w.numpy()[0]
    assert trimesh.proximity.closest_point(whole, nearest)[1].max() < 3e-3


def test_distance_is_negative_inside_analytic_shapes():
    shapes = [sphere((0, 0, 0), 1), box((0, 0, 0), (4, 1, 6)), cylinder((0, 0, 0), 2, 1.2)]
    assert distances(shapes, (0.2, 0, 0.1))[:, 0] == pytest.approx([0.05**0.5 - 1, -0.5, -0.5])


@given(strategies.floats(3, 4), strategies.floats(-0.4, 0.4), strategies.sampled_from([5, 20, 50]))
def test_ten_metres_a_second_cannot_tunnel_through_a_pole(device, ahead, aside, hz):
    pole = replace(VOID, shapes=(cylinder((ahead, aside, 0), 0.01, 5),))
    ended = outcome(simulate([HOVER] * hz, pole, device, hz, velocity_w=(10, 0, 0)))
    if abs(abs(aside) - 0.26) > 1e-3:
        assert (ended == Outcome.COLLISION) == (abs(aside) < 0.26)


def test_nor_through_a_mesh_without_thickness(device):
    sheet = instance(Mesh([(3, -5, -5), (3, 5, -5), (3, 0, 5)], [(0, 1, 2)]))
    assert (
        outcome(simulate([HOVER] * 3, replace(VOID, shapes=(sheet,)), device, 5, velocity_w=(10, 0, 0)))
        == Outcome.COLLISION
    )


@pytest.mark.parametrize(("aside", "ended"), [(0.2, Outcome.COLLISION), (0.4, Outcome.FLYING)])
def test_nor_can_a_fast_obstacle_pass_through_a_hovering_vehicle(device, aside, ended):
    ball = sphere((-3, aside, 0), 0.05, Motion(velocity=(10, 0, 0)))
    assert outcome(simulate([HOVER] * 3, replace(VOID, shapes=(ball,)), device, 5)) == ended


@pytest.mark.parametrize(
    ("vertices", "faces"), [(np.eye(3), []), (np.eye(3), [(0, 1, 3)]), (np.full((3, 3), np.nan), [(0, 1, 2)])]
)
def test_a_broken_mesh_is_refused(vertices, faces):
    with pytest.raises(InputError, match="mesh"):
        Mesh(vertices, faces)
