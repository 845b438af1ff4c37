"""Finds where an inf or a nan began on a tape of long arrays, and in which row.

This answers what tape/inspection.py does, by running the tape again with NumPy.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...rule import Primitive
from ...support.nonfinite import describe_operation
from ...tape.flow import after
from ...tape.inspection import (
    conditions_of,
    is_constant,
    may_have_infinite_slope,
    name_of,
    slopes_of,
    sure_to_spoil,
)
from ...tape.structure import Structure
from .moves import Move
from .replay import apply

_ROWS = 2**40  # more than any array has, so that one number can name a slot and a row


class RowsSurvey:
    """What is worked out once for a tape. `outputs` are those to explain."""

    def __init__(self, structure: Structure, outputs: Sequence[int]) -> None:
        self.outputs, self.is_constant = outputs, is_constant(structure)
        self.conditions = set(conditions_of(structure).tolist())
        self.by_inf, self.by_nan = (sure_to_spoil(structure, outputs, x) for x in (False, True))
        is_move = structure.by_rule(lambda rule: isinstance(rule, Move))
        needs_rows = after(structure, structure.first_step + np.flatnonzero(is_move))
        # A parameter out of range is then found before any row is read.
        self.steps = sorted(structure.steps(), key=lambda step: needs_rows[step[0]])
        self.last_use = {x: slot for slot, _, operands in self.steps for x in operands}


class RowsInspection:
    def __init__(
        self, survey: RowsSurvey, leaves: Sequence[float], arrays: Sequence[NDArray[Any]]
    ) -> None:
        self.survey, self.leaves, self.arrays = survey, leaves, arrays

    def _replay(self) -> Iterator[tuple[int, Primitive, list[int], list[Any], Any]]:
        held: dict[int, Any] = dict(enumerate(self.leaves))
        for slot, rule, operands in self.survey.steps:
            given = [held[x] for x in operands]
            held[slot] = apply(rule, given, self.arrays)
            yield slot, rule, operands, given, held[slot]
            for x in {x for x in operands if self.survey.last_use[x] == slot}:
                del held[x]

    def choices(self) -> Any:
        conditions = [held for slot, *_, held in self._replay() if slot in self.survey.conditions]
        return np.concatenate([[], *conditions], axis=None) != 0.0

    def spoiled_value(self) -> str | None:
        """Each spoiled step passes on the blame for its first spoiled row."""
        blame = {i: f"an input is {x}" for i, x in enumerate(self.leaves) if not np.isfinite(x)}
        for slot, rule, operands, given, held in self._replay():
            if np.isfinite(held).all():
                continue
            row = int(np.argmin(np.isfinite(held)))
            suspects = list(zip(operands, given, strict=True))
            if not isinstance(rule, Move):
                suspects = [(x, _at(row, numbers)) for x, numbers in suspects]
            if rule is ops.select:
                suspects = [suspects[1 if suspects[0][1] else 2]]
            spoiled = [
                x for x, numbers in suspects if x in blame and not np.isfinite(numbers).all()
            ]
            blame[slot] = blame[spoiled[0]] if spoiled else _describe(rule, given, held, row)
            if (self.survey.by_nan if np.isnan(_at(row, held)) else self.survey.by_inf)[slot]:
                return blame[slot]
        return next((blame[x] for x in self.survey.outputs if x in blame), None)

    def poles(self, of_one_variable: bool = False) -> Any:
        found = [np.empty(0, np.int64)]
        for slot, rule, operands, given, held in self._replay():
            if not (isinstance(rule, Move) or rule.variadic) and may_have_infinite_slope(rule):
                moving = compress(slopes_of(rule, given, held), ~self.survey.is_constant[operands])
                slopes = np.broadcast_arrays(np.zeros(np.shape(held)), *moving)
                is_steep = ~np.isfinite(slopes).all(axis=0)
                is_steep &= np.isfinite(np.broadcast_arrays(*given)).all(axis=0)
                found.append(slot * _ROWS + np.flatnonzero(is_steep))
        return np.sort(np.concatenate(found))

    def describe_pole(self, pole: int) -> str:
        wanted, row = divmod(pole, _ROWS)
        _, rule, _, given, held = next(x for x in self._replay() if x[0] == wanted)
        operation = describe_operation(name_of(rule), [_at(row, x) for x in given])
        return f"the slope of {operation} is not finite{_in_row(row, held)}"


def _describe(rule: Primitive, operands: list[Any], held: Any, row: int) -> str:
    number = _at(row, held)
    if isinstance(rule, Move):
        if rule.kind == "source":
            return f"an array of {len(held):,} numbers holds {number}, at flat position {row:,}"
        return f"a sum over rows is {number}"
    operation = describe_operation(name_of(rule), [_at(row, x) for x in operands])
    return f"{operation} is {number}{_in_row(row, held)}"


def _at(row: int, numbers: Any) -> float:
    return float(numbers[row] if np.ndim(numbers) else numbers)


def _in_row(row: int, numbers: Any) -> str:
    return f", in row {row:,}" if np.ndim(numbers) else ""
