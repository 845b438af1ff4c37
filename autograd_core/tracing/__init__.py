"""Runs a Python function on stand-ins, and records what it does as a tape."""
