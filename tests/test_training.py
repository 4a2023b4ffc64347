import shutil
import signal
import subprocess
import sys
import time
from dataclasses import asdict, replace

import psutil
import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from clearnav.errors import InputError
from clearnav.evaluate.score import evaluate
from clearnav.learn import rollout
from clearnav.learn.config import Curriculum, NetworkConfig, Objective, Optimiser, TrainConfig, Weights
from clearnav.learn.learner import Learner
from clearnav.learn.optimiser import build_optimiser, cosine
from clearnav.learn.presets import preset
from clearnav.learn.run import Checkpoint, Position, Run
from clearnav.learn.team import Team
from clearnav.learn.trainer import compute, gather, learn, resume, train
from clearnav.policy import Policy
from tests.support import SMALL

TINY_FLAGS = ["--vehicles", "16", "--horizon", "8", "--network.width", "16", "--flights", "0", "--device", "cpu"]


def weights(network):
    return torch.cat([each.detach().flatten() for each in network.parameters()])


def learned(config):
    with gather(config, "cpu") as team:
        team.share((config, None))
        *_, (learner, _, _) = learn(team, "cpu", config, None)
    return weights(learner.network)


def test_a_short_run_learns(small_run, device, tmp_path):
    run = train(TrainConfig(steps=600_000), tmp_path, device)
    assert evaluate(Policy(small_run.folder), flights=4)["success_pct"] < 10
    assert evaluate(Policy(run.folder), flights=16)["success_pct"] > 80


@pytest.mark.parametrize("name", ["paper", "baseline", "oa-only"])
def test_the_papers_presets_train_in_both_stages(name, device):
    with compute(Team(), device):
        learner = Learner(replace(preset(name), vehicles=4, horizon=10), device)
        before = weights(learner.network)
        arena, clutter = learner.iterate(0.0), learner.iterate(0.5)
    assert arena.costs["collision"] == 0 < clutter.costs["collision"]
    assert (clutter.costs["proximity"] > 0) == (name != "baseline")
    assert not torch.equal(before, weights(learner.network))


def test_the_arena_is_empty_and_the_second_stage_is_not():
    learner = Learner(replace(SMALL, curriculum=Curriculum(arena_share=0.5, time_limit=0.3)), "cpu")

    def shapes_around_each_vehicle(progress):
        for _ in range(3):
            learner.iterate(progress)
        return [len(learner.supply.bank.scenes[slot].shapes) for slot in learner.sim.present_flights()["slot"]]

    assert max(shapes_around_each_vehicle(0.4)) == 0
    assert min(shapes_around_each_vehicle(0.6)) > 0


def test_a_scene_is_never_replaced_under_a_vehicle():
    learner = Learner(replace(SMALL, curriculum=Curriculum(steps_per_scene=100)), "cpu", progress=0.5)
    for _ in range(40):
        scenes = dict(learner.supply.bank.scenes)
        learner.iterate(0.5)
        assert all(learner.supply.bank.scenes[slot] is scenes[slot] for slot in learner.sim.present_flights()["slot"])
        assert learner.supply.bank.scenes != scenes


def test_state_is_carried_between_rollouts_and_memory_is_cleared_between_flights():
    config = replace(SMALL, network=NetworkConfig(factory="tests.custom:Reflex"), curriculum=Curriculum(time_limit=0.6))
    learner = Learner(config, "cpu")
    env, hidden = rollout.Environment(learner.sim, config.objective), torch.zeros(16, 1)
    first, hidden = rollout.roll_out(learner.network, env, hidden)
    env.rewind()
    second, hidden = rollout.roll_out(learner.network, env, hidden)
    going = first.outcome[-1] == 0
    assert going.any() and second.outcome.any()
    assert (second.pos_w[0] - first.pos_w[-1])[going].norm(dim=-1).max() < 0.6
    # Reflex counts its steps in its hidden state.
    assert hidden[:, 0].tolist() == learner.sim.fleet.status.numpy()["age"][-1].tolist()


@pytest.mark.parametrize("workers", [1, 2])
def test_a_seed_and_a_step_budget_give_the_same_weights_again(workers):
    config = replace(SMALL, workers=workers)
    first = learned(config)
    assert torch.equal(first, learned(config))
    assert not torch.equal(first, learned(replace(config, seed=1)))


def test_the_time_budget_bounds_learning_and_the_schedule_fits_it():
    config = replace(SMALL, steps=None, minutes=0.03)
    *_, (_, position, last) = learn(Team(), "cpu", config, None)
    assert position.finished and 0.5 < position.progress(config) < 1.25
    assert last.learning_rate < 0.6 * config.optimiser.learning_rate


def test_the_learning_rate_follows_a_cosine():
    rates = [cosine(Optimiser(learning_rate=1e-3, final_share=0.5), progress) for progress in (0, 1 / 3, 1)]
    assert rates == pytest.approx([1e-3, 8.75e-4, 5e-4])


def test_the_gradient_is_clipped():
    learner = Learner(replace(SMALL, optimiser=Optimiser(clip=0.01)), "cpu")
    assert learner.iterate(0.0).gradient_norm > 0.1
    assert torch.cat([each.grad.flatten() for each in learner.network.parameters()]).norm() == pytest.approx(0.01)


@pytest.mark.parametrize("rotate", [False, True])
def test_a_non_finite_gradient_reaches_neither_the_weights_nor_the_optimiser(rotate):
    poisoned = Objective(extra=(("tests.custom:poison", 1.0),))
    learner = Learner(replace(SMALL, objective=poisoned, optimiser=Optimiser(rotate=rotate)), "cpu")
    before = weights(learner.network)
    assert not learner.iterate(0.0).gradient_norm < float("inf")
    assert torch.equal(before, weights(learner.network)) and not learner.optimiser.state


def test_a_run_whose_gradient_is_never_finite_stops_and_says_so(tmp_path):
    with pytest.raises(InputError, match="not finite"):
        train(replace(SMALL, steps=10**6, objective=Objective(extra=(("tests.custom:poison", 1.0),))), tmp_path, "cpu")


def test_a_users_own_term_and_network_train_on_two_workers_and_export(tmp_path):
    own = {
        "objective": Objective(extra=(("tests.custom:low_flight", 0.5),)),
        "network": NetworkConfig("tests.custom:Reflex"),
    }
    run = train(replace(SMALL, workers=2, **own), tmp_path, "cpu")
    assert EventAccumulator(str(run.folder)).Reload().Scalars("cost/tests.custom:low_flight")[-1].value > 0
    assert Policy(run.folder).hidden_size == 1


def test_a_run_holds_its_config_and_a_curve_for_each_term(small_run):
    assert Run(small_run.folder).config == SMALL
    curves = EventAccumulator(str(small_run.folder)).Reload()
    assert {f"cost/{name}" for name in asdict(Weights())} | {"flights/success_pct"} <= set(curves.Tags()["scalars"])
    assert curves.Scalars("cost/progress")[-1].step == SMALL.steps


@pytest.mark.parametrize("rotate", [False, True])
def test_a_checkpoint_restores_the_network_and_the_optimiser_exactly(rotate, tmp_path):
    config = replace(SMALL, optimiser=Optimiser(rotate=rotate))
    run, learner, twin = (
        Run.create(config, tmp_path),
        Learner(config, "cpu"),
        Learner(replace(config, seed=1), "cpu").network,
    )
    for _ in range(3):
        learner.iterate(0.0)
    run.save(Checkpoint.of(Position(3, 1.5), learner.network, learner.optimiser))
    run.latest().restore(twin, optimiser := build_optimiser(twin, config.optimiser))
    optimiser.param_groups[0]["lr"] = learner.optimiser.param_groups[0]["lr"]
    for theirs, ours in zip(twin.parameters(), learner.network.parameters(), strict=True):
        theirs.grad = ours.grad.clone()
    optimiser.step(), learner.optimiser.step()
    assert torch.equal(weights(twin), weights(learner.network))
    assert run.latest().position == Position(3, 1.5)


def test_a_killed_run_leaves_no_worker_behind_and_resumes_from_its_last_checkpoint(tmp_path):
    command = [sys.executable, "-m", "clearnav", "train", "--out", str(tmp_path), "--steps", "12000", "--workers", "2"]
    with subprocess.Popen([*command, *TINY_FLAGS], stdout=subprocess.DEVNULL) as process:
        while not list(tmp_path.glob("checkpoints/*.safetensors")):
            assert process.poll() is None
            time.sleep(0.02)
        process.send_signal(signal.SIGSTOP)
        helpers = psutil.Process(process.pid).children()
        try:
            with pytest.raises(InputError, match="another process"):
                resume(tmp_path, "cpu")
        finally:
            process.kill()
    assert len(helpers) == 1
    assert all(helper.status() == psutil.STATUS_ZOMBIE for helper in psutil.wait_procs(helpers, timeout=5)[1])
    stopped = Run(tmp_path).latest().position
    (tmp_path / "checkpoints" / ".000000099.safetensors.partial").write_bytes(b"cut short")

    end = resume(tmp_path, "cpu").latest()
    assert not stopped.finished and end.position.finished
    # The optimiser has counted every iteration once, so it did not start again.
    assert end.position.iteration == end.tensors["optimiser/0/step"] == -(-12000 // 128)
    assert Policy(tmp_path).metadata["training"]["steps"] >= 12000


def test_the_death_of_a_worker_is_reported():
    with gather(replace(SMALL, workers=2), "cpu") as team:
        team.share((replace(SMALL, workers=2, steps=10**6), None))
        (helper,) = (child for child in psutil.Process().children() if "clearnav.learn.helper" in child.cmdline())
        helper.kill()
        with pytest.raises(InputError, match="worker process has stopped"):
            team.average(torch.zeros(1))


def test_resuming_a_finished_run_only_exports_it(small_run, tmp_path):
    run = Run(shutil.copytree(small_run.folder, tmp_path / "run", ignore=shutil.ignore_patterns("*.onnx")))
    assert resume(run.folder, "cpu").latest().position == small_run.latest().position
    assert (run.folder / "policy.onnx").read_bytes() == (small_run.folder / "policy.onnx").read_bytes()


def test_a_new_run_never_overwrites_anything(small_run, tmp_path, monkeypatch):
    with pytest.raises(InputError, match="already holds a run"):
        train(SMALL, small_run.folder, "cpu")
    (tmp_path / "policy.onnx").write_text("mine")
    with pytest.raises(InputError, match="not empty"):
        train(SMALL, tmp_path, "cpu")
    monkeypatch.chdir(tmp_path)
    assert len({Run.create(SMALL).folder for _ in range(3)}) == 3
