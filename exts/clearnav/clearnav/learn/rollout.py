"""The simulator as a differentiable torch function, and a rollout of a network through it."""

from typing import Any

import torch
import warp as wp
from torch import Tensor, nn

from clearnav.learn.config import Objective
from clearnav.learn.objective import Trajectory
from clearnav.sim.simulator import Simulator, arrays_of


def view(array: wp.array) -> Tensor:
    """A tensor on the same memory, outside autograd."""
    return wp.to_torch(array, requires_grad=False)


class _Step(torch.autograd.Function):
    """One step. The state stays in Warp; `chain` is an empty tensor that makes torch go back through steps in order."""

    @staticmethod
    def forward(ctx: Any, chain: Tensor, action: Tensor, env: "Environment", t: int) -> tuple[Tensor, Tensor, Tensor]:
        ctx.env, ctx.t = env, t
        ctx.set_materialize_grads(False)
        env.action[t].copy_(action)
        env.sim.step(t)
        return chain.clone(), env.state[t + 1].clone(), env.goal[t + 1].clone()

    @staticmethod
    def backward(ctx: Any, chain: Tensor, state: Tensor | None, goal: Tensor | None) -> tuple:
        env, t = ctx.env, ctx.t
        for buffer, gradient in ((env.state_grad, state), (env.goal_grad, goal)):
            if gradient is not None:
                buffer[t + 1].copy_(gradient)
        env.sim.step_back(t)
        return chain, env.action_grad[t].clone(), None, None


class _Motion(torch.autograd.Function):
    """The motion of all the steps. Going back, it comes before any of them, and so it clears Warp's gradients."""

    @staticmethod
    def forward(ctx: Any, chain: Tensor, env: "Environment") -> tuple[Tensor, ...]:
        ctx.env = env
        return tuple(values.clone() for values in env.motion.values())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple:
        fleet = ctx.env.sim.fleet
        for array in (fleet.body, fleet.state, fleet.goal, fleet.action):
            array.grad.zero_()
        for buffer, gradient in zip(ctx.env.motion_grad, gradients, strict=True):
            buffer.copy_(gradient)
        return gradients[0].new_empty(0), None


class Recording:
    """What a simulator has flown, as the `Trajectory` that cost terms take."""

    def __init__(self, sim: Simulator, objective: Objective) -> None:
        self.sim, self._look_ahead = sim, objective.look_ahead or 0.0
        self.motion = {name: view(array) for name, array in arrays_of(sim.motion).items()}
        self.facts = {name: view(array) for name, array in (arrays_of(sim.verdict) | arrays_of(sim.guidance)).items()}
        self._window = max(round(objective.window / sim.dt), 1)
        self._recent_vel_w = torch.zeros(self._window, sim.vehicles, 3, device=sim.device)

    def _motion(self) -> dict[str, Tensor]:
        return self.motion

    def trajectory(self) -> Trajectory:
        """All the steps since the last `rewind`."""
        self.sim.guide(self._look_ahead)
        motion, facts = self._motion(), {name: values.clone() for name, values in self.facts.items()}
        # The nearest point is held fixed, which gives the exact gradient of the clearance.
        moved_w = motion["pos_w"] - motion["pos_w"].detach()
        facts["clearance"] = facts["clearance"] - (facts["toward_w"] * moved_w).sum(-1)
        swerved_w = moved_w + (motion["vel_w"] - motion["vel_w"].detach()) * facts["encounter_in"][..., None]
        facts["intrusion"] = facts["intrusion"] - (facts["dodge_w"] * swerved_w).sum(-1)
        return Trajectory(**motion, **facts, mean_vel_w=self._mean_velocity(motion["vel_w"], facts["age"]))

    def _mean_velocity(self, vel_w: Tensor, age: Tensor) -> Tensor:
        totals = torch.cat([self._recent_vel_w, vel_w]).cumsum(0)
        counts = (age.long() + 1).clamp_max(self._window)[..., None]
        ends = torch.arange(self._window, len(totals), device=age.device)[:, None, None]
        return (totals[self._window :] - totals.gather(0, (ends - counts).expand_as(vel_w))) / counts

    def rewind(self) -> None:
        """Go on from where the last step ended."""
        recent = torch.cat([self._recent_vel_w, self.motion["vel_w"]])[-self._window :]
        self._recent_vel_w.copy_(recent.nan_to_num(0.0, 0.0, 0.0))
        self.sim.rewind()


class Environment(Recording):
    """A differentiable simulator, seen through torch tensors that share its memory."""

    def __init__(self, sim: Simulator, objective: Objective) -> None:
        super().__init__(sim, objective)
        arrays = (sim.fleet.state, sim.fleet.goal, sim.fleet.action)
        self.state, self.goal, self.action = (view(array).unbind() for array in arrays)
        self.state_grad, self.goal_grad, self.action_grad = (view(array.grad).unbind() for array in arrays)
        self.motion_grad = [view(array.grad) for array in arrays_of(sim.motion).values()]
        self.depth = view(sim.camera.depth)
        self._begin()

    def _begin(self) -> None:
        self._chain = self.depth.new_empty(0).requires_grad_()
        self._seen = self.state[0], self.goal[0]

    def observe(self, t: int) -> tuple[Tensor, Tensor, Tensor]:
        """Depth, state and goal at instant `t`, as in the policy's contract."""
        self.sim.look(t)
        # A network may keep its input for the backward pass, and the next frame is drawn over this one.
        return self.depth.clone(), *self._seen

    def step(self, t: int, action: Tensor) -> Tensor:
        """Act. Returns (vehicles, 1), true where a flight ended and the next has begun."""
        self._chain, state, goal = _Step.apply(self._chain, action, self, t)
        self._seen = state, goal
        return self.facts["outcome"][t, :, None].bool()

    def _motion(self) -> dict[str, Tensor]:
        return dict(zip(self.motion, _Motion.apply(self._chain, self), strict=True))

    def rewind(self) -> None:
        """Cut the graph, and go on from where the last step ended."""
        super().rewind()
        self._begin()


def roll_out(network: nn.Module, env: Environment, hidden: Tensor) -> tuple[Trajectory, Tensor]:
    """Observe, act and step for one horizon. Returns what was flown, and the recurrent state to carry over."""
    for t in range(env.sim.steps):
        action, hidden = network(*env.observe(t), hidden)
        ended = env.step(t, action)
        hidden = hidden.masked_fill(ended, 0.0)
    return env.trajectory(), hidden.detach()
