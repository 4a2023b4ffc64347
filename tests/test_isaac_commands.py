"""What users run with real Isaac Lab: `clearnav validate`, the scripts, and PPO."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from clearnav.cli import main, validate
from clearnav.evaluate.score import evaluate
from clearnav.learn.export import network_of
from clearnav.policy import Policy
from tests.support import foreign_policy

SCRIPTS = Path(__file__).parents[1] / "scripts"
ISAACLAB = [sys.executable, "-m", "isaaclab"]
ENVIRONMENT = os.environ | {"VIRTUAL_ENV": sys.prefix, "PYTHONUNBUFFERED": "1"}
NEWTON = "--physics newton_mjwarp --renderer newton_renderer"
PPO = "--rl_library rsl_rl --task ClearNav-Navigate-v0 --num_envs 4 --device cpu agent.device=cpu env.scenes=2"
PPO += " physics=newton_mjwarp renderer=newton_renderer"


def isaaclab(folder, *arguments):
    return subprocess.run(
        [*ISAACLAB, *arguments], cwd=folder, env=ENVIRONMENT, capture_output=True, text=True, timeout=600
    )


def test_the_training_script_trains(tmp_path):
    done = isaaclab(
        tmp_path, "-p", SCRIPTS / "train.py", *["--steps", "500", "--vehicles", "8", "--out", "run", "--flights", "0"]
    )
    assert done.returncode == 0, done.stderr
    assert Policy(tmp_path / "run").metadata["training"]["steps"] >= 500


def test_validate_flies_the_same_flights_and_fails_below_the_threshold(tmp_path):
    foreign_policy(tmp_path / "<script>.onnx")
    flags = f"--flights 1 --min-success 90 --json v.json --report v.html {NEWTON}"
    done = isaaclab(tmp_path, "-p", SCRIPTS / "validate.py", "<script>.onnx", *flags.split())
    assert done.returncode == 1 and "is below 90 %" in done.stderr, done.stderr
    scored = json.loads((tmp_path / "v.json").read_text())
    assert (scored["physics"], scored["renderer"], scored["flights"]) == ("newton_mjwarp", "newton_renderer", 18)
    # A policy that flies straight meets the same obstacles in every simulator.
    assert 0 < scored["success_pct"] < 90
    for kind in ("success_pct", "collision_pct"):
        assert [each[kind] for each in scored["scenarios"]] == [each[kind] for each in scored["rotors"]["scenarios"]]
    assert (
        scored["point_mass"]["drop"]["low"]
        < scored["point_mass"]["drop"]["points"]
        < scored["point_mass"]["drop"]["high"]
    )
    page = (tmp_path / "v.html").read_text("utf-8")
    assert "&lt;script&gt;.onnx" in page and "<script>.onnx" not in page and "Flights that failed" in page
    assert sum("{outcome}: {scenario} {flight}<".format(**end) in page for end in scored["failures"]) >= 5
    assert scored["collisions"]["count"] == scored["rotors"]["collisions"]["count"] > 0
    assert scored["heading_error_deg"] == pytest.approx(scored["rotors"]["heading_error_deg"], abs=3)


def weights(policy):
    return torch.nn.utils.parameters_to_vector(network_of(policy).parameters())


def test_ppo_fine_tunes_a_policy_and_play_exports_it_under_the_contract(tmp_path):
    done = isaaclab(
        tmp_path, "train", *PPO.split(), "--max_iterations", "2", "env.policy=default", "agent.num_steps_per_env=16"
    )
    assert done.returncode == 0, done.stderr
    (run,) = tmp_path.glob("logs/rsl_rl/clearnav/*")
    tuned = Policy(run)
    assert 0 < (weights(tuned) - weights(Policy())).abs().max() < 0.05
    assert evaluate(tuned, flights=4)["success_pct"] > 90

    command = [*ISAACLAB, "play", *PPO.split(), "env.policy=default"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(command, cwd=tmp_path, env=ENVIRONMENT, text=True, start_new_session=True, **pipes) as play:
        assert any("playback is running" in line for line in play.stdout)
        with pytest.raises(subprocess.TimeoutExpired):
            play.wait(3)
        os.killpg(play.pid, signal.SIGKILL)
    assert torch.equal(weights(Policy(run / "exported")), weights(tuned))


def test_ppo_trains_from_nothing(tmp_path):
    done = isaaclab(tmp_path, "train", *PPO.split(), "--max_iterations", "1", "agent.num_steps_per_env=8")
    assert done.returncode == 0, done.stderr
    (run,) = tmp_path.glob("logs/rsl_rl/clearnav/*")
    assert evaluate(Policy(run), flights=1)["success_pct"] < 20


@pytest.mark.parametrize(
    ("version", "installed", "flags", "remedy"),
    [
        ((3, 11, 7), ["isaaclab"], [], "needs Python 3.12, and this is 3.11"),
        ((3, 12, 1), [], [], 'pip install ".[isaac]"'),
        ((3, 12, 1), ["isaaclab"], ["--renderer", "isaacsim_rtx"], 'pip install ".[isaacsim]"'),
    ],
)
def test_one_line_says_what_to_install(version, installed, flags, remedy, monkeypatch, capsys):
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", version)
        patch.setattr(validate, "find_spec", lambda name: name in installed)
        assert main(["validate", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert remedy in line
