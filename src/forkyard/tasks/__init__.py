"""Tasks as data, and the formats that they are read from. Nothing here runs anything."""
