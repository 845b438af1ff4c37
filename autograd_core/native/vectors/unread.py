"""Saves work under `grad`, where the function's value is needed only to see that it is finite.

A logarithm that is merely scaled and added into that value becomes a test of its operand. Where
the test fails the value is nan, and we start again with the real thing.
"""

from __future__ import annotations

import math
from dataclasses import replace
from functools import reduce
from itertools import accumulate
from typing import Any

from ... import ops
from ...arrays import elementary, special
from ...rule import Primitive
from .graph import VectorGraph, behind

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


def bound_unread(graph: VectorGraph, cells: int) -> bool:
    """The results' first `cells` are not read. This says whether that spared any row work."""
    count = sum(end <= cells for end in accumulate(x.length or 1 for x in graph.results))
    needed, has_changed = {*graph.results[count:], *graph.guards}, False
    for node in reversed(behind([*graph.results, *graph.guards])):
        is_needed = node in needed
        if not is_needed and node.length and node.rule in BOUNDS:
            node.rule, has_changed = BOUNDS[node.rule], True
        if not is_needed and node.rule is ops.divide:
            needed.add(node.operands[1])
        elif is_needed or not (node.rule in _LINEAR or node.kind == "sum"):
            needed.update(node.operands)
    return has_changed
