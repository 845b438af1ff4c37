"""Applies a ufunc, or any function of single numbers, to the one row that stands for all."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ... import ops
from ...functions import where
from ...support.elementwise import elementwise
from ...support.value_array import ValueArray
from ...value import Value
from ..ufuncs import scalar_function
from .dispatch import rolls
from .lifting import aligned, kind_of, operand
from .products import matmul
from .rebinding import replacing
from .reductions import along_short_axis
from .single import BOOL, FLOAT, INTEGER, each, exact, is_long, is_whole, memory, need, trace
from .standin import Rolled

_ON_BOOLS: dict[np.ufunc, Callable[..., Any]] = {
    **dict.fromkeys([np.bitwise_and, np.logical_and, np.multiply, np.minimum], ops.minimum),
    **dict.fromkeys([np.bitwise_or, np.logical_or, np.add, np.maximum], ops.maximum),
    **dict.fromkeys([np.bitwise_xor, np.logical_xor], ops.not_equal),
    **dict.fromkeys([np.invert, np.logical_not], lambda x: 1.0 - x),
}
_WHOLE = {np.add, np.subtract, np.multiply, np.negative, np.positive, np.absolute, np.square}
_WHOLE |= {np.maximum, np.minimum, np.sign}
_FOLDS = {np.add: np.sum, np.multiply: np.prod, np.maximum: np.max, np.minimum: np.min}
_FOLDS |= {np.logical_or: np.any, np.logical_and: np.all}


@rolls(np.ufunc, starts=True)
def _ufunc(ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any) -> Any:
    if out is not None:
        (target,) = out
        if type(target) is not Rolled:
            need(target is inputs[0] and type(target) in (np.ndarray, ValueArray))
            need(any(type(x) is Rolled for x in inputs) or is_long(target.shape, trace().shortest))
            copy = replacing(target)
            target, inputs = copy, tuple([copy if x is target else x for x in inputs])
        target[...] = _ufunc(ufunc, method, *inputs, **options)
        return target
    if method == "__call__":
        need(not options)
        return matmul(*inputs) if ufunc is np.matmul else call(ufunc, *inputs)
    if method == "outer":
        a, b = map(operand, inputs)
        return _ufunc(ufunc, "__call__", a[(..., *[None] * b.ndim)], b, **options)
    (array,) = inputs
    need(type(array) is Rolled and method in ("reduce", "accumulate"))
    options = {"axis": 0} | options
    if method == "reduce" and ufunc in _FOLDS:
        return _FOLDS[ufunc](array, **options)  # type: ignore[operator]
    return along_short_axis(getattr(ufunc, method), array, **options)


def result_kind(function: Callable[..., Any], things: Sequence[Any], arrays: Sequence[Any]) -> Any:
    """NumPy's own answer, from samples. Python's numbers adapt to the arrays beside them."""
    samples = [
        thing if type(thing) in (bool, int, float) else np.ones(1, kind_of(array))
        for thing, array in zip(things, arrays, strict=True)
    ]
    result = function(*samples)
    kind = (result[0] if type(result) is tuple else result).dtype
    need(kind in (FLOAT, BOOL) or is_whole(kind))
    return kind


def call(ufunc: np.ufunc, *inputs: Any) -> Any:
    arrays = list(map(operand, inputs))
    kind, kinds = result_kind(ufunc, inputs, arrays), [kind_of(x).kind for x in arrays]
    function: Any = (set(kinds) == {"b"} and _ON_BOOLS.get(ufunc)) or scalar_function(ufunc)
    need(function and ufunc.nout == 1)
    rows, axis, length = aligned(arrays)
    if kind == BOOL:  # which needs no gradient
        rows = [each(_without_gradient, row) for row in rows]
    if "f" not in kinds and kind != FLOAT:
        # Rounding cannot carry a large integer past a small constant.
        is_safe = kind == BOOL and any(type(x) is int and abs(x) < 2**53 for x in inputs)
        for row, own, array in zip(rows, kinds, arrays, strict=True):
            if own != "b" and not is_safe and kind_of(array).itemsize == 8:
                each(exact, row)
    result = each(function, *rows)
    if is_whole(kind):
        divides = ufunc in (np.floor_divide, np.remainder) and type(inputs[1]) is int and inputs[1]
        squares = ufunc is np.power and type(inputs[1]) is int and inputs[1] == 2
        need(ufunc in _WHOLE or divides or squares)
        result = each(ops.add, result, 0.0)  # integers have no -0
        pairs = zip(inputs, kinds, strict=True)
        if not all(own == "b" or (type(x) is int and abs(x) < 2**52) for x, own in pairs):
            each(lambda x: exact(x, kind), result)
    return Rolled(result, axis, length, kind)


def _without_gradient(x: Any) -> Any:
    """A maximum has a cheaper twin, which does not share its gradient among ties."""
    return memory().made.get(("twin", x._serial), x) if isinstance(x, Value) else x


@rolls(elementwise, starts=True)
def mapped(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    if function is where:
        need(kind_of(operand(operands[0])) == BOOL)
        function = ops.select
    rows, axis, length = aligned(list(map(operand, operands)))
    rolling = trace()
    start = len(rolling.made)
    result = each(function, *rows)
    # A function that closes over a traced number would bring it into the rows with no `spread`.
    used = [x for node in rolling.made[start:] if rolling.length_of(node) for x in node.inputs]
    need(all(type(x) is float or rolling.length_of(x) for x in [*used, *map(_plain, result.flat)]))
    return Rolled(result, axis, length)


def _plain(x: Any) -> Any:
    return float(x) if isinstance(x, float) else x


@rolls(np.where, starts=True)
def _where(*inputs: Any) -> Any:
    test, *branches = arrays = list(map(operand, inputs))
    need(len(branches) == 2)
    kind = result_kind(np.where, inputs, arrays)
    need(kind in (FLOAT, INTEGER, BOOL))
    (truth, *rows), axis, length = aligned(arrays)
    if kind_of(test) != BOOL:
        truth = each(ops.not_equal, truth, 0.0)
    return Rolled(each(ops.select, truth, *rows), axis, length, kind)
