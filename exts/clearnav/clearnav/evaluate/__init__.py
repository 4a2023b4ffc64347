"""Flying exported policies through fixed suites of flights."""
