"""Collisions whose causes are known."""

from types import SimpleNamespace

import numpy as np
import pytest
import trimesh

from clearnav.camera import Camera
from clearnav.evaluate.flights import fly, prepare, witnessed
from clearnav.evaluate.score import failure
from clearnav.evaluate.witness import Witness
from clearnav.world.scene import Mesh, Motion, Scene, box, instance, sphere
from tests.support import HOVER, flights

AHEAD = sphere((6, 0, 2), 0.5)


def coast(shapes, velocity, heading=0.0, device="cpu"):
    """The record of a level vehicle that keeps its velocity from (0, 0, 2)."""

    def act(depth, state, goal, hidden):
        return np.array([HOVER]), hidden

    policy = SimpleNamespace(name="", camera=Camera(), control_hz=20, hidden_size=1, act=act)
    plan = flights(start_w=(0, 0, 2), velocity_w=velocity, heading=heading, time_limit=8)
    sim = prepare(policy, [SimpleNamespace(scene=Scene(tuple(shapes)))], plan, device)
    witness = Witness(sim, policy.camera)
    for _ in fly(policy, sim):
        witness.note()
    return witnessed(witness, np.arange(1))[0]


@pytest.mark.parametrize(("degrees", "seen"), [(0, True), (-30, True), (120, False), (180, False)])
def test_an_obstacle_is_seen_only_by_a_vehicle_that_faces_it(degrees, seen, device):
    record = coast([AHEAD], (3, 0, 0), np.radians(degrees), device)
    end = failure(record)
    assert (end["struck"], end["in_view"], end["blind"], end["speed"]) == ("fixture", seen, not seen, 3)
    angles = (end["heading_error_deg"], end["last_second_heading_error_deg"], np.degrees(record["heading_error"]))
    assert angles == pytest.approx([abs(degrees)] * 3, abs=0.2)
    assert record["blind_share"] == (not seen) and record["contact_w"] == pytest.approx((5.5, 0, 2), abs=0.01)


def test_what_a_fixture_hides_is_not_in_view():
    mover, screen = sphere((4, -3, 2), 0.2, Motion((0, 1.5, 0))), box((2, -0.8, 2), (3.4, 0.9, 4))
    open_view, hidden = (failure(coast(shapes, (2, 0, 0))) for shapes in ([mover], [mover, screen]))
    assert open_view["struck"] == hidden["struck"] == "mover" and open_view["seconds"] == hidden["seconds"]
    assert open_view["in_view_pct"] == 100 and hidden["in_view_pct"] < 50


def test_a_mover_from_behind_strikes_a_hovering_vehicle_unseen():
    end = failure(coast([AHEAD, sphere((-3, 0, 2), 0.5, Motion((2, 0, 0)))], (0, 0, 0)))
    assert (end["struck"], end["in_view"], end["blind"], end["heading_error_deg"]) == ("mover", False, False, None)


@pytest.mark.parametrize(
    ("velocity", "struck", "seen"),
    [((-1, 0, 2), "ceiling", 0), ((3, 0, -0.8), "floor", 100), ((0, 4, 0), "wall", 15)],
)
def test_the_enclosure_counts_only_near_where_it_is_struck(velocity, struck, seen):
    end = failure(coast([], velocity))
    assert (end["struck"], end["in_view_pct"]) == (struck, pytest.approx(seen, abs=10))


def test_so_does_a_scan_which_is_always_in_view():
    room = trimesh.creation.box(bounds=[(-3, -3, 0.5), (3, 3, 4)])
    scan = instance(Mesh(room.vertices, room.faces))
    assert [failure(coast([scan], (speed, 0, 0)))["in_view"] for speed in (2, -2)] == [True, False]
