"""Hardware in the loop: a simulated vehicle, camera and pilot round an autopilot and the bridge."""
