"""`backward`, reading each node's slots and working in `.grad` itself: no tuple, set or dict."""

from __future__ import annotations

import functools
from math import isfinite
from operator import attrgetter

from ..backward import backward as plain
from ..backward import look_into_infinities
from ..support.observer import OBSERVERS, report_backward
from ..value import Value

_serial, _grad = attrgetter("_serial"), attrgetter("grad")


@functools.wraps(plain)
def backward(self: Value) -> None:
    if OBSERVERS and report_backward(self):
        return
    interior, leaves = _clear_behind(self)
    interior.sort(key=_serial, reverse=True)
    self.grad += 1.0
    skipped = 0.0  # the sum of the factors that met a zero
    for node in interior:
        if upstream := node.grad:
            if node._edges:
                _, inputs, partials = node._edges
                for operand, partial in zip(inputs, partials):  # noqa: B905
                    if partial:
                        operand.grad += upstream * partial
                    else:
                        skipped += upstream
            else:
                if partial := node._left_partial:
                    node._left.grad += upstream * partial
                elif partial is not None:
                    skipped += upstream
                if partial := node._right_partial:
                    node._right.grad += upstream * partial
                elif partial is not None:
                    skipped += upstream
        elif node._edges:
            skipped += sum(node._edges[2])
        else:
            skipped += (node._left_partial or 0.0) + (node._right_partial or 0.0)
    if not isfinite(sum(map(_grad, leaves), self._number + skipped)):
        look_into_infinities(self)


def _clear_behind(root: Value) -> tuple[list[Value], list[Value]]:
    """Zero each interior node's `grad`. Returns those nodes, once each, and the leaves."""
    zero = float("0")  # a new object, so a `grad` that *is* it has been visited by this call
    interior, leaves, starts = [], [], [root]
    for node in starts:  # grows as it goes
        while node._rule:
            if node.grad is zero:
                break
            node.grad = zero
            interior.append(node)
            if node._edges:
                starts += node._edges[1]
                break
            if node._left_partial is None:
                node = node._right
            else:
                if node._right_partial is not None and node._right.grad is not zero:
                    starts.append(node._right)
                node = node._left
        else:
            leaves.append(node)
    return interior, leaves
