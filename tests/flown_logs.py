"""Logs of the rotor plant, whose response is known, as PX4 and the bridge would write them."""

import struct

import numpy as np
from scipy.spatial.transform import Rotation

from clearnav.frames import GRAVITY
from clearnav_sim2real.log import LogWriter
from tests.support import simulate

HZ = 50
FLIP = np.array([1, -1, -1])


def manoeuvre(seconds=24, tilt=2.0, surge=2.5, turn=0.4, seed=0):
    """Steps of thrust and yaw on top of slow runs to and fro. Yaw wanders across ±180°."""
    times = np.arange(seconds * HZ) / HZ
    steps = np.random.default_rng(seed).uniform(-1, 1, (len(times), 4)).repeat(15, 0)[: len(times)]
    actions = steps * (tilt, tilt, tilt / 3, turn) + (0, 0, GRAVITY, 0)
    actions[:, :2] += surge * np.cos(np.outer(times, (0.9, 0.7)))
    actions[:, 3] += np.minimum(times, 3.1) * (turn > 0)
    return actions


def flown(vehicle, actions, noise=0.002, wind=(1.5, -1, 0), seed=0):
    """What the autopilot knows at each step."""
    sim = simulate(actions, hz=HZ, vehicle=vehicle, delay=vehicle.delay, drag=vehicle.drag, wind_w=wind)
    state, rng = sim.fleet.state.numpy()[:-1, 0].astype(float), np.random.default_rng(seed)
    turned = Rotation.from_quat(np.roll(state[:, :4], -1, 1)) * Rotation.from_rotvec(
        rng.normal(0, noise, (len(state), 3))
    )
    return {
        "times": 100 + np.arange(len(state)) / HZ,
        "actions": actions,
        "quat": np.roll(turned.as_quat(), 1, 1),
        "vel": state[:, 4:] + rng.normal(0, 10 * noise, (len(state), 3)),
        "thrust": vehicle.hover_thrust * np.linalg.norm(actions[:, :3], axis=1) / GRAVITY,
    }


def write_flight_log(path, flight, sent=True):
    log = LogWriter(path, {}, waits=True)
    for time, action, quat, vel, thrust in zip(*flight.values(), strict=True):
        now = {"time": time - 100, "autopilot_time": time}
        log.add("step", now | {"thrust_w": action[:3], "yaw_w": action[3], "sent": sent})
        log.add("attitude", now | {"quat_w": quat})
        log.add("position", now | {"vel_w": vel})
        log.add("thrust", now | {"thrust": thrust})
    log.close()
    return path


def write_ulog(path, flight, landed=False):
    """The attitude setpoint is sampled in the middle of each step that it holds for."""
    times, actions = flight["times"], flight["actions"]
    z = actions[:, :3] / np.linalg.norm(actions[:, :3], axis=1, keepdims=True)
    x = np.cross(np.column_stack([-np.sin(actions[:, 3]), np.cos(actions[:, 3]), 0 * times]), z)
    x /= np.linalg.norm(x, axis=1, keepdims=True)
    wanted = np.roll(Rotation.from_matrix(np.stack([x, np.cross(z, x), z], 2)).as_quat(), 1, 1)
    setpoint = np.column_stack([wanted * (1, *FLIP), 0 * times, 0 * times, -flight["thrust"]])
    topics = {
        "vehicle_attitude:float[4] q;": (times, flight["quat"] * (1, *FLIP)),
        "vehicle_attitude_setpoint:float[4] q_d;float[3] thrust_body;": (times + 0.5 / HZ, setpoint),
        "vehicle_local_position:float vx;float vy;float vz;": (times[::5], flight["vel"][::5] * FLIP),
        "vehicle_land_detected:float landed;": (times[:1], [[landed]]),
    }

    def message(kind, body):
        return struct.pack("<Hc", len(body), kind) + body

    parts = [b"ULog\x01\x12\x35\x01" + bytes(8)]
    parts += [message(b"F", topic.replace(":", ":uint64_t timestamp;").encode()) for topic in topics]
    parts += [message(b"A", struct.pack("<BH", 0, i) + topic.split(":")[0].encode()) for i, topic in enumerate(topics)]
    rows = [
        (time, message(b"D", struct.pack(f"<HQ{len(row)}f", i, round(time * 1e6), *row)))
        for i, samples in enumerate(topics.values())
        for time, row in zip(*samples, strict=True)
    ]
    path.write_bytes(b"".join(parts + [row for _, row in sorted(rows)]))
    return path
