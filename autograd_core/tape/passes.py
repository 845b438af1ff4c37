"""Runs a tape's steps on any kind of number, and asks which steps feed which.

Most take *steps*, as `Structure.steps()` gives them, so they serve a part of a tape as well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from ..rule import Primitive
from .flow import behind
from .rules import jumps
from .structure import Structure
from .variadics import without_variadics as without_variadics

Steps = Iterable[tuple[int, Primitive, Sequence[int]]]  # each a slot, its rule and its operands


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


def feeds_a_jump(structure: Structure) -> list[bool]:
    """For each step, whether a comparison, a step function or a kink depends on it."""
    return feeds(structure, set(filter(jumps, structure.distinct_rules)))


def feeds(structure: Structure, rules: set[Primitive]) -> list[bool]:
    """For each step, whether a step with one of these rules depends on it."""
    if rules.isdisjoint(structure.distinct_rules):
        return [False] * len(structure.rules)
    is_chosen = structure.by_rule(rules.__contains__).repeat(np.diff(structure.starts))
    return list(behind(structure, structure.operands[is_chosen])[structure.first_step :].tolist())
