"""The scenes of the suites. Training never draws from these."""
