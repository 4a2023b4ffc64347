"""Fine-tuning a policy to a vehicle and a scan."""

import json
import shutil
from dataclasses import replace

import pytest
import torch

from clearnav.cli import main
from clearnav.envelope import differences
from clearnav.errors import InputError
from clearnav.learn import tuning
from clearnav.learn.export import config_of, export, network_of
from clearnav.learn.learner import Learner
from clearnav.learn.run import Run
from clearnav.learn.trainer import resume
from clearnav.policy import Policy
from clearnav.vehicle import Vehicle, load_vehicle
from clearnav.world.scan.sample import write_sample
from tests.support import foreign_policy

BRIEFLY = ["--steps", "512", "--vehicles", "16", "--horizon", "8", "--workers", "1", "--flights", "0"]


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuning")
    write_sample(folder / "lab.ply")
    given = ["--from", "default", "--vehicle", "x500", "--scene", str(folder / "lab.ply")]
    assert main(["train", *given, *BRIEFLY, "--out", str(folder / "run")]) == 0
    return folder / "run"


def test_fine_tuning_begins_with_the_policys_weights(tuned):
    before, after = (
        torch.nn.utils.parameters_to_vector(network_of(Policy(each)).parameters()) for each in ("default", tuned)
    )
    assert 0 < (after - before).norm() < 0.05 * before.norm()


def test_the_result_is_accepted_for_the_vehicle_that_refused_the_original(tuned):
    vehicle = load_vehicle("x500")
    assert differences(Policy(), vehicle) and not differences(Policy(tuned), vehicle)


def test_the_camera_becomes_the_vehicles_with_the_policys_pixels():
    vehicle = replace(Vehicle(), camera=replace(Vehicle().camera, hfov_deg=70, pitch_up_deg=15))
    config = tuning.for_vehicle(tuning.starting_from(Policy())[0], vehicle)
    assert (config.camera.width, config.camera.hfov_deg, config.camera.pitch_up_deg) == (128, 70, 15)
    assert config.seconds == 300


def test_the_scan_is_mixed_with_generated_scenes(tuned):
    config = Run(tuned).config
    supply = Learner(replace(config, curriculum=replace(config.curriculum, scan_share=0.5)), "cpu").supply
    stages = [scene.high for scene in supply.bank.scenes.values()]
    assert 1 < max(map(stages.count, stages)) < len(stages)


def test_the_file_does_not_tell_where_the_scan_is_kept_nor_make_others_read_it(tuned):
    assert tuned.parent.name not in json.dumps(Policy(tuned).metadata)
    assert config_of(Policy(tuned)).curriculum.scan is None


def test_a_run_is_not_resumed_on_another_scan_or_without_its_first_weights(tuned, tmp_path):
    copy = shutil.copytree(tuned, tmp_path / "copy")
    config = Run(copy).config
    changed = replace(config.curriculum, scan=replace(config.curriculum.scan, digest="other"))
    with pytest.raises(InputError, match=r"lab\.ply has changed"):
        Learner(replace(config, curriculum=changed), "cpu")
    shutil.rmtree(copy / "checkpoints")
    with pytest.raises(InputError, match="lost the weights of default"):
        resume(copy)


def test_what_cannot_be_fine_tuned_is_refused_before_a_run_is_made(tmp_path, capsys):
    out = ["--out", str(tmp_path / "run")]
    assert main(["train", "--from", str(foreign_policy(tmp_path / "foreign.onnx")), *out]) == 2
    assert "no ClearNav network" in capsys.readouterr().err
    assert main(["train", "--from", "default", "--network.width", "24", *out]) == 2
    assert "do not fit" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_half_size_file_holds_the_rounded_weights(tuned, tmp_path):
    export(tuned, tmp_path / "half.onnx", half=True)
    whole, half = Policy(tuned), Policy(tmp_path / "half.onnx")
    assert half.path.stat().st_size < 0.56 * whole.path.stat().st_size
    for exact, rounded in zip(network_of(whole).parameters(), network_of(half).parameters(), strict=True):
        assert torch.equal(exact.half().float(), rounded)
