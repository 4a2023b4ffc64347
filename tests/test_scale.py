"""Training across processes, and what a CUDA graph needs of a rollout."""

import json
import os
import socket
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
import warp as wp
from torch.utils._python_dispatch import TorchDispatchMode

from clearnav.learn.learner import Learner
from clearnav.learn.presets import preset
from clearnav.learn.run import Run
from clearnav.learn.team import Team
from clearnav.learn.trainer import learn
from tests.support import SMALL

RANK_PROGRAM = """
import json, os, sys
from pathlib import Path
from clearnav.cli import main
from clearnav.learn.learner import Learner

iterate, seen = Learner.iterate, []

def watched(learner, progress):
    result = iterate(learner, progress)
    seen.append(progress)
    weights = [each.flatten().tolist() for each in learner.network.parameters()]
    stages = [scene.high for scene in learner.supply.bank.scenes.values()]
    report = {"weights": weights, "stages": stages, "seen": seen}
    Path(f"rank{os.environ['RANK']}.json").write_text(json.dumps(report))
    return result

Learner.iterate = watched
code = main(sys.argv[1:])
threads = [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
assert not any("gloo" in name for name in threads), "these can abort the process as it exits"
sys.exit(code)
"""


def torchrun(folder, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "rank.py").write_text(RANK_PROGRAM)
    launcher = f"-m torch.distributed.run --nproc-per-node 2 --master-addr 127.0.0.1 --master-port {port} rank.py"
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    command = [sys.executable, *launcher.split(), "train", "--flights", "0", "--device", "cpu", *arguments]
    subprocess.run(command, cwd=folder, env=os.environ | loopback, check=True, timeout=300)
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


def test_torchrun_ranks_keep_equal_weights_see_different_scenes_and_resume(tmp_path):
    first, second = torchrun(
        tmp_path, *["--out", "run", "--steps", "1280", "--vehicles", "16", "--horizon", "8", "--network.width", "8"]
    )
    assert first["weights"] == second["weights"]
    assert not set(map(tuple, first["stages"])) & set(map(tuple, second["stages"]))
    run = Run(tmp_path / "run")
    assert run.config.workers == 2 and Path(run.folder, "policy.onnx").exists()

    run.checkpoints()[-1].unlink()
    done = run.latest().position.iteration
    first, second = torchrun(tmp_path, "--resume", "run")
    assert first["weights"] == second["weights"]
    assert first["seen"] == second["seen"] == pytest.approx([i / 10 for i in range(done, 10)])


class HostWatch(TorchDispatchMode):
    """Records the operations that make the host wait for the device, or hand it data from the host."""

    WAITING = ("_local_scalar_dense", "nonzero", "bincount", "masked_select", "unique", "equal", "lift_fresh")

    def __init__(self):
        super().__init__()
        self.found = []

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.found += [name for name in self.WAITING if name in str(operation)]
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize("name", ["default", "paper"])
def test_a_rollout_never_waits_for_the_device(name, monkeypatch):
    learner = Learner(replace(preset(name), vehicles=4, horizon=5), "cpu", progress=0.5)
    for method in ("numpy", "assign", "list"):
        monkeypatch.delattr(wp.array, method)
    with HostWatch() as watch:
        learner.measure()
        assert watch.found == []
        float(torch.zeros(()))
        assert watch.found


def test_every_device_learns_what_the_cpu_does_without_a_graph(device):
    def costs(config, device):
        return [sum(iteration.costs.values()) for _, _, iteration in learn(Team(), device, config, None)]

    config = replace(SMALL, steps=16 * 8 * 6)
    assert costs(config, device) == pytest.approx(costs(replace(config, cuda_graph=False), "cpu"), rel=0.05)
