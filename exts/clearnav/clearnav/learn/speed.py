"""How fast a configuration trains."""

from dataclasses import replace

from clearnav.learn.config import TrainConfig
from clearnav.learn.run import Position
from clearnav.learn.trainer import gather, learn, torch_device, with_workers


def train_speed(config: TrainConfig, device: str, seconds: float) -> float:
    """Control steps a second on the whole machine, in clutter, with the backward pass, updates and new scenes."""
    device = torch_device(device)
    curriculum = replace(config.curriculum, arena_share=0.0)
    config = with_workers(replace(config, minutes=seconds / 60, steps=None, curriculum=curriculum), device)
    with gather(config, device) as team:
        team.share((config, None))
        positions = [position for _, position, _ in learn(team, device, config, None)]
    # The first iteration touches all its memory for the first time, so it counts only if it was the only one.
    first, last = positions[0] if len(positions) > 1 else Position(), positions[-1]
    return (last.steps(config) - first.steps(config)) / (last.seconds - first.seconds)
