"""Wall time and peak memory of each command, once its kernels are compiled: python benchmarks/commands.py"""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

COMMANDS = (
    "--help",
    "eval --flights 1",
    "eval",
    "eval --plant rotors",
    "eval --flights 1280",
    "demo",
    "export --out policy.onnx",
)
WARM_UP = ("eval --flights 1 --plant rotors", "demo --speed 9")


def measure(command: str) -> tuple[float, float]:
    """Seconds, and the most memory that the command's processes held together, GB."""
    with tempfile.TemporaryDirectory() as folder:
        began, peak = time.perf_counter(), 0
        process = psutil.Popen(
            [sys.executable, "-m", "clearnav", *command.split()], cwd=folder, stdout=subprocess.DEVNULL
        )
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, sum(each.memory_info().rss for each in (process, *process.children(recursive=True))))
            time.sleep(min(0.005 + (time.perf_counter() - began) / 100, 0.2))
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return time.perf_counter() - began, peak / 1e9


def main() -> None:
    for command in WARM_UP:
        measure(command)
    print("| command | seconds | GB |\n|---|--:|--:|")
    for command in sys.argv[1:] or COMMANDS:
        print("| `clearnav {}` | {:.2f} | {:.2f} |".format(command, *measure(command)), flush=True)


if __name__ == "__main__":
    main()
