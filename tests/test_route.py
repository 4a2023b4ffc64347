import numpy as np
import pytest
from hypothesis import given, settings

from clearnav.errors import InputError
from clearnav.sim.bank import SceneBank
from clearnav.sim.settings import Rules
from clearnav.sim.simulator import Simulator
from clearnav.world import generators
from clearnav.world.route import solve
from clearnav.world.scene import Mesh, Motion, Scene, box, instance
from clearnav.world.solids import FAR, distances
from tests.support import HOVER, QUIET, TINY_CAMERA, flights, rngs

GOAL = (4.0, 0.0, 2.0)
WALL = box((0, -4, 2.5), (0.05, 16, 6))
"""Between x < 0 and the goal, and open beyond y = 4."""


def room(*shapes):
    return Scene(shapes, (-8, -8, 0), (8, 8, 5))


def guidance(scene, route, points, goal=GOAL, look_ahead=0.0, device="cpu", **fields):
    bank = SceneBank.of([scene], device, [route])
    plan = flights(len(points), start_w=points, goal_w=goal, **fields)[:, None]
    sim = Simulator(bank, plan, TINY_CAMERA, 500, QUIET, Rules())
    sim.fleet.action.fill_(HOVER)
    sim.step(0)
    sim.guide(look_ahead)
    return sim.guidance


def follow(scene, route, points, goal):
    """The paths (steps, points, 3) down the field, until all are at the goal."""
    path = [np.array(points, float)]
    while (away := np.linalg.norm(path[-1] - goal, axis=1, keepdims=True)).max() > 0.3:
        assert len(path) < 500, "the route does not arrive"
        path.append(path[-1] + 0.15 * (away > 0.3) * guidance(scene, route, path[-1], goal).route_w.numpy()[0])
    return np.array(path)


def test_in_the_open_arrival_is_distance_and_the_route_is_straight(device):
    route = solve(room(), GOAL, 0.2, 0.3)
    nodes = route.open_nodes(0.89)[::97]
    offsets = GOAL - nodes
    lengths = np.linalg.norm(offsets, axis=1)
    arrival = route.arrival[tuple(np.round((nodes - route.origin) / 0.2).astype(int).T)]
    assert arrival == pytest.approx(lengths, abs=0.4)  # a first-order scheme is good to about two cells
    cosines = (guidance(room(), route, nodes, device=device).route_w.numpy()[0] * offsets).sum(1) / lengths
    assert cosines.min() > np.cos(np.radians(12))


@pytest.mark.parametrize("meshed", [False, True])
def test_the_route_goes_round_a_thin_wall(meshed):
    sheet = Mesh([(0, -12, -1), (0, 4, -1), (0, 4, 6), (0, -12, 6)], [(0, 1, 2), (0, 2, 3)])
    scene = room(instance(sheet) if meshed else WALL)
    path = follow(scene, solve(scene, GOAL, 0.4, 0.1), [(-4, 0, 2)], GOAL)[:, 0]
    assert path[np.argmax(path[:, 0] > 0), 1] > 4
    assert distances(scene.shapes, path).min() > 0.3
    assert 2 * np.hypot(4, 4) - 0.3 < 0.15 * len(path) < 2 * np.hypot(4, 5.2)


@pytest.mark.parametrize(("slowest", "through"), [(0.05, False), (0.9, True)])
def test_a_wave_that_slows_less_at_surfaces_takes_a_narrow_gap(slowest, through):
    scene = room(*(box((0, side * 1.5, 2.5), (2, 2, 6)) for side in (1, -1)))
    path = follow(scene, solve(scene, GOAL, 0.2, 0.3, slowest), [(-GOAL[0], *GOAL[1:])], GOAL)
    assert (np.abs(path[..., 1]).max() < 0.5) == through


def test_a_sealed_off_part_is_out_of_reach_but_a_moving_wall_seals_nothing():
    sealed = solve(room(box((0, 0, 2.5), (0.05, 20, 6))), GOAL, 0.4, 0.3)
    assert sealed.open_nodes(0)[:, 0].min() > 0
    passing = solve(room(box((0, 0, 2.5), (0.05, 20, 6), motion=Motion(velocity=(0, 1, 0)))), GOAL, 0.4, 0.3)
    assert passing.open_nodes(0)[:, 0].min() < -7


@pytest.mark.parametrize("goal", [(0, 0, 2), (50, 0, 2)])
def test_a_goal_in_a_wall_or_off_the_stage_is_reached_from_nowhere(goal):
    assert solve(room(box((0, 0, 2), (2, 2, 2))), goal, 0.4, 0.3).arrival.min() == FAR


def test_the_look_ahead_is_the_route_further_on_and_invalid_inside_geometry(device):
    scene = room(WALL, box((-4, -4, 2), (2, 2, 6)))
    route = solve(scene, GOAL, 0.25, 0.3)
    ahead = guidance(
        scene, route, [(-1, 5, 2), (-6.5, -4, 2)], GOAL, 0.5, device, velocity_w=(5, 0, 0)
    ).ahead_w.numpy()[0]
    assert ahead[0] == pytest.approx(guidance(scene, route, [(1.5, 5, 2)]).route_w.numpy()[0, 0], abs=0.02)
    assert not ahead[1].any()


def test_a_huge_grid_is_refused():
    with pytest.raises(InputError, match="larger cells"):
        solve(Scene(low=(-500, -500, 0), high=(500, 500, 50)), GOAL, 0.1, 0.3)


@pytest.mark.parametrize("generator", [generators.arena, *generators.FAMILIES.values()])
@settings(max_examples=3)
@given(rngs)
def test_every_training_start_is_clear_and_its_route_arrives(generator, rng):
    course = generators.draw_course(rng, generator, 16, 0.4, 0.3)
    assert distances(course.scene.shapes, [*course.starts_w, course.goal_w]).min(initial=9) > 0.79
    path = follow(course.scene, course.route, course.starts_w, course.goal_w)
    assert distances(course.scene.fixtures, path).min(initial=9) > 0.1
