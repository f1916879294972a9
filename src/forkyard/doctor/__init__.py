"""Says whether sandboxes work on this machine, and how to mend what does not."""
