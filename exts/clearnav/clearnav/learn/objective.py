"""The paper's nine cost terms (equations 9 to 17), and two of ours.

Each takes a whole rollout, and returns a cost of shape (steps, vehicles).
"""

from collections.abc import Callable
from dataclasses import asdict, dataclass

import torch
from torch import Tensor
from torch.nn.functional import huber_loss, normalize, softplus

from clearnav.learn.config import Objective
from clearnav.learn.network import resolve
from clearnav.sim.guidance import FORESIGHT

HEADING_GATE = 1.0
"""The heading costs nothing this near the goal, m."""
CRUISE_GATE = 1.5
"""Nor does standing still this near it, m."""
SETTLING = 3.0
"""The last of the approach to the goal is asked to close at this rate, 1/s."""


@dataclass(frozen=True)
class Trajectory:
    """The end of each step of a rollout. Vectors are (steps, vehicles, 3), and the rest (steps, vehicles)."""

    # These carry gradients.
    pos_w: Tensor
    vel_w: Tensor
    vel_b: Tensor
    acc_w: Tensor
    jerk_w: Tensor
    rate_b: Tensor
    forward_w: Tensor
    """The body's x axis."""
    mean_vel_w: Tensor
    """Over the objective's window, or over the flight while that is shorter."""
    clearance: Tensor
    """Distance to the nearest surface, less the vehicle's radius."""
    intrusion: Tensor
    """How far within its berth the most threatening mover will pass, if both keep their velocities; or zero."""

    # These carry none.
    toward_w: Tensor
    """Unit vector to the nearest surface."""
    approach: Tensor
    """Speed with which that surface comes nearer by its own motion."""
    encounter_in: Tensor
    """Seconds until that pass."""
    dodge_w: Tensor
    """Unit direction that widens it."""
    smooth_vel_w: Tensor
    goal_w: Tensor
    """Goal minus position."""
    route_w: Tensor
    """Unit routed direction."""
    ahead_w: Tensor
    """The same at the look-ahead point; zero where there is none."""
    speed: Tensor
    """Commanded."""
    departed: Tensor
    """Distance from the start."""
    age: Tensor
    """Steps that the flight had taken before this one."""
    outcome: Tensor
    """`Outcome` of the step."""


Term = Callable[[Trajectory, Objective], Tensor]


def _dot(a: Tensor, b: Tensor) -> Tensor:
    return (a * b).sum(-1)


def _huber(error: Tensor) -> Tensor:
    return huber_loss(error, torch.zeros_like(error), reduction="none")


def _wanted_speed(flown: Trajectory, config: Objective) -> Tensor:
    if not config.braking:
        return flown.speed
    distance = flown.goal_w.norm(dim=-1)
    return flown.speed.minimum((2 * config.braking * distance).sqrt()).minimum(SETTLING * distance)


def _paced(error: Tensor, flown: Trajectory, config: Objective) -> Tensor:
    """The Huber loss of an error of speed, so scaled that a fast command does not outweigh safety."""
    cost = _huber(error)
    return cost * (config.pace / flown.speed).clamp_max(1) if config.pace else cost


def progress(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 10: keep to the route at the commanded speed, on average."""
    wanted_w = _wanted_speed(flown, config)[..., None] * flown.route_w
    return _paced((wanted_w - flown.mean_vel_w).norm(dim=-1), flown, config)


def overspeed(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 11."""
    excess = (flown.vel_w.norm(dim=-1) - flown.speed).relu()
    return (excess * (config.crawl / flown.speed).clamp_min(1) if config.crawl else excess).square()


def collision(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 12: closing speed inside a shell, and a soft barrier."""
    closing = (_dot(flown.vel_w, flown.toward_w) + config.relative * flown.approach).relu()
    return closing * (config.shell - flown.clearance).relu().square() + config.barrier * softplus(
        -config.sharpness * flown.clearance
    )


def acceleration(flown: Trajectory, config: Objective) -> Tensor:
    """The first smoothness term of equation 9."""
    return _dot(flown.acc_w, flown.acc_w)


def jerk(flown: Trajectory, config: Objective) -> Tensor:
    """The second."""
    return _dot(flown.jerk_w, flown.jerk_w)


def body_rate(flown: Trajectory, config: Objective) -> Tensor:
    """The third."""
    return _dot(flown.rate_b, flown.rate_b)


def slerp(a: Tensor, b: Tensor, share: Tensor) -> Tensor:
    """`share` of the way along the great circle from unit vector `a` to `b`; just `a` where `b` is zero."""
    angle = _dot(a, b).clamp(-0.999999, 0.999999).acos()
    blend = ((1 - share) * angle).sin()[..., None] * a + (share * angle).sin()[..., None] * b
    return normalize(blend + 1e-9 * a, dim=-1)


@torch.no_grad()
def heading_reference(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 15 where it is wanted and valid, and otherwise equation 13."""
    blended = slerp(normalize(flown.goal_w, dim=-1), normalize(flown.smooth_vel_w, dim=-1), flown.departed.clamp(0, 1))
    if config.look_ahead is None:
        return blended
    return torch.where(flown.ahead_w.any(-1, keepdim=True), flown.ahead_w, blended)


def heading(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 14: look where the flight is going."""
    alignment = _dot(heading_reference(flown, config)[..., :2], normalize(flown.forward_w[..., :2], dim=-1, eps=1e-4))
    return -alignment * (flown.goal_w.norm(dim=-1) > HEADING_GATE)


def proximity(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 16: do not be fast while close."""
    return flown.vel_w.norm(dim=-1) * (-2 * (flown.clearance - config.inflation).relu()).exp()


def slip(flown: Trajectory, config: Objective) -> Tensor:
    """Equation 17: do not fly sideways."""
    return flown.vel_b[..., 1].square() * (flown.vel_w.detach().norm(dim=-1) + 1)


def cruise(flown: Trajectory, config: Objective) -> Tensor:
    """Not in the paper: keep moving the way the camera looks.

    A policy cannot see the route. Where it may go either way round, the best it can do for equation 10 is the average
    of the two, which is to stop. This term makes it choose.
    """
    wanted = _wanted_speed(flown, config)
    if config.cruise_speed:
        on_route = _dot(normalize(flown.smooth_vel_w, dim=-1), flown.route_w).relu() ** 4
        wanted = wanted.clamp_max(config.cruise_speed).lerp(wanted, on_route)
    shortfall = (wanted - flown.vel_b[..., 0]).relu()
    return _paced(shortfall, flown, config) * (flown.goal_w.norm(dim=-1) > CRUISE_GATE)


def threat(flown: Trajectory, config: Objective) -> Tensor:
    """Not in the paper: keep off a collision course with a mover.

    Equation 12 is felt only in the last few steps, and mostly asks to back away, which merely puts the contact off.
    """
    return _huber(flown.intrusion) * (1 - flown.encounter_in / FORESIGHT)


TERMS = (progress, overspeed, collision, acceleration, jerk, body_rate, heading, proximity, slip, cruise, threat)
OBSTACLE_TERMS = ("collision", "proximity")
"""The first stage goes without these."""


def weighted_terms(config: Objective) -> dict[str, tuple[Term, float]]:
    """Our terms and the user's own, by name, each with its weight."""
    weights = asdict(config.weights)
    own: dict[str, tuple[Term, float]] = {term.__name__: (term, weights[term.__name__]) for term in TERMS}
    return own | {name: (resolve(name), weight) for name, weight in config.extra}


def discounts(flown: Trajectory, config: Objective) -> Tensor:
    """γ^t of equation 3, with t counted from the start of the rollout or of the flight, whichever is later."""
    steps = torch.arange(len(flown.age), device=flown.age.device)[:, None]
    return config.discount ** flown.age.minimum(steps)
