"""`take`: indexing by a number that is known only when compiled code runs."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from .. import ops
from ..rule import REAL_TYPES, as_operand
from ..support.elementwise import is_array
from ..support.labels import is_labelled
from ..support.long_arrays import offer
from ..support.observer import OBSERVERS, current_observer, require
from ..value import Value
from .rounding import floor


def take(table: Any, index: Any) -> Any:
    """`table[index]`: an entry of a sequence, or a row of a nested one.

    `index` may be a `Value`, and then compiles to one path for every index. Negative ones count
    from the end. One that is not whole, or is out of range, is an `IndexError`. A sequence of
    indices gives as many entries.

    >>> take([[1.0, 2.0], [3.0, 4.0]], Value(-1.0))
    [3.0, 4.0]
    """
    if OBSERVERS and (rolled := offer(take, table, index)) is not NotImplemented:
        return rolled
    if is_labelled(table):
        table = table.to_numpy()  # by position, not by label
    if not (isinstance(table, Sequence) or np.ndim(table)):
        raise TypeError(
            f"take needs a sequence or an array as its table, got {type(table).__name__}"
        )
    if is_array(index) and np.ndim(index):
        if (index if hasattr(index, "dtype") else np.asarray(index)).dtype == bool:
            raise TypeError("take needs positions, got a mask of bools. Write table[mask].")
        # Multiplied, a compiled function's integer argument is traced, and not held fixed.
        indices = index if isinstance(index, list | tuple) else np.asarray(index * 1.0)
        return _like(table, [take(table, one) for one in indices])
    index, count = as_operand(index, "take's index"), len(table)
    expected = f"a whole index from {-count} to {count - 1}" if count else "an entry to index"
    is_valid = (floor(index) == index) & (-count <= index) & (index < count)
    require(is_valid, index, f"take needs {expected}", IndexError)
    if isinstance(index, Value) and current_observer.get():
        rows = list(table)
        if _are_alike(rows):
            position = index + count * ops.less(index, 0.0)
            return _choose(rows, cache(lambda split: ops.less(position, float(split))))
    return table[int(index)]


def _are_alike(rows: Sequence[Any]) -> bool:
    """Whether all are numbers, or hold numbers in one shape. Only those can be blended."""
    if all(isinstance(row, (Value, *REAL_TYPES)) for row in rows):
        return True
    if not all(isinstance(row, list | tuple) or np.ndim(row) for row in rows):
        return False
    if any(np.ma.isMaskedArray(row) or is_labelled(row) for row in rows):
        return False
    kinds = {(type(row), len(row)) for row in rows}
    return len(kinds) == 1 and all(map(_are_alike, zip(*rows, strict=True)))


def _choose(rows: Sequence[Any], is_below: Any) -> Any:
    """A binary search, made of choices, for each column. All columns share its comparisons."""
    if is_array(rows[0]):
        return _like(rows[0], [_choose(column, is_below) for column in zip(*rows, strict=True)])

    def search(low: int, high: int) -> Any:
        middle = (low + high) // 2
        if middle == low:
            return rows[low]
        return ops.select(is_below(middle), search(low, middle), search(middle, high))

    return search(0, len(rows))


def _like(example: Any, entries: list[Any]) -> Any:
    if isinstance(example, np.ndarray):
        return np.array(entries)
    if isinstance(example, tuple):
        return getattr(example, "_make", tuple)(entries)  # a namedtuple stays one
    return entries
