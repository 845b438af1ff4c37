"""The backward pass: sort the graph, then apply the chain rule once to each edge."""

from __future__ import annotations

from collections.abc import Iterable
from math import isfinite
from operator import attrgetter
from typing import TYPE_CHECKING

from .nonfinite import warn_non_finite
from .recording import RECORDERS, report_escape

if TYPE_CHECKING:
    from .value import Value

_serial = attrgetter("_serial")


def topological_order(roots: Iterable[Value], since: float = 0) -> list[Value]:
    """The nodes that `roots` were computed from, each after its inputs.

    The search stops at nodes made before the serial number `since`.
    """
    seen = dict.fromkeys(roots)
    order = list(seen)
    for node in order:  # grows as it goes, which is what replaces recursion
        if node._serial >= since:
            for operand in node.inputs:
                if operand not in seen:
                    seen[operand] = None
                    order.append(operand)
    order.sort(key=_serial)
    return order


def backward(self: Value) -> None:
    """Put this node's derivative with respect to every node behind it in that node's `grad`.

    Leaves accumulate across calls. Interior nodes hold this pass's gradient only.
    """
    if RECORDERS:
        report_escape("calls backward()")
    order = topological_order((self,))
    leaves = []
    for node in order:
        if node.inputs:
            node.grad = 0.0
        else:
            leaves.append(node)
    self.grad += 1.0
    for node in reversed(order):
        # A term with a zero factor is zero, even if the other factor is inf or nan.
        if upstream := node.grad:
            for operand, partial in zip(node.inputs, node.partials):  # noqa: B905
                if partial:
                    operand.grad += upstream * partial
    spoiled = [leaf for leaf in leaves if not isfinite(leaf.grad)]
    if spoiled or not isfinite(self._data):
        warn_non_finite(self, order, adjoints(order), spoiled)


def adjoints(order: list[Value]) -> dict[Value, float]:
    """The same sweep from the last node of `order`, into a dict, so that no `grad` changes."""
    slopes = dict.fromkeys(order, 0.0)
    slopes[order[-1]] = 1.0
    for node in reversed(order):
        if upstream := slopes[node]:
            for operand, partial in zip(node.inputs, node.partials):  # noqa: B905
                if partial and operand in slopes:
                    slopes[operand] += upstream * partial
    return slopes
