"""What reaches what on a whole tape, which may have millions of steps."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from ..rule import Primitive, flat
from .tape import Slots, Structure

Marks = NDArray[np.bool_]
_ALWAYS_SEARCHED = 20  # steps


def spread(marks: Marks, sources: Slots, targets: Slots) -> Marks:
    """Go through the edges in order, and mark the target of each whose source is marked."""
    found = marks.tolist()
    # `compress` reads each mark only when it gets there, and so sees those made on the way.
    for target in compress(targets.data, map(found.__getitem__, sources.data)):
        found[target] = True
    return np.frombuffer(bytearray(found), bool)


class TapeActivity:
    """`find_activity(structure.steps(), variables)`, in arrays: it makes no object for a step."""

    def __init__(self, structure: Structure, variables: Iterable[int]) -> None:
        users, operands, counts = structure.users, structure.operands, np.diff(structure.starts)
        widest = int(counts.max(initial=1))
        can_pass = structure.by_rule(lambda rule: _not_flat(rule, widest))
        passes = can_pass[np.arange(widest) < counts[:, None]]
        is_active = np.zeros(structure.size, bool)
        is_active[list(variables)] = True
        self.is_active = spread(is_active, operands[passes], users[passes])
        self.passes: Marks = passes & self.is_active[operands]  # for each of `structure.operands`
        self._users, self._onward = users[self.passes], operands[self.passes]
        edges = np.bincount(self._users, minlength=structure.size)
        self._onward_starts = np.concatenate([[0], edges.cumsum()])

    def __contains__(self, slot: int) -> bool:
        return bool(self.is_active[slot])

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
                marks, before = np.arange(len(self.is_active)) == target, starts[target + 1]
                edges = self._users[:before][::-1], self._onward[:before][::-1]
                return np.flatnonzero(spread(marks, *edges))
            for operand in onward[starts[slot] : starts[slot + 1]]:
                if operand not in seen:
                    seen.add(operand)
                    frontier.append(operand)
        return np.sort(frontier)


def _not_flat(rule: Primitive, width: int) -> list[bool]:
    if rule.variadic:
        raise ValueError(f"activity needs {rule.name} spelled out: use without_variadics")
    return [*[x is not flat for x in rule.partials], *[False] * width][:width]
