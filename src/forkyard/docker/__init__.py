"""Dockerfiles and Compose files, with the meaning that Docker gives them."""
