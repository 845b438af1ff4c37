"""Functions that reshape, rearrange or join long arrays."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ..reductions import along
from .dispatch import rolls
from .indexing import ALL, view
from .lifting import aligned, kind_of, lifted, numbers, operand, row_of
from .single import BOOL, FLOAT, INTEGER, each, is_few, need, note_origin, overlaid, place, unit
from .standin import Rolled


def _outline(a: Rolled) -> Any:
    """A plain array of the same shape, which takes no memory."""
    return np.broadcast_to(0.0, a.shape)


for _function in (np.shape, np.ndim, np.size):
    rolls(_function)(
        partial(lambda f, a, *axis, **named: f(_outline(a), *axis, **named), _function)
    )


def _rearranged(function: Callable[..., Any], a: Any, *arguments: Any, **options: Any) -> Any:
    """A view with its axes in other places. A probe, which varies along one, finds the long one."""
    need(a._length > 1)
    shape = function(_outline(a), *arguments, **options).shape
    marked = np.zeros(2).reshape(-1, *[1] * (a.ndim - a._axis - 1))
    probe = np.broadcast_to(marked, np.broadcast_shapes(marked.shape, a._row.shape))
    probe = function(probe, *arguments, **options)
    (axis,) = [i for i, n in enumerate(probe.shape) if n == 2 and probe.strides[i]]
    if function is np.squeeze:
        row = a._row.reshape(*shape[:axis], 1, *shape[axis + 1 :])
    else:
        row = function(a._row, *arguments, **options)
    return Rolled(row, axis, a._length, a._kind, a._storage)


for _view in (np.transpose, np.swapaxes, np.moveaxis, np.expand_dims, np.squeeze):
    rolls(_view)(partial(_rearranged, _view))
rolls(np.atleast_1d)(lambda a: a)
rolls(np.atleast_2d)(lambda a: a if a.ndim > 1 else a[None])


@rolls(np.reshape)
def _reshape(a: Any, shape: Any, order: str = "C") -> Any:
    need(order == "C")
    shape = _outline(a).reshape(shape).shape
    before = prod(a.shape[: a._axis])
    kept = [i for i, n in enumerate(shape) if n == a._length and prod(shape[:i]) == before]
    if kept:
        row = a._row.reshape(*shape[: kept[0]], 1, *shape[kept[0] + 1 :])
        result = Rolled(row, kept[0], a._length, a._kind)
        if [n for n in shape if n > 1] == [n for n in a.shape if n > 1]:  # always a view
            return Rolled(row, kept[0], a._length, a._kind, a._storage)
    else:
        note_origin(max(shape), a._length)
        result = Rolled.of(a.flat_node(), shape, a._kind)
    # Whether NumPy gives a view depends on a layout that we do not track.
    a._storage.root.is_frozen = result._storage.is_frozen = True
    return result


@rolls(np.ravel)
def _ravel(a: Any, order: str = "C") -> Any:
    result = _reshape(a, -1, order)
    a._storage.root.is_frozen = True  # a strided array is copied
    return result


@rolls(np.flip)
def _flip(m: Any, axis: Any = None) -> Any:
    axes = range(m.ndim) if axis is None else [normalize_axis_index(axis, m.ndim)]
    return view(m, [slice(None, None, -1) if i in axes else ALL for i in range(m.ndim)])


@rolls(np.broadcast_to)
def _broadcast_to(array: Any, shape: Any) -> Any:
    shape = np.broadcast_to(_outline(array), shape).shape
    (row, _), axis, length = aligned([array, np.broadcast_to(0.0, shape)])
    row = np.broadcast_to(row, (*shape[:axis], 1, *shape[axis + 1 :]))
    result = Rolled(row, axis, length, array._kind)
    array._storage.root.is_frozen = result._storage.is_frozen = True
    return result


@rolls(np.concatenate, starts=True)
def _concatenate(arrays: Any, axis: int = 0) -> Any:
    need(type(arrays) in (list, tuple))
    pieces = list(map(operand, arrays))
    if any(getattr(x, "_is_slab", False) for x in pieces):
        return np.concatenate(pieces, axis)
    kind, axis = np.result_type(*map(kind_of, pieces)), normalize_axis_index(axis, pieces[0].ndim)
    need(kind in (FLOAT, INTEGER, BOOL))
    need(len({(x.ndim, x.shape[:axis], x.shape[axis + 1 :]) for x in pieces}) == 1)
    pieces = [x for x in pieces if x.size]
    widest = max(pieces, key=lambda x: max(x.shape))
    long = widest._axis if type(widest) is Rolled else widest.shape.index(max(widest.shape))
    if long != axis:
        rows = [row_of(x, long, widest.shape[long]) for x in pieces]
        return Rolled(np.concatenate(rows, axis), long, widest.shape[long], kind)
    length, start, rows = sum(x.shape[axis] for x in pieces), 0, []
    for piece in pieces:
        span = range(start, start := start + piece.shape[axis])
        if type(piece) is Rolled or not is_few(len(span)):
            note_origin(length, len(span))
            rows.append(each(partial(place, rows=span, length=length), lifted(piece, axis)._row))
        else:
            singles = np.split(numbers(piece), len(span), axis)
            rows += [each(unit, x, i, length) for x, i in zip(singles, span, strict=True)]
    joined = along(overlaid, np.concatenate(rows, axis), axis, keepdims=True)
    return Rolled(joined, axis, length, kind)


def _pieces(arrays: Any) -> list[Any]:
    need(type(arrays) in (list, tuple))
    return list(map(operand, arrays))


@rolls(np.stack, starts=True)
def _stack(arrays: Any, axis: int = 0) -> Any:
    need(len({x.shape for x in _pieces(arrays)}) == 1)
    return _concatenate([np.expand_dims(x, axis) for x in _pieces(arrays)], axis)


@rolls(np.column_stack, starts=True)
def _column_stack(arrays: Any) -> Any:
    return _concatenate([x if x.ndim > 1 else x.reshape(-1, 1) for x in _pieces(arrays)], 1)


@rolls(np.vstack, starts=True)
def _vstack(arrays: Any) -> Any:
    return _concatenate([x if x.ndim > 1 else x.reshape(1, -1) for x in _pieces(arrays)])


@rolls(np.hstack, starts=True)
def _hstack(arrays: Any) -> Any:
    pieces = [x if x.ndim else x.reshape(1) for x in _pieces(arrays)]
    return _concatenate(pieces, int(pieces[0].ndim > 1))


@rolls(np.append, starts=True)
def _append(arr: Any, values: Any, axis: Any = None) -> Any:
    pieces = _pieces([arr, values])
    return _concatenate([x.reshape(-1) for x in pieces] if axis is None else pieces, axis or 0)


def cut(a: Any, axis: int, start: int | None, stop: int | None) -> Any:
    parts = [slice(start, stop) if i == axis else ALL for i in range(a.ndim)]
    return a[tuple(parts)] if a._is_slab else view(a, parts)


@rolls(np.roll)
def _roll(a: Any, shift: int, axis: Any = None) -> Any:
    need(axis is not None or a.ndim == 1)
    axis = normalize_axis_index(axis or 0, a.ndim)
    if not (split := -shift % a.shape[axis]):
        return a.copy()
    if axis != a._axis and not a._is_slab:
        return a._like(np.roll(a._row, shift, axis))
    return _concatenate([cut(a, axis, split, None), cut(a, axis, None, split)], axis)


@rolls(np.diff)
def _diff(a: Any, n: int = 1, axis: int = -1, **ends: Any) -> Any:
    need(n > 0 and ends.keys() <= {"prepend", "append"})
    axis = normalize_axis_index(axis, a.ndim)
    if ends:
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        pieces = _pieces([x for x in (ends.get("prepend"), a, ends.get("append")) if x is not None])
        a = _concatenate([x if x.ndim else np.broadcast_to(x, edge) for x in pieces], axis)
    for _ in range(n):
        need(a.shape[axis] > 2 or axis != a._axis)
        a = cut(a, axis, 1, None) - cut(a, axis, None, -1)
    return a


@rolls(np.pad)
def _pad(array: Any, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Any:
    need(mode in ("constant", "edge", "wrap") and array._kind == FLOAT)
    fill = operand(constant_values)
    need(fill.ndim == 0 or (array.ndim == 1 and fill.shape == (2,)))
    widths, fills = np.broadcast_to(pad_width, (array.ndim, 2)), np.broadcast_to(fill, 2)
    need(widths.dtype.kind == "i" and widths.min() >= 0)
    left: list[Any]
    right: list[Any]
    for axis, (before, after) in enumerate(widths.tolist()):
        if mode == "edge":
            left, right = [cut(array, axis, 0, 1)] * before, [cut(array, axis, -1, None)] * after
        elif mode == "wrap":
            need(max(before, after) <= array.shape[axis])
            left = [cut(array, axis, -before, None)] if before else []
            right = [cut(array, axis, None, after)] if after else []
        else:
            outer, inner = array.shape[:axis], array.shape[axis + 1 :]
            left = [np.broadcast_to(fills[:1], (*outer, before, *inner))]
            right = [np.broadcast_to(fills[1:], (*outer, after, *inner))]
        array = _concatenate([*left, array, *right], axis)
    return array
