"""Lengthening a tape so that each partial derivative is in a slot of its own."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...rule import Primitive
from ...tape.activity import passing_edges
from ...tape.builder import Builder
from ...tape.rules import FIXED_POWERS
from ...tape.scalar import Scalar
from ...tape.structure import Marks, Slots, Tape
from ...tape.sweep import times
from .reach import spread


class Edges(NamedTuple):
    """Columns of slots: ∂step/∂operand is in `partial`. The steps are in order."""

    step: Slots
    operand: Slots
    partial: Slots


class _Column(Scalar):
    """A slot for each of many steps with one rule. The rule's partials run once for them all."""

    _runs_user_partials = False

    def __init__(self, tape: GrowingTape, slots: Slots) -> None:
        self.tape, self.slots = tape, slots

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Any:
        if rule is ops.chain and any(type(x) is float and np.isfinite(x) for x in operands):
            return times(*operands)
        if rule is ops.power and type(exponent := operands[1]) is float:
            if exponent in (0.0, 1.0):
                return self if exponent else 1.0
            rule = FIXED_POWERS.get(exponent, rule)
        table = np.column_stack([self.tape.slots_of(x, len(self.slots)) for x in operands])
        if any(isinstance(x, _Column) and x is not self for x in operands):
            return _Column(self.tape, self.tape.add_all(rule, table))
        # Many steps may share a divisor or a condition, and then they share 1 / b or 1 - c.
        _, firsts, which = np.unique(self.slots, return_index=True, return_inverse=True)
        return _Column(self.tape, self.tape.add_all(rule, table[firsts])[which])


class GrowingTape(Builder):
    def __init__(self, tape: Tape, variables: Slots) -> None:
        super().__init__(*tape.structure.leaves)
        self.copy(tape.structure, np.arange(tape.structure.size))
        self.original, self._parts_done = tape, 0
        self._is_active = tape.structure.marks(variables)

    def slots_of(self, number: _Column | float, count: int) -> Slots:
        return (
            number.slots if isinstance(number, _Column) else np.full(count, self.constant(number))
        )

    def edges(self, ends: Slots) -> Edges:
        """The edges from the variables to `ends`, among the steps added since the last call."""
        part = self.structure((), self._parts_done) if self._parts_done else self.original.structure
        self._parts_done = len(self.parts)
        steps, operands, starts, positions = part.users, part.operands, part.starts, part.positions
        counts = np.diff(starts)
        kinds = {rule: i for i, rule in enumerate(dict.fromkeys(part.rules))}
        kind_of_step = part.by_rule(kinds.get)
        kind = kind_of_step.repeat(counts)

        passes = (operands >= 0) & passing_edges(part)
        is_active = np.pad(self._is_active, (0, part.size - len(self._is_active)))
        self._is_active = spread(is_active, operands[passes], steps[passes])
        passes[passes] = self._is_active[operands[passes]]
        is_needed = part.marks(ends[ends >= 0])
        passes &= spread(is_needed, steps[passes][::-1], operands[passes][::-1])[steps]

        partials = self.slots_of(1.0, len(operands))  # as a total's are, and a dot's for its bias
        for rule, number in kinds.items():
            if rule is ops.DOT:
                at = np.flatnonzero(kind == number)
                half = counts[steps[at] - part.first_step] // 2
                is_factor = positions[at] < 2 * half
                other = at + np.where(positions[at] < half, half, -half)
                partials[at[is_factor]] = operands[other[is_factor]]
            elif rule is ops.TAKE and len(at := np.flatnonzero((kind == number) & passes)):
                counting = np.concatenate([self.slots_of(i, 1) for i in range(positions[at].max())])
                tests = np.column_stack([operands[at - positions[at]], counting[positions[at] - 1]])
                tests, which = np.unique(tests, axis=0, return_inverse=True)  # columns share them
                partials[at] = self.add_all(ops.equal, tests)[which.ravel()]
            elif not rule.variadic:
                places = starts[:-1][kind_of_step == number, None] + np.arange(len(rule.partials))
                for active, at in _alike(places, passes):
                    *arguments, out = (_Column(self, x) for x in (*operands[at.T], steps[at[:, 0]]))
                    for i, slope in zip(active, rule.slopes(arguments, out, active), strict=True):
                        partials[at[:, i]] = self.slots_of(slope, len(at))
        return Edges(steps[passes], operands[passes], partials[passes])

    def edges_of_partials(self, edges: Edges) -> Edges:
        """Partials are steps too, and their edges carry the second derivatives."""
        has_grown = len(self.parts) > self._parts_done
        return self.edges(edges.partial) if has_grown else Edges(*[x[:0] for x in edges])


def _alike(places: Slots, passes: Marks) -> Iterator[tuple[list[int], Slots]]:
    """Group the rows of `places`, a step's operands each, by which of them pass a slope."""
    places = places[passes[places].any(axis=1)]
    while len(places):
        is_alike = (passes[places] == passes[places[0]]).all(axis=1)
        yield np.flatnonzero(passes[places[0]]).tolist(), places[is_alike]
        places = places[~is_alike]
