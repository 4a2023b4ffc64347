"""The one exception that bad input raises."""


class InputError(ValueError):
    """Something the user gave is wrong. The message names the cause, and commands print it as one line."""
