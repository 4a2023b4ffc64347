"""`--vehicle`, for each verb that takes it."""

import argparse
from typing import TYPE_CHECKING

from clearnav.vehicle_file import shipped_vehicles

if TYPE_CHECKING:
    from clearnav.policy import Policy
    from clearnav.vehicle import Vehicle


def add_vehicle_option(parser: argparse.ArgumentParser) -> None:
    names = ", ".join(shipped_vehicles())
    parser.add_argument("--vehicle", metavar="FILE", help=f"a vehicle file, or a shipped vehicle's name ({names})")


def vehicle_of(options: argparse.Namespace, *policies: "Policy") -> "Vehicle | None":
    """The vehicle that the options name, if any. Each of the policies must have been trained for it."""
    if options.vehicle is None:
        return None
    from clearnav.envelope import check_trained_for
    from clearnav.vehicle import load_vehicle

    vehicle = load_vehicle(options.vehicle)
    for policy in policies:
        check_trained_for(policy, vehicle, options.vehicle)
    return vehicle
