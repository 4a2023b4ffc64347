"""How an autopilot follows steps of acceleration and yaw, with the parameters that preflight asks for.

python benchmarks/autopilot_response.py px4|ardupilot [NAME=VALUE ...], with SITL running as for `clearnav hil`.
The vehicle has no drag here, and its own delay is left out.
"""

import math
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy.optimize import curve_fit

from clearnav.frames import GRAVITY, heading_of, matrix_of
from clearnav.policy import Policy
from clearnav.sim.device import resolve_device
from clearnav.vehicle import Vehicle
from clearnav_sim2real.hil.firmware import ArduCopterSitl, Px4Sitl
from clearnav_sim2real.hil.rig import BEAT
from clearnav_sim2real.hil.session import Session
from clearnav_sim2real.link import LOOPBACK
from clearnav_sim2real.settings import Settings

STEPS = {
    "1 m/s² ahead": (1, 0, 0, 0),
    "3 m/s² ahead": (3, 0, 0, 0),
    "5.5 m/s² left": (0, 5.5, 0, 0),
    "2 m/s² up": (0, 0, 2, 0),
    "20° of yaw": (0, 0, 0, math.radians(20)),
    "90° of yaw": (0, 0, 0, math.radians(90)),
}


def follow(session: Session, command: np.ndarray, seconds: float) -> np.ndarray:
    """Acceleration and yaw at each beat, while the command is sent at 20 Hz."""
    rig, rows = session.rig, []
    for beat in range(round(seconds / BEAT)):
        if beat % 5 == 0:
            session.pilot.autopilot.send_acceleration(command[:3] + np.array([0, 0, GRAVITY]), command[3])
        session.beat()
        rows.append([*(matrix_of(rig.quat_w) @ rig.felt_b - (0, 0, GRAVITY)), heading_of(rig.quat_w)])
    return np.array(rows)


def lagged(time: np.ndarray, delay: float, lag: float) -> np.ndarray:
    return 1 - np.exp(-np.maximum(time - delay, 0) / lag)


def main(name: str, *changes: str) -> None:
    resolve_device("cpu")
    vehicle = replace(Vehicle(), drag=0)
    with closing((Px4Sitl if name == "px4" else ArduCopterSitl)(vehicle, LOOPBACK, None)) as firmware:
        session = Session(firmware, Policy(), vehicle, Settings())
        session.take_off()
        pilot, values = session.pilot, dict(change.split("=") for change in changes)
        session.run(pilot.set_parameters({key: float(value) for key, value in values.items()}))
        print(f"{'step':14} 63 % s  90 % s  delay s  lag s  steepest /s  overshoot %")
        for label, step in STEPS.items():
            session.run(pilot.hover(firmware.hover_height, 0))
            follow(session, np.zeros(4), 1)
            pilot.autopilot.send_mode(firmware.dialect.external)
            before = follow(session, np.zeros(4), 1)[-1]
            axis = int(np.argmax(step))
            share = (follow(session, np.array(step, float), 1.5)[:, axis] - before[axis]) / (step[axis] - before[axis])
            time = BEAT * np.arange(1, len(share) + 1)
            delay, lag = curve_fit(lagged, time, share, (0.05, 0.1), bounds=(1e-3, 2))[0]
            rises = "".join(f"{time[np.argmax(share > level)]:7.2f} " for level in (0.63, 0.9))
            steepest = (share[5:] - share[:-5]).max() * step[axis] / (5 * BEAT)
            print(f"{label:14}{rises}{delay:8.3f}{lag:7.3f}{steepest:13.1f}{100 * (share.max() - 1):13.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
