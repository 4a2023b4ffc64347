"""Shapes, scenes, their generators and the route field."""

import warp as wp

# Warp otherwise prints a banner, and a line for each module that it loads.
wp.config.log_level = wp.LOG_WARNING
