"""Measuring the builder on a list of repositories."""
