"""Seeing a graph: pictures, worked solutions, a stepper and a diagnosis."""
