"""Where the simulator runs."""

import os
from functools import cache
from pathlib import Path

import warp as wp

from clearnav.errors import InputError


@cache
def _start_warp() -> None:
    """Start Warp without the warning that its native library prints on a machine with no GPU."""
    stderr = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            wp.init()
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def resolve_device(name: str) -> str:
    """`cpu` or `cuda:N` for a user's `auto`, `cpu`, `cuda` or `cuda:N`."""
    _start_warp()
    if name == "cpu":
        return name
    found = [device.alias for device in wp.get_cuda_devices()]
    if name == "auto":
        return found[0] if found else "cpu"
    if name.partition(":")[0] != "cuda":
        raise InputError(f"unknown device {name!r}: use auto, cpu, cuda or cuda:N")
    alias = "cuda:0" if name == "cuda" else name
    if alias not in found:
        raise InputError(f"there is no CUDA device {alias} (found: {', '.join(found) or 'none'}): use --device cpu")
    return alias


def cores() -> int:
    """How many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
