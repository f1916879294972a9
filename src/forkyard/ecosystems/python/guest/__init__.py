"""Reporters that run under the project's own interpreter, from 2.7 on, on its standard library."""
