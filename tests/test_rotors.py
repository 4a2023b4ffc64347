import math
from dataclasses import replace

import numpy as np
import pytest
import warp as wp
from hypothesis import given
from scipy.spatial.transform import Rotation

from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.sim.rotors import Airframe, airframe_of, mix
from clearnav.vehicle import Rotor, Vehicle
from tests.support import HOVER, rngs, simulate

QUAD = Vehicle()


@wp.kernel(enable_backward=False)
def _mix(frame: Airframe, wanted: wp.vec4, out: wp.array[wp.vec4]):
    out[0] = mix(frame, wanted[0], wp.vec3(wanted[1], wanted[2], wanted[3]))


def mixed(*wanted):
    out = wp.zeros(1, wp.vec4, device="cpu")
    wp.launch(_mix, 1, [airframe_of(QUAD), wp.vec4(*wanted), out], device="cpu")
    return out.numpy()[0]


def fly(actions, device, vehicle=QUAD, **fields):
    return simulate(actions, device=device, vehicle=vehicle, **fields)


def test_the_rotors_turn_the_body_the_right_way():
    front_right_anticlockwise = QUAD.allocation[:, 0]
    assert np.sign(front_right_anticlockwise).tolist() == [1, -1, -1, -1]


def test_the_mixer_is_exact_within_the_limits():
    assert QUAD.allocation @ mixed(10, 0.1, -0.2, 0.02) == pytest.approx([10, 0.1, -0.2, 0.02], abs=1e-5)


@given(rngs)
def test_the_mixer_keeps_to_the_limits_and_to_the_direction_of_tilt(rng):
    wanted = rng.normal([12, 0, 0, 0], [15, 1, 1, 0.5])
    thrusts = mixed(*wanted)
    assert QUAD.idle_thrust - 1e-5 <= thrusts.min() <= thrusts.max() <= QUAD.max_thrust + 1e-5
    got = QUAD.allocation @ thrusts
    assert got[1:3] / np.linalg.norm(got[1:3]) == pytest.approx(wanted[1:3] / np.linalg.norm(wanted[1:3]), abs=1e-3)
    assert -1e-4 <= got[3] / wanted[3] <= 1 + 1e-4


def test_a_saturated_mixer_gives_up_yaw_and_then_thrust_before_roll():
    assert (QUAD.allocation @ mixed(20, 0.3, 0, 5))[:3] == pytest.approx([20, 0.3, 0], abs=1e-4)
    thrust, roll, *_ = QUAD.allocation @ mixed(28.8, 0.3, 0, 0)
    assert roll == pytest.approx(0.3) and 20 < thrust < 28


def test_it_hovers_even_with_its_centre_of_mass_off_the_middle(device):
    nose_heavy = replace(QUAD, rotors=tuple(replace(rotor, x=rotor.x - 0.02) for rotor in QUAD.rotors))
    for vehicle in (QUAD, nose_heavy):
        assert fly([HOVER] * 100, device, vehicle, heading=2.0).fleet.body.numpy()["pos_w"] == pytest.approx(
            0, abs=1e-3
        )


def test_the_motors_lag_and_reach_their_limit(device):
    thrust = fly([(0, 0, 99, 0)] * 30, device, hz=100).fleet.body.numpy()["thrust_s"][:, 0, 2]
    assert thrust[-1] == pytest.approx(32, abs=0.01)
    assert thrust[3] ** 0.5 == pytest.approx(32**0.5 + (GRAVITY**0.5 - 32**0.5) / math.e, abs=1e-3)


@given(rngs)
def test_it_settles_on_the_attitude_and_thrust_of_the_point_mass(device, rng):
    action, heading = (*rng.normal((0, 0, GRAVITY), (4, 4, 1.5)), rng.uniform(-math.pi, math.pi)), rng.uniform(-3, 3)
    rotors, point = (fly([action] * 250, device, vehicle, heading=heading) for vehicle in (QUAD, None))
    turned = [Rotation.from_quat(np.roll(sim.fleet.state.numpy()[-1, 0, :4], -1)) for sim in (rotors, point)]
    assert (turned[0] * turned[1].inv()).magnitude() < 0.01
    assert rotors.motion.acc_w.numpy()[-1] == pytest.approx(point.motion.acc_w.numpy()[-1], abs=0.1)


def test_a_tilt_step_is_quick_and_well_damped_and_waits_for_its_delay(device):
    prompt, late = (
        fly([(3, 0, GRAVITY, 0)] * 60, device, delay=delay).motion.acc_w.numpy()[:, 0, 0] for delay in (0, 0.06)
    )
    assert prompt[12] > 0.85 * 3 and prompt.max() < 1.15 * 3
    assert late[3:] == pytest.approx(prompt[:-3], abs=1e-3)


def test_yaw_crosses_180_degrees_the_short_way(device):
    sim = fly([(0, 0, GRAVITY, 3.0)] * 100 + [(0, 0, GRAVITY, -3.0)] * 100, device)
    yaws = sim.fleet.body.numpy()["yaw_s"][100:, 0]
    assert np.abs(yaws).min() > 2.9 and yaws[-1] == pytest.approx(-3, abs=0.01)


def test_wind_carries_it_through_drag(device):
    sim = fly([HOVER] * 100, device, drag=0.5, wind_w=(0, 2, 0), heading=1.0)
    assert sim.fleet.body.numpy()["vel_w"][-1, 0] == pytest.approx((0, 2 - 2 / math.e, 0), abs=5e-3)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"mass": 5.0}, "cannot hover"),
        ({"mass": 0.0}, "mass must be above 0"),
        ({"delay": math.nan}, "delay must be at least 0"),
        ({"rotors": (Rotor(0.1, 0.1, True),) * 4}, "four rotors"),
    ],
)
def test_a_vehicle_that_cannot_fly_is_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        replace(QUAD, **change)
