"""Writing files so that a kill or a power cut leaves the old one or the new one, and never part of either."""

import json
import os
from pathlib import Path
from typing import Any

from clearnav.errors import InputError


def check_writable(path: Path) -> None:
    """Make the file's folder, and fail now if the file cannot be written, before the work that fills it."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: give a file name")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


def write_whole(path: Path, data: bytes) -> None:
    check_writable(path)
    if path.exists() and not path.is_file():  # such as /dev/stdout, which must not be replaced
        path.write_bytes(data)
        return
    path = path.resolve()
    partial = path.with_name(f".{path.name}.partial")
    with partial.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def write_json(path: Path, value: Any) -> None:
    write_whole(path, (json.dumps(value, indent=2) + "\n").encode())
