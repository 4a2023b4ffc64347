"""What a user may count on the default policy to do."""

import numpy as np
import pytest

from clearnav.evaluate.flights import POINT_MASS, Conditions, prepare
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome, draw_flights
from clearnav.vehicle import Vehicle
from clearnav.world.course import Course
from clearnav.world.scene import Scene, box

POLICY = Policy("default")
SPEEDS = np.array([0.5, 1, 2, 3, 5, 8])
PLANTS = pytest.mark.parametrize("conditions", [POINT_MASS, Conditions(Vehicle())], ids=["point", "rotors"])


def fly(scene, goal_w, conditions, seconds):
    """A flight at each speed from (0, 0, 1.5), on past its goal: each step's positions and speeds, and who collided."""
    course = Course(scene, goal_w, np.tile((0, 0, 1.5), (len(SPEEDS), 1)), np.zeros(len(SPEEDS)))
    flights = draw_flights(np.random.default_rng(0), conditions.plant, course, 0, (1, 1), 1000)
    flights["speed"] = SPEEDS
    sim = prepare(POLICY, [course], flights, "cpu", conditions)
    fleet, rows = sim.fleet, []
    hidden = np.zeros((len(SPEEDS), POLICY.hidden_size), np.float32)
    for _ in range(round(seconds * POLICY.control_hz)):
        sim.look(0)
        depth = sim.camera.depth.numpy()
        fleet.action.numpy()[0], hidden = POLICY.act(depth, fleet.state.numpy()[0], fleet.goal.numpy()[0], hidden)
        sim.step(0)
        sim.rewind()
        outcomes = fleet.status.numpy()["outcome"][0]
        outcomes[outcomes == Outcome.SUCCESS] = Outcome.FLYING
        rows.append(fleet.body.numpy()[0].copy())
    bodies = np.array(rows)
    return bodies["pos_w"], np.linalg.norm(bodies["vel_w"], axis=-1), outcomes == Outcome.COLLISION


@PLANTS
def test_in_the_open_it_keeps_to_the_commanded_speed(conditions):
    field = Scene((), (-20, -50, 0), (150, 50, 20), walls=False, ceiling=False)
    _, speeds, _ = fly(field, (100, 0, 1.5), conditions, 8)
    assert speeds[-60:].mean(0) == pytest.approx(SPEEDS, rel=0.1)


@PLANTS
def test_it_slows_to_a_stop_at_the_goal(conditions):
    places, speeds, collided = fly(Scene(), (8, 0, 1.5), conditions, 22)
    assert not collided.any() and places[..., 0].max() < 8.5
    assert np.linalg.norm(places[-40:] - (8, 0, 1.5), axis=-1).max() < 0.3 and speeds[-40:].max() < 0.25


@PLANTS
def test_it_stays_short_of_a_wall_that_it_cannot_pass(conditions):
    places, _, collided = fly(Scene((box((8, 0, 2.5), (0.2, 31, 6)),)), (12, 0, 1.5), conditions, 20)
    assert not collided.any() and (places[..., 0].max(0) > 5).all()


@pytest.mark.parametrize("closing", [0.0, 0.3, 1.0])
@pytest.mark.parametrize("speed", [1, 3, 6])
def test_it_does_not_speed_up_into_a_wall_that_vanishes_in_the_blind_zone(speed, closing):
    """Whatever it does, the wall is brought nearer until nothing can be measured."""
    camera, hidden, pushes = POLICY.camera, np.zeros((1, POLICY.hidden_size), np.float32), []
    state, goal = np.array([[1, 0, 0, 0, closing, 0, 0]], np.float32), np.array([[6, 0, 0, speed]], np.float32)
    for gap in [*np.arange(1, camera.near, -max(closing, 0.3) / POLICY.control_hz), *[0] * 40]:
        depth = np.full((1, 1, camera.height, camera.width), gap, np.float32)
        action, hidden = POLICY.act(depth, state, goal, hidden)
        pushes.append(action[0, 0])
    assert max(pushes[-40:]) < 0
