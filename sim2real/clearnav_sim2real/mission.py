"""The goals of a flight, fixed in space at its first hand-over, and the leg that is being flown."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.frames import compose, heading_of, turned, wrapped, yaw_quaternion
from clearnav_sim2real.estimate import Estimate
from clearnav_sim2real.limits import MARGIN, outside
from clearnav_sim2real.link import flipped, mav
from clearnav_sim2real.settings import Goal, Settings

PASSED, REACHED = 0.5, 0.15
"""A goal on the way is passed within the first distance, and one to stop at is reached within the second, m."""
LINGER = 3.0
"""A policy that comes no nearer in this time may have an obstacle for its reason, and is held where it is, s."""
IN_VIEW, FACED = math.radians(40), math.radians(15)
"""A goal farther to the side than the first is turned to, until it is within the second."""
OVERHEAD = 0.5
"""A goal within this level distance has no bearing, m."""
HOVERING = 0.5
"""Slower than this is a hover, m/s."""
_GOAL_FRAMES = {mav.MAV_FRAME_LOCAL_NED: "local", mav.MAV_FRAME_LOCAL_FRD: "start"}


def goal_of(message: Any) -> Goal:
    """From a ground station's SET_POSITION_TARGET_LOCAL_NED."""
    frame, position = _GOAL_FRAMES.get(message.coordinate_frame), (message.x, message.y, message.z)
    if not frame or message.type_mask & 7:
        raise InputError("it must be a position in LOCAL_NED or LOCAL_FRD")
    x, y, z = flipped(position).tolist() if frame == "start" else position
    return Goal(x, y, z, frame)


def _check_goal(settings: Settings, goal: Goal, offset: Any) -> None:
    if how := outside(settings, offset, MARGIN):
        raise InputError(f"the goal {goal.x:g} {goal.y:g} {goal.z:g} is {how}")


def check_goals(settings: Settings, goals: Sequence[Goal]) -> None:
    """As far as can be told before the hand-over."""
    for goal in goals:
        if goal.frame == "start":
            _check_goal(settings, goal, (goal.x, goal.y, goal.z))


class Mission:
    def __init__(self, settings: Settings, estimate: Estimate, goals: Sequence[Goal]) -> None:
        self.settings, self.estimate = settings, estimate
        self.origin_w, self._heading = estimate.pos_w, heading_of(estimate.quat_w)
        self.replace(goals)

    def replace(self, goals: Sequence[Goal]) -> None:
        """Fly to these instead. If one is outside the fence, nothing changes."""
        goals_w = []
        for goal in goals:
            given = goal.x, goal.y, goal.z
            goals_w.append(flipped(given) if goal.frame == "local" else self.origin_w + turned(given, self._heading))
            _check_goal(self.settings, goal, goals_w[-1] - self.origin_w)
        self.goals_w = goals_w
        self.pause()

    def pause(self) -> None:
        """Hold here, and begin the leg afresh."""
        self.hold_w, self.hold_yaw = self.estimate.pos_w, heading_of(self.estimate.quat_w)
        self._near_since = math.inf
        self.start_heading: float | None = None
        """Of the policy's start frame, or None while the autopilot is to hold `hold_w`."""

    def advance(self) -> bool:
        """Move on from a goal that is reached, and face the next, as the camera sees only ahead. True at a new leg."""
        estimate, heading = self.estimate, heading_of(self.estimate.quat_w)
        if self.goals_w and (distance := math.dist(self.goals_w[0], estimate.pos_w)) < PASSED:
            now = estimate.stamps["position"]
            self._near_since = min(self._near_since, now)
            if len(self.goals_w) > 1 and abs(self._turn(self.goals_w[1], heading)) < IN_VIEW:
                self.hold_w, self._near_since = self.goals_w.pop(0), math.inf
            elif distance < REACHED or now - self._near_since > LINGER:
                self.pause()
                goal_w = self.goals_w.pop(0)
                self.hold_w = goal_w if distance < REACHED else self.hold_w
        if not self.goals_w or self.start_heading is not None:
            return False
        turn = self._turn(self.goals_w[0], heading)
        slack = IN_VIEW if abs(wrapped(self.hold_yaw - heading - turn)) > FACED else FACED
        if self.settings.shadow or (abs(turn) < slack and estimate.speed < self.settings.max_speed):
            self.start_heading = heading
            return True
        self.hold_yaw = wrapped(heading + turn)
        return False

    def _turn(self, goal_w: np.ndarray, heading: float) -> float:
        x, y, _ = goal_w - self.estimate.pos_w
        return wrapped(math.atan2(y, x) - heading) if math.hypot(x, y) > OVERHEAD else 0.0

    def observe(self, heading: float) -> tuple[np.ndarray, np.ndarray]:
        """The policy's `state` and `goal`, in a start frame with this heading."""
        estimate = self.estimate
        state = [*compose(yaw_quaternion(-heading), estimate.quat_w), *turned(estimate.vel_w, -heading)]
        goal = [*turned(self.goals_w[0] - estimate.pos_w, -heading), self.settings.speed]
        return np.array([state], np.float32), np.array([goal], np.float32)
