"""Look-ups for code that has no gather: as choices on a tape, and on NumPy's arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from .. import ops
from ..rule import Primitive
from .tape import Slots, Structure


def take_on_arrays(position: Any, *column: Any) -> Any:
    """`ops.TAKE` for many rows at once. A position out of range gives the nearest entry."""
    at = np.nan_to_num(position).clip(0, len(column) - 1).astype(np.int64)
    if not any(map(np.ndim, column)):
        return np.array(column)[at]
    at, *entries = np.broadcast_arrays(at, *column)
    return np.take_along_axis(np.array(entries), at[None], 0)[0]


def without_lookups(structure: Structure) -> Structure:
    """The same computation with each `TAKE` as a tree of choices, a level for each binary digit.

    A table's columns share their position's digits. One out of range gives the nearest entry.
    """
    if ops.TAKE not in structure.distinct_rules:
        return structure
    new, moved = _Steps(structure.first_step), np.arange(structure.size)
    digits: dict[tuple[int, int], list[int]] = {}
    first, starts, done = structure.first_step, structure.starts, 0

    def copy_up_to(stop: int) -> None:
        moved[first + done : first + stop] = np.arange(stop - done) + first + len(new.rules)
        new.rules += structure.rules[done:stop]
        new.counts += np.diff(starts[done : stop + 1]).tolist()
        new.operands.append(moved[structure.operands[starts[done] : starts[stop]]])

    for step in np.flatnonzero(structure.by_rule(lambda rule: rule is ops.TAKE)).tolist():
        copy_up_to(step)
        operands, done = moved[structure.operands_of(first + step)], step + 1
        entries = operands[1:]
        key = int(operands[0]), (len(entries) - 1).bit_length()
        if key not in digits:
            digits[key] = _binary_digits(new, *key)
        for digit in digits[key]:
            odd, even = entries[1::2], entries[:-1:2]
            choices = np.column_stack([np.full(len(odd), digit), odd, even])
            entries = np.append(new.add_all(ops.select, choices), entries[2 * len(odd) :])
        moved[first + step] = entries[0]
    copy_up_to(len(structure.rules))
    leaves = (structure.n_inputs, structure.n_live, structure.n_constants)
    outputs = tuple(moved[list(structure.outputs)].tolist())
    operands = np.concatenate(new.operands)
    return Structure(*leaves, tuple(new.rules), np.cumsum([0, *new.counts]), operands, outputs)


class _Steps:
    def __init__(self, first: int) -> None:
        self.first = first
        self.rules: list[Primitive] = []
        self.counts: list[int] = []
        self.operands: list[Slots] = []

    def add_all(self, rule: Primitive, table: Slots) -> Slots:
        """A step for each row of operands. Returns their slots."""
        start, (count, width) = self.first + len(self.rules), table.shape
        self.rules += [rule] * count
        self.counts += [width] * count
        self.operands.append(table.ravel())
        return np.arange(start, start + count)

    def add(self, rule: Primitive, *operands: int) -> int:
        return int(self.add_all(rule, np.array([operands]))[0])


def _binary_digits(steps: _Steps, position: int, count: int) -> list[int]:
    """The lowest first."""
    powers = [steps.add(ops.equal, position, position)]  # 1: a structure cannot gain constants
    while len(powers) < count:
        powers.append(steps.add(ops.add, powers[-1], powers[-1]))
    digits: list[int] = []
    for power in reversed(powers[:count]):
        digits.append(steps.add(ops.less_equal, power, position))
        if len(digits) < count:
            position = steps.add(ops.subtract, position, steps.add(ops.multiply, digits[-1], power))
    return digits[::-1]
