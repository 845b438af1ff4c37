"""Saves work under `grad`, where the function's value is needed only to see that it is finite.

A logarithm that is merely scaled and added into that value becomes a test of its operand. Where
the test fails the value is nan, and we start again with the real thing.
"""

from __future__ import annotations

import math
from collections.abc import Container, Iterable
from dataclasses import replace
from functools import reduce
from typing import Any

from ... import ops
from ...arrays import elementary, special
from ...rule import Primitive
from .graph import VectorGraph, VectorNode, behind

_LARGEST_OPERAND, _LARGEST_RESULT = 1e30, 1e32
_LINEAR = {ops.add, ops.subtract, ops.negative, ops.multiply}


def _bound(rule: Primitive, lowest: float) -> Primitive:
    def form(*operands: Any) -> Any:
        tests = [(x > lowest) & (x < _LARGEST_OPERAND) for x in operands]
        is_safe = reduce(lambda a, b: a & b, tests)
        return is_safe.choose(operands[0].like(_LARGEST_RESULT), math.nan)

    return replace(rule, name=f"bound_of_{rule.name}", form=form)


BOUNDS = {
    rule: _bound(rule, lowest)
    for rule, lowest in {
        ops.log: 0.0,
        ops.log1p: -1.0,
        special.gammaln: 0.0,
        ops.softplus: -_LARGEST_OPERAND,
        special.log_expit: -_LARGEST_OPERAND,
        elementary.logaddexp: -_LARGEST_OPERAND,
    }.items()
}


def unread_in(graph: VectorGraph, results: Container[int]) -> set[VectorNode]:
    """The nodes that are only scaled and added into the `results` at these positions."""
    needed = {*[x for i, x in enumerate(graph.results) if i not in results], *graph.guards}
    nodes = behind([*graph.results, *graph.guards])
    for node in reversed(nodes):
        is_needed = node in needed
        if not is_needed and node.rule is ops.divide:
            needed.add(node.operands[1])
        elif is_needed or not (node.rule in _LINEAR or node.kind == "sum"):
            needed.update(node.operands)
    return set(nodes) - needed


def bound(unread: Iterable[VectorNode]) -> bool:
    """This says whether it spared any work."""
    for node in (spared := [x for x in unread if x.rule in BOUNDS]):
        node.rule = BOUNDS[node.rule]
    return bool(spared)
