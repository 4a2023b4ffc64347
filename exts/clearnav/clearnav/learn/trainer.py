"""Training a run to the end of its budget, on all cores."""

import ctypes
import math
import os
import platform
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

import torch
import warp as wp
from torch import nn

from clearnav.errors import InputError
from clearnav.learn.config import TrainConfig
from clearnav.learn.curriculum import scan_courses
from clearnav.learn.learner import Iteration, Learner
from clearnav.learn.network import build_network
from clearnav.learn.objective import weighted_terms
from clearnav.learn.run import Checkpoint, Position, Run
from clearnav.learn.team import Team, default_workers, launched_size, launched_team, start_team
from clearnav.policy import POLICY_FILE
from clearnav.sim.device import cores, resolve_device

CHECKPOINT_SECONDS = 10.0
MOST_SKIPPED = 100
"""A run stops after this many non-finite gradients in a row."""


def train(
    config: TrainConfig, out: str | Path | None = None, device: str = "auto", start: nn.Module | None = None
) -> Run | None:
    """Train a new run in `out`, and leave its policy there. Under torchrun, all but rank 0 return None.

    `start` is the network to fine-tune, which `tuning.starting_from` gives with its config.
    """
    device = torch_device(device)
    if _follow_if_launched(device):
        return None
    config = with_workers(config, device)
    # What cannot be built is refused before the run has a folder.
    weighted_terms(config.objective), scan_courses(config)
    network = build_network(config.network, config.camera)
    first = start and Checkpoint.of(Position(), start)
    if first:
        first.restore(network)
    run = Run.create(config, out)
    if first:
        run.save(first)
    return _lead(run, device)


def resume(folder: str | Path, device: str = "auto") -> Run | None:
    """Train a run on from its last checkpoint."""
    device = torch_device(device)
    return None if _follow_if_launched(device) else _lead(Run(folder), device)


def torch_device(name: str) -> str:
    """The device for this process, which both Warp and torch must have."""
    device = resolve_device("cpu" if name == "auto" and not torch.cuda.is_available() else name)
    if device != "cpu":
        if not torch.cuda.is_available():
            raise InputError("this build of torch has no CUDA: install one that has, or use --device cpu")
        if launched_size():
            device = resolve_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(device)
    return device


def with_workers(config: TrainConfig, device: str) -> TrainConfig:
    """The config with the number of workers that will train it here."""
    if size := launched_size():
        return replace(config, workers=size)
    return replace(config, workers=(device == "cpu" and config.workers) or default_workers(config.vehicles, device))


def _follow_if_launched(device: str) -> bool:
    if following := bool(launched_size()) and os.environ["RANK"] != "0":
        with launched_team(device) as team:
            follow(team, device)
    return following


def gather(config: TrainConfig, device: str) -> AbstractContextManager[Team]:
    """The team that this process is to lead."""
    return launched_team(device) if launched_size() else start_team(config.workers or 1)


def _keep_freed_memory() -> None:
    """Each iteration frees and allocates the same memory, which glibc would hand back and fault in again."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3
        for option, size in {trim_threshold: 2**31 - 1, mmap_threshold: 2**25}.items():
            ctypes.CDLL(None).mallopt(option, size)


@contextmanager
def compute(team: Team, device: str) -> Iterator[None]:
    """Set torch and Warp up for one worker, and put them back afterwards."""
    _keep_freed_memory()
    with ExitStack() as stack:
        allowed = torch.get_num_threads()  # OMP_NUM_THREADS, if it is set
        stack.callback(torch.set_num_threads, allowed)
        torch.set_num_threads(min(max(cores() // int(os.environ.get("LOCAL_WORLD_SIZE", team.size)), 1), allowed))
        if device != "cpu":
            # Warp and torch hand tensors back and forth, so they must queue their work in one order.
            stream = torch.cuda.Stream(device)
            stack.enter_context(torch.cuda.stream(stream))
            stack.enter_context(wp.ScopedStream(wp.stream_from_torch(stream)))
        yield


def learn(
    team: Team, device: str, config: TrainConfig, checkpoint: Checkpoint | None
) -> Iterator[tuple[Learner, Position, Iteration]]:
    """Iterate in step with the team until the budget is spent."""
    position = checkpoint.position if checkpoint else Position()
    with compute(team, device):
        learner = Learner(config, device, team.rank, team.average, position.iteration, position.progress(config))
        if checkpoint:
            checkpoint.restore(learner.network, learner.optimiser)
        team.average(torch.zeros(1, device=device))  # the clock starts when the last worker is ready
        began, skipped = time.perf_counter() - position.seconds, 0
        while not position.finished:
            iteration = learner.iterate(position.progress(config))
            skipped = 0 if math.isfinite(iteration.gradient_norm) else skipped + 1
            if skipped >= MOST_SKIPPED:
                raise InputError(f"the gradient was not finite {skipped} times in a row: check the cost terms")
            # All workers go by one clock, so that they keep one schedule and stop together.
            clock = torch.tensor(time.perf_counter() - began, dtype=torch.float64, device=device)
            team.average(clock)
            count, seconds = position.iteration + 1, float(clock)
            # An iteration that would overrun the time budget is not begun.
            ahead = Position(count, seconds + 2 * (seconds - position.seconds))
            position = Position(count, seconds, finished=ahead.progress(config) >= 1)
            yield learner, position, iteration


def follow(team: Team, device: str) -> None:
    """Learn beside a leader, which keeps the run."""
    if job := team.share():
        for _ in learn(team, device, *job):
            pass


def _lead(run: Run, device: str) -> Run:
    # Only the leader needs these, and they are slow to import.
    from clearnav.learn.export import export_run
    from clearnav.learn.monitor import Monitor

    with run.claim():
        config, checkpoint = with_workers(run.config, device), run.latest()
        if config.start and not checkpoint:
            raise InputError(f"{run.folder} has lost the weights of {config.start} that it began with: start it again")
        start = checkpoint.position if checkpoint else Position()
        with gather(config, device) as team:
            if team.share(None if start.finished else (config, checkpoint)):
                print(f"{'resuming' if start.iteration else 'training'} {run.folder} on {device}, {team.size} workers")
                with Monitor(config, run.folder, start) as monitor:
                    saved = -math.inf
                    for learner, position, iteration in learn(team, device, config, checkpoint):
                        monitor.record(position, iteration)
                        if position.finished or position.seconds >= saved + CHECKPOINT_SECONDS:
                            saved = position.seconds
                            run.save(Checkpoint.of(position, learner.network, learner.optimiser))
        export_run(run, run.folder / POLICY_FILE)
    return run
