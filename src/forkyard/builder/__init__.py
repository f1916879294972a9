"""Plan, build, verify."""
