"""Lengthening a tape so that each partial derivative is in a slot of its own."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...rule import Primitive, flat
from ...support.nonfinite import MissingPartial
from ...tracing.flow import Marks
from ...tracing.passes import rules_in_partials
from ...tracing.scalar import Scalar
from ...tracing.sweep import times
from ...tracing.tape import FIXED_POWERS, Slots, Structure, Tape
from .reach import spread


class Edges(NamedTuple):
    """Columns of slots: ∂step/∂operand is in `partial`. The steps are in order."""

    step: Slots
    operand: Slots
    partial: Slots


def has_partials(rules: Iterable[Primitive], order: int) -> bool:
    """Whether the rule table knows every derivative of these rules, up to that order."""
    rules = set(rules)
    if any(isinstance(x, MissingPartial) for rule in rules for x in rule.partials):
        return False
    return order == 1 or has_partials(set().union(*map(rules_in_partials, rules)), order - 1)


class _Column(Scalar):
    """A slot for each of many steps with one rule. The rule's partials run once for them all."""

    runs_user_partials = False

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
            return _Column(self.tape, self.tape.add_steps(rule, table))
        # Many steps may share a divisor or a condition, and then they share 1 / b or 1 - c.
        _, firsts, which = np.unique(self.slots, return_index=True, return_inverse=True)
        return _Column(self.tape, self.tape.add_steps(rule, table[firsts])[which])


class GrowingTape:
    """New steps take the next slots. New constants count down from -1 until `finished`."""

    def __init__(self, tape: Tape, variables: Slots) -> None:
        self.original, structure = tape, tape.structure
        self.size, self._constants = structure.size, dict[str, int]()
        self._done, self._new = [structure], list[tuple[Primitive, Slots]]()
        self._is_active: Marks = np.zeros(structure.size, bool)
        self._is_active[variables] = True

    def slots_of(self, number: _Column | float, count: int) -> Slots:
        if isinstance(number, _Column):
            return number.slots
        key = float(number).hex()  # which tells 0.0 from -0.0
        return np.full(count, self._constants.setdefault(key, -1 - len(self._constants)))

    def add_steps(self, rule: Primitive, operands: Slots) -> Slots:
        self._new.append((rule, operands))
        self.size += len(operands)
        return np.arange(self.size - len(operands), self.size)

    def _close(self) -> Structure:
        """The latest steps, as a structure for which all earlier slots are inputs."""
        if new := self._new:
            rules = tuple(chain.from_iterable(repeat(rule, len(table)) for rule, table in new))
            counts = np.concatenate([[0], *[np.full(len(x), x.shape[1]) for _, x in new]])
            operands = np.concatenate([table.ravel() for _, table in new])
            first = self.size - len(rules)
            self._done.append(Structure(first, 0, 0, rules, counts.cumsum(), operands, ()))
            self._new = []
        return self._done[-1]

    def edges(self, ends: Slots) -> Edges:
        """The edges from the variables to `ends`, among the steps added since the last call."""
        part = self._close()
        steps, operands, starts = part.users, part.operands, part.starts
        counts = np.diff(starts)
        positions = np.arange(len(operands)) - starts[:-1].repeat(counts)
        kinds = {rule: i for i, rule in enumerate(dict.fromkeys(part.rules))}
        kind_of_step = part.by_rule(kinds.get)
        kind = kind_of_step.repeat(counts)

        passes = (operands >= 0) & (kind != kinds.get(ops.PEAK, -1))
        passes &= (kind != kinds.get(ops.TAKE, -1)) | (positions > 0)
        for rule, number in kinds.items():
            if flats := [i for i, partial in enumerate(rule.partials) if partial is flat]:
                passes &= ~((kind == number) & np.isin(positions, flats))
        is_active = np.pad(self._is_active, (0, part.size - len(self._is_active)))
        self._is_active = spread(is_active, operands[passes], steps[passes])
        passes[passes] = self._is_active[operands[passes]]
        is_needed = np.zeros(part.size, bool)
        is_needed[ends[ends >= 0]] = True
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
                partials[at] = self.add_steps(ops.equal, tests)[which.ravel()]
            elif not rule.variadic:
                places = starts[:-1][kind_of_step == number, None] + np.arange(len(rule.partials))
                for active, at in _alike(places, passes):
                    *arguments, out = (_Column(self, x) for x in (*operands[at.T], steps[at[:, 0]]))
                    for i, slope in zip(active, rule.slopes(arguments, out, active), strict=True):
                        partials[at[:, i]] = self.slots_of(slope, len(at))
        return Edges(steps[passes], operands[passes], partials[passes])

    def edges_of_partials(self, edges: Edges) -> Edges:
        """Partials are steps too, and their edges carry the second derivatives."""
        return self.edges(edges.partial) if self._new else Edges(*[x[:0] for x in edges])

    def finished(self) -> tuple[Tape, Slots]:
        """The whole tape, without outputs, and where each slot has moved to."""
        self._close()
        old, count = self.original.structure, len(self._constants)
        moved = np.arange(self.size + count)
        moved[old.first_step :] += count
        moved[self.size :] = old.first_step + np.arange(count)[::-1]
        structure = Structure(
            old.n_inputs,
            old.n_live,
            old.n_constants + count,
            sum((part.rules for part in self._done), ()),
            np.concatenate([[0], *[np.diff(part.starts) for part in self._done]]).cumsum(),
            moved[np.concatenate([part.operands for part in self._done])],
            (),
        )
        constants = np.append(self.original.constants, list(map(float.fromhex, self._constants)))
        return replace(self.original, structure=structure, constants=constants), moved


def _alike(places: Slots, passes: Marks) -> Iterator[tuple[list[int], Slots]]:
    """Group the rows of `places`, a step's operands each, by which of them pass a slope."""
    places = places[passes[places].any(axis=1)]
    while len(places):
        is_alike = (passes[places] == passes[places[0]]).all(axis=1)
        yield np.flatnonzero(passes[places[0]]).tolist(), places[is_alike]
        places = places[~is_alike]
