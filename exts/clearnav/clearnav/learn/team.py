"""The processes that train one policy together, through `torch.distributed`.

A rollout is thousands of small operations, so threads would queue for the interpreter. Processes do not.
"""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
import torch.distributed as dist

# An optimiser imports this, and its default arguments keep whichever process group exists by then. That group's threads
# would outlive `destroy_process_group`, and abort the process if they free a tensor while Python shuts down.
import torch.distributed.nn

from clearnav.errors import InputError
from clearnav.sim.device import cores

FEWEST_VEHICLES = 8
MOST_WORKERS = 8
"""More than this, or fewer vehicles each than the above, cost more in overhead and memory than they give."""
PATIENCE = timedelta(minutes=10)


def default_workers(vehicles: int, device: str) -> int:
    most = min(cores(), vehicles // FEWEST_VEHICLES, MOST_WORKERS) if device == "cpu" else 1
    return max((count for count in range(1, most + 1) if vehicles % count == 0), default=1)


@dataclass(frozen=True)
class Team:
    """This process's place among the workers. Rank 0 leads."""

    rank: int = 0
    size: int = 1

    def average(self, values: torch.Tensor) -> None:
        if self.size > 1:
            try:
                dist.all_reduce(values)
            except RuntimeError as error:
                raise InputError(
                    "a worker process has stopped, perhaps for lack of memory: go on with --resume"
                ) from error
            values.div_(self.size)

    def share(self, value: Any = None) -> Any:
        """The leader's value."""
        box = [value]
        if self.size > 1:
            dist.broadcast_object_list(box)
        return box[0]


def launched_size() -> int | None:
    """How many processes torchrun started, if it started this one."""
    return int(os.environ["WORLD_SIZE"]) if dist.is_torchelastic_launched() else None


@contextmanager
def launched_team(device: str) -> Iterator[Team]:
    """Join the processes that torchrun started."""
    dist.init_process_group("gloo" if device == "cpu" else "nccl", timeout=PATIENCE)
    try:
        yield Team(dist.get_rank(), dist.get_world_size())
    finally:
        dist.destroy_process_group()


@contextmanager
def local_team(meeting: Path, rank: int, size: int) -> Iterator[Team]:
    """Join the processes on this machine that meet at the same file."""
    dist.init_process_group(
        "gloo", store=dist.FileStore(str(meeting), size), rank=rank, world_size=size, timeout=PATIENCE
    )
    try:
        yield Team(rank, size)
    finally:
        dist.destroy_process_group()


@contextmanager
def start_team(size: int) -> Iterator[Team]:
    """Start `size - 1` helpers, and lead them. They end when the leader does, however it does."""
    if size == 1:
        yield Team()
        return
    # Gloo would otherwise listen on whichever address the host's name has.
    os.environ.setdefault("GLOO_SOCKET_IFNAME", {"linux": "lo", "darwin": "lo0"}.get(sys.platform, ""))
    # A helper finds the user's own terms and networks wherever the leader does.
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with ExitStack() as stack:
        meeting = Path(stack.enter_context(tempfile.TemporaryDirectory()), "team")
        helpers = []
        for rank in range(1, size):
            command = [sys.executable, "-m", "clearnav.learn.helper", str(meeting), str(rank), str(size)]
            # In a session of its own, a helper does not get the terminal's Ctrl-C.
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
            helpers.append(
                stack.enter_context(subprocess.Popen(command, env=environment, start_new_session=True, **pipes))
            )
        if not all(helper.stdout and helper.stdout.readline() for helper in helpers):
            raise InputError("a worker process failed to start: try --workers 1")
        with local_team(meeting, 0, size) as team:
            try:
                yield team
            finally:
                for helper in helpers:
                    helper.kill()
