"""The parts of `sandboxes.py`, with their peers and their report."""
