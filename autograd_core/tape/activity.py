"""Where a gradient passes. Every sweep, in every back end, asks here.

A slot is *active* if its slope for some variable can be other than zero. That is less than
depending on a variable, since no gradient passes a comparison or `stop_gradient`.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from .. import ops
from ..rule import Primitive, flat
from .builder import Builder
from .flow import spread
from .structure import Marks, Slots, Structure

_ALWAYS_SEARCHED = 20  # steps


def passes_gradient(rule: Primitive, position: int) -> bool:
    if rule.variadic:
        return rule is not ops.PEAK and (rule is not ops.TAKE or position > 0)
    return position < len(rule.partials) and rule.partials[position] is not flat


def passing_edges(structure: Structure) -> Marks:
    """The same question for each of `structure.operands`."""
    widest = max([2, *[len(rule.partials) for rule in structure.distinct_rules]])
    table = structure.by_rule(lambda rule: [passes_gradient(rule, i) for i in range(widest)])
    # A variadic rule's operands are all alike after the first.
    places = widest * (structure.users - structure.first_step)
    return table.ravel()[places + np.minimum(structure.positions, widest - 1)]


class Activity:
    def __init__(self, structure: Structure, variables: Iterable[int]) -> None:
        users, operands, passes = structure.users, structure.operands, passing_edges(structure)
        is_active = structure.marks(variables)
        self.is_active = spread(is_active, operands[passes], users[passes])
        self.passes: Marks = passes & self.is_active[operands]  # for each of `structure.operands`
        self._structure, self._users = structure, users[self.passes]
        self._onward = operands[self.passes]
        edges = np.bincount(self._users, minlength=structure.size)
        self._onward_starts = np.concatenate([[0], edges.cumsum()])

    def __contains__(self, slot: int) -> bool:
        return bool(self.is_active[slot])

    def positions(self, slot: int) -> list[int]:
        """Those of the step's operands to which it passes a gradient."""
        starts, step = self._structure.starts.data, slot - self._structure.first_step
        return [i for i, x in enumerate(self.passes.data[starts[step] : starts[step + 1]]) if x]

    def sweep_order(self, target: int) -> Slots:
        """The steps that an active target's gradient passes through, last first."""
        order = self._behind(target)[::-1]
        return order.compress(self._onward_starts[order] < self._onward_starts[order + 1])

    def _behind(self, target: int) -> Slots:
        """A search serves an entry of a sparse Jacobian. For a loss, one pass is quicker."""
        starts, onward = self._onward_starts.data, self._onward.data
        seen, frontier, most = {target}, [target], _ALWAYS_SEARCHED + len(self.is_active) // 16
        for slot in frontier:  # grows as it goes
            if len(frontier) > most:
                before = starts[target + 1]
                edges = self._users[:before][::-1], self._onward[:before][::-1]
                return np.flatnonzero(spread(self._structure.marks([target]), *edges))
            for operand in onward[starts[slot] : starts[slot + 1]]:
                if operand not in seen:
                    seen.add(operand)
                    frontier.append(operand)
        return np.sort(frontier)


@lru_cache(maxsize=256)
def activity_of(
    steps: Sequence[tuple[int, Primitive, Sequence[int]]], n_leaves: int, *variables: int
) -> Activity:
    """For a few steps that are held in a tuple, such as a kernel's."""
    builder = Builder(n_leaves)
    for _, rule, operands in steps:
        builder.add(rule, *operands)
    return Activity(builder.structure(), variables)
