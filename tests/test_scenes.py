"""The generators and the suites."""

import hashlib

import numpy as np
import pytest
from hypothesis import given, settings, strategies

from clearnav.evaluate import suites
from clearnav.learn.config import Families, TrainConfig
from clearnav.learn.learner import Learner
from clearnav.world import generators
from clearnav.world.course import Purpose, stream
from clearnav.world.route import solve
from clearnav.world.scene import STILL, Kind
from clearnav.world.solids import FAR, distances
from tests.support import rngs


@pytest.fixture(scope="module")
def static():
    return {scenario.name: scenario.build(0, 128) for scenario in suites.static()}


def centres(scenes):
    return {tuple(np.round(shape.centre[:2], 6)) for scene in scenes for shape in scene.shapes}


@given(strategies.integers(0, 2**32 - 1))
def test_a_seed_decides_a_scene(seed):
    first, again, other = (Families().draw(np.random.default_rng(each)) for each in (seed, seed, seed + 1))
    assert first == again != other


def test_clutter_has_every_kind_of_shape_and_the_arena_none():
    rng = np.random.default_rng(0)
    scenes = [Families().draw(rng)[0] for _ in range(60)]
    shapes = [shape for scene in scenes for shape in scene.shapes]
    assert {shape.kind for shape in shapes} == set(Kind)
    assert any(shape.motion != STILL for shape in shapes)
    assert {scene.ceiling for scene in scenes} == {True, False}
    arena, _ = generators.arena(rng)
    assert arena.walls and not arena.shapes


@settings(max_examples=200)
@given(rngs)
def test_every_scene_fits_the_training_bank(rng):
    scene, _ = Families().draw(rng)
    assert len(scene.shapes) <= generators.MOST_SHAPES
    assert (np.subtract(scene.high, scene.low) <= generators.LARGEST_STAGE).all()


@given(strategies.lists(strategies.integers(0, 2**32 - 1), max_size=3))
def test_the_same_keys_give_each_purpose_a_different_stream(keys):
    assert len({stream(purpose, *keys).random() for purpose in Purpose}) == len(Purpose)


def test_training_shares_no_obstacle_with_any_suite(static):
    learners = [
        Learner(TrainConfig(seed=seed, vehicles=2), "cpu", rank, progress=0.5) for seed in range(3) for rank in range(2)
    ]
    trained = [centres(learner.supply.bank.scenes.values()) for learner in learners]
    held_out = [scenario.build(0, 128) for scenario in suites.validation()]
    tested = centres(course.scene for courses, _ in (*static.values(), *held_out) for course in courses)
    assert min(map(len, trained)) > 200 and len(tested) > 9000
    # Nor do seeds or workers share any with each other.
    assert len(tested.union(*trained)) == len(tested) + sum(map(len, trained))


def test_the_static_suite_has_the_papers_size_and_keeps_starts_clear(static):
    assert len(static) == 18 and sum(len(flights) for _, flights in static.values()) == 2304
    assert [len(static[name][0][0].scene.shapes) for name in ("very_sparse", "baseline", "very_dense")] == [5, 30, 80]
    for courses, _ in static.values():
        for course in courses:
            assert distances(course.scene.shapes, [*course.starts_w, course.goal_w]).min() >= 1


def test_the_static_suite_blocks_about_69_per_cent_of_straight_lines(static):
    blocked = [
        distances(course.scene.shapes, np.linspace(start, course.goal_w, 100)).min() < 0.25
        for courses, _ in static.values()
        for course in courses
        for start in course.starts_w
    ]
    assert np.mean(blocked) == pytest.approx(0.69, abs=0.04)


def test_every_start_of_the_static_suite_can_reach_its_goal(static):
    for courses, _ in static.values():
        for course in courses:
            route = solve(course.scene, course.goal_w, 0.3, 0.25)
            assert route.arrival[tuple(np.round((course.starts_w - route.origin) / 0.3).astype(int).T)].max() < FAR


def test_a_flight_is_the_same_however_many_are_asked_for(static):
    scenario, (_, whole) = suites.static()[0], static["baseline"]
    later = scenario.build(2, 11)[1]
    later["slot"] += 2
    assert later.tobytes() == whole[16:27].tobytes()


def test_the_static_suite_has_not_changed(static):
    """Scores are comparable between releases only while this holds."""
    numbers = [
        x for courses, _ in static.values() for shape in courses[-1].scene.shapes for x in (*shape.centre, *shape.half)
    ]
    numbers += [speed for _, flights in static.values() for speed in flights["speed"]]
    assert hashlib.sha256(np.round(numbers, 3).tobytes()).hexdigest()[:12] == "49f87e70db2d"
