"""A run's folder: its resolved config and its checkpoints. docs/training.md gives the format."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path

import filelock
import safetensors.torch
import torch
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from clearnav.errors import InputError, describe
from clearnav.files import write_json, write_whole
from clearnav.learn.config import TrainConfig

FORMAT = 1
KEPT_CHECKPOINTS = 3
LOCK = ".lock"


@dataclass(frozen=True)
class Position:
    """How far a run has got. One iteration counter runs through both stages."""

    iteration: int = 0
    seconds: float = 0.0
    finished: bool = False

    def steps(self, config: TrainConfig) -> int:
        return self.iteration * config.vehicles * config.horizon

    def progress(self, config: TrainConfig) -> float:
        """The share spent of whichever budget is nearer its end."""
        by_steps = self.steps(config) / config.steps if config.steps else 0.0
        return max(by_steps, self.seconds / config.seconds if config.seconds else 0.0)


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    tensors: dict[str, Tensor]
    """`network/NAME` and `optimiser/PARAMETER NUMBER/NAME`."""

    @classmethod
    def of(cls, position: Position, network: nn.Module, optimiser: torch.optim.Optimizer | None = None) -> "Checkpoint":
        tensors = {f"network/{name}": values for name, values in network.state_dict().items()}
        for number, state in optimiser.state_dict()["state"].items() if optimiser else ():
            tensors |= {f"optimiser/{number}/{name}": values for name, values in state.items()}
        return cls(position, {name: values.cpu().contiguous() for name, values in tensors.items()})

    def _under(self, prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): values for name, values in self.tensors.items() if name.startswith(prefix)}

    def restore(self, network: nn.Module, optimiser: torch.optim.Optimizer | None = None) -> None:
        try:
            network.load_state_dict(self._under("network/"))
        except RuntimeError as error:
            raise InputError(f"the weights do not fit the network in the run's settings: {error}") from error
        if optimiser:
            whole = optimiser.state_dict()
            states = {number: self._under(f"optimiser/{number}/") for number in whole["param_groups"][0]["params"]}
            optimiser.load_state_dict(whole | {"state": {number: state for number, state in states.items() if state}})


class Run:
    """An existing run."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        file = self.folder / "config.json"
        if not file.is_file():
            raise InputError(f"{folder} is not a run: it has no config.json")
        try:
            saved = json.loads(file.read_bytes())
            if saved["format"] != FORMAT:
                raise InputError(f"its format is {saved['format']!r}, and this release reads format {FORMAT}")
            self.config = TypeAdapter(TrainConfig).validate_python(saved["config"])
        except ValidationError as error:
            raise InputError(f"{file}: {describe(error)}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{file} is not a run's config: {error}") from error

    @classmethod
    def create(cls, config: TrainConfig, folder: str | Path | None = None) -> "Run":
        """Start a run in `folder`, which must be new or empty, or else in a new folder under runs/."""
        folder = Path(folder) if folder else _fresh_folder(config)
        folder.mkdir(parents=True, exist_ok=True)
        _refuse_if_used(folder)
        with _lock(folder):
            _refuse_if_used(folder)
            write_json(folder / "config.json", {"format": FORMAT, "config": asdict(config)})
        return cls(folder)

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep other processes from training this run."""
        with _lock(self.folder):
            yield

    def checkpoints(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("checkpoints/[0-9]*.safetensors"))

    def save(self, checkpoint: Checkpoint) -> None:
        metadata = {"clearnav": json.dumps({"format": FORMAT, **asdict(checkpoint.position)})}
        file = self.folder / "checkpoints" / f"{checkpoint.position.iteration:09d}.safetensors"
        write_whole(file, safetensors.torch.save(checkpoint.tensors, metadata))
        for old in self.checkpoints()[:-KEPT_CHECKPOINTS]:
            old.unlink()

    def latest(self) -> Checkpoint | None:
        if not (files := self.checkpoints()):
            return None
        try:
            with safetensors.safe_open(files[-1], "pt") as file:
                saved = json.loads(file.metadata()["clearnav"])
                tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            return Checkpoint(Position(saved["iteration"], saved["seconds"], saved["finished"]), tensors)
        except (safetensors.SafetensorError, ValueError, KeyError, TypeError) as error:
            remedy = f"go back to {files[-2].name}" if len(files) > 1 else "start the run again"
            raise InputError(f"the checkpoint {files[-1]} is truncated or damaged: delete it to {remedy}") from error


def _fresh_folder(config: TrainConfig) -> Path:
    stem = f"{time.strftime('%Y-%m-%d_%H%M%S')}_{config.preset}_seed{config.seed}"
    return next(path for n in count() if not (path := Path("runs", f"{stem}_{n}" if n else stem)).exists())


def _refuse_if_used(folder: Path) -> None:
    if (folder / "config.json").exists():
        raise InputError(f"{folder} already holds a run: continue it with --resume {folder}, or choose another --out")
    if any(entry.name not in (LOCK, ".config.json.partial") for entry in folder.iterdir()):
        raise InputError(f"{folder} is not empty: choose another --out")


def _lock(folder: Path) -> filelock.AcquireReturnProxy:
    try:
        return filelock.FileLock(folder / LOCK).acquire(timeout=0)
    except filelock.Timeout as error:
        raise InputError(f"another process is training the run {folder}") from error
