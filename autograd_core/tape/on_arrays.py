"""Runs a rule, or a tape of checks, on NumPy arrays that hold many rows at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..rule import Primitive
from .passes import evaluate
from .rules import FIXED_POWERS, to_single
from .scalar import Scalar
from .structure import Floats, Tape


def take_on_arrays(position: Any, *column: Any) -> Any:
    """`ops.TAKE` for many rows at once. A position out of range gives the nearest entry."""
    at = np.nan_to_num(position).clip(0, len(column) - 1).astype(np.int64)
    if not any(map(np.ndim, column)):
        return np.array(column)[at]
    at, *entries = np.broadcast_arrays(at, *column)
    return np.take_along_axis(np.array(entries), at[None], 0)[0]


_QUICKER: dict[Primitive, Callable[..., Any]] = {
    ops.select: lambda condition, a, b: np.where(condition != 0.0, a, b),
    ops.chain: lambda a, b: np.where((a != 0.0) & (b != 0.0), a * b, 0.0),
    ops.less: lambda a, b: 1.0 * (a < b),
    ops.less_equal: lambda a, b: 1.0 * (a <= b),
    ops.equal: lambda a, b: 1.0 * (a == b),
    ops.not_equal: lambda a, b: 1.0 * (a != b),
    ops.stop_gradient: lambda x: x,
    ops.relu: lambda x: np.maximum(x, 0.0),
    ops.step: lambda x: np.heaviside(x, 0.0),
    ops.wins: lambda a, b: np.where(a == b, 0.5, np.heaviside(a - b, 0.5)),
    ops.sigmoid: lambda x: np.exp(np.minimum(x, 0.0)) / (1.0 + np.exp(-abs(x))),
    ops.softplus: lambda x: np.maximum(x, 0.0) + np.log1p(np.exp(-abs(x))),
    to_single: np.float32,
    ops.DOT: ops.DOT.forward,
    ops.TAKE: take_on_arrays,
    ops.TOTAL: ops.TOTAL.forward,
    ops.PEAK: lambda *terms: reduce(np.maximum, terms),
    **dict.fromkeys(FIXED_POWERS.values(), np.power),
}


def on_arrays(rule: Primitive, *operands: Any) -> Floats:
    """A rule that NumPy has no function for, such as a user's, is called for each row."""
    function = _QUICKER.get(rule) or rule.ufunc
    if not function and rule.form and rule._is_built_in:
        return by_columns(rule.form, operands)
    function = function or np.frompyfunc(rule.value, len(operands), 1)
    return np.asarray(function(*operands), np.float64)


class Column(Scalar):
    """An array on which code that was written for one number runs."""

    _runs_user_partials = False

    def __init__(self, numbers: Any) -> None:
        self.numbers = numbers

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Column:
        return Column(on_arrays(rule, *[getattr(x, "numbers", x) for x in operands]))


def by_columns(function: Callable[..., Any], operands: Sequence[Any]) -> Floats:
    """`function`, which is written with rules and has no `if`, for each entry of the arrays."""
    result = function(*[Column(np.asarray(x, float)) if np.ndim(x) else float(x) for x in operands])
    shape = np.broadcast_shapes(*map(np.shape, operands))
    return np.array(np.broadcast_to(getattr(result, "numbers", result), shape))


_CELLS_AT_ONCE = 2**22
_ROWS_AT_ONCE = 4096  # so that one column's pass leaves the next in the cache


def failing_rows(checks: Tape, data: Sequence[NDArray[Any]]) -> Iterator[int]:
    """The rows at which an output of `checks` is 0. Its inputs are the columns of `data`.

    This is NumPy, since compiling a few comparisons would take longer than making them.
    """
    structure = checks.structure
    steps: Any = [(slot, partial(on_arrays, rule), xs) for slot, rule, xs in structure.steps()]
    leaves = [*[column for array in data for column in array.T], *checks.constants]
    size = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // max(1, len(steps)))

    def leaf(rows: slice, slot: int) -> Any:
        return np.asarray(x[rows], float) if (x := leaves[slot]).ndim else x

    for start in range(0, len(data[0]) if steps else 0, size):
        rows = slice(start, start + size)
        with np.errstate(all="ignore"):
            results = evaluate(steps, partial(leaf, rows))
        fails = np.zeros(len(data[0][rows]), bool)
        for output in structure.outputs:
            fails |= results[output] == 0.0
        yield from (start + np.flatnonzero(fails)).tolist()
