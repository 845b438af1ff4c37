"""NumPy functions that we rewrite with slices, ufuncs and sums, so that they stay rolled."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from ... import ops
from .. import statistics  # noqa: F401 (its handlers serve here too)
from ..protocol import HANDLERS
from .dispatch import rolls
from .lifting import kind_of, lifted, numbers, operand
from .shapes import cut
from .single import BOOL, FEW, FLOAT, check, each, need
from .standin import Rolled


@rolls(np.nanmean)
def _nanmean(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
    count = np.sum(a == a, axis, float, keepdims=keepdims)
    return np.nansum(a, axis, keepdims=keepdims) / count


@rolls(np.select)
def _select(condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    chosen = default
    for test, choice in reversed(list(zip(condlist, choicelist, strict=True))):
        need(kind_of(operand(test)) == BOOL)
        chosen = np.where(lifted(test), choice, chosen)
    return chosen


@rolls(np.trapezoid)
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    y = lifted(y)
    need(y._kind == FLOAT)
    axis = normalize_axis_index(axis, y.ndim)
    if x is not None:
        x = operand(x)
        need(x.ndim in (1, y.ndim))
        along_axis = x.reshape(-1, *[1] * (y.ndim - 1 - axis)) if x.ndim == 1 else x
        dx = np.diff(along_axis, axis=axis - y.ndim)
    return np.sum(dx * (cut(y, axis, 1, None) + cut(y, axis, None, -1)) / 2.0, axis)


@rolls(np.gradient)
def _gradient(f: Any, spacing: Any = 1.0, *, axis: Any = None) -> Any:
    need((axis is not None or f.ndim == 1) and f._kind == FLOAT and not operand(spacing).ndim)
    axis = normalize_axis_index(axis or 0, f.ndim)
    part = partial(cut, f, axis)
    middle = (part(2, None) - part(None, -2)) / 2.0
    ends = part(1, 2) - part(0, 1), part(-1, None) - part(-2, -1)
    return np.concatenate([ends[0], middle, ends[1]], axis) / spacing


@rolls(np.convolve, starts=True)
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    kernel, signal = sorted(map(operand, (a, v)), key=len)
    need(kernel.ndim == signal.ndim == 1 and 0 < len(kernel) <= FEW)
    need(np.result_type(kind_of(kernel), kind_of(signal)) == FLOAT)
    if mode != "valid":  # the padding's zeros must add nothing
        each(lambda x: check(ops.less(abs(x), np.inf)), numbers(kernel))
    reach = len(kernel) - 1
    margins = {"full": (reach, reach), "same": (reach - reach // 2, reach // 2), "valid": (0, 0)}
    padded = np.pad(lifted(signal).astype(float), margins[mode])
    shifted = [cut(padded, 0, reach - i, len(padded) - i) for i in range(len(kernel))]
    return np.stack(shifted, axis=1) @ kernel


@rolls(np.cross)
def _cross(a: Any, b: Any) -> Any:
    a, b = operand(a), operand(b)
    need(a.shape[-1] == b.shape[-1] == 3)
    ahead, behind = [1, 2, 0], [2, 0, 1]
    return a[..., ahead] * b[..., behind] - a[..., behind] * b[..., ahead]


@rolls(np.take_along_axis)
def _take_along_axis(arr: Any, indices: Any, axis: int = -1) -> Any:
    need(type(arr) is Rolled and arr.ndim == 2 and axis in (1, -1))
    need(indices.ndim == 2 and len(indices) == len(arr) and indices.shape[1] <= FEW)
    rows = np.arange(len(arr))
    return np.stack([arr[rows, indices[:, i]] for i in range(indices.shape[1])], axis=1)


def _of_observations(function: Any, m: Any, y: Any = None, *rest: Any, **options: Any) -> Any:
    return HANDLERS[function](lifted(m), None if y is None else lifted(y), *rest, **options)


for _function in (np.cov, np.corrcoef):
    rolls(_function)(partial(_of_observations, _function))
