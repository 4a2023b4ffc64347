"""Training speed for several sizes, and the paper's beside its network alone: python benchmarks/training.py"""

import multiprocessing
import sys
import time
from dataclasses import replace

import torch

from clearnav.learn.config import TrainConfig
from clearnav.learn.network import build_network
from clearnav.learn.presets import preset
from clearnav.learn.speed import train_speed
from clearnav.learn.team import Team
from clearnav.learn.trainer import compute, torch_device, with_workers
from clearnav.policy import hover_inputs

SECONDS = 8.0


def _network_share(config: TrainConfig, device: str) -> float:
    with compute(Team(size=config.workers or 1), device):
        return _time_network(config, device)


def _time_network(config: TrainConfig, device: str) -> float:
    network, vehicles = (
        build_network(config.network, config.camera).to(device),
        config.vehicles // (config.workers or 1),
    )
    inputs = hover_inputs(config.camera.shrunk(config.shrink), config.network.width, vehicles)
    *seen, start = (torch.tensor(values, device=device) for values in inputs)

    def forward_and_back() -> None:
        hidden, total = start, start.new_zeros(())
        for _ in range(config.horizon):
            action, hidden = network(*seen, hidden)
            total = total + action.sum()
        total.backward()
        total.item()  # waits for a GPU

    forward_and_back()
    began, count = time.perf_counter(), 0
    while time.perf_counter() - began < SECONDS:
        forward_and_back()
        count += 1
    return count * vehicles * config.horizon / (time.perf_counter() - began)


def network_speed(config: TrainConfig, device: str) -> float:
    """Steps a second of the network alone, forward and backward, split between workers as training splits it."""
    config = with_workers(config, device)
    with multiprocessing.get_context("spawn").Pool(config.workers) as pool:
        return sum(pool.starmap(_network_share, [(config, device)] * (config.workers or 1), chunksize=1))


def main() -> None:
    device, default, paper = torch_device(sys.argv[1] if len(sys.argv) > 1 else "auto"), preset(), preset("paper")
    camera, network = replace(default.camera, width=32, height=24), replace(default.network, grid=(16, 12))
    small = replace(default, camera=camera, shrink=1, network=network)
    cases = {f"default, {count:,} vehicles": replace(default, vehicles=count) for count in (1, 16, 128, 1024, 4096)}
    cases |= {f"default at 32 x 24, {count:,} vehicles": replace(small, vehicles=count) for count in (128, 256)}
    cases |= {"default at 128 x 72": replace(default, shrink=1), "paper": paper}
    print("| training | steps/s |\n|---|--:|")
    for name, config in cases.items():
        print(f"| {name} | {train_speed(config, device, SECONDS + config.vehicles / 200):,.0f} |", flush=True)
    print(f"| paper, its network alone | {network_speed(paper, device):,.0f} |")


if __name__ == "__main__":
    main()
