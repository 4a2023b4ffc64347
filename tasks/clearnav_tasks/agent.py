"""The settings of rsl-rl's PPO for the task. Isaac Lab's `train` and `play` load them."""

import torch
from isaaclab.utils import configclass
from isaaclab_rl.rsl_rl import RslRlMLPModelCfg, RslRlOnPolicyRunnerCfg, RslRlPpoAlgorithmCfg, utils

from clearnav_tasks.ppo import Runner

# Isaac Lab has no setting for a runner of one's own, and the stock one exports a file that breaks our contract.
utils.OnPolicyRunner = Runner


@configclass
class ActorCfg:
    class_name: str = "clearnav_tasks.ppo:Actor"
    distribution_cfg: RslRlMLPModelCfg.DistributionCfg = RslRlMLPModelCfg.GaussianDistributionCfg(
        init_std=1.0, std_type="log"
    )
    """`init_std` is that of thrust, m/s²."""


@configclass
class NavigatePPOCfg(RslRlOnPolicyRunnerCfg):
    device = "cuda:0" if torch.cuda.is_available() else "cpu"
    experiment_name = "clearnav"
    num_steps_per_env = 32
    max_iterations = 2000
    save_interval = 50
    obs_groups = {"actor": ["policy", "state", "goal"], "critic": ["critic"]}  # noqa: RUF012 (configclass copies it)
    actor = ActorCfg()
    critic = RslRlMLPModelCfg(hidden_dims=[128, 128], activation="elu", obs_normalization=True)
    algorithm = RslRlPpoAlgorithmCfg(
        num_learning_epochs=4,
        num_mini_batches=2,
        learning_rate=1e-4,
        schedule="adaptive",
        desired_kl=0.01,
        gamma=0.98,
        lam=0.95,
        entropy_coef=0.002,
        max_grad_norm=1.0,
        value_loss_coef=1.0,
        use_clipped_value_loss=False,
        clip_param=0.2,
    )
