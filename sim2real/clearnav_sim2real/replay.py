"""A flight log's inputs through a policy again."""

from pathlib import Path
from typing import Any

import numpy as np

from clearnav.errors import InputError
from clearnav.policy import Policy
from clearnav_sim2real.depth.frame import in_metres
from clearnav_sim2real.log import image_of, read_rows

SAME = 1e-3
"""Actions that differ by less are the same: two processors round differently."""


def replay(path: Path, policy: Policy) -> tuple[np.ndarray, np.ndarray]:
    """The actions in the log and those that the policy gives now, both (steps, 4)."""
    logged, again, hidden = [], [], None
    step: dict[str, Any] = {}
    for topic, row in read_rows(path):
        if topic == "step":
            # After a gap in the log, the hidden state is lost until the next leg.
            follows = step and row["number"] == step["number"] + 1
            hidden = np.zeros((1, policy.hidden_size), np.float32) if row["first"] else hidden if follows else None
            step = row
        elif topic == "depth" and "action" in step and hidden is not None:
            if (row["width"], row["height"]) != (policy.camera.width, policy.camera.height):
                raise InputError(f"{path} has images of {row['width']} x {row['height']}, and {policy.name} others")
            state, goal = (np.array([step[name]], np.float32) for name in ("state", "goal"))
            action, hidden = policy.act(in_metres(image_of(row)), state, goal, hidden)
            logged.append(step.pop("action"))
            again.append(action[0])
    if not logged:
        raise InputError(f"{path} holds no step of a policy: nothing was flown")
    return np.array(logged, np.float32), np.array(again)
