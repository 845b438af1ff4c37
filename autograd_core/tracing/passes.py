"""The passes over a tape that both compilers use. None of them knows about machine code.

Most take *steps*, as `Structure.steps()` gives them, so they serve a part of a tape as well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from .. import ops
from ..rule import Primitive, flat
from ..support.nonfinite import MissingPartial
from .flow import spread
from .scalar import Scalar
from .tape import FIXED_POWERS, Structure
from .variadics import without_variadics as without_variadics

Steps = Iterable[tuple[int, Primitive, Sequence[int]]]  # each a slot, its rule and its operands
KINK_SLOPES = (ops.step, ops.wins)  # each is at a tie where its operands, with a 0, are equal


def evaluate(steps: Steps, read: Callable[[int], Any]) -> dict[int, Any]:
    """Each step's result, on any kind of number. `read` gives the slots that no step fills."""
    results: dict[int, Any] = {}
    for slot, rule, operands in steps:
        results[slot] = rule(*[results[x] if x in results else read(x) for x in operands])
    return results


def dependents(steps: Steps, sources: Iterable[int]) -> set[int]:
    """The sources, and every slot whose value depends on one."""
    found = set(sources)
    for slot, _, operands in steps:
        if not found.isdisjoint(operands):
            found.add(slot)
    return found


@dataclass(frozen=True)
class Activity:
    """A slot is *active* if its slope with respect to some variable can be other than zero.

    That is less than depending on one: no gradient passes a comparison or `stop_gradient`.
    """

    positions: list[tuple[int, ...]]  # for each step in turn, where it passes a gradient
    passes_to: dict[int, Sequence[int]]  # for each active slot, the operands at those positions

    def __contains__(self, slot: int) -> bool:
        return slot in self.passes_to

    def sweep_order(self, target: int) -> list[int]:
        """The steps that an active target's gradient passes through, last first."""
        passes_to, seen, frontier = self.passes_to, {target}, [target]
        for slot in frontier:
            for operand in passes_to[slot]:
                if operand not in seen:
                    seen.add(operand)
                    frontier.append(operand)
        return sorted(filter(passes_to.__getitem__, frontier), reverse=True)

    def __str__(self) -> str:
        return "\n".join(
            f"%{slot} passes to {list(onward)}" if onward else f"%{slot} is a variable"
            for slot, onward in self.passes_to.items()
        )


def find_activity(steps: Steps, variables: Iterable[int]) -> Activity:
    passes_to: dict[int, Sequence[int]] = dict.fromkeys(variables, ())
    not_flat: dict[Primitive, tuple[int, ...]] = {}
    all_positions = []
    for slot, rule, operands in steps:
        if (positions := not_flat.get(rule)) is None:
            if rule.variadic:
                raise ValueError(f"activity needs {rule.name} spelled out: use without_variadics")
            positions = tuple(i for i, partial in enumerate(rule.partials) if partial is not flat)
            not_flat[rule] = positions
        onward = [operands[i] for i in positions if operands[i] in passes_to]
        if len(onward) < len(positions):
            positions = tuple([i for i in positions if operands[i] in passes_to])
        if onward:
            passes_to[slot] = onward
        all_positions.append(positions)
    return Activity(all_positions, passes_to)


class _Spy(Scalar):
    """A number that notes the rules applied to it."""

    runs_user_partials = False

    def __init__(self) -> None:
        self.seen: set[Primitive] = set()

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> _Spy:
        self.seen.add(rule)
        return self


@lru_cache(maxsize=256)
def rules_in_partials(rule: Primitive) -> frozenset[Primitive]:
    """The rules that `rule`'s partials are written with. A user's partial counts as one rule."""
    spy = _Spy()
    for partial in rule.partials:
        if not isinstance(partial, MissingPartial):
            partial(*[spy] * (len(rule.partials) + 1))
    return frozenset(spy.seen)


def jumps(rule: Primitive) -> bool:
    """Whether a rounding error in an operand can change the result, or its slope, completely.

    A rule that is flat everywhere can change only by jumps. One with such a rule in its partials
    has a kink, and so may one whose partials we cannot read.
    """

    def is_staircase(one: Primitive) -> bool:
        return set(one.partials) == {flat} and one is not ops.stop_gradient

    inner = rules_in_partials(rule)
    return is_staircase(rule) or any(is_staircase(x) or not x._is_built_in for x in inner)


def may_have_pole(rule: Primitive) -> bool:
    """Whether to look for an infinity here that a product of the chain rule could hide."""
    if rule._is_built_in:
        return rule in (ops.divide, ops.power)
    return rule not in [power for exponent, power in FIXED_POWERS.items() if exponent > 0]


def feeds_a_jump(structure: Structure) -> list[bool]:
    """For each step, whether a comparison, a step function or a kink depends on it."""
    return feeds(structure, set(filter(jumps, structure.distinct_rules)))


def feeds(structure: Structure, rules: set[Primitive]) -> list[bool]:
    """For each step, whether a step with one of these rules depends on it."""
    found = np.zeros(structure.size, bool)
    if not rules.isdisjoint(structure.distinct_rules):
        is_chosen = structure.by_rule(rules.__contains__).repeat(np.diff(structure.starts))
        found[structure.operands[is_chosen]] = True
        found = spread(found, structure.users[::-1], structure.operands[::-1])
    return list(found[structure.first_step :].tolist())
