"""ClearNav: quadrotor flight through clutter from one depth camera."""
