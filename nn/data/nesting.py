"""Converts between a sample's nested lists and the flat row that compiled code sees."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from typing import Any

from autograd_core import Value
from autograd_core.rule import as_operand

from .checks import refuse_unordered

Shape = tuple[int, ...]


def nest(flat: list[Any], shape: Shape) -> list[Any]:
    """Lists of lists. With one axis or none, the list stays as it is."""
    for axis in range(len(shape) - 1, 0, -1):
        size = shape[axis]
        flat = [flat[i * size : (i + 1) * size] for i in range(math.prod(shape[:axis]))]
    return flat


def is_many(thing: Any) -> bool:
    if isinstance(thing, Value | float | str | bytes):
        return False
    return isinstance(thing, Iterable) and getattr(thing, "ndim", 1) != 0


def flatten(thing: Any, role: str) -> tuple[list[Any], Shape | None]:
    """The numbers in order, and their shape: None if lists side by side differ in length."""
    if not is_many(thing):
        return [as_operand(thing, role)], ()
    refuse_unordered(thing, role)
    entries = list(thing)
    if not any(map(is_many, entries)):
        return [as_operand(x, role) for x in entries], (len(entries),)
    parts, shapes = zip(*[flatten(entry, role) for entry in entries], strict=True)
    is_even = shapes[0] is not None and len(set(shapes)) == 1
    return [x for part in parts for x in part], (len(entries), *shapes[0]) if is_even else None


def without_iterators(thing: Any) -> Any:
    """The same, with a list for each iterator, so that it can be read twice."""
    if isinstance(thing, Iterator) or (type(thing) is list and any(map(is_many, thing))):
        return list(map(without_iterators, thing))
    return tuple(map(without_iterators, thing)) if type(thing) is tuple else thing
