"""What the bridge tells the world: rows for the flight log, and events for it, the terminal and the ground station."""

from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Any

from clearnav.policy import Policy
from clearnav.vehicle import Vehicle
from clearnav_sim2real.estimate import Estimate
from clearnav_sim2real.link import Link, mav
from clearnav_sim2real.log import ERROR, INFO, WARNING, LogWriter
from clearnav_sim2real.settings import Settings

_SEVERITY = {INFO: mav.MAV_SEVERITY_NOTICE, WARNING: mav.MAV_SEVERITY_WARNING, ERROR: mav.MAV_SEVERITY_CRITICAL}


def describe(policy: Policy, settings: Settings, vehicle: Vehicle | None) -> dict[str, Any]:
    """The log's settings."""
    about = policy.metadata | {"name": policy.name, "sha256": policy.sha256, "provider": policy.provider}
    return asdict(settings) | {"policy": about, "vehicle": asdict(vehicle) if vehicle else None}


class Recorder:
    def __init__(self, link: Link, clock: Callable[[], float], tell: Callable[[str], object]) -> None:
        self._link, self._clock, self._tell, self._began = link, clock, tell, clock()
        self.log: LogWriter | None = None
        self._unsent: list[tuple[int, str]] = []
        self._failure: str | None = None

    def open(self, path: Path, settings: dict[str, Any], waits: bool) -> None:
        self.log = LogWriter(path, settings, waits)

    def record(self, topic: str, autopilot_time: float | None = None, **row: Any) -> None:
        if self.log:
            stamp = {} if autopilot_time is None else {"autopilot_time": autopilot_time}
            self.log.add(topic, {"time": float(self._clock() - self._began)} | stamp | row)

    def record_pose(self, estimate: Estimate) -> None:
        position = dict(zip("xyz", estimate.pos_w.tolist(), strict=True))
        orientation = dict(zip("wxyz", estimate.quat_w.tolist(), strict=True))
        self.record("pose", frame_id="local", pose={"position": position, "orientation": orientation})

    def event(self, state: str, text: str, level: int = INFO) -> None:
        self.record("event", level=level, message=text, name=state, file="", line=0)
        self._unsent.append((level, f"{state}: {text}"))

    def flush(self, state: str) -> None:
        """Pass all this on, now that the setpoint has left."""
        if self.log and self.log.failure != self._failure:
            self._failure = self.log.failure
            self.event(state, f"{self._failure}; the flight goes on", WARNING)
        if self.log:
            self.log.commit()
        unsent, self._unsent = self._unsent, []
        for _, text in unsent:
            self._tell(text)
        for level, text in unsent:
            self._link.mav.statustext_send(_SEVERITY[level], text.encode("ascii", "replace")[:50])

    def close(self) -> None:
        if self.log:
            self.log.close()
