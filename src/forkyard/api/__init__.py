"""The public names, and what the command line shares with them."""
