"""Compiling a tape whose long arrays are rolled, as passes over their rows."""

from .stages import Stages

__all__ = ["Stages"]
