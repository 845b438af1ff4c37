"""Derivatives of a graph that is already built, as numbers or as more graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import Any, Literal, cast, overload

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..backward import adjoints, topological_order
from ..functions import total
from ..rule import Primitive, as_operand
from ..support.elementwise import is_array
from ..support.limits import find_limit
from ..support.nonfinite import is_overheard, warn_non_finite, warn_once
from ..support.observer import is_nested
from ..tracing.rows.moves import Move
from ..tracing.sweep import reverse_sweep
from ..value import Value, next_serial
from .forms import boxed, flatten_long, reader
from .leaves import rebuilt, rolled_trace, unroll_for
from .linearisation import passing_positions, refuse_unless_current
from .rolled_slopes import first_slopes


def slopes_as_numbers(outputs: Sequence[Value], xs: Sequence[Value], warns: bool) -> list[float]:
    """The derivative of each output with respect to each of `xs`, row by row."""
    since = min((x._serial for x in xs), default=math.inf)
    found: list[float] = []
    limit = None
    for output in outputs:
        order = topological_order([output], since)
        slopes = adjoints(order)
        row = [slopes.get(x, 0.0) for x in xs]
        if warns and not all(map(math.isfinite, [output._number, *row])):
            spoiled = [x for x, slope in zip(xs, row, strict=True) if not math.isfinite(slope)]
            warn_non_finite(output, order, slopes, spoiled)
            warns = False
        elif warns and not limit:
            limit = find_limit(output, slopes, xs)
        found += row
    if warns and limit:
        warn_once(limit)
    return found


def slopes_as_values(output: Value, xs: Sequence[Value]) -> list[Value]:
    """The backward pass again, but running the rule table on `Value`s."""
    order = topological_order([output], min((x._serial for x in xs), default=math.inf))
    depends = set(xs)
    for node in order:
        if not depends.isdisjoint(node.inputs):
            depends.add(node)
    crossed = [node for node in order if not depends.isdisjoint(node.inputs)]
    refuse_unless_current(crossed)

    def edges(node: Value) -> Iterable[tuple[Value, Any]]:
        rule, operands = cast(Primitive, node._rule), cast(Any, node._operands)
        active = passing_positions(node, depends)
        return zip([operands[i] for i in active], rule.slopes(operands, node, active), strict=True)

    slopes = reverse_sweep(output, reversed(crossed), edges, total)
    # A new node for each, since a slope may be one of the user's own: x's in x * y is y.
    return [as_new_node(slopes.get(x, 0.0)) for x in xs]


def as_new_node(number: Value | float) -> Value:
    return ops.identity(number) if isinstance(number, Value) else Value(number)


def as_value(number: Value | float) -> Value:
    return number if isinstance(number, Value) else Value(number)


@overload
def gradients(y: Value, xs: Value, create_graph: bool = False) -> Any: ...
@overload
def gradients(
    y: Value, xs: Iterable[Value], create_graph: Literal[False] = False
) -> NDArray[np.float64]: ...
@overload
def gradients(y: Value, xs: Iterable[Value], create_graph: bool) -> NDArray[Any]: ...
def gradients(y: Value, xs: Value | Iterable[Value], create_graph: bool = False) -> Any:
    """The derivatives of `y` with respect to the nodes `xs`, in their shape. No `grad` changes.

    With `create_graph`, or inside another differentiation, they are `Value`s.

    >>> x = Value(3.0)
    >>> (slope,) = gradients(x**3, [x], create_graph=True)
    >>> slope.data, gradients(slope, [x]).tolist()
    (27.0, [18.0])
    """
    output = as_value(as_operand(y, "gradients' y"))
    listed = list(xs) if isinstance(xs, Iterable) and not is_array(xs) else xs
    since = next_serial()
    nodes, form = flatten_long(listed, "gradients' xs")
    for node in nodes:
        if not isinstance(node, Value):
            raise TypeError(f"gradients needs xs to be Values of y's graph, got {node!r}")
    if rolling := rolled_trace():
        # `x[0]` and `x[1:]` are nodes of their own here, and so would miss the other uses of `x`.
        if any(x._serial > since or _is_moved(x) for x in nodes):
            unroll_for("gradients by part of a long array")
        return rebuilt(form, list(map(as_new_node, first_slopes(rolling, [output], nodes))))
    return reader(form)(all_slopes([output], nodes, create_graph or is_nested.get(), warns=True))


def _is_moved(node: Value) -> bool:
    """Whether it holds numbers that other nodes hold too, and has only moved them."""
    if node._rule is ops.TOTAL:
        return any(getattr(x._rule, "kind", None) in ("place", "unit") for x in node.inputs)
    return isinstance(node._rule, Move) and node._rule.is_linear and node._rule.kind != "sum"


def all_slopes(
    outputs: Sequence[Value], xs: Sequence[Value], as_graph: bool, warns: bool
) -> NDArray[Any]:
    if not as_graph:
        return np.array(slopes_as_numbers(outputs, xs, warns), dtype=np.float64)
    slopes = [slope for output in outputs for slope in slopes_as_values(output, xs)]
    # Otherwise the outer call has the last word. jit's diagnosis wants to hear from them all.
    if warns and (not is_nested.get() or is_overheard()):
        slopes_as_numbers(outputs, xs, warns)
    return boxed(slopes)
