"""Makes tasks of a project, and proves each by running it."""
