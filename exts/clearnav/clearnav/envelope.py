"""Whether a vehicle is one that a policy was trained for."""

import math
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from clearnav.camera import Camera
from clearnav.errors import InputError
from clearnav.frames import GRAVITY
from clearnav.vehicle import Vehicle
from clearnav.vehicle_file import KEY_OF

if TYPE_CHECKING:
    from clearnav.policy import Policy

SLACK = 0.05
"""A response may be past its band by this share, which is less than a flight log can tell."""
SHORTER_DELAY = 0.01
"""A delay may be under its band by this much, s."""
VIEW_SLACK_DEG = 0.5
PITCH_SLACK_DEG = 2.0
POSITION_SLACK = 0.05


def _camera_differences(real: Camera, wanted: Camera) -> Iterator[tuple[str, str]]:
    if real.hfov_deg < wanted.hfov_deg - VIEW_SLACK_DEG:
        yield "hfov_deg", f"is {real.hfov_deg:g} (trained for {wanted.hfov_deg:g} or more)"
    elif real.vfov_deg < wanted.vfov_deg - VIEW_SLACK_DEG:
        yield "height", f"gives a view {real.vfov_deg:.1f}° high (trained for {wanted.vfov_deg:.1f} or more)"
    if abs(real.pitch_up_deg - wanted.pitch_up_deg) > PITCH_SLACK_DEG:
        yield "pitch_up_deg", f"is {real.pitch_up_deg:g} (trained for {wanted.pitch_up_deg:g})"
    if math.dist(real.position, wanted.position) > POSITION_SLACK:
        yield "position", f"is {list(real.position)} (trained for {list(wanted.position)})"
    if real.near > wanted.near * (1 + SLACK):
        yield "near", f"is {real.near:g} (trained for {wanted.near:g} or less)"
    if real.far < wanted.far * (1 - SLACK):
        yield "far", f"is {real.far:g} (trained for {wanted.far:g} or more)"


def _plant_differences(vehicle: Vehicle, trained: dict[str, Any], control_hz: float) -> Iterator[tuple[str, str]]:
    for name in ("lag", "yaw_lag", "delay", "drag"):
        value, (low, high) = getattr(vehicle, name), trained.get(name, (0, math.inf))
        if not low * (1 - SLACK) - SHORTER_DELAY * (name == "delay") <= value <= high * (1 + SLACK):
            yield name, f"is {value:g} (trained for {low:.3g} to {high:.3g})"
    for name in ("depth_latency", "depth_noise", "depth_holes"):
        value, (_, high) = getattr(vehicle, name), trained.get(name, (0, math.inf))
        if value > high * (1 + SLACK):
            yield name, f"is {value:g} (trained for {high:.3g} or less)"
    if vehicle.radius > trained.get("radius", math.inf):
        yield "radius", f"is {vehicle.radius:g} (trained for {trained['radius']:.3g} or less)"
    if vehicle.thrust_per_mass < trained.get("max_thrust", 0) * (1 - SLACK):
        has, needs = vehicle.thrust_per_mass / GRAVITY, trained["max_thrust"] / GRAVITY
        yield "max_thrust", f"or {KEY_OF['hover_thrust']} gives {has:.2f} g (trained for {needs:.2f} g or more)"
    rate = min(trained.get("frame_rate") or control_hz, control_hz)
    if vehicle.frame_rate < rate * (1 - SLACK) and trained:
        yield "frame_rate", f"is {vehicle.frame_rate:g} (trained for {rate:g} or more)"


def _phrases(found: Iterator[tuple[str, str]]) -> list[str]:
    return [f"{KEY_OF[field]} {phrase}" for field, phrase in found]


def camera_differences(real: Camera, wanted: Camera) -> list[str]:
    """A phrase for each key of the real camera that keeps it from giving the images that are wanted."""
    return _phrases(_camera_differences(real, wanted))


def differences(policy: "Policy", vehicle: Vehicle) -> list[str]:
    """A phrase for each key of the vehicle that is outside what the policy says it was trained for."""
    found = camera_differences(vehicle.camera, policy.camera)
    trained = policy.metadata.get("trained_on") or {}
    try:
        return found + _phrases(_plant_differences(vehicle, trained, policy.control_hz))
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{policy.name} has a trained_on that is not bands and numbers: {trained}") from error


def check_trained_for(policy: "Policy", vehicle: Vehicle, name: str) -> None:
    """Refuse a policy that was trained for another vehicle than this, which the user calls `name`."""
    if found := differences(policy, vehicle):
        command = shlex.join(["clearnav", "train", "--from", policy.name, "--vehicle", name, "--minutes", "5"])
        raise InputError(f"{policy.name} was not trained for {name}: {'; '.join(found)}. Fine-tune it with: {command}")
