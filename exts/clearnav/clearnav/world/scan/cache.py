"""Arrays that are slow to make, kept on disk under a hash of all that they were made from."""

import hashlib
import io
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from uuid import uuid4
from zipfile import BadZipFile

import numpy as np
from platformdirs import user_cache_path

MOST_BYTES = 2 * 10**9


def digest_of(*parts: object, file: Path | None = None) -> str:
    digest = hashlib.sha256(repr(parts).encode())
    if file:
        with file.open("rb") as stream:
            while block := stream.read(2**20):
                digest.update(block)
    return digest.hexdigest()


@cache
def _version() -> str:
    """A hash of the code that makes the arrays, so that another release never reads this one's."""
    return digest_of(*(file.read_bytes() for file in sorted(Path(__file__).parents[1].rglob("*.py"))))


@cache
def _trim(folder: Path) -> None:
    """Remove the oldest entries of a cache that is over its size, once in a process."""
    total = 0
    for entry, status in sorted(((each, each.stat()) for each in folder.glob("*.npz")), key=lambda e: -e[1].st_mtime):
        if (total := total + status.st_size) > MOST_BYTES:
            entry.unlink()


def cached(key: str, make: Callable[[], dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    """What `make` gives. A cache that is damaged or cannot be written costs only time."""
    folder = Path(os.environ.get("CLEARNAV_CACHE") or user_cache_path("clearnav")) / "clearnav-scans"
    entry = folder / f"{digest_of(_version(), key)}.npz"
    with suppress(OSError, ValueError, EOFError, BadZipFile), np.load(io.BytesIO(entry.read_bytes())) as stored:
        return dict(stored)
    arrays = make()
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True)
        _trim(folder)
        partial = folder / f"{uuid4()}.npz"  # its own, since several processes may make the same entry
        np.savez(partial, **arrays)  # type: ignore[arg-type]
        partial.replace(entry)
    return arrays
