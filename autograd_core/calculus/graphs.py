"""Derivatives of a graph that is already built, as numbers or as more graph."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any, Literal, cast, overload

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..backward import adjoints, topological_order
from ..functions import total
from ..rule import Primitive, as_operand
from ..support.elementwise import is_array
from ..support.limits import Limits
from ..support.nonfinite import explain_non_finite, one_warning, warn_once
from ..support.observer import current_observer, is_nested, report_escape
from ..support.origins import current_origins
from ..tape.sweep import reverse_sweep
from ..tracing.edges import passing_positions, refuse_unless_current
from ..tracing.vectors.moves import Move
from ..value import Value, next_serial
from .forms import boxed, flatten_long, reader
from .vectors.leaves import rebuilt, rolled_trace, unroll_for
from .vectors.slopes import first_slopes


class ReachesOutside(Exception):
    """The graph holds a node that is older than the differentiation."""


def slopes_as_numbers(
    outputs: Sequence[Value], xs: Sequence[Value], at_ties: bool = False, begun: int = -1
) -> list[float]:
    """The derivative of each output with respect to each of `xs`, row by row.

    `at_ties` is for outputs that are derivatives themselves: see support/limits.py. A node
    whose serial number is below `begun` raises `ReachesOutside`.
    """
    since = min((x._serial for x in xs), default=math.inf)
    found: list[float] = []
    limits, trouble, limit = Limits(xs, at_ties), None, None
    for output in outputs:
        order = topological_order([output], since)
        if order[0]._serial < begun:
            raise ReachesOutside
        slopes = adjoints(order)
        row = [slopes.get(x, 0.0) for x in xs]
        if not trouble and not all(map(math.isfinite, [output._number, *row])):
            spoiled = [x for x, slope in zip(xs, row, strict=True) if not math.isfinite(slope)]
            trouble = explain_non_finite(output, order, slopes, spoiled)
        row, doubt = limits.settled(row, slopes)
        limit = limit or doubt
        found += row
    if message := trouble or limit:
        warn_once(message)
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
    found = [as_new_node(slopes.get(x, 0.0)) for x in xs]
    # Compiled code judges a limit at each call, by moving the inputs behind the variables.
    if not (current_observer.get() and any(x._rule for x in xs)):
        if not math.isfinite(sum(chain.from_iterable([x.partials for x in crossed]))):
            return _without_doubtful(found, output, xs)
    return found


def _without_doubtful(found: list[Value], output: Value, xs: Sequence[Value]) -> list[Value]:
    slopes = adjoints(topological_order([output], min(x._serial for x in xs)))
    row, doubt = Limits(xs).settled([x._number for x in found], slopes)
    if not doubt:
        return found
    report_escape("takes a derivative at a pole")
    warn_once(doubt)
    return [x * math.nan if math.isnan(slope) else x for x, slope in zip(found, row, strict=True)]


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
    """Give the derivatives of a graph that is already built, without changing any `grad`.

    Args:
        y: The node to differentiate.
        xs: The node, or nodes, to differentiate with respect to. The result has the same shape.
        create_graph: If true, give `Value` objects, which can be differentiated again. That also
            happens inside another differentiation.

    >>> from autograd_core import Value, gradients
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
    if origins := current_origins.get():
        origins.variables += nodes
        origins.begin_slopes()
    with one_warning():
        return reader(form)(all_slopes([output], nodes, create_graph or is_nested.get()))


def _is_moved(node: Value) -> bool:
    """Whether it holds numbers that other nodes hold too, and has only moved them."""
    if node._rule is ops.TOTAL:
        return any(getattr(x._rule, "kind", None) in ("place", "unit") for x in node.inputs)
    return isinstance(node._rule, Move) and node._rule.is_linear and node._rule.kind != "sum"


def all_slopes(
    outputs: Sequence[Value],
    xs: Sequence[Value],
    as_graph: bool,
    at_ties: bool = False,
    begun: int = -1,
) -> NDArray[Any]:
    if not as_graph:
        return np.array(slopes_as_numbers(outputs, xs, at_ties, begun), dtype=np.float64)
    slopes = [slope for output in outputs for slope in slopes_as_values(output, xs)]
    if not is_nested.get():  # otherwise the outer call has the last word
        numbers = slopes_as_numbers(outputs, xs, at_ties)
        for i, (slope, number) in enumerate(zip(slopes, numbers, strict=True)):
            if at_ties and abs(slope._number - number) > 1e-9 * abs(number):
                slopes[i] = slope + (number - slope._number)
    return boxed(slopes)
