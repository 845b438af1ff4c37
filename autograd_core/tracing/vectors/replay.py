"""Runs a graph of long arrays with NumPy, a whole vector at a time.

This says what each move means. It gives a trace its numbers where Python branches on a sum.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...rule import Primitive
from ...tape.on_arrays import on_arrays
from ...value import Value
from .moves import Move


def apply(rule: Primitive, operands: Sequence[Any], arrays: Sequence[NDArray[Any]]) -> Any:
    """One operation on floats and vectors of them."""
    with np.errstate(all="ignore"):
        if isinstance(rule, Move):
            return _moved(rule, arrays, *operands)
        if not any(map(np.ndim, operands)):
            return rule.value(*map(float, operands))
        return on_arrays(rule, *operands)


def _moved(move: Move, arrays: Sequence[NDArray[Any]], x: Any = None, index: Any = None) -> Any:
    if move.kind == "source":
        return np.asarray(arrays[move.start], np.float64)
    given, length = move.given or 1, move.length or 1
    x, zeros = np.broadcast_to(x, given), np.zeros(length)
    match move.kind:
        case "peak":
            return float(x.max())
        case "sum":
            return float(x.sum())
        case "entry":
            return float(x[move.start])
        case "spread":
            return np.broadcast_to(x, length)
        case "pick":
            return x[move.start :: move.step][:length]
        case "gather":
            return x[np.broadcast_to(index, length).astype(np.int64)]
        case "place" | "unit":
            zeros[move.start :: move.step][:given] = x
        case "scatter":
            np.add.at(zeros, np.broadcast_to(index, given).astype(np.int64), x)
    return zeros


def contents(
    outputs: Sequence[Value],
    arrays: Sequence[NDArray[Any]],
    is_known: Callable[[Value], bool] = lambda node: False,
    adjust: Callable[[Value, Any], Any] = lambda node, held: held,
) -> Iterator[tuple[Value, list[Any], Any]]:
    """Each node behind `outputs` in order, with what its operands hold and what it does.

    The walk stops at nodes whose own number `is_known` to be right.
    """
    uses: Counter[Value] = Counter()
    order = list(dict.fromkeys(outputs))
    seen = set(order)
    for node in order:  # grows as it goes
        for operand in node.inputs:
            uses[operand] += 1
            if operand not in seen and not is_known(operand):
                seen.add(operand)
                order.append(operand)
    held: dict[Value, Any] = {}
    for node in sorted(order, key=lambda x: x._serial):
        operands = [held.get(x, x._number) if isinstance(x, Value) else x for x in node._operands]
        result = apply(node._rule, operands, arrays) if node._rule else node._number
        held[node] = adjust(node, result)
        yield node, operands, held[node]
        for operand in node.inputs:
            uses[operand] -= 1
            if not uses[operand]:
                held.pop(operand, None)
