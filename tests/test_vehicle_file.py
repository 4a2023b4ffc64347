import json
import math
import shlex
from argparse import Namespace
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies

from clearnav.camera import Camera
from clearnav.cli.vehicle_options import vehicle_of
from clearnav.envelope import differences
from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.policy import Policy
from clearnav.sim.rigid_body import plant_of
from clearnav.vehicle import Vehicle, load_vehicle
from clearnav.vehicle_file import KEYS, find_vehicle
from tests.support import METADATA, TINY_CAMERA, foreign_policy, simulate
from tests.test_docs import ROOT

TEXT = find_vehicle("5inch").read_text("utf-8")
TRAINED = {"lag": [0.07, 0.17], "yaw_lag": [0.08, 0.3], "delay": [0.01, 0.11], "drag": [0, 0.3]}
TRAINED |= {"max_thrust": 20, "radius": 0.3, "depth_latency": [0, 0.07]}


@pytest.fixture
def load(tmp_path):
    def written(text):
        (tmp_path / "quad.toml").write_text(text, "utf-8")
        return load_vehicle(tmp_path / "quad.toml")

    return written


@pytest.fixture(scope="module")
def policy(tmp_path_factory):
    return Policy(foreign_policy(tmp_path_factory.mktemp("policy") / "p.onnx", METADATA | {"trained_on": TRAINED}))


def test_the_defaults_are_the_5_inch_file_and_the_shipped_policy_flies_it():
    assert Vehicle() == load_vehicle("5inch") != load_vehicle("x500")
    assert differences(Policy(), Vehicle()) == []


def test_a_file_with_a_base_gives_only_what_differs(load):
    found = load('base = "x500"\nresponse.attitude_lag_s = 0.3\n[camera]\nhfov_deg = 70\npitch_up_deg = 15')
    x500 = load_vehicle("x500")
    assert found == replace(x500, lag=0.3, camera=replace(x500.camera, hfov_deg=70, pitch_up_deg=15))


def test_hover_thrust_stands_for_the_rotors_limit(load):
    found = load('base = "5inch"\nbody.mass_kg = 2\nresponse.hover_thrust_share = 0.5')
    assert (found.hover_thrust, found.max_thrust) == pytest.approx((0.5, GRAVITY))
    assert plant_of(found).max_thrust == pytest.approx(2 * GRAVITY)


def test_how_a_file_was_saved_changes_nothing(tmp_path):
    path = tmp_path / "mon quadricoptère.TOML"
    path.write_bytes(TEXT.replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_vehicle(path) == Vehicle()


@given(strategies.sampled_from(list(KEYS)), strategies.integers(0, 99))
def test_a_key_that_lost_a_letter_names_the_right_one(tmp_path_factory, key, place):
    table, name = key.split(".")
    place %= len(name)
    path = tmp_path_factory.mktemp("typo") / "quad.toml"
    path.write_text(f'base = "5inch"\n[{table}]\n{name[:place]}{name[place + 1 :]} = 1')
    with pytest.raises(InputError, match=f"the nearest is {key}$"):
        load_vehicle(path)


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("mass_kg", "mass", "unknown key body.mass: the nearest is body.mass_kg"),
        ("[camera]", "[camra]", "unknown key camra.width_px: the nearest is camera.width_px"),
        ("mass_kg = 0.9", "mass_kg = 9", "cannot hover: at 9 kg each rotor must give 22.1 N"),
        ("mass_kg = 0.9", "mass_kg = 900", r"at most 100, not 900.0 \(body.mass_kg\)"),
        ("mass_kg = 0.9", 'mass_kg = "0.9"', "body.mass_kg must be a number"),
        ("mass_kg = 0.9", "mass_kg = true", "body.mass_kg must be a number"),
        ("mass_kg = 0.9", "mass_kg = nan", "mass must be above 0"),
        ("mass_kg = 0.9", "mass_kg = 0,9", "not TOML.*line 8"),
        ("mass_kg = 0.9", "", "lacks body.mass_kg"),
        ("delay_s = 0.02", "delay_s = 20", "response.delay_s"),
        ("delay_s = 0.02", "delay_s = 0.02\nhover_thrust_share = 0.3", "keep one of them"),
        ("attitude_lag_s = 0.125", "attitude_lag_s = 0.05", "twice its motor_lag"),
        ("[0.085, -0.085], ", "", "positions_m must be a list of 4 lists of 2 numbers"),
        ("[0.085, -0.085]", "[85, -85]", "large enough to hold rotors.positions_m"),
        ("[0.085, -0.085]", "[nan, -0.085]", "rotors.positions_m"),
        ("false, false", "true, true", "roll, pitch and yaw"),
        ("hfov_deg = 87.0", "hfov_deg = 200", "hfov_deg must be between"),
        ("format = 1", "format = 2", "reads format 1"),
        ("format = 1", 'base = "x600"', "5inch, x500"),
        (TEXT, "", "lacks body.mass_kg and"),
        (TEXT, 'base = "5inch"\nresponse.hover_thrust_share = 35', "cannot hover"),
    ],
    ids=lambda text: text[:30],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(load, old, new, cause):
    with pytest.raises(InputError, match=f"quad.toml: .*{cause}"):
        load(TEXT.replace(old, new))


def test_the_manual_has_every_key():
    page = (ROOT / "docs/vehicle.md").read_text("utf-8")
    assert [key for key in KEYS if f"`{key.split('.')[1]}`" not in page] == []


@pytest.mark.parametrize("vehicle", [Vehicle(), Vehicle(lag=0.25), load_vehicle("x500")], ids=["5inch", "slow", "x500"])
def test_the_rotors_trail_a_step_by_the_files_lags(vehicle, device):
    """The area between a unit step and its response is the mean delay, which for the point mass is its lag."""
    for action, column in (((1, 0, GRAVITY, 0), 0), ((0, 0, GRAVITY, 0.1), 1)):
        body = simulate([action] * 600, device=device, hz=100, vehicle=vehicle).fleet.body.numpy()[1:, 0]
        response = (body["thrust_s"][:, 0], body["yaw_s"] / 0.1)[column]
        assert np.sum(1 - response) / 100 + 0.005 == pytest.approx((vehicle.lag, vehicle.yaw_lag)[column], rel=0.04)


def test_the_simulated_camera_has_the_vehicles_range():
    vehicle = Vehicle(camera=replace(Vehicle().camera, near=0.5, far=6))
    lens = simulate([(0, 0, GRAVITY, 0)], vehicle=vehicle, camera=TINY_CAMERA).camera.lens
    assert (lens.near, lens.far) == (0.5, 6)


@given(strategies.floats(30, 150), strategies.integers(200, 900), strategies.floats(-30, 30))
def test_a_policys_part_of_a_camera_is_the_widest_that_it_covers(hfov_deg, height, pitch):
    real = Camera(848, height, hfov_deg, pitch_up_deg=pitch, far=10)
    part = real.as_seen_by(Camera())
    margins = (real.hfov_deg - part.hfov_deg, real.vfov_deg - part.vfov_deg, Camera().hfov_deg - part.hfov_deg)
    assert math.isclose(min(margins), 0, abs_tol=1e-2)
    assert (part.width, part.height, part.pitch_up_deg, part.far) == (128, 72, pitch, 10)


@pytest.mark.parametrize(
    "line",
    [
        "response.attitude_lag_s = 0.25",
        "response.attitude_lag_s = 0.06",
        "response.yaw_lag_s = 0.4",
        "response.delay_s = 0.15",
        "response.drag_per_s = 0.5",
        "response.hover_thrust_share = 0.6",
        "body.radius_m = 0.31",
        "camera.hfov_deg = 70",
        "camera.height_px = 300",
        "camera.pitch_up_deg = 15",
        "camera.position_m = [0.1, 0, 0.1]",
        "camera.near_m = 0.5",
        "camera.far_m = 6",
        "camera.rate_hz = 15",
        "camera.latency_s = 0.1",
    ],
)
def test_a_vehicle_outside_the_training_is_refused_by_that_key_alone(load, policy, line):
    (found,) = differences(policy, load(f'base = "5inch"\n{line}'))
    assert line.split()[0] in found


def test_a_wider_camera_and_a_smaller_stronger_prompter_vehicle_are_accepted(load, policy):
    text = 'base = "5inch"\ncamera.hfov_deg = 110\nbody.radius_m = 0.2\nrotors.max_thrust_n = 12\nresponse.delay_s = 0'
    assert differences(policy, load(text)) == []


def test_the_refusal_ends_in_the_command_that_fine_tunes(tmp_path, policy):
    path = tmp_path / "my quad.toml"
    path.write_text(TEXT.replace("hfov_deg = 87.0", "hfov_deg = 70"))
    assert vehicle_of(Namespace(vehicle=None), policy) is None
    assert vehicle_of(Namespace(vehicle=str(path))).camera.hfov_deg == 70
    with pytest.raises(InputError, match=r"camera\.hfov_deg is 70") as refusal:
        vehicle_of(Namespace(vehicle=str(path)), policy)
    command = shlex.split(str(refusal.value).rpartition("with: ")[2])
    assert command == ["clearnav", "train", "--from", policy.name, "--vehicle", str(path), "--minutes", "5"]


def test_a_policy_that_does_not_say_how_it_was_trained_is_held_to_its_camera_alone(tmp_path):
    silent = Policy(foreign_policy(tmp_path / "silent.onnx"))
    assert differences(silent, Vehicle(lag=0.5, radius=1)) == []
    assert len(differences(silent, Vehicle(camera=Camera(hfov_deg=60)))) == 1
    odd = Policy(foreign_policy(tmp_path / "odd.onnx", json.dumps(METADATA | {"trained_on": {"lag": "slow"}})))
    with pytest.raises(InputError, match="trained_on"):
        differences(odd, Vehicle())
