"""A HIL session that tests can watch and spoil, and the faults that they spoil it with."""

import copy
import math
import os
import tempfile
import threading
import tty
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from clearnav.frames import compose, turned, yaw_quaternion
from clearnav.policy import Policy
from clearnav.vehicle import Vehicle
from clearnav.world.course import Course
from clearnav.world.scene import Scene
from clearnav_sim2real.bridge import State
from clearnav_sim2real.dialects import ACCELERATION_AND_YAW
from clearnav_sim2real.hil.session import SETPOINTS, Session
from clearnav_sim2real.hil.stage import Stage
from clearnav_sim2real.link import Link, Stream, mav
from clearnav_sim2real.settings import Settings
from tests.support import METADATA, flights, foreign_policy

HALL = Scene(low=(-18, -18, 0), high=(18, 18, 8))
START = np.array([0, 0, 2.0])


@cache
def straight():
    """A policy that flies straight at its goal, whatever it sees: these tests are of the bridge."""
    with tempfile.TemporaryDirectory() as folder:
        metadata = METADATA | {"control_hz": 20}
        return Policy(foreign_policy(Path(folder) / "straight.onnx", metadata))


def encoded(message, system=1, component=1):
    return bytes(message.pack(mav.MAVLink(None, system, component)))


class Bench(Session):
    """`downlink` takes a beat's messages to the bytes that the bridge gets, and `lens` a frame to a frame or None."""

    def __init__(self, firmware, serial=False, policy=None, **settings):
        super().__init__(firmware, copy.copy(policy or straight()), Vehicle(), Settings(**{"speed": 2} | settings))
        self.serial, self.sent, self.told, self.track = serial, [], [], []
        self.restore()

    def restore(self):
        self.downlink, self.lens = lambda messages: b"".join(each.get_msgbuf() for each in messages), lambda x: x
        self.uplink = list
        vars(self.policy).pop("act", None)

    def to_bridge(self, messages):
        self.track.append([*self.rig.pos_w, *self.rig.vel_w])
        if self.relay and (data := self.downlink(messages)):
            self.relay.port.write(data)

    def to_autopilot(self, messages):
        self.sent += [(self.rig.time, message) for message in messages]
        super().to_autopilot(self.uplink(messages))

    def show(self, frame):
        if frame := self.lens(frame):
            super().show(frame)

    def connect(self, log=None):
        if not self.serial:
            return self.start_bridge(log, self.told.append)
        self.end_bridge()
        ours, theirs = os.openpty()
        tty.setraw(theirs)
        self.relay = Link(Stream(os.fdopen(ours, "r+b", 0)), 255, 190)
        bridge = self.start_bridge(log, self.told.append, os.ttyname(theirs))
        os.close(theirs)
        return bridge

    def place(self, goal=(12, 0, 0), heading=0.0, scene=HALL):
        """Hover facing `heading`, with the goal this far ahead, left and up."""
        goal_w = START + turned(goal, heading)
        (flight,) = flights(start_w=START, goal_w=goal_w, heading=heading, depth_noise=0.004, depth_holes=0.02)
        self.line_up(Stage(self.policy, self.vehicle, Course(scene, goal_w, START[None], [heading]), flight))

    def wait(self, seconds):
        self.run(self.pilot.wait(seconds))

    def until(self, done, seconds=30):
        self.run(self.pilot.until(done, seconds, f"the test's condition, after {self.told}"))

    def until_state(self, state, seconds=30):
        self.until(lambda: self.bridge.state == state, seconds)

    def switch(self, mode=None):
        self.run(self.pilot.switch_to(mode or self.firmware.dialect.external))

    def cruise(self, log=None, **place):
        """Hand over, and get up to speed."""
        self.place(**place)
        self.connect(log)
        self.hand_over()
        self.until_state(State.FLYING)
        self.until(lambda: self.speed > 0.9 * self.settings.speed)
        return self.bridge

    @property
    def speed(self):
        return math.hypot(*self.rig.vel_w)

    @property
    def mode(self):
        return self.pilot.autopilot.mode_name

    def commands(self, kind, since=-1.0):
        """When the bridge sent each `setpoint`, `thrust`, `halt` or `mode`, and the message."""

        def kinds(message):
            mask = getattr(message, "type_mask", None)
            yield "mode" * (getattr(message, "command", 0) == mav.MAV_CMD_DO_SET_MODE)
            yield "setpoint" * (message.get_type() in SETPOINTS)
            yield "thrust" * (mask in (ACCELERATION_AND_YAW, 7))
            yield "halt" * (mask == self.firmware.dialect.halt[1])

        return [(time, message) for time, message in self.sent if time > since and kind in kinds(message)]

    def rewrite(self, kind, change):
        """Change the fields of each such message on its way to the bridge; with None, drop it."""

        def spoilt(message):
            if message.get_type() != kind:
                return message.get_msgbuf()
            if not change:
                return b""
            vars(message := copy.copy(message)).update(change(message))
            return encoded(message)

        before = self.downlink
        self.downlink = lambda messages: before([decoded(data) for data in map(spoilt, messages) if data])

    def answer(self, action):
        self.policy.act = lambda depth, state, goal, hidden: (np.array([action], np.float32), hidden)


def decoded(data):
    return mav.MAVLink(None).decode(bytearray(data))


def _turn(message):
    turned_ = compose(yaw_quaternion(math.pi / 2), [message.q1, message.q2, message.q3, message.q4])
    return dict(zip(("q1", "q2", "q3", "q4"), turned_, strict=True))


def _freeze(bench):
    held = [bench.bridge.eye._newest[0]] if bench.bridge else []
    bench.lens = lambda frame: (held or held.append(frame) or held)[0]


def _throw(bench):
    class Broken:
        def read(self):
            raise RuntimeError("Frame didn't arrive within 5000")

    bench.bridge.eye.watch(Broken())
    bench.bridge.eye.close()


def _block(bench):
    class Stuck:
        def read(self):
            threading.Event().wait(2)
            return self.read() if bench.bridge and bench.bridge.state != State.FAULT else 1 / 0

    bench.lens = lambda frame: None
    bench.bridge.eye.watch(Stuck())


def _hang(bench):
    bench.bridge.patience = 0.05
    bench.policy.act = lambda *inputs: threading.Event().wait(30)


def _lose_estimate(bench):
    for kind in ("ESTIMATOR_STATUS", "EKF_STATUS_REPORT"):
        bench.rewrite(kind, lambda message: {"flags": message.flags & ~6})


def _breach(bench):
    bench.bridge.mission.origin_w = bench.bridge.mission.origin_w - (20, 0, 0)


def _set(name, value):
    return lambda bench: setattr(bench, name, value)


FAULTS = {
    "position is stale": lambda bench: bench.rewrite("LOCAL_POSITION_NED", None),
    "attitude is stale": lambda bench: bench.rewrite("ATTITUDE_QUATERNION", None),
    "position jumped": lambda bench: bench.rewrite("LOCAL_POSITION_NED", lambda message: {"y": message.y + 5}),
    "attitude jumped": lambda bench: bench.rewrite("ATTITUDE_QUATERNION", _turn),
    "position is not valid": lambda bench: bench.rewrite("LOCAL_POSITION_NED", lambda message: {"vz": math.nan}),
    "estimator has lost": _lose_estimate,
    "camera is frozen": _freeze,
    "frames have stopped": _block,
    "camera failed": _throw,
    "image is blank": _set("lens", lambda frame: replace(frame, depth=0 * frame.depth)),
    "action is late": _hang,
    "not finite": lambda bench: bench.answer([0, 0, math.nan, 0]),
    "absurd": lambda bench: bench.answer([3000, 0, 9.81, 0]),
    "policy failed": lambda bench: setattr(bench.policy, "act", lambda *inputs: 1 / 0),
    "ZeroDivisionError": lambda bench: setattr(bench.bridge.mission, "advance", lambda: 1 / 0),
    "fence is breached": _breach,
    "interrupted": lambda bench: bench.bridge.interrupt(),
}
"""By the words that the bridge must use for each."""


def check_stop(bench, fault, mode, inject=None):
    """In flight, the fault stops the vehicle in time, in `mode`, for good. Returns the delays and the distance."""
    bridge, began, from_w = bench.bridge, bench.rig.time, bench.rig.pos_w.copy()
    (inject or FAULTS[fault])(bench)
    bench.until(lambda: bridge.stop and bridge.stop.done, 2)
    assert fault in bridge.fault
    halted, commanded = (bench.commands(kind, began)[0][0] - began for kind in ("halt", "mode"))
    assert halted <= commanded <= 0.2 + 1e-6
    assert not bench.commands("thrust", began + halted)
    bench.restore()
    confirmed = bench.rig.time
    bench.until(lambda: bench.speed < 0.2, 4)
    assert (bridge.state, bench.mode) == (State.FAULT, mode)
    assert not bench.commands("setpoint", confirmed) and not bench.commands("mode", confirmed)
    return halted, commanded, math.dist(from_w, bench.rig.pos_w)
