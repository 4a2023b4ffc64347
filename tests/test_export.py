from dataclasses import replace

import numpy as np
import pytest
import torch

from clearnav.errors import InputError
from clearnav.evaluate.flights import fly, prepare
from clearnav.evaluate.suites import static
from clearnav.learn.export import check_against, export, export_network, network_of
from clearnav.learn.network import build_network
from clearnav.learn.presets import preset
from clearnav.policy import Policy, find_policy
from tests.support import METADATA, foreign_policy


@pytest.fixture(scope="module")
def flight():
    """Depth, state and goal over a real flight of 500 steps or more, with pixels of NaN, zero and infinity."""
    slow = replace(next(each for each in static() if each.name == "dense"), speeds=(0.35, 0.35))
    policy, rng, seen = Policy(), np.random.default_rng(0), []
    sim = prepare(policy, *slow.build(0, 1))
    for _ in fly(policy, sim):
        depth = sim.camera.depth.numpy().copy()
        holes = rng.random(depth.shape) < rng.choice([0.1, 0.9, 1.0], p=[0.9, 0.08, 0.02])
        depth[holes] = rng.choice([0, np.nan, np.inf], holes.sum())
        seen.append((depth, sim.fleet.state.numpy()[0].copy(), sim.fleet.goal.numpy()[0].copy()))
    assert len(seen) >= 500
    return seen


@pytest.mark.parametrize("name", ["default", "paper"])
@torch.no_grad()
def test_the_file_equals_the_network_over_a_long_flight_with_bad_pixels(name, flight, tmp_path):
    config = preset(name)
    network = network_of(Policy()) if name == "default" else build_network(config.network, config.camera)
    export_network(network, config.camera, config.control_hz, tmp_path / "policy.onnx")
    exported = Policy(tmp_path)
    hidden, own_hidden = np.zeros((1, network.hidden_size), np.float32), torch.zeros(1, network.hidden_size)
    for inputs in flight:
        action, hidden = exported.act(*inputs, hidden)
        own_action, own_hidden = network(*map(torch.from_numpy, inputs), own_hidden)
        assert action == pytest.approx(own_action.numpy(), abs=1e-3)
    assert hidden == pytest.approx(own_hidden.numpy(), abs=1e-3)
    assert (exported.camera, exported.control_hz) == (config.camera, config.control_hz)
    assert [file.name for file in tmp_path.iterdir()] == ["policy.onnx"]


def test_the_check_notices_a_different_network():
    network = network_of(Policy()).requires_grad_(False)
    network.trunk.cell.bias_hh.add_(0.01)
    with pytest.raises(InputError, match="differ"):
        check_against(network, Policy())


def test_a_file_holds_its_training_ranges_and_no_paths(small_run):
    assert Policy(small_run.folder).metadata["trained_on"]["speed"] == list(small_run.config.curriculum.speeds)
    for name in (small_run.folder, "default"):
        assert b'.py"' not in find_policy(name).read_bytes()


def test_export_takes_a_run_a_shipped_name_or_a_foreign_file(small_run, tmp_path):
    assert export(small_run.folder, tmp_path / "run.onnx") < 1e-3
    assert export("default", tmp_path / "shipped.onnx") < 1e-3
    assert export(foreign_policy(tmp_path / "theirs.onnx"), tmp_path / "copy.onnx") is None
    assert (tmp_path / "copy.onnx").read_bytes() == (tmp_path / "theirs.onnx").read_bytes()


def test_a_file_cannot_choose_code_to_import(tmp_path):
    metadata = METADATA | {"training": {"config": {"network": {"factory": "sys:exit"}}}}
    assert network_of(Policy(foreign_policy(tmp_path / "p.onnx", metadata))) is None


def camera_with(**changes):
    return METADATA | {"camera": METADATA["camera"] | changes}


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"metadata": None}, "no JSON under the metadata key"),
        ({"metadata": "{"}, "no JSON under the metadata key"),
        ({"metadata": "[]"}, "lacks format"),
        ({"metadata": METADATA | {"format": 2}}, "format is 2"),
        ({"metadata": METADATA | {"control_hz": 0}}, "control_hz"),
        ({"metadata": METADATA | {"control_hz": "30"}}, "control_hz"),
        ({"metadata": METADATA | {"camera": {"width": 20}}}, "lacks height"),
        ({"metadata": camera_with(hfov_deg=200)}, "hfov_deg"),
        ({"metadata": camera_with(position=3)}, "other than numbers"),
        ({"metadata": camera_with(width=21)}, "depth has shape"),
        ({"batch": 1}, "N free"),
        ({"state": "odometry"}, "inputs are"),
        ({"columns": 3}, "action has shape"),
        ({"hover": np.nan}, "not finite"),
    ],
)
def test_a_file_that_breaks_the_contract_is_refused_with_the_cause(fault, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        Policy(foreign_policy(tmp_path / "bad.onnx", **fault))
