"""Householder's QR factors, and what the other matrix routines share with them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import ops
from ...functions import where
from ...rule import Primitive, flat
from ...support.observer import current_observer
from ...value import numbers_of
from ..loops import scan

EPSILON = 2.0**-52


def _zero(x: Any, is_so: Any) -> Any:
    return 0.0


def _nan_if_so(x: Any, is_so: Any, out: Any) -> Any:
    return ops.select(is_so, math.nan, 0.0)


def _no_slope(x: Any, is_so: Any, out: Any) -> Any:
    return NO_SLOPE(x, is_so)


# Each is 0. Where `is_so`, its first or its second derivative by `x` is nan, since there is none.
NO_SLOPE: Any = Primitive("a matrix's rank or tie", _zero, (_nan_if_so, flat), form=_zero)
NO_SECOND_SLOPE: Any = Primitive("a tie's curvature", _zero, (_no_slope, flat), form=_zero)


def frozen(a: Any) -> Any:
    """The same numbers, with no slope. Outside a trace those are plain floats."""
    if a.dtype == float:
        return a
    if current_observer.get():
        return ops.stop_gradient(a)
    return np.reshape(numbers_of(list(a.flat)), a.shape)


def largest_in(a: Any) -> Any:
    """The size of its largest entry; or 1, if all are 0."""
    largest = np.max(abs(a))
    return where(largest > 0.0, largest, 1.0)


def qr(a: Any, is_full: bool = False) -> tuple[Any, Any]:
    """With LAPACK's signs. A column is chosen by a vector with one 1, so all turns are alike."""
    (m, n), count, scale = a.shape, min(a.shape), largest_in(frozen(a))

    def reflect(r: Any, masks: Any) -> tuple[Any, Any]:
        in_column, in_row, is_below = masks
        column = r @ in_column
        top, below = column @ in_row, column * is_below
        square = top * top + (rest := below @ below)
        size = ops.sqrt(where(square > 0.0, square, 1.0))
        head = top + where(top < 0.0, -size, size)
        strength = where(square > 0.0, 2.0 / (head * head + rest), 0.0)
        is_lost = where(square <= (m * EPSILON) ** 2, 1.0, 0.0)
        v = below + in_row * head
        w = v * strength + NO_SLOPE(column, is_lost)
        # LAPACK skips a column that is clear. We reflect it, to keep its slopes, and turn it back.
        sign = where((rest == 0.0) & (square > 0.0), -1.0, 1.0)
        return r - w[:, None] * (v @ r), (v, w, sign)

    masks = np.eye(count, n), np.eye(count, m), 1.0 - np.tri(count, m)
    r, (vs, ws, signs) = scan(reflect, a / scale, masks)
    width = m if is_full else count
    first = np.eye(m, width)
    q, _ = scan(lambda q, x: (q - x[1][:, None] * (x[0] @ q), None), first, (vs[::-1], ws[::-1]))
    signs = np.concatenate([signs, np.ones(width - count)])
    return q * signs, np.where(
        np.tri(width, n, -1) == 1.0, 0.0, r[:width] * (signs * scale)[:, None]
    )
