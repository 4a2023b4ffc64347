"""The options that `fly` and `hil` share."""

import argparse
from dataclasses import fields
from typing import Any

from clearnav_sim2real.settings import SETPOINTS, Settings


def add_settings_options(parser: argparse.ArgumentParser, **defaults: str) -> None:
    """`defaults` describes those that are not `Settings`' own."""
    group = parser.add_argument_group("limits")
    for each in fields(Settings):
        if each.metadata:
            text = f"{each.metadata['help']} (default: {defaults.get(each.name, each.default)})"
            group.add_argument(f"--{each.name.replace('_', '-')}", type=float, metavar=each.metadata["unit"], help=text)
    parser.add_argument("--setpoint", choices=SETPOINTS, help="what is sent beside yaw (default: acceleration)")


def settings_of(options: argparse.Namespace, **defaults: Any) -> Settings:
    given = {each.name: getattr(options, each.name, None) for each in fields(Settings)}
    return Settings(**defaults | {name: value for name, value in given.items() if value is not None})
