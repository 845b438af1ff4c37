"""Long arrays in a trace. One node stands for a whole vector. Start at moves.py."""
