"""Worked solutions, and the marking of a student's own."""
