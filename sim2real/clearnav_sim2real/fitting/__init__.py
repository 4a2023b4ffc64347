"""A vehicle's response, from the log of a flight."""
