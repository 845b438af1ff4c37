"""The edges of a graph of `Value`s along which a gradient can pass."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, cast

from .. import ops
from ..backward import topological_order
from ..rule import Primitive
from ..support.observer import current_observer, report_escape
from ..support.staleness import refuse_if_stale
from ..tape.activity import passes_gradient
from ..value import Value
from .nodes import Traced


def passing_positions(node: Value, moving: Any) -> list[int]:
    """Where a slope passes between `node` and an operand that is among `moving`."""
    rule = cast(Primitive, node._rule)
    return [
        position
        for position, operand in enumerate(node._operands)
        if type(operand) is not float and operand in moving and passes_gradient(rule, position)
    ]


def refuse_unless_current(nodes: Sequence[Value]) -> None:
    """Partials that are worked out again must be those that the nodes were made with."""
    if not current_observer.get():  # a trace learns of edits as they happen
        refuse_if_stale(nodes)
    elif not all(isinstance(node, Traced) for node in nodes):
        report_escape("differentiates a graph that was built before the call")


Edges = dict[Value, list[tuple[Value, Any]]]  # each node's operands, with their partials


def edges_between(
    outputs: Sequence[Value], xs: Sequence[Value], as_graph: bool, since: int = 0
) -> Edges:
    """The edges that lead to `xs` and can pass a gradient. Each node comes after its operands.

    Nodes from before the serial number `since` are left out, unless they are among `xs`.
    """
    edges: Edges = {x: [] for x in xs}
    for node in topological_order(
        outputs, max(since, min((x._serial for x in xs), default=math.inf))
    ):
        if node in edges or not node._rule or node._serial < since:
            continue
        operands: Any = node._operands
        active = passing_positions(node, edges)
        active = [i for i in active if not _is_times_zero(node._rule, operands, i)]
        if not active:
            continue
        if as_graph:
            partials = node._rule.slopes(operands, node, active)
        else:
            stored = dict(zip(node._input_positions, node.partials, strict=True))
            partials = [stored[i] for i in active]
        edges[node] = [(operands[i], partial) for i, partial in zip(active, partials, strict=True)]
    if as_graph:
        refuse_unless_current([node for node in edges if edges[node]])
    return edges


def _is_times_zero(rule: Primitive, operands: Sequence[Any], position: int) -> bool:
    """Whether the operand is multiplied by a constant 0, as in a matrix that is mostly zeros."""
    if rule is ops.multiply:
        factor = operands[1 - position]
    elif rule is ops.DOT and position < len(operands) - 1:
        count = len(operands) // 2
        factor = operands[(position + count) % (2 * count)]
    else:
        return False
    return type(factor) is float and factor == 0.0
