"""Traces that are held to a run on real floats."""
