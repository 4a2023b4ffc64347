"""Conventions that every stage shares.

World (`_w`): z up. Start (`_s`): level, z up, x along the heading when the flight began.
Body (`_b`) and camera (`_c`): x forward, y left, z up.
"""

GRAVITY = 9.81
"""Nominal gravity, and so the thrust per mass of a hover, m/s²."""
