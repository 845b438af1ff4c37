"""Step 5: order each group's members so that operands lie side by side, and join loops."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .... import ops
from ....tape.structure import Slots, Structure
from .graph import Block, Elementwise, Group, Matrix, Products, Reduction
from .nodes import SHORTEST_REDUCTION, is_leaf
from .ragged import Ragged

_LONGEST_RUN = 24  # steps in one loop; bounds the size of any one kernel


class Arranger:
    """Collects groups, each put in the order of the groups that it reads."""

    def __init__(self, structure: Structure, size: int) -> None:
        self.structure, self.size = structure, size
        self.groups: list[Group] = []
        self.places = np.arange(size)  # by slot, were all results laid end to end
        self.end = structure.first_step

    def new_slots(self, count: int) -> Slots:
        self.size += count
        if self.size > len(self.places):
            self.places = np.resize(self.places, 2 * self.size)
        return np.arange(self.size - count, self.size)

    def add(self, group: Group) -> None:
        if isinstance(group, Products) and len(group.slots) in (1, len(group.left)):
            return self._spell_products(group)
        if isinstance(group, Reduction):
            terms = Ragged(group.starts, group.terms)
            if self._is_short(group):
                return self._spell_total(group.terms.reshape(len(terms), -1).T, group.slots)
            order = np.argsort(self.places[group.terms[group.starts[:-1]]], kind="stable")
            terms = terms.take(order)
            group = Reduction(group.rule, terms.starts, terms.items, group.slots[order])
        elif isinstance(group, Elementwise) and len(group.slots) > 1:
            group = self._follow_operand(group)
        self.groups.append(group)
        self.places[group.slots.ravel()] = np.arange(self.end, self.end + group.slots.size)
        self.end += group.slots.size

    def line_up(self, block: Block) -> Block:
        """Reorder the columns of a matrix that no other block uses, if its inputs then adjoin."""
        places = self.places[block.inputs]
        order = np.argsort(places[0], kind="stable")
        if _count_adjoining(places[:, order]) <= _count_adjoining(places):
            return block
        matrix = Matrix(block.matrix.weights.take(order, axis=1), block.matrix.biases)
        return replace(block, matrix=matrix, inputs=block.inputs.take(order, axis=1))

    def _follow_operand(self, group: Elementwise) -> Elementwise:
        """Take the order of the operand with the most different slots. Leaves can be anywhere."""
        rows = group.operands[~is_leaf(self.structure, group.operands[:, 0])]
        if not len(rows):
            return group
        leader = max(rows, key=lambda row: len(set(row.tolist())))
        order = np.argsort(self.places[leader], kind="stable")
        return Elementwise(group.rule, group.operands.take(order, axis=1), group.slots[order])

    def _is_short(self, group: Reduction) -> bool:
        """Whether these are totals that a few elementwise additions would do."""
        lengths = np.diff(group.starts)
        if group.rule is not ops.TOTAL or lengths[0] >= SHORTEST_REDUCTION or np.ptp(lengths):
            return False
        leaves = is_leaf(self.structure, group.terms).reshape(len(lengths), -1)
        return bool((leaves == leaves[0]).all())

    def _spell_total(self, terms: Slots, slots: Slots) -> None:
        if len(terms) == 1:
            return self.add(Elementwise(ops.identity, terms, slots))
        so_far = terms[0]
        for count, term in enumerate(terms[1:], 2):
            result = slots if count == len(terms) else self.new_slots(len(slots))
            self.add(Elementwise(ops.add, np.stack([so_far, term]), result))
            so_far = result

    def _spell_products(self, group: Products) -> None:
        """One sum, or sums of one term: the products can then share a loop with their factors."""
        factors = np.stack([group.left, group.right])
        if len(group.slots) == len(group.left):
            return self.add(Elementwise(group.product, factors, group.slots))
        products = self.new_slots(len(group.left))
        self.add(Elementwise(group.product, factors, products))
        self.add(Reduction(ops.TOTAL, group.starts, products, group.slots))


def _count_adjoining(places: Slots) -> int:
    return int(np.count_nonzero(np.diff(places) == 1))


def find_runs(groups: Sequence[Group]) -> list[list[Group]]:
    """Join elementwise groups that line up lane for lane into runs, which share one loop."""
    runs: list[list[Group]] = []
    for group in groups:
        if runs and _can_join(runs[-1], group):
            runs[-1].append(group)
        else:
            runs.append([group])
    return runs


def _can_join(run: list[Group], group: Group) -> bool:
    if not (isinstance(run[0], Elementwise) and isinstance(group, Elementwise)):
        return False
    if len(run) == _LONGEST_RUN or len(run[0].slots) != len(group.slots):
        return False
    made = [member.slots.tolist() for member in run]
    inside = set().union(*made)
    return all(row in made or inside.isdisjoint(row) for row in group.operands.tolist())
