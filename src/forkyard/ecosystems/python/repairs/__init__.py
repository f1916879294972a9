"""The rules that repair a Python project's recipe."""
