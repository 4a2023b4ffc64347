"""A cost term from outside the package: keep under a height, as in a hall with a net that the camera cannot see.

PYTHONPATH=examples clearnav train --objective.extra own_term:stay_low 20
"""

from torch import Tensor

from clearnav.learn.config import Objective
from clearnav.learn.objective import Trajectory

HIGHEST = 1.0
"""Above the floor, m."""


def stay_low(flown: Trajectory, config: Objective) -> Tensor:
    """The cost of each step of each vehicle. Its gradient reaches the policy through the position."""
    excess = (flown.pos_w[..., 2] - HIGHEST).relu()
    # Near the goal it would fight the climb to one that is higher.
    return excess.square() * (flown.goal_w.norm(dim=-1) > 3)
