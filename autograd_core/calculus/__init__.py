"""`grad` and its relatives, `root`, and users' own primitives."""
