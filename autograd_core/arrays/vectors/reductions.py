"""Sums, maxima and their kin. Along a short axis they work on one row; along the rows they move."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from ... import ops
from ...functions import logsumexp, total
from ...support.value_array import ValueArray, adopted
from ...tracing.vectors.moves import WITH_SLOPE_OF
from ...value import Value
from ..extremes import extreme, shared_among_ties
from ..reductions import along
from .dispatch import rolls
from .lifting import lifted, operand, unrolled
from .single import (
    BOOL,
    FLOAT,
    INTEGER,
    check,
    each,
    exact,
    is_whole,
    memory,
    need,
    peak,
    spread,
    summed,
)
from .standin import Rolled

Lane = list[Any]


def _axes(a: Rolled, axis: Any) -> tuple[int, ...]:
    return tuple(normalize_axis_tuple(range(a.ndim) if axis is None else axis, a.ndim))


def _count(a: Rolled, axis: Any) -> int:
    return math.prod(a.shape[i] for i in _axes(a, axis))


def _reduced(
    a: Rolled,
    axis: Any,
    keepdims: bool,
    kind: Any,
    within: Callable[[Lane], Any],
    across: Callable[[Lane, int], Any] | None,
) -> Any:
    """Reduce by `within` if the long axis stays, and by `across` if it goes."""
    axes = _axes(a, axis)
    if a._axis in axes:
        need(across)
        return unrolled(along(lambda x: across(x, a._length), a._row, axes, keepdims), kind)  # type: ignore[misc]
    gone = 0 if keepdims else sum(i < a._axis for i in axes)
    return Rolled(along(within, a._row, axes, keepdims), a._axis - gone, a._length, kind)


def _added(lane: Lane) -> Any:
    return lane[0] if len(lane) == 1 else total(lane)


def _sum_across(lane: Lane, length: int) -> Any:
    return summed(_added(lane), length)


@rolls(np.sum)
def _sum(
    a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, **more: Any
) -> Any:
    if getattr(a, "_is_slab", False):
        return np.sum(a, axis, dtype, keepdims=keepdims, **more)
    a = lifted(a)
    if "where" in more:
        need(np.broadcast_shapes(operand(more["where"]).shape, a.shape) == a.shape)
        a = np.where(more.pop("where"), a, a._kind.type(0))
    need(not more and (dtype is None or np.dtype(dtype) == FLOAT))
    kind = FLOAT if dtype is not None or a._kind == FLOAT else np.zeros(1, a._kind).sum().dtype
    if is_whole(kind) and is_whole(a._kind):  # then no partial sum can round
        each(lambda x: exact(x * float(_count(a, axis))), a._row)
    return _reduced(a, axis, keepdims, kind, _added, _sum_across)


@rolls(np.mean)
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False) -> Any:
    need(dtype is None or np.dtype(dtype) == FLOAT)
    return _sum(a, axis, float, keepdims=keepdims) / float(_count(a, axis))


@rolls(np.var)
def _var(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    need(_count(a, axis) > ddof)
    centred = a - _mean(a, axis, keepdims=True)
    return _sum(centred * centred, axis, keepdims=keepdims) / float(_count(a, axis) - ddof)


@rolls(np.std)
def _std(*arguments: Any, **options: Any) -> Any:
    return np.sqrt(_var(*arguments, **options))


@rolls(np.average, starts=True)
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return _mean(lifted(a), axis, keepdims=keepdims)
    a, weights = lifted(a), operand(weights)
    if weights.shape != a.shape:
        need(weights.shape == (a.shape[axis],))
        weights = weights.reshape(-1, *[1] * (a.ndim - 1 - normalize_axis_index(axis, a.ndim)))
    is_plain = weights.dtype != object and type(weights) is not Rolled
    spanned = np.broadcast_to(weights, a.shape) if is_plain else np.ones_like(a, float) * weights
    mass = np.sum(spanned, axis, float, keepdims=keepdims)
    if is_plain:
        need(np.all(mass))
    else:  # NumPy refuses weights that add up to zero
        for one in mass._row.flat if type(mass) is Rolled else np.asarray(mass, object).flat:
            check(ops.not_equal(one, 0.0))
    return _sum(a * 1.0 * weights, axis, keepdims=keepdims) / mass


@rolls(np.nansum)
def _nansum(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(np.where(a == a, a, 0), axis, keepdims=keepdims)


@rolls(np.prod)
def _prod(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    need(not is_whole(a._kind))
    kind = FLOAT if a._kind == FLOAT else INTEGER
    return _reduced(a, axis, keepdims, kind, partial(reduce, ops.multiply), None)


def _extreme(rule: Any, a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    def within(lane: Lane) -> Any:
        folded = reduce(rule, lane)
        if a._kind != FLOAT or not isinstance(folded, Value):
            return folded
        shared = extreme(rule, lane)
        memory().made["twin", shared._serial] = folded
        return shared

    def across(lane: Lane, length: int) -> Any:
        folded = reduce(rule, lane)
        best = peak(folded, length) if rule is ops.maximum else -peak(-folded, length)
        if a._kind != FLOAT:
            return exact(best) if is_whole(a._kind) else best
        each_row, add = partial(spread, length=length), partial(_sum_across, length=length)
        return WITH_SLOPE_OF(best, shared_among_ties(lane, best, each_row, add))

    return _reduced(a, axis, keepdims, a._kind, within, across)


rolls(np.max, np.amax)(partial(_extreme, ops.maximum))
rolls(np.min, np.amin)(partial(_extreme, ops.minimum))


@rolls(np.ptp)
def _ptp(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    need(a._kind == FLOAT)
    return np.max(a, axis, keepdims=keepdims) - np.min(a, axis, keepdims=keepdims)


def _truth(a: Rolled) -> Any:
    return a if a._kind == BOOL else a != 0


@rolls(np.any)
def _any(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _reduced(_truth(a), axis, keepdims, BOOL, partial(reduce, ops.maximum), _sum_across)


@rolls(np.all)
def _all(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    def across(lane: Lane, length: int) -> Any:
        return ops.equal(summed(1.0 - reduce(ops.minimum, lane), length), 0.0)

    return _reduced(_truth(a), axis, keepdims, BOOL, partial(reduce, ops.minimum), across)


@rolls(np.count_nonzero)
def _count_nonzero(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    return _sum(_truth(a), axis, keepdims=keepdims)


@rolls(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    count, x = len(_axes(x, axis)), x.astype(float)
    if (ord, axis) == (None, None) or (count, ord) in ((1, None), (1, 2), (2, None), (2, "fro")):
        return np.sqrt(_sum(x * x, axis, keepdims=keepdims))
    need(count == 1 and 0 < ord < math.inf)
    if ord == 1:
        return _sum(abs(x), axis, keepdims=keepdims)
    return _sum(abs(x) ** ord, axis, keepdims=keepdims) ** (1.0 / ord)


def along_short_axis(function: Any, a: Any, axis: Any, **options: Any) -> Any:
    """What `function` does to an array of `Value`s, where it leaves the long axis alone."""
    axis = normalize_axis_index(axis, a.ndim)
    need(axis != a._axis and a._kind == FLOAT and options.keys() <= {"keepdims", "dtype"})
    need(options.pop("dtype", None) is None)
    row = function(adopted(a._row), axis=axis, **options)
    need(type(row) is ValueArray)
    return Rolled(row, a._axis - (row.ndim < a.ndim and axis < a._axis), a._length)


def _running(function: Any, a: Any, axis: Any = None) -> Any:
    if a._kind != BOOL:
        return along_short_axis(function, a, axis)
    return a._like(along_short_axis(function, a.astype(float), axis)._row, INTEGER)


rolls(np.cumsum)(partial(_running, np.cumsum))
rolls(np.cumprod)(partial(_running, np.cumprod))


@rolls(total)
def _total(xs: Any) -> Any:
    need(xs.ndim == 1)
    return _sum(xs, dtype=float)


@rolls(logsumexp)
def _logsumexp(xs: Any, axis: Any = None, keepdims: bool = False) -> Any:
    """The steps of `logsumexp` in functions.py, which gives their reasons."""
    largest = sys.float_info.max
    if xs.ndim > 1 or keepdims:
        shift = ops.stop_gradient(np.clip(np.max(xs, axis, keepdims=True), -largest, largest))
        sums = np.log(np.sum(np.exp(xs - shift), axis, keepdims=True)) + shift
        return sums if keepdims else np.sum(sums, axis)
    need(axis in (None, 0, -1))
    (x,), length = xs._row, xs._length
    shift = ops.maximum(ops.minimum(peak(x, length), largest), -largest)
    shifted = x - spread(shift, length)
    is_largest = ops.equal(shifted, 0.0)
    rest = summed(ops.exp(shifted) - is_largest, length)
    return shift + ops.log1p(rest - (1.0 - summed(is_largest, length)))
