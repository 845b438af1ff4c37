"""Functions of each entry that are not ufuncs, such as `clip`; and `zeros_like` and its kin."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from ... import ops
from .. import choices, curves  # noqa: F401 (their handlers serve here too)
from ..protocol import HANDLERS
from .dispatch import rolls
from .lifting import aligned, kind_of, lifted, operand, row_of
from .single import BOOL, FEW, FLOAT, INTEGER, each, is_long, is_whole, need, trace
from .standin import Rolled


@rolls(np.copy)
def _copy(a: Any, order: str = "K") -> Any:
    return a._like(a._row)


@rolls(np.astype)
def _astype(a: Any, dtype: Any, copy: bool = True) -> Any:
    kind = FLOAT if np.dtype(dtype) == object and a._kind == FLOAT else np.dtype(dtype)
    if kind == a._kind:
        return _copy(a) if copy else a
    if kind == BOOL:
        return a._like(each(ops.not_equal, a._row, 0.0), BOOL)
    need(kind == FLOAT or (is_whole(kind) and np.can_cast(a._kind, kind)))
    return a._like(a._row, kind)


@rolls(np.full_like)
def _full_like(a: Any, fill_value: Any, dtype: Any = None) -> Any:
    kind = a._kind if dtype is None else FLOAT if np.dtype(dtype) == object else np.dtype(dtype)
    fill = operand(fill_value)
    need(kind in (FLOAT, INTEGER, BOOL) and np.can_cast(kind_of(fill), kind))
    need(np.broadcast_shapes(fill.shape, a.shape) == a.shape)
    (row, filling), axis, length = aligned([a, fill])
    return Rolled(np.broadcast_to(filling, row.shape), axis, length, kind)


def _filled(fill: bool, a: Any, dtype: Any = None) -> Any:
    return _full_like(a, fill, dtype)


rolls(np.zeros_like, np.empty_like)(partial(_filled, False))
rolls(np.ones_like)(partial(_filled, True))


@rolls(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, **options: Any) -> Any:
    need(options.keys() <= {"min", "max", "out"})
    need(type(a) is Rolled)
    return HANDLERS[np.clip](a, a_min, a_max, **options)


@rolls(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    need(a._kind == FLOAT)
    return HANDLERS[np.round](a, decimals)


@rolls(np.nan_to_num)
def _nan_to_num(x: Any, *arguments: Any, **options: Any) -> Any:
    need(x._kind == FLOAT)
    return HANDLERS[np.nan_to_num](x, *arguments, **options)


rolls(np.sinc)(HANDLERS[np.sinc])


@rolls(np.interp, starts=True)
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None) -> Any:
    """Each row tries every segment, so there must be few."""
    need(len(xp) <= FEW and (type(x) is Rolled or is_long(operand(x).shape, trace().shortest)))
    x = lifted(x)
    shared = [
        None if a is None else row_of(operand(a), None, x._length)[()] for a in (fp, left, right)
    ]
    return HANDLERS[np.interp](x, xp, *shared)


@rolls(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8) -> Any:
    return (abs(a * 1.0 - b) <= atol + rtol * abs(b)) & np.isfinite(b) | (a == b)
