"""Functions of many operands, and `where`."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from itertools import compress
from typing import Any, overload

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from . import ops
from .rule import Primitive, as_real
from .support.elementwise import elementwise, is_array
from .support.labels import is_labelled, paired
from .support.notes import noted
from .support.observer import OBSERVERS
from .support.value_array import adopted
from .support.vectors import offer
from .value import Value, make_node, numbers_of

Number = Value | float


def _record_many(rule: Primitive, operands: tuple[Any, ...]) -> Any:
    """`record` for a rule with any number of operands, kept to list operations for speed."""
    partials_of: Any = rule.variadic
    kinds = set(map(type, operands))
    if not kinds <= {Value, float} and not all(issubclass(x, Value) for x in kinds - {float}):
        return _record_many(rule, tuple([_value_or_float(x, rule.name) for x in operands]))
    numbers = numbers_of(operands)
    out, inputs, partials = rule.forward(*numbers), operands, partials_of(numbers)
    if float in kinds:
        is_input = [type(x) is not float for x in operands]
        inputs, partials = tuple(compress(operands, is_input)), compress(partials, is_input)
    return make_node(Value, rule, out, operands, inputs, tuple(partials)) if inputs else out


def _entries(numbers: Any, needed_by: str) -> tuple[Any, ...]:
    if type(numbers) is not list and is_labelled(numbers) and numbers.ndim > 1:
        raise TypeError(
            f"{needed_by} needs a sequence of numbers, got a frame, which would give its column "
            "names. Pass one column, or frame.to_numpy().ravel()."
        )
    return tuple(numbers)


def _value_or_float(number: object, needed_by: str) -> Number:
    return number if isinstance(number, Value) else as_real(number, needed_by)


@overload
def dot(ws: Iterable[float], xs: Iterable[float], bias: float = 0.0) -> float: ...  # type: ignore[overload-overlap]
@overload
def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number = 0.0) -> Value: ...
def dot(ws: Iterable[Number], xs: Iterable[Number], bias: Number = 0.0) -> Any:
    """A weighted sum, `ws[0] * xs[0] + ws[1] * xs[1] + … + bias`, as one node of the graph.

    Args:
        ws: The weights.
        xs: The numbers to weigh, as many as there are weights.
        bias: A number to add to the sum.

    >>> from autograd_core import Value, dot
    >>> dot([Value(2.0), Value(3.0)], [10, 100], 1).data
    321.0
    """
    if type(ws) is not list:
        if OBSERVERS and (rolled := offer(dot, ws, xs, bias)) is not NotImplemented:
            return rolled
        ws, xs = paired(ws, xs)
    ws, xs = _entries(ws, "dot"), _entries(xs, "dot")
    count = len(ws)
    if count != len(xs):
        raise ValueError(f"dot needs as many inputs as weights: {count} expected, {len(xs)} given")
    return _record_many(ops.DOT, (*ws, *xs, bias))


@overload
def total(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def total(xs: Iterable[Number]) -> Value: ...
def total(xs: Iterable[Number]) -> Any:
    """The sum of the numbers `xs`, as one node of the graph. Python's `sum` makes one for each.

    >>> from autograd_core import Value, total
    >>> total([Value(1.0), 2, Value(3.0)]).data
    6.0
    """
    if OBSERVERS and type(xs) is not list and (rolled := offer(total, xs)) is not NotImplemented:
        return rolled
    return _record_many(ops.TOTAL, _entries(xs, "total"))


def shift_to_zero(xs: Iterable[Number]) -> tuple[Any, list[Any]]:
    """The largest of `xs`, and `xs` less that, whose exponentials cannot overflow."""
    xs = _entries(xs, "logsumexp")
    if not xs:
        raise ValueError("logsumexp and softmax need at least one number, got none")
    largest = sys.float_info.max  # an infinite shift would give inf - inf
    shift = ops.maximum(ops.minimum(_record_many(ops.PEAK, xs), largest), -largest)
    return noted(shift, "max", xs), [ops.subtract(x, shift) for x in xs]


def log_total_exp(shifted: list[Any]) -> Any:
    """`log(sum(exp(x)))` where the largest x is 0."""
    # The largest term's 1 is left out and put back by log1p: added in, it would swamp the rest.
    is_largest = [ops.equal(x, 0.0) for x in shifted]
    rest = total([ops.exp(x) - one for x, one in zip(shifted, is_largest, strict=True)])
    return ops.log1p(rest - (1.0 - total(is_largest)))


@overload
def logsumexp(xs: Iterable[float]) -> float: ...  # type: ignore[overload-overlap]
@overload
def logsumexp(xs: Iterable[Number]) -> Value: ...
@overload
def logsumexp(
    xs: Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Any: ...
def logsumexp(xs: Any, axis: int | tuple[int, ...] | None = None, keepdims: bool = False) -> Any:
    """`log(exp(xs[0]) + exp(xs[1]) + ...)`, computed without overflow.

    It takes the place of `scipy.special.logsumexp`. For SciPy's weights `b`, add `np.log(b)` to
    `xs`.

    Args:
        xs: A sequence or an array, with at least one number.
        axis: The axis, or axes, to sum along. By default all the entries are summed.
        keepdims: Whether to keep those axes in the result, with length 1.

    >>> from autograd_core import logsumexp
    >>> logsumexp([1000.0, 0.0])
    1000.0
    """
    if OBSERVERS and (rolled := offer(logsumexp, xs, axis, keepdims)) is not NotImplemented:
        return rolled
    is_flat = not (isinstance(xs, np.ndarray | list | tuple) and len(xs) and is_array(xs[0]))
    if axis is not None or keepdims or not is_flat:
        table = np.asarray(xs, dtype=object)
        axes = normalize_axis_tuple(range(table.ndim) if axis is None else axis, table.ndim)
        lanes = np.moveaxis(table, axes, range(-len(axes), 0))
        shape = lanes.shape[: table.ndim - len(axes)]
        found = [logsumexp(lanes[(*at, ...)].ravel().tolist()) for at in np.ndindex(shape)]
        result = adopted(np.array(found).reshape(shape))
        return np.expand_dims(result, axes) if keepdims else result[()]
    xs = _entries(xs, "logsumexp")
    shift, shifted = shift_to_zero(xs)
    return noted(shift + log_total_exp(shifted), "logsumexp", xs)


@overload
def where(condition: bool | np.bool_, a: float, b: float) -> float: ...  # type: ignore[overload-overlap]
@overload
def where(condition: bool | np.bool_, a: Number, b: Number) -> Value: ...
@overload
def where(condition: Any, a: Any, b: Any) -> Any: ...
def where(condition: Any, a: Any, b: Any) -> Any:
    """Choose between two results. Unlike an `if`, it compiles once for both choices.

    Both results are computed, but an inf or a nan in the one that is not chosen does no harm, to
    the value or to the gradient. Arrays are worked on entry by entry.

    Args:
        condition: A comparison such as `x > 0`, or several joined by `&` and `|`.
        a: The result where the condition holds.
        b: The result where it does not.

    >>> from autograd_core import grad, sqrt, where
    >>> grad(lambda x: where(x > 0, sqrt(x), x))(-1.0)
    1.0
    """
    if any(map(is_array, (condition, a, b))):
        return elementwise(where, (condition, a, b))
    if isinstance(condition, bool | np.bool_):
        return ops.select(float(condition), a, b)
    if isinstance(condition, Value) and condition._is_condition:
        return ops.select(condition, a, b)
    raise TypeError(
        f"where needs a condition such as `x > 0`, got {condition!r} "
        f"({type(condition).__name__}). Note that ~True is the number -2: to negate a "
        "condition, reverse the comparison or swap the two branches."
    )
