"""Learning a policy by back-propagation through the simulator."""
