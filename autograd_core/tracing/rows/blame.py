"""Finding where an inf or a nan began in a graph of long arrays, and in which row."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...support.limits import DOUBT, NUDGE
from ...support.nonfinite import describe_operation
from ...value import Value
from .moves import Move
from .whole import contents

Arrays = Sequence[NDArray[Any]]


def find_non_finite(outputs: Sequence[Value], arrays: Arrays) -> str | None:
    """Each spoiled node passes on the blame for its first spoiled row."""
    blame: dict[Value | float, str] = {}
    for node, operands, held in contents(outputs, arrays):
        if (row := _first(~np.isfinite(held))) is None:
            continue
        suspects = list(zip(node._operands, operands, strict=True))
        if not isinstance(node._rule, Move):
            suspects = [(x, _at(row, numbers)) for x, numbers in suspects]
        if node._rule is ops.select:
            suspects = [suspects[1 if suspects[0][1] else 2]]
        spoiled = [x for x, numbers in suspects if x in blame and not np.isfinite(numbers).all()]
        blame[node] = blame[spoiled[0]] if spoiled else _describe(node, operands, held, row)
    return next((f"the result is not finite: {blame[x]}" for x in outputs if x in blame), None)


def find_limit(
    outputs: Sequence[Value], arrays: Arrays, variables: Collection[Value]
) -> str | None:
    """As in support/limits.py: 0 × ∞ is in doubt if neither factor stays so on nudging."""

    def walk(side: float) -> Any:
        def nudged(node: Value, x: Any) -> Any:
            share = 1 + np.sin(node._serial + np.arange(np.size(x)).reshape(np.shape(x))) / 2
            return x + side * share * np.where(x == 0, 1, abs(x)) if node in variables else x

        return contents(outputs, arrays, adjust=nudged)

    for (node, factors, _), *sides in zip(walk(0.0), walk(-NUDGE), walk(NUDGE), strict=True):
        for zero, pole in ((0, 1), (1, 0)) if node._rule is ops.chain else ():
            left, right = (side[1] for side in sides)
            meet = (factors[zero] == 0) & np.isinf(factors[pole])
            moves = (left[zero] != 0) & (right[zero] != 0)
            row = _first(meet & moves & (np.isfinite(left[pole]) | np.isfinite(right[pole])))
            if row is not None:
                return (
                    f"{DOUBT}: a slope of {_at(row, factors[pole])} meets one of 0"
                    f"{_in_row(row, meet)}. Their product was taken as 0, but the true slope is "
                    "a limit. Simplify the expression, or run check_grad."
                )
    return None


def _describe(node: Value, operands: list[Any], held: Any, row: int) -> str:
    number = _at(row, held)
    if node._rule is None:
        return f"an input is {number}"
    if isinstance(node._rule, Move):
        if node._rule.kind == "source":
            return f"an array of {len(held):,} numbers holds {number}, at flat position {row:,}"
        return f"a sum over rows is {number}"
    operation = describe_operation(node._rule.name, [_at(row, x) for x in operands])
    return f"{operation} is {number}{_in_row(row, held)}"


def _first(mask: Any) -> int | None:
    return int(np.argmax(mask)) if np.any(mask) else None


def _at(row: int, numbers: Any) -> float:
    return float(numbers[row] if np.ndim(numbers) else numbers)


def _in_row(row: int, numbers: Any) -> str:
    return f", in row {row:,}" if np.ndim(numbers) else ""
