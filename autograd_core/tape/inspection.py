"""Finds where an inf or a nan began, given the number in each slot of a tape.

It works a whole tape at a time, so that it takes about as long as the call that it explains.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import isfinite
from typing import Any

import numpy as np

from .. import ops
from ..rule import Primitive, flat
from ..support.nonfinite import MissingPartial, describe_operation
from .activity import Activity
from .flow import behind
from .on_arrays import Column
from .rules import FIXED_POWERS, rules_in_partials
from .structure import Floats, Marks, Slots, Structure

_POLYNOMIAL = {ops.add, ops.subtract, ops.multiply, ops.negative, ops.identity, ops.chain}
# Each of these gives an inf or a nan for one. `exp`, `tanh` or a choice may not.
_PASS_ON = {*_POLYNOMIAL - {ops.chain}, ops.log, ops.sqrt, ops.absolute, ops.DOT, ops.TOTAL}
_PASS_ON |= {rule for exponent, rule in FIXED_POWERS.items() if exponent > 0}
_MAY_DROP_NAN = {ops.select, ops.chain, ops.power, ops.hypot, ops.TAKE}


def passes_on(rule: Primitive, is_nan: bool) -> bool:
    """Whether a nan, or else an infinity, in any operand is sure to spoil the result."""
    if rule in _PASS_ON or getattr(rule, "kind", None) in ("sum", "spread", "place", "unit"):
        return True
    is_smooth = rule._is_built_in and rule.partials and flat not in rule.partials
    return bool(is_nan and is_smooth and rule not in _MAY_DROP_NAN and rule.form is None)


def name_of(rule: Primitive) -> str:
    return "pow" if rule in FIXED_POWERS.values() else rule.name


def sure_to_spoil(structure: Structure, outputs: Sequence[int], is_nan: bool) -> Marks:
    """The slots from which a nan, or else an infinity, is sure to reach an output."""
    spoils = structure.by_rule(lambda rule: passes_on(rule, is_nan))
    return behind(structure, outputs, spoils.repeat(np.diff(structure.starts)))


def is_constant(structure: Structure) -> Marks:
    slots = np.arange(structure.size)
    return np.asarray(
        (slots >= structure.n_inputs + structure.n_live) & (slots < structure.first_step)
    )


def conditions_of(structure: Structure) -> Slots:
    """The comparisons that choose: in `where`, or as a factor c or 1 - c in its derivative."""
    counts, operands, first = np.diff(structure.starts), structure.operands, structure.first_step
    compares = structure.by_rule(lambda rule: bool(rule.symbol) and flat in rule.partials)
    chooses = structure.by_rule({ops.select, ops.chain, ops.multiply}.__contains__)
    negates = structure.by_rule(lambda rule: rule is ops.subtract)
    negates[negates] = operands[structure.starts[:-1][negates]] < first
    used = operands[(chooses | negates).repeat(counts) & (operands >= first)]
    return np.unique(used[compares[used - first]])


def slopes_of(rule: Primitive, operands: Any, out: Any) -> list[Any]:
    """Each partial, for arrays of operands."""
    columns = [Column(x) for x in (*operands, out)]
    known = [x for x in rule.partials if not isinstance(x, MissingPartial)]
    with np.errstate(all="ignore"):
        return [getattr(slope := partial(*columns), "numbers", slope) for partial in known]


def may_have_infinite_slope(rule: Primitive) -> bool:
    simple = {*_POLYNOMIAL, ops.step, ops.wins, ops.sin, ops.cos, ops.sigmoid}
    return rule is not FIXED_POWERS[2] and not simple.issuperset(rules_in_partials(rule))


class Survey:
    """What is worked out once for a tape with no variadic steps. `outputs` are those to explain."""

    def __init__(self, structure: Structure, outputs: Sequence[int], variables: Sequence[int]):
        self.structure, self.outputs, self._variables = structure, list(outputs), variables

    @cached_property
    def spoilers(self) -> tuple[Marks, Marks]:
        inf, nan = (sure_to_spoil(self.structure, self.outputs, x) for x in (False, True))
        return inf, nan

    @cached_property
    def conditions(self) -> Slots:
        return conditions_of(self.structure)

    @cached_property
    def steep(self) -> list[tuple[Primitive, Slots, Slots, Marks]]:
        """By rule, the steps whose slope may be infinite, their operands, and which matter."""
        structure, found = self.structure, []
        passes = ~is_constant(structure)[structure.operands]
        if self._variables:
            passes = Activity(structure, self._variables).passes
        for rule in filter(may_have_infinite_slope, structure.distinct_rules):
            steps = np.flatnonzero(structure.by_rule(lambda other, rule=rule: other is rule))  # type: ignore[misc]
            places = structure.starts[steps] + np.arange(len(rule.partials))[:, None]
            slots = steps + structure.first_step
            found.append((rule, slots, structure.operands[places], passes[places]))
        return found


class Inspection:
    def __init__(self, survey: Survey, numbers: Floats) -> None:
        self.survey, self.numbers = survey, numbers

    def choices(self) -> Any:
        """The answer of each comparison that chooses."""
        return self.numbers[self.survey.conditions] != 0.0

    def spoiled_value(self) -> str | None:
        """The operation at which an output stopped being finite, if one did."""
        numbers, (by_inf, by_nan) = self.numbers, self.survey.spoilers
        if np.isfinite(numbers[self.survey.outputs]).all():
            return None
        first = ((np.isinf(numbers) & by_inf) | (np.isnan(numbers) & by_nan)).argmax()
        return self._origin(int(first))

    def _origin(self, slot: int) -> str:
        structure, numbers = self.survey.structure, self.numbers.data
        while slot >= structure.first_step:
            operands = structure.operands_of(slot).tolist()
            if structure.rules[slot - structure.first_step] is ops.select:
                operands = [operands[1 if numbers[operands[0]] else 2]]
            if not (spoiled := [x for x in operands if not isfinite(numbers[x])]):
                return f"{self._describe(slot)} is {numbers[slot]}{self._zero_divisor(slot)}"
            slot = min(spoiled)
        return f"{'an input' if slot < structure.n_inputs else 'the leaf'} is {numbers[slot]}"

    def _zero_divisor(self, slot: int) -> str:
        """In a derivative that is spelled out as graph, the division is ours and not the user's."""
        structure = self.survey.structure
        divisor = structure.operands_of(slot)[-1]
        is_division = structure.rules[slot - structure.first_step] is ops.divide
        if is_division and divisor >= structure.first_step and not self.numbers[divisor]:
            if may_have_infinite_slope(structure.rules[divisor - structure.first_step]):
                return f", where the 0 is {self._describe(divisor)}"
        return ""

    def _describe(self, slot: int) -> str:
        structure = self.survey.structure
        name = name_of(structure.rules[slot - structure.first_step])
        return describe_operation(name, self.numbers[structure.operands_of(slot)].tolist())

    def poles(self, of_one_variable: bool = False) -> Any:
        """The slots, in order, whose operands are finite and whose slope is not."""
        found = [np.empty(0, np.int64)]
        for rule, slots, operands, passes in self.survey.steep:
            given, is_steep = self.numbers[operands], np.zeros(len(slots), bool)
            for slope, matters in zip(
                slopes_of(rule, given, self.numbers[slots]), passes, strict=False
            ):
                is_steep |= matters & ~np.isfinite(slope)
            is_steep &= passes.sum(axis=0) == 1 if of_one_variable else True
            found.append(slots[is_steep & np.isfinite(given).all(axis=0)])
        return np.sort(np.concatenate(found))

    def describe_pole(self, slot: int) -> str:
        structure = self.survey.structure
        if not isfinite(self.numbers[slot]):
            return f"{self._describe(slot)} is {self.numbers[slot]}"
        given = self.numbers[structure.operands_of(slot)][:, None]
        slopes = slopes_of(
            structure.rules[slot - structure.first_step], given, self.numbers[[slot]]
        )
        slope = next(x for x in np.hstack(slopes).tolist() if not isfinite(x))
        return f"the slope of {self._describe(slot)} is {slope}"
