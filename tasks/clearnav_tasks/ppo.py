"""ClearNav's network as rsl-rl's actor, and a runner that exports it under the policy contract."""

import copy
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from rsl_rl.models import MLPModel
from rsl_rl.runners import OnPolicyRunner
from rsl_rl.utils import unpad_trajectories
from tensordict import TensorDict
from torch import Tensor

from clearnav.learn.export import export_trained
from clearnav.learn.network import heading_and_up, quadratic_forms
from clearnav.policy import POLICY_FILE
from clearnav_tasks.mission import starting_point

YAW_NOISE = 0.15
"""Exploration of yaw, in rad for each m/s² of that of thrust."""


class Actor(MLPModel):
    """The network's action is the mean of a Gaussian. rsl-rl's own model provides the distribution."""

    is_recurrent = True

    def __init__(
        self, obs: TensorDict, obs_groups: dict, obs_set: str, output_dim: int, distribution_cfg: dict, policy: str
    ) -> None:
        super().__init__(obs, {obs_set: ["state"]}, obs_set, output_dim, [1], distribution_cfg=distribution_cfg)
        del self.mlp
        self.config, self.network = starting_point(policy)
        # The rounding of bfloat16 would pass for a change of policy in PPO's ratio.
        self.network.trunk.halved = False  # type: ignore[union-attr]
        self.distribution.log_std_param.data[3] += math.log(YAW_NOISE)
        self.register_buffer("forms", quadratic_forms(), persistent=False)
        self._hidden: Tensor | None = None

    def _step(self, obs: TensorDict, hidden: Tensor) -> tuple[Tensor, Tensor]:
        action, hidden = self.network(obs["policy"], obs["state"], obs["goal"], hidden)
        # A Gaussian cannot wrap round, so its mean takes the turn of yaw that is nearest to the present heading.
        heading, _ = heading_and_up(obs["state"][:, :4], self.forms)
        yaw = heading + (action[:, 3:] - heading + math.pi) % math.tau - math.pi
        return torch.cat([action[:, :3], yaw], 1), hidden

    def forward(
        self,
        obs: TensorDict,
        masks: Tensor | None = None,
        hidden_state: Tensor | None = None,
        stochastic_output: bool = False,
    ) -> Tensor:
        """One step of every vehicle or, given `masks` and their first `hidden_state`, padded sequences of steps."""
        if masks is None or hidden_state is None:
            zeros = obs["state"].new_zeros(1, len(obs), self.network.hidden_size)
            mean, hidden = self._step(obs, (zeros if self._hidden is None else self._hidden)[0])
            self._hidden = hidden[None]
        else:
            hidden, means = hidden_state[0], []
            for step in obs.unbind(0):
                mean, hidden = self._step(step, hidden)
                means.append(mean)
            mean = unpad_trajectories(torch.stack(means), masks)
        if not stochastic_output:
            return mean
        self.distribution.update(mean)
        return self.distribution.sample()

    def reset(self, dones: Tensor | None = None, hidden_state: Tensor | None = None) -> None:
        if dones is None:
            self._hidden = hidden_state
        elif self._hidden is not None:
            self._hidden = self._hidden.masked_fill(dones.bool()[:, None], 0.0)

    def get_hidden_state(self) -> Tensor | None:
        return self._hidden


class Runner(OnPolicyRunner):
    def __init__(self, env: Any, train_cfg: dict, log_dir: str | None = None, device: str = "cpu") -> None:
        train_cfg["actor"]["policy"] = env.cfg.policy
        super().__init__(env, train_cfg, log_dir, device)

    def learn(self, num_learning_iterations: int, init_at_random_ep_len: bool = False) -> None:
        super().learn(num_learning_iterations)
        if self.logger.writer is not None:
            self.export_policy_to_onnx(self.logger.log_dir)

    def load(
        self, path: str, load_cfg: dict | None = None, strict: bool = True, map_location: str | None = None
    ) -> Any:
        """As rsl-rl's, but a checkpoint can hold only tensors and plain data, and so cannot run code."""
        saved = torch.load(path, weights_only=True, map_location=map_location or self.device)
        if self.alg.load(saved, load_cfg, strict):
            self.current_learning_iteration = saved["iter"]
        return saved["infos"]

    def export_policy_to_jit(self, path: str, filename: str = "") -> None:
        """Isaac Lab's `play` asks for TorchScript too. A ClearNav policy is its ONNX file alone."""

    def export_policy_to_onnx(self, path: str, filename: str = POLICY_FILE, verbose: bool = False) -> None:
        actor = self.alg.get_policy()
        facts = {"ppo_iterations": self.current_learning_iteration + 1, "fine_tuned": bool(self.env.cfg.policy)}
        # A fine-tuned policy keeps the ranges that it was first trained on.
        config = actor.config if self.env.cfg.policy else replace(actor.config, plant=self.env.unwrapped.mission.plant)
        export_trained(copy.deepcopy(actor.network), config, Path(path, filename), **facts)
        print(f"wrote {Path(path, filename)}")
