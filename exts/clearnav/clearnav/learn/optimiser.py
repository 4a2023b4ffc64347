"""AdamW, optionally in the eigenbasis of each weight matrix's gradients, and its schedule.

The rotation is SOAP (Vyas et al., arXiv 2409.11321). The gradients of a rollout are strongly correlated between inputs
and between units, which AdamW's scaling of one weight at a time cannot undo.
"""

import math

import torch
from torch import Tensor, nn

from clearnav.learn.config import Optimiser

REFRESH = 10
"""Updates between improvements of the eigenbases."""
LONGEST_SIDE = 1024
"""A longer side of a matrix is not rotated."""
WARM_UP = 20
"""Updates over which a rotated optimiser reaches its learning rate, while its bases settle."""


def cosine(config: Optimiser, progress: float) -> float:
    """The learning rate when `progress` of the run is done."""
    share = config.final_share + (1 - config.final_share) * (1 + math.cos(math.pi * progress)) / 2
    return config.learning_rate * share


def _turn(matrix: Tensor, state: dict[str, Tensor], back: bool = False) -> Tensor:
    if "basis0" in state:
        matrix = (state["basis0"] if back else state["basis0"].T) @ matrix
    if "basis1" in state:
        matrix = matrix @ (state["basis1"].T if back else state["basis1"])
    return matrix


class RotatedAdamW(torch.optim.Optimizer):
    """AdamW whose second moment lives in the eigenbases of the gradient's row and column covariances."""

    def __init__(self, network: nn.Module, weight_decay: float) -> None:
        super().__init__(network.parameters(), {"lr": 0.0, "betas": (0.9, 0.99), "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        first, second = group["betas"]
        for weights in group["params"]:
            gradient, state = weights.grad.reshape(len(weights), -1), self.state[weights]
            if not state:
                state.update(step=torch.zeros(()), mean=torch.zeros_like(gradient), square=torch.zeros_like(gradient))
            step = int(state["step"].add_(1))
            if weights.ndim > 1:
                self._track_bases(gradient, state, second, refresh=step <= WARM_UP or step % REFRESH == 0)
            state["mean"].lerp_(gradient, 1 - first)
            state["square"].lerp_(_turn(gradient, state).square(), 1 - second)
            scale = (state["square"] / (1 - second**step)).sqrt_().add_(1e-8)
            update = _turn(_turn(state["mean"], state) / scale, state, back=True)
            rate = group["lr"] * min(step / WARM_UP, 1)
            weights.mul_(1 - rate * group["weight_decay"]).sub_(update.view_as(weights), alpha=rate / (1 - first**step))

    @staticmethod
    def _track_bases(gradient: Tensor, state: dict[str, Tensor], memory: float, refresh: bool) -> None:
        for side, matrix in enumerate((gradient, gradient.T)):
            if len(matrix) > LONGEST_SIDE:
                continue
            if f"basis{side}" not in state:
                state[f"basis{side}"] = torch.eye(len(matrix), device=matrix.device)
                state[f"covariance{side}"] = 1e-12 * state[f"basis{side}"]
            covariance = state[f"covariance{side}"].addmm_(matrix, matrix.T, beta=memory, alpha=1 - memory)
            if refresh:
                # One step of orthogonal iteration, with the strongest directions first.
                basis = state[f"basis{side}"]
                stretched = covariance @ basis
                strength, order = (basis * stretched).sum(0).sort(descending=True, stable=True)
                # The shift keeps the directions that no gradient has touched where they are.
                stretched = stretched / (strength[0] + 1e-30) + 1e-6 * basis
                state[f"basis{side}"] = torch.linalg.qr(stretched[:, order]).Q.contiguous()
                state["square"] = state["square"].index_select(side, order)


def build_optimiser(network: nn.Module, config: Optimiser) -> torch.optim.Optimizer:
    if config.rotate:
        return RotatedAdamW(network, config.weight_decay)
    return torch.optim.AdamW(network.parameters(), weight_decay=config.weight_decay, fused=True)
