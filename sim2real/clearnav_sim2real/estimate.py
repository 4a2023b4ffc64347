"""The autopilot's estimate of the vehicle's state, aged by the autopilot's own clock and watched for jumps.

The world frame is the autopilot's local one, with x north, y west and z up.
"""

import math
from collections import deque
from typing import Any

import numpy as np

from clearnav_sim2real.link import flipped

JUMP_M, JUMP_M_S, JUMP_RAD = 0.5, 1.5, math.radians(15)
"""A step that the motion does not explain."""
MOST_ACCELERATION = 30.0
RESTART = 2.0
"""A stamp this much older than the last is from a clock that began again, and not from an overtaken packet, s."""


class Beat:
    """When a stream's messages came."""

    def __init__(self) -> None:
        self._times: deque[float] = deque(maxlen=256)

    def mark(self, now: float) -> None:
        self._times.append(now)

    def age(self, now: float) -> float:
        return now - self._times[-1] if self._times else math.inf

    def rate(self, now: float) -> int:
        """In the last second."""
        return sum(now - time < 1 for time in self._times)


class Estimate:
    def __init__(self) -> None:
        self.pos_w, self.vel_w, self.rate_b = np.zeros(3), np.zeros(3), np.zeros(3)
        self.quat_w = np.array([1.0, 0, 0, 0])
        self.stamps = {"position": -math.inf, "attitude": -math.inf}
        """On the autopilot's clock, s."""
        self.beats = {name: Beat() for name in self.stamps}
        self.jump: str | None = None
        """What jumped. Whoever acts on it clears it."""
        self._resets: int | None = None
        self._asked: deque[int] = deque(maxlen=32)
        self._echoes: deque[tuple[float, float]] = deque(maxlen=30)
        self.offset, self.round_trip, self.answered = math.nan, math.inf, -math.inf
        """The autopilot's clock less ours, the link's usual round trip, and when the last answered question left."""

    @property
    def speed(self) -> float:
        return math.hypot(*self.vel_w)

    def age(self, name: str, now: float) -> float:
        """Since it was measured, which after a stall is long before it arrived."""
        age = now + self.offset - self.stamps[name]
        return math.inf if math.isnan(age) else max(age, self.beats[name].age(now))

    def question(self, now: float) -> int:
        """What to send in TIMESYNC."""
        self._asked.append(round(now * 1e9) + 1)
        return self._asked[-1]

    def hear_time(self, message: Any, now: float) -> None:
        if message.tc1 and message.ts1 in self._asked:
            sent = message.ts1 / 1e9
            self._echoes.append((now - sent, message.tc1 / 1e9 - (now + sent) / 2))
            quickest = sorted(self._echoes)
            self.offset, self.round_trip = quickest[0][1], quickest[len(quickest) // 2][0]
            self.answered = max(self.answered, sent)

    def hear_position(self, m: Any, now: float) -> bool:
        """Whether it was news."""
        values = m.x, m.y, m.z, m.vx, m.vy, m.vz
        if not (dt := self._advance("position", m.time_boot_ms, values, now)):
            return False
        pos_w, vel_w = flipped(values[:3]), flipped(values[3:])
        if dt < math.inf:
            slip = math.dist(pos_w, self.pos_w + (vel_w + self.vel_w) * (dt / 2))
            if slip > JUMP_M + MOST_ACCELERATION * dt * dt / 8:
                self.jump = f"the position jumped by {slip:.1f} m"
            elif (kick := math.dist(vel_w, self.vel_w)) > JUMP_M_S + MOST_ACCELERATION * dt:
                self.jump = f"the velocity jumped by {kick:.1f} m/s"
        self.pos_w, self.vel_w = pos_w, vel_w
        return True

    def hear_attitude(self, m: Any, now: float) -> bool:
        values = m.q1, m.q2, m.q3, m.q4, m.rollspeed, m.pitchspeed, m.yawspeed
        length = math.hypot(*values[:4])
        if not (dt := self._advance("attitude", m.time_boot_ms, values if 0.9 < length < 1.1 else (math.nan,), now)):
            return False
        quat_w, rate_b = flipped(values[:4]) / length, flipped(values[4:])
        angle = 2 * math.acos(min(abs(quat_w @ self.quat_w), 1))
        if angle > JUMP_RAD + (max(math.hypot(*rate_b), math.hypot(*self.rate_b)) + 1) * dt:
            self.jump = f"the attitude jumped by {math.degrees(angle):.0f} degrees"
        self.quat_w, self.rate_b = quat_w, rate_b
        return True

    def hear_resets(self, count: int) -> None:
        if self._resets not in (None, count):
            self.jump = "the estimator was reset"
        self._resets = count

    def _advance(self, name: str, stamp_ms: int, values: tuple[float, ...], now: float) -> float:
        """The time since the stream's last message, or 0 if this one is to be ignored."""
        dt = stamp_ms / 1000 - self.stamps[name]
        if not all(map(math.isfinite, values)):
            self.jump = f"the {name} is not valid"
            return 0
        if dt < -RESTART:
            self.jump, dt, self.offset = "the autopilot restarted", math.inf, math.nan
            self._echoes.clear()
        if dt <= 0:
            return 0
        self.stamps[name] = stamp_ms / 1000
        self.beats[name].mark(now)
        return dt
