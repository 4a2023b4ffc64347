import json
import os
import shutil
import subprocess
import sys

import imageio_ffmpeg
import numpy as np
import pytest

from clearnav.cli import VERBS, main
from clearnav.files import write_json
from clearnav.learn.run import Run
from clearnav.policy import find_policy
from tests.support import foreign_policy

KEYS = {"flights", "success_pct", "collision_pct", "timeout_pct", "mean_speed"}


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def refusal(capfd, *arguments):
    assert main([str(argument) for argument in arguments]) == 2
    (line,) = capfd.readouterr().err.splitlines()
    return line


def test_help_loads_nothing_heavy_and_the_policy_reader_neither_torch_nor_warp():
    def loaded(code):
        report = "import atexit, sys; atexit.register(lambda: print(*sys.modules))\n"
        return set(subprocess.check_output([sys.executable, "-c", report + code], text=True).split())

    assert not {"numpy", "torch", "warp"} & loaded("from clearnav.cli import main; main(['--help'])")
    assert not {"torch", "warp"} & loaded("from clearnav.policy import Policy; Policy()")
    assert "torch" not in loaded("from clearnav.cli import main; main(['eval', '--flights', '1'])")


@pytest.mark.parametrize("verb", VERBS)
def test_each_command_has_help(verb, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([verb, "--help"])
    assert f"clearnav {verb}" in capsys.readouterr().out


def test_train_leaves_a_policy_and_prints_its_progress_and_score(capsys, tmp_path):
    flags = "--steps 2000 --vehicles 8 --seed 3 --objective.weights.slip 0.25 --plant.lag 0.1 0.2 --flights 1"
    assert main(["train", "--out", "é run", *flags.split()]) == 0
    printed, config = capsys.readouterr().out, Run("é run").config
    assert all(text in printed for text in ("steps/s", "left", "success", "tight_cluster"))
    assert (config.seed, config.objective.weights.slip, config.plant.lag) == (3, 0.25, (0.1, 0.2))
    assert json.loads((tmp_path / "é run/score.json").read_text())["flights"] == 18
    assert main(["export", "é run", "--out", "new/p.onnx"]) == 0
    assert (tmp_path / "new/p.onnx").read_bytes() == (tmp_path / "é run/policy.onnx").read_bytes()


def test_eval_writes_the_first_policys_score_at_the_top(tmp_path, capsys):
    other = foreign_policy(tmp_path / "[bold]x.onnx").name
    assert main(["eval", "default", other, "--flights", "3", "--json", "out/score.json"]) == 0
    scored = json.loads((tmp_path / "out/score.json").read_text())
    assert scored.keys() >= KEYS and scored["flights"] == 54
    assert [scenario.keys() >= KEYS | {"name"} for scenario in scored["scenarios"]] == [True] * 18
    assert scored["success_pct"] > scored["others"][0]["success_pct"]
    assert "[bold]x.onnx" in capsys.readouterr().out


def test_a_link_or_a_pipe_is_written_through_and_not_replaced(tmp_path):
    (tmp_path / "link.json").symlink_to("real.json")
    os.mkfifo("pipe")
    reader = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    for name in ("link.json", "pipe"):
        write_json(tmp_path / name, [1])
    assert json.loads((tmp_path / "real.json").read_text()) == json.loads(os.read(reader, 99)) == [1]
    os.close(reader)


def test_demo_writes_a_video_that_moves(capsys):
    assert main(["demo", "--speed", "6"]) == 0
    reader = imageio_ffmpeg.read_frames("demo.mp4")
    width, height = next(reader)["size"]
    frames = np.array(
        [np.frombuffer(frame, np.uint8).reshape(height, width, 3)[::4, ::4] for frame in reader], np.int16
    )
    assert len(frames) > 60
    for panel in (frames[:, :, :160], frames[:, :45, 160:], frames[:, 45:, 160:]):
        assert np.abs(panel[25] - panel[0]).max() > 60


def test_bench_writes_its_figures(tmp_path):
    assert main(["bench", "--seconds", "1", "--json", "bench.json"]) == 0
    figures = json.loads((tmp_path / "bench.json").read_text())
    assert min(figures["depth_frames_per_s"], figures["train_steps_per_s"], figures["ray_query_frames_per_s"]) > 0
    assert figures["pixels_within_10_cm_pct"] > 98


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fly-away", "invalid choice"),
        ("train --minuts 3", "unknown setting --minuts: did you mean --minutes?"),
        ("train --slip 3", "did you mean --objective.weights.slip?"),
        ("train --preset fast", "unknown preset 'fast'"),
        ("train --minutes -1", "minutes should be greater than 0"),
        ("train --minutes nan", "minutes should be a finite number"),
        ("train --minutes soon", "soon"),
        ("train --seed", "--seed"),
        ("train stray", "stray"),
        ("train --seed -1", "seed should be greater than or equal to 0"),
        ("train --objective.discount 2", "discount should be less than or equal to 1"),
        ("train --plant.lag 0.2 0.1", "lag should be a low and a high value"),
        ("train --plant.delay 0 9", "plant.delay can be at most"),
        ("train --camera.hfov-deg 200", "hfov_deg must be between"),
        ("train --camera.width 100", "multiple"),
        ("train --vehicles 60000 --horizon 1000", "at most 2,000,000"),
        ("eval --wind 3", "need --plant rotors"),
        ("eval --plant rotors --delay 1", "delay can be at most 0.2 s"),
        ("eval --plant rotors --wind -1", "wind must be"),
        ("validate --min-success 101", "--min-success"),
        ("train --workers 3", "cannot share"),
        ("train --network.factory nowhere:Net", "cannot import 'nowhere:Net'"),
        ("train --network.convolutions 8 99 1", "leave nothing"),
        ("train --flights -1", "--flights"),
        ("train --resume missing", "not a run"),
        ("train --resume missing --seed 2", "--resume takes"),
        ("train --device cuda:99", "no CUDA device cuda:99"),
        ("eval --device cuda:99", "no CUDA device cuda:99"),
        ("bench --device tpu", "unknown device 'tpu'"),
        ("eval --suite moon", "unknown suite 'moon'"),
        ("eval --flights 0", "flights must be from 1"),
        ("eval --flights 1000000", "flights must be from 1"),
        ("eval missing.onnx", "missing.onnx is not an ONNX file"),
        ("eval --json .", "is a folder"),
        ("export", "--out"),
        ("demo --out demo.txt", ".mp4"),
        ("demo --speed 0", "--speed"),
    ],
)
def test_bad_input_gets_one_line_that_names_the_cause_and_leaves_nothing(command, cause, capfd, tmp_path):
    assert cause in refusal(capfd, *command.split())
    assert not list(tmp_path.iterdir())


def test_so_does_a_missing_cuda_device_from_a_fresh_process():
    done = subprocess.run(
        [sys.executable, "-m", "clearnav", "eval", "--device", "cuda:99"], capture_output=True, text=True
    )
    assert done.returncode == 2 and len((done.stdout + done.stderr).splitlines()) == 1


@pytest.mark.parametrize("kept", [0, 0.001, 0.5, 0.999])
def test_so_do_a_truncated_checkpoint_and_a_truncated_policy(kept, small_run, tmp_path, capfd):
    run = Run(shutil.copytree(small_run.folder, tmp_path / "run"))
    for file in (run.checkpoints()[-1], find_policy(run.folder)):
        file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert "truncated" in refusal(capfd, "train", "--resume", run.folder)
    assert "truncated" in refusal(capfd, "export", run.folder, "--out", "p.onnx")
    assert "policy.onnx" in refusal(capfd, "eval", run.folder)


@pytest.mark.parametrize(
    ("before", "after", "cause"),
    [
        ('"horizon"', '"horizons"', "unknown setting horizons"),
        ('"far"', '"afar"', "unknown setting camera.afar"),
        ('"seed": 0', '"seed": -4', "seed should be"),
        ('"format": 1', '"format": 7', "format is 7"),
        ('"width": 16', '"width": 17', "do not fit"),
        ("}", "", "not a run's config"),
    ],
)
def test_so_does_a_runs_edited_config(before, after, cause, small_run, tmp_path, capfd):
    config = shutil.copytree(small_run.folder, tmp_path / "run") / "config.json"
    config.write_text(config.read_text().replace(before, after))
    assert cause in refusal(capfd, "export", "run", "--out", "p.onnx")
