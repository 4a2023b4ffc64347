"""The settings with which a policy is fine-tuned, or trained from nothing, for a user's vehicle and scan."""

from dataclasses import asdict, replace
from typing import TYPE_CHECKING

from clearnav.errors import InputError
from clearnav.learn.config import Scan, TrainConfig
from clearnav.sim.settings import QUEUE, Band

if TYPE_CHECKING:
    from torch import nn

    from clearnav.policy import Policy
    from clearnav.vehicle import Vehicle
    from clearnav.world.scan import ScanSource

LEARNING_RATE_SHARE = 0.35
"""Of the rate that the policy was trained with."""
SPREAD = 0.3
"""Training's responses lie within this share of the vehicle's."""
LINK_DELAY = 0.06
"""What a bridge and an autopilot may add to the vehicle's own delay, s."""
RADIUS_MARGIN = 0.05


def starting_from(policy: "Policy") -> tuple[TrainConfig, "nn.Module"]:
    """The settings that fine-tune a policy on what it was trained on, and its network."""
    from clearnav.learn.export import config_of, network_of

    config, network = config_of(policy), network_of(policy)
    if not config or not network:
        raise InputError(f"{policy.name} holds no ClearNav network, so it can be flown but not fine-tuned")
    tuned = replace(
        config,
        start=policy.path.parent.name if policy.path.name == "policy.onnx" else policy.path.stem,
        minutes=None,
        steps=None,
        workers=None,
        seed=(config.seed + 1) % 2**32,
        optimiser=replace(config.optimiser, learning_rate=config.optimiser.learning_rate * LEARNING_RATE_SHARE),
        curriculum=replace(config.curriculum, arena_share=0.0),
    )
    return tuned, network


def _about(value: float) -> Band:
    return round(value * (1 - SPREAD), 4), round(value * (1 + SPREAD), 4)


def for_vehicle(config: TrainConfig, vehicle: "Vehicle") -> TrainConfig:
    """The config with the vehicle's camera, and with bands about its response in place of the broad ones."""
    plant, longest = config.plant, QUEUE / config.control_hz
    if vehicle.delay > longest:
        raise InputError(f"at {config.control_hz:g} Hz a vehicle's delay can be at most {longest:.3g} s")
    faults = ("depth_noise", "depth_holes", "depth_latency")
    plant = replace(
        plant,
        radius=round(vehicle.radius + RADIUS_MARGIN, 4),
        max_thrust=min(plant.max_thrust, vehicle.thrust_per_mass),
        lag=_about(vehicle.lag),
        yaw_lag=_about(vehicle.yaw_lag),
        delay=(_about(vehicle.delay)[0], min(_about(vehicle.delay)[1] + LINK_DELAY, longest)),
        drag=(0.0, max(_about(vehicle.drag)[1], 0.1)),
        frame_rate=vehicle.frame_rate if vehicle.frame_rate < config.control_hz else None,
        **{name: (0.0, max(getattr(plant, name)[1], getattr(vehicle, name))) for name in faults},  # type: ignore[arg-type]
    )
    return replace(config, camera=vehicle.camera.as_seen_by(config.camera), plant=plant)


def for_scan(config: TrainConfig, source: "ScanSource") -> TrainConfig:
    """The config with the scan among its scenes."""
    from clearnav.world.scan.load import load_scan

    return replace(config, curriculum=replace(config.curriculum, scan=Scan(asdict(source), load_scan(source).digest)))
