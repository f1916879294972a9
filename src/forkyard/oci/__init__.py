"""Images as Docker and Podman know them: registries, archives, and their layers."""
