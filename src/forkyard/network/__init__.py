"""What a sandbox may reach, and what may reach it."""
