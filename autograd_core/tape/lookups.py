"""Rewrites each table look-up as a tree of choices, for code that cannot index."""

from __future__ import annotations

import numpy as np

from .. import ops
from .builder import Builder
from .structure import Structure


def without_lookups(structure: Structure) -> Structure:
    """The same computation with each `TAKE` as a tree of choices, a level for each binary digit.

    A table's columns share their position's digits. One out of range gives the nearest entry.
    """
    if ops.TAKE not in structure.distinct_rules:
        return structure
    new, moved = Builder(*structure.leaves), np.arange(structure.size)
    digits: dict[tuple[int, int], list[int]] = {}
    first, done = structure.first_step, 0
    for step in np.flatnonzero(structure.by_rule(lambda rule: rule is ops.TAKE)).tolist():
        new.copy(structure, moved, done, step)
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
    new.copy(structure, moved, done)
    return new.structure(moved[list(structure.outputs)])


def _binary_digits(steps: Builder, position: int, count: int) -> list[int]:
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
