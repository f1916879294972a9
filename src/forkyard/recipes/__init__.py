"""How an environment is made, as plain data."""
