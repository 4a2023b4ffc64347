"""The one exception that bad input raises."""

from typing import Any


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause, and commands print it as one line."""


def describe(error: Any) -> str:
    """A pydantic `ValidationError` as one line."""
    first = error.errors()[0]
    name, problem = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
    if first["type"] == "unexpected_keyword_argument":
        return f"unknown setting {name}"
    if problem.startswith("Input "):
        return f"{name} {problem.removeprefix('Input ')}, not {first['input']!r}"
    return f"{name}: {problem}" if name else problem
