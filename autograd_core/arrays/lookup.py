"""`take`: indexing by a number that is known only when compiled code runs."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain, compress, repeat
from operator import is_
from typing import Any

import numpy as np

from .. import ops
from ..rule import REAL_TYPES, as_operand
from ..support.elementwise import is_array
from ..support.labels import is_labelled
from ..support.observer import OBSERVERS, current_observer, require
from ..support.vectors import offer
from ..value import Value, make_node, numbers_of
from .rounding import floor


def take(table: Any, index: Any) -> Any:
    """Look up `table[index]`, where the index may be a `Value`.

    Under `jit`, the same compiled code serves every index, so the index can be a column of the data
    in `.map` or `fit`. That code makes a choice for each entry, so its cost grows with the table.
    If the rows differ in shape, or the entries are not numbers, each index is traced separately.

    Args:
        table: A sequence, or a nested one. A row comes back as a new list or array of the same
            entries, so `row += x` leaves the table alone.
        index: A whole number, or a sequence of them, which gives as many entries. Negative ones
            count from the end. One that is not whole, or is out of range, raises `IndexError`, in
            compiled code too.

    >>> from autograd_core import Value, take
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
        rows, position = list(table), index + count * ops.less(index, 0.0)
        if columns := _columns_of_values(rows):
            return [_record(position, (position, *column)) for column in columns]
        if _are_alike(rows):
            return _choose(rows, position)
    return _copied(table[int(index)])


def _copied(row: Any) -> Any:
    """A traced row is new, so editing an eager one must not edit the table either."""
    if isinstance(row, np.ndarray):
        return row.copy()
    if isinstance(row, list) or type(row) is tuple:
        return _like(row, list(map(_copied, row)))
    return row


def entry_at(position: Value, column: Sequence[Any]) -> Value:
    """One `TAKE` node. `position` is whole and in range."""
    operands = (position, *[as_operand(x, "take's table") for x in column])
    return _record(position, operands, [isinstance(x, Value) for x in operands])


def _record(position: Value, operands: tuple[Any, ...], is_input: Sequence[bool] = ()) -> Value:
    """It reads only the chosen entry's number. With no `is_input`, all are `Value`s."""
    is_real = 0.0 <= position._number < len(operands) - 1  # in a rolled loop it may not be
    at, inputs = 1 + int(position._number if is_real else 0), operands
    partials = (0.0,) * at + (1.0,) + (0.0,) * (len(operands) - at - 1)
    if not all(is_input):
        inputs, partials = tuple(compress(operands, is_input)), tuple(compress(partials, is_input))
    return make_node(Value, ops.TAKE, numbers_of([operands[at]])[0], operands, inputs, partials)


def _columns_of_values(rows: list[Any]) -> list[tuple[Value, ...]]:
    """Those of a matrix of `Value`s in lists, or none. A trace reads each such table once."""
    if len(rows) < 2 or not all(issubclass(kind, list) for kind in set(map(type, rows))):
        return []
    known = getattr(current_observer.get(), "tables", {})
    key, cells = (id(rows[0]), *map(len, rows)), list(chain.from_iterable(rows))
    if key not in known or not all(map(is_, cells, known[key][0])):  # it may have been edited
        is_matrix = len(set(key[1:])) == 1 and all(map(isinstance, cells, repeat(Value)))
        known[key] = cells, list(zip(*rows, strict=True)) if is_matrix else []
    columns: list[tuple[Value, ...]] = known[key][1]
    return columns


def _are_alike(rows: Sequence[Any]) -> bool:
    """Whether all are numbers, or hold numbers in one shape. Only those can be blended."""
    kinds = set(map(type, rows))
    if all(issubclass(kind, (Value, *REAL_TYPES)) for kind in kinds):
        return True
    if not all(issubclass(kind, list | tuple) for kind in kinds) and not all(
        np.ndim(row) and not (np.ma.isMaskedArray(row) or is_labelled(row)) for row in rows
    ):
        return False
    is_even = len(kinds) == len(set(map(len, rows))) == 1
    return is_even and all(map(_are_alike, zip(*rows, strict=True)))


def _choose(rows: Sequence[Any], position: Value) -> Any:
    """A node for each column. All share the one `position`."""
    if is_array(rows[0]):
        return _like(rows[0], [_choose(column, position) for column in zip(*rows, strict=True)])
    return entry_at(position, rows) if len(rows) > 1 else rows[0]


def _like(example: Any, entries: list[Any]) -> Any:
    if isinstance(example, np.ndarray):
        return np.array(entries)
    if isinstance(example, tuple):
        return getattr(example, "_make", tuple)(entries)  # a namedtuple stays one
    return entries
