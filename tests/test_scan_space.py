"""What is made of a scan: its inside, its simplified surface, and the flights drawn in it."""

from itertools import pairwise

import numpy as np
import pytest
import trimesh
from hypothesis import given, settings
from scipy.spatial.transform import Rotation

from clearnav.errors import InputError
from clearnav.world.course import Purpose
from clearnav.world.scan.courses import Courses
from clearnav.world.scan.sample import sample_room
from clearnav.world.scan.simplify import simplify
from clearnav.world.scene import Mesh, instance
from clearnav.world.solids import FAR, distances
from tests.rooms import block, fine, ground, joined, places, saved, scan_of, wall, without
from tests.support import rngs
from tests.test_route import follow

OUTLINE = [(0, 0), (10, 0), (10, 4), (5, 4), (5, 9), (0, 9), (0, 0)]
CUPBOARD = (0.3, 0.3, 0), (2.3, 2.3, 2.2)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("rooms")


@pytest.fixture(scope="module")
def ruin():
    """An L-shaped room without a ceiling, on wider ground, with holes, a topless cupboard and floaters."""
    walls = fine(joined(*(wall(a, b) for a, b in pairwise(OUTLINE))), 0.5)
    walls = without(without(walls, (6.5, 3.9, -1), (8, 4.1, 9)), (-1, 5, 0.7), (1, 6.8, 2.4))
    floor = without(fine(ground((-3, -2), (13, 12)), 0.6), (2, 5, -1), (3.5, 6.5, 1))
    cupboard = without(block(*CUPBOARD), (-9, -9, 2.1), (9, 9, 9))
    floaters = [block(at, np.add(at, 0.2)) for at in ((400, 3, 2), (4, 4, -5), (3, 3, 9), (-30, -40, 1))]
    return joined(walls, floor, cupboard, *floaters)


def in_ruin(points, margin):
    x, y = points[:, 0], points[:, 1]
    return (x > margin) & (y > margin) & (((x < 10 - margin) & (y < 4)) | ((x < 5) & (y < 9 - margin)))


@settings(max_examples=4)
@given(rngs)
def test_flights_keep_inside_a_ruin_however_it_lies(ruin, folder, rng):
    turn, shift = Rotation.from_euler("z", rng.uniform(0, 7)), rng.uniform(-1, 1, 3) * (1e6, 5e6, 300)
    faces = np.where(rng.random((len(ruin.faces), 1)) < 0.5, ruin.faces, ruin.faces[:, ::-1])
    vertices = turn.apply(ruin.vertices + rng.normal(0, 0.01, ruin.vertices.shape)) + shift
    scan = scan_of(saved(folder / "ruin.obj", trimesh.Trimesh(vertices, faces, process=False)))
    assert scan.survey.offset[2] == pytest.approx(shift[2], abs=0.02) and scan.scene.high[2] < 3.11

    drawn = turn.apply(places(scan) - shift, inverse=True)
    assert in_ruin(drawn, 0.2).all() and drawn[:, 2].min() > 0.75 and drawn[:, 2].max() < 2.05
    assert (drawn[:, :2].max(1) > 2.3).all(), "in the cupboard"
    assert drawn[:, 0].max() > 9 and drawn[:, 1].max() > 8
    # Nowhere that a vehicle can get to is outside, though the holes are wide enough for it.
    course = Courses(scan, 0.25, Purpose.TRAINING).draw(rng, 8)
    reached = turn.apply(course.route.open_nodes(0) + scan.survey.offset - shift, inverse=True)
    assert in_ruin(reached, -0.1).mean() > 0.998
    through = turn.apply(np.linspace((7.25, 3, 1.5), (7.25, 5, 1.5), 50)) + shift - scan.survey.offset
    assert distances(scan.scene.shapes, through).min() < 0.03


def test_a_room_of_slabs_has_its_floor_on_top_of_the_lowest(folder):
    sides = [block(low, high) for low, high in (((-1, 0, 0), (0, 6, 3)), ((8, 0, 0), (9, 6, 3)))]
    ends = [block((-1, y, 0), (9, y + 0.2, 3)) for y in (-0.2, 6)]
    slabs = [block((-1, 0, z), (9, 6, z + 0.2)) for z in (-0.2, 3)]
    scan = scan_of(saved(folder / "slabs.stl", joined(*sides, *ends, *slabs)))
    assert scan.survey.offset[2] == 0
    assert places(scan).min(0) == pytest.approx((0.6, 0.6, 0.8), abs=0.16)
    assert places(scan).max(0) == pytest.approx((7.4, 5.4, 2.0), abs=0.16)


@pytest.mark.parametrize("floor", [[], [ground((-1, -1), (14, 14))]], ids=["floorless", "floored"])
def test_pillars_in_the_open_are_not_taken_for_walls(floor, folder):
    pillars = [block((x, y, 0), (x + 0.4, y + 0.4, 3)) for x in range(0, 13, 2) for y in range(0, 13, 2)]
    scan = scan_of(saved(folder / "pillars.ply", joined(*floor, *pillars)))
    assert scan.survey.inside.mean() > 0.9 and np.ptp(places(scan), axis=0)[:2].min() > 10


def test_a_crate_on_open_ground_is_not_taken_for_a_room(folder):
    drawn = places(scan_of(saved(folder / "yard.ply", joined(ground((0, 0), (11, 11)), block((4, 4, 0), (7, 7, 2.4))))))
    assert np.abs(drawn[:, :2] - 5.5).max(1).min() > 1.9


def test_heights_follow_sloping_ground(folder):
    slope = fine(ground((0, 0), (20, 10)), 1.0)
    slope.vertices[:, 2] = 0.05 * slope.vertices[:, 0]
    drawn = places(scan_of(saved(folder / "slope.ply", slope)))
    above = drawn[:, 2] - 0.05 * drawn[:, 0]
    assert above.min() > 0.6 and above.max() < 2.15 and np.ptp(drawn[:, 0]) > 17


def test_floor_and_ceiling_choose_a_storey(folder):
    saved(folder / "house.ply", joined(block((0, 0, 0), (8, 6, 2.8)), block((0, 0, 3), (8, 6, 5.8))))
    (folder / "upstairs.toml").write_text("scan = 'house.ply'\nfloor_m = 3\nceiling_m = 5.8")
    assert places(scan_of(folder / "house.ply"))[:, 2].max() < 2.01
    assert places(scan_of(folder / "upstairs.toml"))[:, 2].min() > 3.79


def test_a_point_cloud_gets_whole_walls_keeps_a_cable_and_loses_its_strays(folder):
    rng, room = np.random.default_rng(0), joined(block((0, 0, 0), (6, 4, 2.6)), block((4, 0, 0), (6, 2, 2.2)))
    cable, stray = np.linspace((2, 0, 1.5), (2, 4, 1.5), 150), (1, 2, 1.5)
    surface = trimesh.sample.sample_surface(room, 50_000, seed=0)[0]
    points = np.vstack([surface, cable, stray, (90, 0, 0)])
    scan = scan_of(saved(folder / "cloud.ply", trimesh.PointCloud(points + rng.normal(0, 0.003, points.shape))))

    def gaps(points):
        return distances(scan.scene.shapes[:1], points - scan.survey.offset)[0]

    assert gaps(trimesh.sample.sample_surface(room, 3000, seed=1)[0]).max() < 0.1
    assert gaps(cable).max() < 0.05 and gaps(stray)[0] > 0.9
    drawn = places(scan)
    assert not ((drawn[:, 0] > 3.9) & (drawn[:, 1] < 2.1)).any()
    assert (gaps(drawn) - distances([instance(Mesh(room.vertices, room.faces))], drawn)[0]).max() < 0.06


@settings(max_examples=3)
@given(rngs)
def test_simplifying_keeps_every_surface_every_wire_and_every_opening(rng):
    shell = without(fine(block((0, 0, 0), (3, 2, 2)), 0.06), (-1, 0.6, 0.6), (0.1, 1.2, 1.2))
    shell.vertices += rng.normal(0, 0.004, shell.vertices.shape)
    ring = np.exp(2j * np.pi * np.arange(6) / 6)
    wires = []
    for y, radius in ((0.5, 0.002), (0.56, 0.002), (1.0, 0.006), (1.5, 0.025)):
        rings = [(x, y + radius * z.real, 1 + radius * z.imag) for x in np.linspace(1, 2, 100) for z in ring]
        first, side = np.divmod(np.arange(594), 6)
        quads = 6 * first[:, None] + np.stack([side, (side + 1) % 6, (side + 1) % 6 + 6, side + 6], 1)
        wires.append(trimesh.Trimesh(rings, quads))
    scan, turn = joined(shell, *wires), Rotation.random(random_state=rng)
    vertices, faces = simplify(turn.apply(scan.vertices).astype(np.float32), scan.faces.astype(np.int32))
    result = trimesh.Trimesh(turn.apply(vertices, inverse=True), faces, process=False)
    shape = instance(Mesh(result.vertices, faces))

    assert len(faces) < len(scan.faces) / 4
    assert distances([shape], scan.vertices).max() < 0.0301
    assert distances([shape], (0, 0.9, 0.9))[0, 0] > 0.2
    assert distances([instance(Mesh(scan.vertices, scan.faces))], result.triangles_center).max() < 0.0801
    for wire in wires:  # what a camera sees of it goes with its area
        own = (np.abs(result.triangles_center - wire.centroid) < wire.extents / 2 + 0.01).all(1)
        assert result.area_faces[own].sum() > 0.7 * wire.area
    rays = Rotation.random(150, random_state=rng).apply((1, 0, 0))
    rays[:, 0] = np.abs(rays[:, 0])
    assert result.ray.intersects_any(np.tile((0.5, 1, 1.5), (150, 1)), rays).all()


@pytest.fixture(scope="module")
def lab(folder):
    return saved(folder / "lab.ply", sample_room())


@settings(max_examples=3)
@given(rngs)
def test_drawn_starts_are_clear_far_from_their_goal_and_routed_to_it(lab, rng):
    course = Courses(scan_of(lab), 0.3, Purpose.TRAINING).draw(rng, 16)
    assert distances(course.scene.shapes, [*course.starts_w, course.goal_w]).min() > 0.649
    assert np.linalg.norm(course.starts_w - course.goal_w, axis=1).min() >= 1.5
    assert (
        distances(course.scene.shapes, follow(course.scene, course.route, course.starts_w, course.goal_w)).min() > 0.25
    )


def test_training_has_goals_of_its_own(lab):
    scan, goals = scan_of(lab), []
    for purpose in (Purpose.TRAINING, Purpose.SUITE):
        courses, rng = Courses(scan, 0.25, purpose), np.random.default_rng(0)
        goals.append({courses.draw(rng, 1).goal_w for _ in range(12)})
    assert min(map(len, goals)) > 8 and not goals[0] & goals[1]


def test_given_points_are_flown_as_given_and_the_other_end_is_drawn(lab):
    rng, start, goal = np.random.default_rng(0), (1.5, 1, 1.2), (7.5, 6.5, 1.5)
    scan = scan_of(lab, start=start, goal=goal)
    course = Courses(scan, 0.25).draw(rng, 2)
    assert np.array([*course.starts_w, course.goal_w]) + scan.survey.offset == pytest.approx(
        np.array([start, start, goal])
    )
    course = Courses(scan_of(lab, start=start), 0.25, Purpose.TRAINING).draw(rng, 1)
    assert np.linalg.norm(course.starts_w[0] - course.goal_w) >= 5 and course.route.arrival.min() < FAR


def test_a_long_given_flight_gets_the_time_that_it_needs(folder):
    hall = saved(folder / "hall.ply", block((0, 0, 0), (50, 3, 3)))
    assert Courses(scan_of(hall, start=(1, 1.5, 1.5), goal=(49, 1.5, 1.5)), 0.25).time_limit == pytest.approx(72, abs=2)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"goal": (3.4, 4, 1.5)}, r"the goal at \(3.4, 4, 1.5\) is inside a wall"),
        ({"goal": (10, 4, 1.5)}, "inside a wall"),
        ({"goal": (9.2, 7.2, 1)}, "sealed off"),
        ({"start": (2, 2, 1), "goal": (9.2, 7.2, 1)}, "sealed off.* from the first start"),
        ({"start": (2, 2, 0)}, "the start .* the floor"),
        ({"goal": (5000, 4000, 1500)}, "outside the scan"),
        ({"goal": (2, 2, float("nan"))}, "finite"),
    ],
)
def test_a_bad_start_or_goal_names_the_cause(given, cause, lab):
    with pytest.raises(InputError, match=cause):
        Courses(scan_of(lab, **given), 0.25)


def test_a_room_too_tight_for_the_vehicle_is_refused(folder):
    scan = scan_of(saved(folder / "closet.ply", block((0, 0, 0), (2.4, 2.4, 2.4))))
    with pytest.raises(InputError, match=r"no room to fly a vehicle of radius 0\.5 m"):
        Courses(scan, 0.5)
