"""The backward pass: sort the graph, then apply the chain rule once to each edge.

`Value.backward` runs a quicker twin of this, in speedups/backward.py.
"""

from __future__ import annotations

from collections.abc import Iterable
from math import isfinite, isnan
from operator import attrgetter
from typing import TYPE_CHECKING

from .support.limits import Limits
from .support.nonfinite import explain_non_finite, refuse_missing_partials, warn_once
from .support.observer import report_backward

if TYPE_CHECKING:
    from .value import Value


def topological_order(roots: Iterable[Value], since: float = 0) -> list[Value]:
    """`roots` and the nodes that they were computed from, each after its inputs.

    The search does not look behind nodes that are older than the serial number `since`.
    """
    found: dict[Value, None] = {}
    stack = list(roots)  # in place of recursion, which a long graph would exhaust
    while stack:
        if (node := stack.pop()) not in found:
            found[node] = None
            if node._serial >= since:
                stack += node.inputs
    return sorted(found, key=attrgetter("_serial"))  # a node is made after its inputs


def adjoints(order: list[Value]) -> dict[Value, float]:
    """Each node's *adjoint*: the derivative of the last node of `order` with respect to it."""
    grads = dict.fromkeys(order, 0.0)
    grads[order[-1]] = 1.0
    for node in reversed(order):
        # A term with a zero factor is skipped, since 0 * inf would be nan.
        if upstream := grads[node]:
            for operand, partial in zip(node.inputs, node.partials):  # noqa: B905
                if partial and operand in grads:
                    grads[operand] += upstream * partial  # the chain rule
    if not isfinite(sum(grads.values())):
        refuse_missing_partials(grads)
    return grads


def backward(self: Value) -> None:
    """Work out this node's derivative with respect to every node that it was computed from.

    Each derivative goes in that node's `grad`. On a leaf it is added to what is already there, so
    set `grad` to 0 between passes. Any other node holds the result of the latest pass only.

    >>> from autograd_core import Value
    >>> x = Value(3.0)
    >>> (x * x).backward()
    >>> x.grad
    6.0
    """
    if report_backward(self):  # under `jit`
        return
    for node, grad in adjoints(topological_order([self])).items():
        node.grad = grad if node.inputs else node.grad + grad
    look_into_infinities(self)


def look_into_infinities(output: Value) -> None:
    """After `backward`, name where an inf or a nan began, and judge any that a zero has hidden."""
    slopes = adjoints(order := topological_order([output]))
    leaves = [node for node in order if not node.inputs]
    spoiled = [leaf for leaf in leaves if not isfinite(leaf.grad)]
    row, message = Limits(leaves).settled([slopes[leaf] for leaf in leaves], slopes)
    if spoiled or not isfinite(output._number):
        message = explain_non_finite(output, order, slopes, spoiled)
    for leaf, slope in zip(leaves, row, strict=True):
        leaf.grad = slope if isnan(slope) else leaf.grad
    if message:
        warn_once(message)
