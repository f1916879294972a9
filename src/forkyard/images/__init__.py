"""Executes recipes: each step becomes a cached layer."""
