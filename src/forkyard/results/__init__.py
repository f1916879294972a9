"""Test outcomes, and the verdict that they add up to."""
