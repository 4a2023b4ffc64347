"""An autopilot, a pilot, a stage and a bridge, stepped together. The session relays MAVLink between them."""

import math
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.policy import Policy
from clearnav.sim.flight import Outcome
from clearnav.vehicle import Vehicle
from clearnav_sim2real.bridge import Bridge, State
from clearnav_sim2real.depth.frame import Frame
from clearnav_sim2real.depth.sources import packed
from clearnav_sim2real.hil.builtin import Builtin
from clearnav_sim2real.hil.firmware import ArduCopterSitl, Px4Board, Px4Sensors, Px4Sitl
from clearnav_sim2real.hil.pilot import Pilot, Task
from clearnav_sim2real.hil.rig import BEAT
from clearnav_sim2real.hil.stage import Stage
from clearnav_sim2real.link import LOOPBACK, Link, Udp, listen, mav
from clearnav_sim2real.settings import Settings

Firmware = Builtin | Px4Sitl | Px4Board | ArduCopterSitl
SETPOINTS = ("SET_POSITION_TARGET_LOCAL_NED", "SET_ATTITUDE_TARGET")
AFTER_FAULT = 4.0
"""A flight that the bridge has stopped is watched for this long, and then times out, s."""
PX4_DELAY = 0.015
"""This much of a vehicle's delay is taken by PX4's own receiver and position controller, s."""
CATCH_UP = 0.2
"""In real time, it hurries to make up at most this much of a delay, s."""


class Session:
    """With a bridge of its own and no board, it runs in lockstep, as fast as it can. Else it runs in real time."""

    def __init__(self, firmware: Firmware, policy: Policy, vehicle: Vehicle, settings: Settings) -> None:
        self.firmware, self.rig, self.policy = firmware, firmware.rig, policy
        self.vehicle, self.settings, self.real_time = vehicle, settings, firmware.real_time
        self.pilot = Pilot(firmware.link, self.rig)
        self.stage: Stage | None = None
        self.bridge: Bridge | None = None
        self.relay: Link | None = None
        """Where the bridge finds the autopilot."""
        own = PX4_DELAY if isinstance(firmware, Px4Sensors) and not settings.attitude else 0.0
        self._delay = vehicle.delay - own
        self._delayed: deque[tuple[float, Any]] = deque()
        self._next_frame, self._began = 0.0, -math.inf
        self._camera: Any = None
        self._viewer: Any = None
        self._unsent = b""

    def serve(self, host: str, port: int) -> None:
        """Offer a bridge in another process MAVLink on this UDP port, and depth on the next TCP port."""
        self.relay, self._camera = Link(Udp(host, port, True), 255, 190), listen(host, port + 1)
        self.real_time = True

    def start_bridge(self, log: Path | None = None, tell: Callable[[str], object] = len, url: str = "") -> Bridge:
        """A new one, which connects to the relay over UDP unless it is given a URL."""
        self.end_bridge()
        if not url:
            self.relay = Link(Udp(LOOPBACK, 0, True), 255, mav.MAV_COMP_ID_MISSIONPLANNER)
            url = f"udpout:{self.relay.port.stream.getsockname()[1]}"
        link, clock = Link(url, self.settings.system, mav.MAV_COMP_ID_ONBOARD_COMPUTER), lambda: self.rig.time
        self.bridge = Bridge(self.policy, link, self.settings, (), None, log, tell, clock)
        self.bridge.next_tick = self._next_frame
        return self.bridge

    def end_bridge(self) -> None:
        if self.bridge and self.relay:
            self.bridge.close()
            self.relay.close()
            self.bridge = self.relay = self.pilot.bridge = None

    def beat(self) -> None:
        messages = self.firmware.step()
        self.pilot.hear(messages)
        self.to_bridge(messages)
        if (now := self.rig.time) >= self._next_frame - 1e-6:
            self._next_frame = max(self._next_frame, now - BEAT) + 1 / self.policy.control_hz
            if self.stage:
                self.show(self.stage.step(self.rig))
        if self.bridge:
            self.bridge.step()
        self.to_autopilot(self.relay.receive() if self.relay else [])
        if self.real_time:
            self._began = max(self._began, time.monotonic() - now - CATCH_UP)
            time.sleep(max(self._began + now - time.monotonic(), 0))

    def to_bridge(self, messages: list[Any]) -> None:
        if messages and self.relay:
            self.relay.port.write(b"".join(message.get_msgbuf() for message in messages))

    def to_autopilot(self, messages: list[Any]) -> None:
        """Setpoints arrive after the vehicle's delay. Nothing reaches an autopilot that may be a real vehicle's."""
        self.pilot.hear(messages)
        now, write = self.rig.time, self.firmware.link.port.write
        for message in messages if self.pilot.simulated else ():
            if message.get_type() in SETPOINTS:
                self._delayed.append((now + self._delay - BEAT / 2, message))
            else:
                write(message.get_msgbuf())
        while self._delayed and self._delayed[0][0] <= now:
            write(self._delayed.popleft()[1].get_msgbuf())

    def show(self, frame: Frame) -> None:
        if self.bridge:
            self.bridge.eye.put(frame)
        elif self._camera:
            with suppress(BlockingIOError):
                self._viewer, self._unsent = self._camera.accept()[0], b""
                self._viewer.setblocking(False)
            if self._viewer:
                self._unsent = self._unsent or packed(frame)  # a viewer that has fallen behind misses frames
                with suppress(OSError):
                    self._unsent = self._unsent[self._viewer.send(self._unsent) :]

    def run(self, task: Task) -> None:
        for _ in task:
            self.beat()

    def take_off(self, may_set: bool = True) -> None:
        """Make sure that the vehicle is simulated, set the autopilot up for it and for the bridge, and arm."""
        pilot, firmware, autopilot = self.pilot, self.firmware, self.pilot.autopilot
        self.run(pilot.make_sure(firmware.real_time, isinstance(firmware, Builtin)))
        if autopilot.dialect is not firmware.dialect:
            raise InputError(f"the autopilot is {autopilot.dialect.name}, and not {firmware.dialect.name}")
        self.run(pilot.set_parameters(firmware.parameters, may_set))
        self.run(pilot.until(lambda: autopilot.healthy, 120, "the estimator", autopilot.ask_for_streams, 5))
        self.run(pilot.arm())
        self.run(pilot.hover(firmware.hover_height, 0))
        self.mend_parameters(may_set)

    def mend_parameters(self, may_set: bool = True) -> None:
        rules = self.pilot.autopilot.rules(self.settings.attitude)
        self.run(self.pilot.set_parameters({rule.name: rule.mend for rule in rules}, may_set))

    def line_up(self, stage: Stage) -> None:
        """Hover at the start of the stage's flight."""
        self.rig.air["wind_w"] = stage.flight["wind_w"]
        self.stage = stage
        self.run(self.pilot.hover(self.firmware.hover_height, stage.flight["heading"]))

    def hand_over(self) -> None:
        pilot, stage = self.pilot, self.stage
        assert stage and self.relay
        self.run(pilot.until(lambda: pilot.bridge == State.STANDBY, 20 if self.bridge else 300, "the bridge's standby"))
        self.run(pilot.wait(2 if self.settings.attitude else 1))  # for PX4's stream, and to measure the hover thrust
        pilot.give_goal(self.relay, stage.flight["goal_w"] - stage.flight["start_w"])
        stage.begin()
        self.run(pilot.switch_to(self.firmware.dialect.external))

    def finish(self) -> tuple[np.ndarray, str]:
        """Fly until the referee ends the flight, and take over. Its `RESULT`, and the bridge's fault if it had one."""
        pilot, stage = self.pilot, self.stage
        assert stage
        while stage.outcome == Outcome.FLYING:
            if pilot.bridge == State.FAULT:
                stage.end_in(AFTER_FAULT)
            self.beat()
        fault = (self.bridge.fault if self.bridge else "see the bridge's output") * (pilot.bridge == State.FAULT)
        self.run(pilot.switch_to(self.firmware.dialect.piloted))
        self.run(pilot.wait(0.1))
        return stage.result, fault

    def close(self) -> None:
        self.end_bridge()
        for part in (self.relay, self._camera, self._viewer):
            if part:
                part.close()
