"""From a policy to a flight controller: the bridge, hardware in the loop, flight logs and fitting."""
