"""Turns the operands of a call into rows along one long axis, and the result back into an array."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, partial
from typing import Any, ClassVar

import numpy as np

from ... import ops
from ...support.value_array import ValueArray, adopted
from ...tracing.nodes import Condition, condition
from ...value import Value
from ..conditions import Count, as_bools
from .single import (
    BOOL,
    FLOAT,
    Row,
    check,
    each,
    entry,
    exact,
    gather,
    is_whole,
    need,
    objects,
    once,
    overlaid,
    spread,
    trace,
    unit,
)
from .sources import row_of_plain
from .standin import Rolled

MOST_ENTRIES = 4096  # of a stand-in whose long axis must serve as a short one


def operand(thing: Any) -> Any:
    """`thing` as a stand-in or an array. Masks, labels and matrices have rules of their own."""
    if type(thing) in (np.ndarray, ValueArray, np.memmap) or issubclass(type(thing), Rolled):
        return thing
    if _is_short_stand_in(thing):
        return thing
    if type(thing) in (list, tuple):
        if thing and all(issubclass(type(x), Rolled) for x in thing):
            return np.stack(thing)
        return np.asarray(thing)
    need(isinstance(thing, Value | float | int | np.generic))
    return objects([thing], ()) if isinstance(thing, Value) else np.asarray(thing)


def _is_short_stand_in(thing: Any) -> bool:
    """`Conditions` or `Integers`."""
    return isinstance(thing, np.ndarray) and "_traced" in getattr(thing, "__dict__", ())


def kind_of(array: Any) -> Any:
    """The dtype that `array` has in a plain call."""
    if issubclass(type(array), Rolled):
        return array._kind
    if array.dtype != object:
        return np.dtype(array.dtype)
    if array.size and all(isinstance(x, Condition | bool | np.bool_) for x in array.flat):
        return BOOL
    if array.size and all(isinstance(x, Count) for x in array.flat):
        return np.result_type(*{x._plain_type for x in array.flat})
    return FLOAT


def numbers(array: Any) -> Any:
    """`array` as a plain one, of numbers or of single nodes."""
    if type(array) is Rolled:
        need(array._length <= MOST_ENTRIES)
        return entries(array, range(array._length))
    if _is_short_stand_in(array):
        return np.asarray(array._traced) if array._source.is_free else array._pinned()
    return np.asarray(array)


def entries(array: Rolled, rows: Sequence[int]) -> Row:
    at = np.array(rows, dtype=object).reshape(-1, *[1] * (array.ndim - array._axis - 1))
    return each(lambda x, i: entry(x, array._length, i), array._row, at)


def row_of(array: Any, axis: int | None, length: int) -> Row:
    """The row of an `operand`. If it has no such `axis`, or 1 there, it is the same in each."""
    if type(array) is Rolled and array._axis == axis:
        need(array._length == length)
        return array._row
    array = numbers(array)
    need(array.dtype.kind in "biufO")
    if axis is None or array.shape[axis] == 1:
        return each(lambda x: spread(x, length), array)
    need(array.shape[axis] == length)
    if array.dtype != object:
        return row_of_plain(array, axis)
    lanes = np.moveaxis(array, axis, -1)
    vectors = [_vector_of(lane) for lane in lanes.reshape(-1, length)]
    return np.expand_dims(objects(vectors, lanes.shape[:-1]), axis)


def lifted(thing: Any, axis: int | None = None) -> Rolled:
    """`thing` as a stand-in, along `axis` or else its longest."""
    array = operand(thing)
    if type(array) is Rolled and axis in (None, array._axis):
        return array
    axis = array.shape.index(max(array.shape)) if axis is None else axis
    length, kind = array.shape[axis], kind_of(array)
    kind = FLOAT if kind.kind == "f" else kind
    return Rolled(row_of(array, axis, length), axis, length, kind)


def _vector_of(lane: Row) -> Any:
    """Single nodes as one vector. A long lane must repeat a few, as `p[groups]` does."""
    length, shortest = len(lane), trace().shortest
    addresses = np.frombuffer(lane.tobytes(), np.intp)
    if (addresses == addresses[0]).all():
        return spread(lane[0], length)
    if length < shortest:
        return packed(lane)
    distinct = np.unique(addresses)
    need(len(distinct) < shortest and 2 * len(distinct) <= length)
    index, first = np.searchsorted(distinct, addresses), np.empty(len(distinct), np.intp)
    first[index[::-1]] = np.arange(length)[::-1]
    # Numbered in order of appearance: addresses differ from one trace to the next.
    order = np.argsort(first)
    index = np.argsort(order)[index]
    shared = once(("index", index.tobytes()), lambda: trace().source(index))
    return gather(packed(lane[first[order]]), len(distinct), shared, length)


def packed(lane: Row) -> Any:
    return overlaid([unit(x, i, len(lane)) for i, x in enumerate(lane)])


def aligned(arrays: Sequence[Any]) -> tuple[list[Row], int, int]:
    """The rows of broadcast operands, with the long axis of their result and its length."""
    shape = np.broadcast_shapes(*[x.shape for x in arrays])
    need(0 not in shape)
    rolled = [x._axis + len(shape) - x.ndim for x in arrays if type(x) is Rolled]
    axis = max([*rolled, *range(len(shape))], key=shape.__getitem__)
    rows = []
    for array in arrays:
        missing = len(shape) - array.ndim
        row = row_of(array, axis - missing if axis >= missing else None, shape[axis])
        rows.append(row.reshape((1,) * missing + row.shape))
    return rows, axis, shape[axis]


def unrolled(singles: Any, kind: Any) -> Any:
    """A result that has no long axis left, as unrolled code would hold it."""
    if kind == BOOL:
        return as_bools(each(_as_condition, singles)[()])
    as_count = partial(_as_count, np.dtype(kind))
    return adopted(each(as_count if is_whole(np.dtype(kind)) else lambda x: x, singles)[()])


def _as_condition(x: Any) -> Any:
    if isinstance(x, Value):
        return condition(ops.not_equal, (x, 0.0), is_numpy=True)
    return np.bool_(x)


def _as_count(kind: np.dtype[Any], x: Any) -> Any:
    if not isinstance(x, Value):
        return kind.type(x)
    count = ops.identity(x)
    count.__class__ = _whole_of(kind)
    return count


def _checked(name: str) -> Any:
    def method(self: _Whole, other: Any) -> Any:
        result = getattr(Count, name)(self, other)
        if isinstance(result, Value) and isinstance(other, int | np.integer | Count):
            check(ops.less_equal(float(self.limits.min), exact(result)))
            check(ops.less_equal(result, float(self.limits.max)))
            if type(result) is Count:
                result.__class__ = type(self)
        return result

    return method


class _Whole(Count):
    """An integer from a long array. It may be large, so arithmetic on it must not round.

    Nor may it leave its dtype's `limits`, where NumPy's would wrap around.
    """

    __slots__ = ()
    limits: ClassVar[np.iinfo[Any]]

    __add__, __radd__ = _checked("__add__"), _checked("__radd__")
    __sub__, __rsub__ = _checked("__sub__"), _checked("__rsub__")
    __mul__, __rmul__ = _checked("__mul__"), _checked("__rmul__")
    __floordiv__, __mod__ = _checked("__floordiv__"), _checked("__mod__")
    __pow__ = _checked("__pow__")


@cache
def _whole_of(kind: np.dtype[Any]) -> type[_Whole]:
    return type(
        "Count", (_Whole,), {"__slots__": (), "limits": np.iinfo(kind), "_plain_type": kind.type}
    )
