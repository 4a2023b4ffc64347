"""The bridge's latency from an 848 x 480 frame to the setpoint, and its memory over a long flight in real time.

python benchmarks/bridge.py [MINUTES]
"""

import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from clearnav.evaluate.suites import static
from clearnav.policy import Policy
from clearnav.sim.device import resolve_device
from clearnav.vehicle import Vehicle
from clearnav_sim2real.depth.frame import MILLIMETRE, Frame, Intrinsics
from clearnav_sim2real.dialects import PX4
from clearnav_sim2real.hil.builtin import Builtin
from clearnav_sim2real.hil.flights import ROOMY, fly_flights, log_names
from clearnav_sim2real.hil.session import Session
from clearnav_sim2real.log import read_log
from clearnav_sim2real.settings import Settings

VEHICLE = Vehicle()


class FullSize(Session):
    """Shows the bridge frames of the real camera's size and type, each just before the step that uses it."""

    def show(self, frame: Frame) -> None:
        (rows, columns), camera = frame.depth.shape, VEHICLE.camera
        picked = np.ix_(
            np.arange(camera.height) * rows // camera.height, np.arange(camera.width) * columns // camera.width
        )
        depth = (frame.depth / MILLIMETRE).astype(np.uint16)[picked]
        super().show(Frame(np.ascontiguousarray(depth), Intrinsics.of(camera), MILLIMETRE))
        time.sleep(0.004)  # the log's writer has the time between two steps, as it has in flight


def latency(folder: Path) -> None:
    logs, settings = log_names(folder / "lockstep.mcap", 12), replace(Settings(speed=2), **ROOMY)  # type: ignore[arg-type]
    with (
        closing(firmware := Builtin(VEHICLE, PX4)),
        closing(FullSize(firmware, Policy(), VEHICLE, settings)) as session,
    ):
        fly_flights(session, static()[0], logs)
    took = 1000 * np.concatenate([read_log(log).step["compute_s"] for log in logs if log])
    print(
        f"{len(took)} steps: median {np.median(took):.2f} ms, p99 {np.percentile(took, 99):.2f}, most {took.max():.2f}"
    )


def memory(folder: Path, minutes: float) -> None:
    clearnav = [sys.executable, "-m", "clearnav"]
    simulate = [*clearnav, "hil", "--external", "--speed", "1", "--flights", str(round(5 * minutes) + 1)]
    with subprocess.Popen(simulate, stdout=subprocess.PIPE, text=True) as simulator:
        assert simulator.stdout
        options = simulator.stdout.readline().partition("clearnav ")[2].split()
        bridge = psutil.Popen([*clearnav, *options, "--wait", "inf"], cwd=folder, stdout=subprocess.DEVNULL)
        for tenth in range(1, 11):
            time.sleep(6 * minutes)
            assert bridge.poll() is None, f"the bridge has ended: {simulator.communicate()[0]}"
            print(f"minute {tenth * minutes / 10:g}: {bridge.memory_info().rss / 1e6:.1f} MB", flush=True)
        bridge.terminate()
        bridge.wait()
        simulator.terminate()
    (log,) = (folder / "flights").iterdir()
    print(f"{len(read_log(log).step['time'])} steps of the policy, and {log.stat().st_size / 1e6:.0f} MB of log")


if __name__ == "__main__":
    resolve_device("cpu")
    with tempfile.TemporaryDirectory() as scratch:
        latency(Path(scratch))
        memory(Path(scratch), float(sys.argv[1]) if sys.argv[1:] else 10)
