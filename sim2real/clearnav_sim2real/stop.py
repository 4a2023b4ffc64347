"""Stopping the vehicle after a fault: a setpoint at once, then a mode that holds, and in the end Land."""

from collections.abc import Callable

from clearnav_sim2real.autopilot import Autopilot
from clearnav_sim2real.mission import HOVERING

REPEAT = 0.04
"""Between setpoints, and between questions after the mode, s."""
RECENT = 0.2
"""A mode is commanded only on a report that is newer than the fault and than this, s."""
EACH_MODE = 0.5
"""How long a mode is asked for before the next is tried, s."""
PATIENCE, HURRIED = 20.0, 3.0
"""How long a vehicle that no mode will hold waits for its pilot before it lands, and the same if the bridge must go."""


class Stop:
    """It falls silent for good once the autopilot has left its external mode, whoever made it leave."""

    def __init__(self, autopilot: Autopilot, exits: int, say: Callable[[str], None]) -> None:
        """`exits` is the autopilot's count of them when the bridge took control."""
        self._autopilot, self._exits, self._say = autopilot, exits, say
        self._modes = autopilot.dialect.stops(*autopilot.aids)
        self.began, self.done = autopilot.now, False
        self._confirmed: float | None = None
        self._asking: str | None = ""
        self._used = 0.0

    def step(self, leaving: bool) -> None:
        autopilot = self._autopilot
        if self.done:
            return
        if autopilot.exits != self._exits or not autopilot.armed:
            self.done = True
            self._say(f"the autopilot confirms {autopilot.mode_name}")
            return
        if autopilot.every(REPEAT, "stop"):
            autopilot.send_halt()
            autopilot.ask_for_mode()
        # The pilot may have taken over an instant ago. Only a fresh report rules that out.
        as_of = autopilot.mode_as_of
        if as_of != self._used and as_of >= max(self.began, autopilot.now - RECENT):
            self._used = as_of
            if (mode := self._choose(leaving)) != self._asking:
                self._say(f"commanding {mode}" if mode else "no mode will hold it: holding still, please take over")
            self._asking = mode
            if mode:
                autopilot.send_mode(mode)

    def _choose(self, leaving: bool) -> str | None:
        autopilot = self._autopilot
        self._confirmed = self._confirmed or autopilot.now
        waited = autopilot.now - self._confirmed
        if (rung := int(waited / EACH_MODE)) < len(self._modes):
            return self._modes[rung]
        must_go = leaving and (waited > HURRIED or autopilot.estimate.speed < HOVERING)
        return "Land" if waited > PATIENCE or must_go or not autopilot.healthy or self._asking == "Land" else None
