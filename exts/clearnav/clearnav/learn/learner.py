"""One worker's share of learning: its vehicles, its copy of the network, and one iteration."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from clearnav.learn.config import TrainConfig
from clearnav.learn.curriculum import SceneSupply
from clearnav.learn.graphs import Graphed
from clearnav.learn.network import build_network
from clearnav.learn.objective import OBSTACLE_TERMS, discounts, weighted_terms
from clearnav.learn.optimiser import build_optimiser, cosine
from clearnav.learn.rollout import Environment, roll_out
from clearnav.sim.flight import ENDS, Outcome
from clearnav.sim.simulator import Simulator
from clearnav.world.course import Purpose, stream


@dataclass(frozen=True)
class Iteration:
    """What one iteration measured, over all workers."""

    costs: dict[str, float]
    """Each term's weighted mean."""
    outcomes: dict[Outcome, int]
    """How many flights ended in each way."""
    speed: float
    gradient_norm: float
    """Before clipping. The weights were left alone if it is not finite."""
    learning_rate: float


class Learner:
    def __init__(
        self,
        config: TrainConfig,
        device: str,
        rank: int = 0,
        average: Callable[[Tensor], None] = lambda values: None,
        iteration: int = 0,
        progress: float = 0.0,
    ) -> None:
        """`average` replaces a tensor by its mean over the workers. The last two are a resumed run's."""
        self.config, self._average, self._workers = config, average, config.workers or 1
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(config.seed)
            self.network = build_network(config.network, config.camera).to(device)
        self.optimiser = build_optimiser(self.network, config.optimiser)
        self._terms = weighted_terms(config.objective)

        rng, vehicles = stream(Purpose.TRAINING, config.seed, rank, iteration), config.vehicles // self._workers
        self.supply = SceneSupply(config, rng, device, self._cluttered(progress))
        self.sim = Simulator(
            self.supply.bank,
            self.supply.draw(vehicles),
            config.camera.shrunk(config.shrink),
            config.control_hz,
            config.plant,
            config.rules,
            config.horizon,
            config.optimiser.gradient_decay,
        )
        self._env = Environment(self.sim, config.objective)
        self._hidden = torch.zeros(vehicles, self.network.hidden_size, device=device)

        # All gradients lie in one tensor, with the statistics behind them, so that workers exchange one message.
        parameters = list(self.network.parameters())
        sizes = [weights.numel() for weights in parameters]
        self._message = torch.zeros(sum(sizes) + len(self._terms) + len(ENDS) + 1, device=device)
        self._gradient, self._statistics = self._message.tensor_split([sum(sizes)])
        for weights, gradient in zip(parameters, self._gradient.split(sizes), strict=True):
            weights.grad = gradient.view_as(weights)
        self._weights, self._zero = torch.zeros(len(self._terms), device=device), torch.zeros((), device=device)
        self._measure = Graphed(self.measure) if device != "cpu" and config.cuda_graph else self.measure

    def _cluttered(self, progress: float) -> bool:
        return progress >= self.config.curriculum.arena_share

    def measure(self) -> None:
        """Roll out, cost and back-propagate. Nothing here waits for the device, so CUDA can replay it as a graph."""
        objective = self.config.objective
        # Weights that a network casts to bfloat16 are cached until the outermost of these contexts ends.
        with torch.autocast(self._hidden.device.type, enabled=False):
            flown, hidden = roll_out(self.network, self._env, self._hidden)
        discount = discounts(flown, objective)
        means = [
            (discount * term(flown, objective)).mean() if weight else self._zero
            for term, weight in self._terms.values()
        ]
        costs = self._weights * torch.stack(means)
        self._gradient.zero_()
        costs.sum().backward()

        ends = torch.stack([(flown.outcome == outcome).sum() for outcome in ENDS]) * self._workers
        self._statistics.copy_(torch.cat([costs, ends, flown.vel_w.norm(dim=-1).mean()[None]]).detach())
        self._hidden.copy_(hidden)
        self._env.rewind()

    def iterate(self, progress: float) -> Iteration:
        """Measure and update, when `progress` of the run is done."""
        cluttered = self._cluttered(progress)
        weights = [weight * (cluttered or name not in OBSTACLE_TERMS) for name, (_, weight) in self._terms.items()]
        self._weights.copy_(torch.tensor(weights))
        self._measure()
        self.supply.prepare(self.sim.steps * self.sim.vehicles, cluttered)  # while a GPU is still measuring
        self._average(self._message)
        norm, rate = self._update(progress)

        self.supply.renew(self.sim.present_flights()["slot"])
        self.sim.replan(self.supply.draw(self.sim.vehicles))
        *values, speed = self._statistics.tolist()
        outcomes = dict(zip(ENDS, map(round, values[len(weights) :]), strict=True))
        return Iteration(dict(zip(self._terms, values, strict=False)), outcomes, speed, norm, rate)

    def _update(self, progress: float) -> tuple[float, float]:
        norm, rate = self._gradient.norm(), cosine(self.config.optimiser, progress)
        if norm.isfinite():
            self._gradient.mul_((self.config.optimiser.clip / norm).clamp_max(1))
            self.optimiser.param_groups[0]["lr"] = rate
            self.optimiser.step()
        return float(norm), rate
