"""Rules for what a project in any language may need of the system."""
