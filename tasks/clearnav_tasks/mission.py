"""What an environment flies: scenes, a vehicle, and a list of flights for each copy of that vehicle."""

from dataclasses import dataclass, field

import numpy as np
from torch import nn

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.learn.config import Objective, TrainConfig
from clearnav.learn.export import config_of, network_of
from clearnav.learn.network import build_network
from clearnav.policy import Policy
from clearnav.sim.flight import draw_flights
from clearnav.sim.rigid_body import plant_of
from clearnav.sim.settings import Plant, Rules
from clearnav.vehicle import Vehicle
from clearnav.world import generators
from clearnav.world.course import Course, Purpose, stream

LEGS = 256
"""Flights that each vehicle goes round in training."""


@dataclass(frozen=True)
class Mission:
    courses: list[Course]
    flights: np.ndarray
    """(vehicles, legs) records of `Flight`, with at least two legs. Where shapes move, a vehicle keeps to one scene."""
    camera: Camera
    control_hz: float
    vehicle: Vehicle
    plant: Plant
    rules: Rules = field(default_factory=Rules)
    objective: Objective | None = None
    """What the reward is made of, if there is to be one."""


def starting_point(policy: str) -> tuple[TrainConfig, nn.Module]:
    """The config and network of the policy to fine-tune, or for no name the default's with fresh weights."""
    if not policy:
        return (fresh := TrainConfig()), build_network(fresh.network, fresh.camera)
    exported = Policy(policy)
    config, network = config_of(exported), network_of(exported)
    if not config or not network:
        raise InputError(f"{policy} cannot be fine-tuned: it does not hold one of ClearNav's own networks")
    return config, network


def training_mission(
    config: TrainConfig, vehicles: int, scenes: int, seed: int, vehicle: Vehicle | None = None
) -> Mission:
    """Flights through still scenes of the training families."""
    rng, plan, vehicle = stream(Purpose.TRAINING, seed), config.curriculum, vehicle or Vehicle()
    plant, flights = plant_of(vehicle), []
    courses: list[Course] = []
    while len(courses) < scenes:
        course = generators.draw_course(
            rng, plan.families.draw, LEGS, plan.route_cell, config.plant.radius, plan.route_slowest
        )
        if not course.scene.movers:
            flights.append(draw_flights(rng, plant, course, len(courses), plan.speeds, plan.time_limit))
            courses.append(course)
    legs = rng.choice(np.concatenate(flights), (vehicles, LEGS))
    return Mission(courses, legs, config.camera, config.control_hz, vehicle, plant, config.rules, config.objective)
