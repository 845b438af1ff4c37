"""Totals, peaks and sums of products, of any lengths.

Gathered by the adjoint that they go to, the terms of the backward pass are such sums too.
"""

from __future__ import annotations

from dataclasses import dataclass
from itertools import chain

import numpy as np

from .... import ops
from ....rule import Primitive
from ....tape.structure import Slots
from ...codegen.real import Real
from ...codegen.registers import Int
from ...codegen.shuffles import joined
from ..common.context import Context
from ..structure.graph import Products, Reduction
from .schedule import Schedule
from .tables import DUMP, ZERO, padded, side_by_side, sizes_and_table

_VECTORS_AT_ONCE = 4  # each sum waits on itself


@dataclass(frozen=True)
class ReduceAcross:
    """Sums or peaks of one length, `together` at a time. Sizes: how many such teams, the length.

    A team's table has each one's cells to start from and to store in, and then their terms in turn.
    """

    rule: Primitive  # add or maximum; or multiply or chain, for terms of two factors
    together: int
    backward: bool = False

    def emit(self, context: Context) -> None:
        function, factors = context.function, 1 if self.rule in (ops.add, ops.maximum) else 2
        (count, length), table = sizes_and_table(context, 2)
        rule = ops.chain if factors == 2 and self.backward and context.strong_zeros else self.rule
        per_term = factors * self.together

        def step(so_far: Real, a: Real, b: Real | None = None) -> Real:
            if b is None:
                return so_far.like(rule(so_far, a))
            return a.fma(b, so_far) if rule is ops.multiply else so_far.like(so_far + rule(a, b))

        with function.loop(count) as index:
            team = table + index * (length * per_term + 2 * self.together)

            def add_terms(term: Int, sums: list[Real]) -> list[Real]:
                terms = team + 2 * self.together + term * per_term
                cells = [terms.vectors(i) for i in range(per_term)]
                sides = [chain(*cells[j::factors]) for j in range(factors)]
                return list(map(step, sums, *sides))

            # Not as one long vector, which LLVM would carry number by number if it were 12 long.
            initial = [x for i in range(self.together) for x in team.vectors(2 * i)]
            sums, size = function.fold(length, initial, add_terms), len(initial) // self.together
            for i in range(self.together):
                team[2 * i + 1].store(joined(sums[i * size : (i + 1) * size]))


def add_folds(
    schedule: Schedule,
    rule: Primitive,
    ends: Slots,
    starts: Slots,
    lengths: Slots,
    terms: Slots,
    backward: bool = False,
) -> None:
    """`ends` has two cells for each sum, to start from and to store in; `terms` has the factors."""
    together = -(-_VECTORS_AT_ONCE // schedule.vectors)
    for length in np.unique(lengths).tolist():
        chosen = np.flatnonzero(lengths == length)
        cells = padded(terms[starts[chosen, None] + np.arange(length)], together, ZERO)
        count = len(cells) // together
        heads = padded(ends[chosen], together, DUMP).reshape(count, -1)
        teams = cells.reshape(count, together, length, terms.shape[1]).swapaxes(1, 2)
        schedule.call(
            ReduceAcross(rule, together, backward), (count, length), side_by_side(heads, teams)
        )


def copy_cells(schedule: Schedule, pairs: Slots) -> None:
    """Copy the first of each pair to the second, as a sum with no terms."""
    none = np.zeros(len(pairs), np.int64)
    add_folds(schedule, ops.add, pairs, none, none, none[:, None])


def add_reduction(schedule: Schedule, group: Reduction) -> None:
    terms, starts, lengths = schedule.read(group.terms), group.starts[:-1], np.diff(group.starts)
    is_total = group.rule is ops.TOTAL
    is_active = np.logical_or.reduceat(schedule.is_active[group.terms], starts) & is_total
    ends = np.stack([terms[starts], schedule.define(group.slots, is_active)], axis=1)
    rule = ops.add if is_total else ops.maximum
    add_folds(schedule, rule, ends, starts + 1, lengths - 1, terms[:, None])
    schedule.undo.append(
        lambda: pass_back(schedule, group.terms, schedule.adjoint[group.slots].repeat(lengths))
    )


def add_products(schedule: Schedule, group: Products) -> None:
    factors = np.stack([group.left, group.right], axis=1)
    cells, starts, lengths = schedule.read(factors), group.starts[:-1], np.diff(group.starts)
    is_active = np.logical_or.reduceat(schedule.is_active[factors].any(axis=1), starts)
    results = schedule.define(group.slots, is_active)
    ends = np.stack([np.full_like(results, ZERO), results], axis=1)
    add_folds(schedule, group.product, ends, starts, lengths, cells)

    def backward() -> None:
        upstream = schedule.adjoint[group.slots].repeat(2 * lengths)
        terms = np.stack([upstream, cells[:, ::-1].ravel()], axis=1)
        _gather(schedule, group.product, factors.ravel(), terms)

    schedule.undo.append(backward)


def pass_back(schedule: Schedule, slots: Slots, upstream: Slots) -> None:
    """Add `upstream` to the adjoints of `slots`. One that has no other term shares the cell."""
    _, which, counts = np.unique(slots, return_inverse=True, return_counts=True)
    shares = (counts[which] == 1) & (schedule.adjoint[slots] == ZERO) & schedule.is_active[slots]
    schedule.adjoint[slots[shares]] = upstream[shares]
    _gather(schedule, ops.add, slots[~shares], upstream[~shares, None])


def _gather(schedule: Schedule, rule: Primitive, slots: Slots, terms: Slots) -> None:
    """Add each of `terms`, whose first factor is an adjoint, to the adjoint of its slot."""
    order = np.flatnonzero(schedule.is_active[slots] & (terms[:, 0] != ZERO))
    if len(order):
        order = order[np.argsort(slots[order], kind="stable")]
        receivers, starts, lengths = np.unique(slots[order], return_index=True, return_counts=True)
        ends = schedule.receive(receivers)
        add_folds(schedule, rule, ends, starts, lengths, terms[order], rule is not ops.add)
