"""Maps work over many items, into a folder that can be resumed and has a report."""
