"""`fit` always trains, and `predict` and `export` evaluate, without editing any module."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from .per_thread import PerThread


@dataclass
class ForcedMode:
    is_training: bool
    was_read: bool = False  # if not, one trace serves for both modes


forced_mode: PerThread[ForcedMode | None] = PerThread("mode", default=None)


@contextmanager
def in_mode(is_training: bool) -> Iterator[ForcedMode]:
    """For this thread alone."""
    token = forced_mode.set(mode := ForcedMode(is_training))
    try:
        yield mode
    finally:
        forced_mode.reset(token)
