"""The suites beside the static one."""

import hashlib

import numpy as np
import pytest

from clearnav.evaluate import suites
from clearnav.world.route import solve
from clearnav.world.scene import Kind, Motion, sphere
from clearnav.world.solids import FAR, distances, tracks

TIMES = np.linspace(0, 12, 601)


def courses_of(*names, apart=True):
    return {each.name: each.build(0, 16)[0] for name in names for each in suites.suite(name, apart)}


@pytest.fixture(scope="module")
def traffic():
    return courses_of("moving", "mixed", "crossing")


def deepest_overlap(scene):
    """Between any two spheres of which one moves."""
    balls = [shape for shape in scene.shapes if shape.kind == Kind.SPHERE]
    centres, radii = tracks(balls, TIMES), [ball.half[0] for ball in balls]
    pairs = [(a, b) for a in range(len(balls)) for b in range(a) if balls[a] in scene.movers]
    overlaps = (radii[a] + radii[b] - np.linalg.norm(centres[a] - centres[b], axis=1).min() for a, b in pairs)
    return max(overlaps, default=0)


def test_a_shuttle_turns_round_at_its_ends():
    shuttle = sphere((0, 0, 0), 1, Motion((2, 0, 0), shuttle=(1, 2)))
    assert tracks([shuttle], range(8))[0, :, 0].tolist() == [0, 2, 4, 2, 0, -2, 0, 2]


def test_the_suites_have_the_papers_sizes(traffic):
    assert [len(suites.suite(name)) for name in ("matched", "moving", "mixed", "crossing")] == [4, 11, 5, 5]
    sizes = {name: (len(each[0].scene.fixtures), len(each[0].scene.movers)) for name, each in traffic.items()}
    assert [sizes[name] for name in ("swarm_fast", "static_drift", "dense_mixed")] == [(0, 18), (6, 8), (12, 12)]
    assert set(suites.moving()[0].build(0, 8)[1]["time_limit"]) == {12}


def test_matched_flies_the_static_scenes_at_its_own_speeds():
    (own, flights), (static, _) = suites.matched()[0].build(0, 32), suites.static()[0].build(0, 32)
    assert [course.scene for course in own] == [course.scene for course in static]
    assert flights["speed"].min() >= 2 and flights["speed"].max() <= 4


def test_movers_keep_apart_unless_allowed_to_overlap(traffic):
    assert max(deepest_overlap(course.scene) for each in traffic.values() for course in each) < 0.05
    free = courses_of("moving", apart=False)
    assert max(deepest_overlap(course.scene) for each in free.values() for course in each) > 0.5


def test_movers_stay_where_flights_go_and_spare_the_starts_at_first(traffic):
    for course in (course for each in traffic.values() for course in each):
        centres = tracks(course.scene.movers, TIMES)[..., :2]
        assert np.linalg.norm(centres, axis=-1).max() <= 15
        gaps = np.linalg.norm(centres[:, TIMES <= 1, None] - course.starts_w[:, :2], axis=-1).min((1, 2))
        assert (gaps > [shape.half[0] + 0.9 for shape in course.scene.movers]).all()


def test_the_crossing_sweep_changes_only_the_speed(traffic):
    for slow, fast in zip(traffic["speed_1"], traffic["speed_4"], strict=True):
        assert np.array_equal(slow.starts_w, fast.starts_w) and np.array_equal(slow.headings, fast.headings)
        assert tracks(fast.scene.shapes, TIMES) == pytest.approx(tracks(slow.scene.shapes, 4 * TIMES), abs=1e-3)


def test_every_start_of_the_hard_suite_is_clear_and_can_reach_its_goal():
    for course in (course for each in courses_of("hard").values() for course in each):
        assert distances(course.scene.shapes, course.starts_w).min() >= 1
        route = solve(course.scene, course.goal_w, 0.35, 0.25)
        assert route.arrival[tuple(np.round((course.starts_w - route.origin) / 0.35).astype(int).T)].max() < FAR


def test_the_suites_have_not_changed(traffic):
    """Scores are comparable between releases only while this holds."""
    scenes = [each[-1].scene for each in (traffic | courses_of("hard")).values()]
    numbers = [x for scene in scenes for shape in scene.shapes for x in (*shape.centre, shape.motion.rate)]
    assert hashlib.sha256((np.round(numbers, 3) + 0.0).tobytes()).hexdigest()[:12] == "15219f615cec"
