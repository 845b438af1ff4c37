"""Indexing a long array, and using a long array as the index into a table."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ... import ops
from ...support.value_array import ValueArray
from ..lookup import take
from ..rounding import floor
from .dispatch import rolls
from .lifting import (
    MOST_ENTRIES,
    entries,
    kind_of,
    lifted,
    numbers,
    operand,
    packed,
    row_of,
    unrolled,
)
from .single import (
    BOOL,
    FLOAT,
    INTEGER,
    check,
    each,
    gather,
    is_few,
    is_whole,
    memory,
    need,
    note_origin,
    objects,
    trace,
)
from .standin import Rolled
from .storage import Window

_MOST_READS = 300  # of small parts: more is a loop over the entries
ALL = slice(None)


def parts_of(index: Any, ndim: int) -> list[Any]:
    """`index` as a None, an int, a slice or an array for each axis, with no `...`."""
    parts = [_part(x) for x in (index if type(index) is tuple else (index,))]
    missing = ndim - sum(x is not None and x is not ... for x in parts)
    dots = [i for i, x in enumerate(parts) if x is ...]
    need(missing >= 0 and len(dots) <= 1)
    at = dots[0] if dots else len(parts)
    return [*parts[:at], *[ALL] * missing, *parts[at + 1 :]]


def _part(x: Any) -> Any:
    if x is None or x is ... or type(x) is slice:
        return x
    if isinstance(x, np.ndarray | list):
        need(operand(x).ndim)
        return operand(x)
    need(kind_of(operand(x)) != BOOL)
    return operator.index(x)


def position_of(parts: list[Any], axis: int) -> int:
    return [i for i, x in enumerate(parts) if x is not None][axis]


def _axes_before(parts: list[Any], position: int) -> int:
    return sum(type(x) is not int for x in parts[:position])


def count_read(a: Rolled) -> None:
    reads = memory().reads
    reads[a._length] += 1
    if reads[a._length] > _MOST_READS:
        a._unroll("a loop over the entries")


def view(a: Rolled, parts: list[Any]) -> Rolled:
    """Basic indexing, with a slice for the long axis. The result is rolled, however short."""
    at = position_of(parts, a._axis)
    rows, axis = range(a._length)[parts[at]], _axes_before(parts, at)
    row = a._row[(*parts[:at], ALL, *parts[at + 1 :])]
    need(rows and row.size)
    if rows == range(a._length):
        return Rolled(row, axis, a._length, a._kind, a._storage)
    note_origin(len(rows), a._length)
    window = Window(a._storage, row, rows)
    return Rolled(window.row, axis, len(rows), a._kind, window)


def _basic(a: Rolled, parts: list[Any]) -> Any:
    at = position_of(parts, a._axis)
    rows = range(a._length)[parts[at]]
    if type(rows) is range and not is_few(len(rows)):
        if 100 * len(rows) < a._length:
            count_read(a)
        return view(a, parts)
    need(not is_whole(a._kind))  # whose single entries must be true integers
    count_read(a)
    whole = view(a, [*parts[:at], ALL, *parts[at + 1 :]])
    singles = entries(whole, rows if type(rows) is range else [rows])
    part = unrolled(singles if type(rows) is range else singles.squeeze(whole._axis), a._kind)
    if type(part) is ValueArray:
        a._storage.root.lend(part)
    elif isinstance(part, np.ndarray):
        need(False)
    return part


@rolls(operator.getitem)
def getitem(a: Any, index: Any) -> Any:
    parts = parts_of(index, a.ndim)
    arrays = [i for i, x in enumerate(parts) if isinstance(x, np.ndarray)]
    if not arrays:
        return _basic(a, parts)
    if len(arrays) == len(parts) == 2:
        return _pairs(a, *parts)
    (at,) = arrays
    axis, chosen = _axes_before(parts, at), parts[at]
    # NumPy moves the array's axes to the front if a slice parts it from an integer.
    advanced = [i for i, x in enumerate(parts) if type(x) is int or i == at]
    need(axis == 0 or advanced[-1] - advanced[0] < len(advanced))
    others = [*parts[:at], ALL, *parts[at + 1 :]]
    is_sliced = type(a) is Rolled and type(others[position_of(others, a._axis)]) is slice
    table = view(a, others) if is_sliced else a[tuple(others)]
    if kind_of(chosen) == BOOL:
        need(type(chosen) is not Rolled and chosen.shape == (table.shape[axis],))
        chosen = np.flatnonzero(np.asarray(chosen))
    return _taken(table, chosen, axis)


def _taken(table: Any, index: Any, axis: int) -> Any:
    """`np.take(table, index, axis)`."""
    count, kind = table.shape[axis], kind_of(table)
    need(kind_of(index).kind in "iu" and (kind in (FLOAT, BOOL) or is_whole(kind)) and index.size)
    if type(index) is not Rolled:
        index = np.asarray(index)
        need(-count <= index.min() and index.max() < count)
        if type(table) is not Rolled:
            return np.take(table, index, axis)
        if table._axis != axis:
            shift = (index.ndim - 1) * (axis < table._axis)
            return Rolled(table._row.take(index, axis), table._axis + shift, table._length, kind)
        if is_few(max(index.shape)):
            need(not is_whole(kind))
            count_read(table)
            singles = entries(table, (index.ravel().astype(int) % count).tolist())
            shape = (*table.shape[:axis], *index.shape, *table.shape[axis + 1 :])
            return unrolled(singles.reshape(shape), kind)
        note_origin(max(index.shape), count)
    index = lifted(index)
    columns = _columns(table, axis)
    columns = columns.reshape(*table.shape[:axis], *[1] * index.ndim, *table.shape[axis + 1 :])
    at = index._row.reshape(*index._row.shape, *[1] * (table.ndim - axis - 1))
    row = each(lambda x, i: gather(x, count, i, index._length), columns, at)
    return Rolled(row, axis + index._axis, index._length, kind)


def _columns(table: Any, axis: int) -> Any:
    """The vectors that run along `axis`."""
    if type(table) is Rolled or table.dtype != object:
        return row_of(table, axis, table.shape[axis])
    need(table.shape[axis] < max(trace().shortest, MOST_ENTRIES))
    lanes = np.moveaxis(numbers(table), axis, -1).reshape(-1, table.shape[axis])
    return objects(list(map(packed, lanes)), (-1,))


def _from_the_start(index: Any, count: int) -> Any:
    """A vector of indices, checked, with none negative."""
    check(ops.minimum(ops.less_equal(-count, index), ops.less(index, count)))
    return index + count * ops.less(index, 0.0)


def _pairs(table: Any, first: Any, second: Any) -> Any:
    """`table[first, second]`, as in `log_p[np.arange(n), labels]`."""
    need(first.ndim == 1 and first.shape == second.shape and not is_few(len(first)))
    need(kind_of(first).kind in "iu" and kind_of(second).kind in "iu")
    (height, width), length = table.shape, len(first)
    if type(table) is Rolled:
        note_origin(length, table._length)
    column = _from_the_start(lifted(second)._row[0], width)
    is_each_row = type(first) is np.ndarray and np.array_equal(first, np.arange(height))
    if is_each_row and type(table) is Rolled and table._axis == 0:
        chosen, *others = table._row.flat
        for i, other in enumerate(others, 1):
            chosen = ops.select(ops.equal(column, i), other, chosen)
        return table._like(objects([chosen], (1,)))
    flat = _from_the_start(lifted(first)._row[0], height) * width + column
    return _taken(table.reshape(-1), Rolled(objects([flat], (1,)), 0, length, INTEGER), 0)


@rolls(np.take)
def _numpy_take(a: Any, indices: Any, axis: Any = None) -> Any:
    a = operand(a) if axis is not None else operand(a).reshape(-1)
    need(operand(indices).ndim)
    return _taken(a, operand(indices), normalize_axis_index(axis or 0, a.ndim))


@rolls(take, starts=True)
def _take(table: Any, index: Any) -> Any:
    need(isinstance(table, np.ndarray))  # a list gives a list
    table, index = operand(table), operand(index)
    need(index.ndim and kind_of(index) != BOOL)
    if kind_of(index) == FLOAT:
        index = lifted(index)
        each(lambda x: check(ops.equal(floor(x), x)), index._row)
        each(lambda x: _from_the_start(x, len(table)), index._row)
        index = index._like(index._row, INTEGER)
    elif type(table) is not Rolled:
        need(max(index.shape) >= trace().shortest or type(index) is Rolled)
        index = lifted(index)
    return _taken(table, index, 0)
