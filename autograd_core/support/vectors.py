"""Lets the engine offer a call on long arrays to arrays/vectors/, which it cannot import.

Callers test `OBSERVERS` first, so eager work pays for that test and no more.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any


class Disguised:
    """The base of whatever passes for a NumPy array while a function is traced."""

    __slots__ = ()


class StandIn(Disguised):
    """The base of `Rolled`, for the code that must know one and cannot import it."""

    __slots__ = ()


LISTENERS: list[Callable[..., Any]] = []


def offer(function: Any, /, *arguments: Any, **options: Any) -> Any:
    """What `function` gives with its long arrays rolled, or `NotImplemented`."""
    return LISTENERS[0](function, arguments, options) if LISTENERS else NotImplemented
