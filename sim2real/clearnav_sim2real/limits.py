"""What stands between the policy's action and the autopilot: limits of speed, height, thrust and tilt, and a trim."""

import math

import numpy as np

from clearnav.frames import GRAVITY
from clearnav_sim2real.estimate import Estimate
from clearnav_sim2real.settings import Settings

ABSURD = 100.0
"""A policy that asks for more thrust per mass than this is broken, m/s²."""
LEAST_THRUST = 0.5 * GRAVITY
"""Upwards. With less, the attitude loop has little to work with."""
MARGIN = 0.3
"""Goals and the limits of height lie this far inside the fence, m."""
BRAKING = 0.3
"""Time constant with which a speed is brought to its limit, s."""
APPROACH = 1.5
"""The vertical speed allowed for each metre to a limit of height, 1/s."""
RESPONSE, TRIM_TIME, MOST_TRIM = 0.1, 0.6, 4.0
"""The lag of thrust that the trim expects, s; how quickly it learns, s; and its limit, m/s²."""


def outside(settings: Settings, offset: np.ndarray, margin: float = 0.0) -> str | None:
    """How a point at this offset from the hand-over is outside the fence, if it is."""
    for distance, limit, where, name in (
        (math.hypot(*offset[:2]), settings.fence, "from", "fence"),
        (offset[2], settings.above, "above", "above"),
        (-offset[2], settings.below, "below", "below"),
    ):
        if distance > limit - margin + 1e-6:
            return f"{distance:.1f} m {where} the hand-over, and --{name} {limit:g} allows {limit - margin:g}"
    return None


class Governor:
    """Neither autopilot closes a loop round the thrust that it is sent, so a wrong hover thrust or a fading battery
    would sink the vehicle. The trim is the vertical acceleration that was asked for and did not come.
    """

    def __init__(self, settings: Settings, thrust_per_mass: float = math.inf) -> None:
        self.settings, self.trim = settings, 0.0
        self._most = min(settings.max_thrust_g * GRAVITY, thrust_per_mass)
        self._sent = self._expected = 0.0
        self._last = -math.inf, 0.0

    def limit(self, thrust_w: np.ndarray, estimate: Estimate, origin_w: np.ndarray) -> np.ndarray:
        """The thrust per mass to send. Where limits conflict, height comes before speed, and tilt before both."""
        settings, climb, speed = self.settings, estimate.vel_w[2], estimate.speed
        self._learn(estimate.stamps["position"], climb)
        acc_w = thrust_w - (0, 0, GRAVITY)
        along_w = estimate.vel_w / max(speed, 1e-6)
        acc_w -= along_w * max(acc_w @ along_w - (settings.max_speed - speed) / BRAKING, 0)

        height = estimate.pos_w[2] - origin_w[2]
        room = MARGIN - settings.below - height, settings.above - MARGIN - height
        low, high = ((APPROACH * each - climb) / BRAKING for each in room)
        most_up = self._most * math.cos(math.radians(settings.max_tilt_deg) / 2)  # which leaves some to brake with
        up = min(max(GRAVITY + min(max(acc_w[2], low), high) + self.trim, LEAST_THRUST), most_up)
        self._sent = up - GRAVITY

        most_level = min(up * math.tan(math.radians(settings.max_tilt_deg)), math.sqrt(self._most**2 - up**2))
        share = most_level / max(math.hypot(*acc_w[:2]), most_level)
        return np.array([acc_w[0] * share, acc_w[1] * share, up])

    def _learn(self, stamp: float, climb: float) -> None:
        dt, gained = stamp - self._last[0], climb - self._last[1]
        self._last = stamp, climb
        if dt > 0.3:
            self._sent = self._expected = self.trim  # the autopilot has been holding it meanwhile
        elif dt > 0:
            self._expected += (self._sent - self._expected) * (1 - math.exp(-dt / RESPONSE))
            self.trim += ((self._expected - self.trim) * dt - gained) / TRIM_TIME
            self.trim = min(max(self.trim, -MOST_TRIM), MOST_TRIM)
