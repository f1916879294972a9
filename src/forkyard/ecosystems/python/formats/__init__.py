"""One reader for each format. Each adds what it finds to the project's declarations."""
