"""Step 1: read each sum as a flat list of terms, whether it was a `dot` or a tree of `+`."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .... import ops
from ....rule import Primitive
from ....tape.structure import Slots, Structure
from .ragged import Ragged

Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Terms:
    """Each sum is its products plus its other terms. Sums are numbered in the tape's order.

    A zero, such as `sum` starts with, is left out. That changes at most the sign of a zero result.
    """

    roots: Slots  # by sum: the slot of its result
    is_dot: Flags
    is_chain: Flags  # its products are `chain`, as in a graph that is itself a gradient
    is_listed: Flags  # it came from `dot`, `total` or `sum`, so its like may be of any length
    owners: Slots  # by product: its sum. A sum's products are adjacent
    left: Slots
    right: Slots
    others: Ragged
    part_of: Slots  # by slot: the sum that alone uses this step, or that it is the root of, or -1


def slots_with(structure: Structure, *rules: Primitive) -> Flags:
    """For each slot, whether it is a step with one of `rules`."""
    of_steps = structure.by_rule(rules.__contains__)
    return np.concatenate([np.zeros(structure.first_step, bool), of_steps])


def read_terms(structure: Structure) -> Terms:
    operands, users, first = structure.operands, structure.users, structure.first_step
    outputs = np.array(structure.outputs, np.int64)
    is_used_once = np.bincount(np.append(operands, outputs), minlength=structure.size) == 1
    is_addition, is_dot = slots_with(structure, ops.add, ops.TOTAL), slots_with(structure, ops.DOT)

    # An addition that only another addition uses is inside the same tree.
    is_added = is_addition[users]
    terms, adders = operands[is_added], users[is_added]
    is_inner = is_addition[terms] & is_used_once[terms]
    root_of = np.arange(structure.size)
    root_of[terms[is_inner]] = adders[is_inner]
    roots = np.flatnonzero((is_addition | is_dot) & (root_of == np.arange(structure.size)))
    while not np.array_equal(root_of, higher := root_of[root_of]):  # halves the way left to go
        root_of = higher
    part_of = np.full(structure.size, -1)
    part_of[roots] = np.arange(len(roots))
    part_of = part_of[root_of]
    terms, sums = terms[~is_inner], part_of[adders[~is_inner]]

    is_chained = slots_with(structure, ops.chain)[terms] & is_used_once[terms]
    is_chain = np.bincount(sums[is_chained], minlength=len(roots)) > 0
    is_multiplied = slots_with(structure, ops.multiply)[terms] & is_used_once[terms]
    is_product = np.where(is_chain[sums], is_chained, is_multiplied)
    part_of[terms[is_product]] = sums[is_product]
    lefts = structure.starts[terms[is_product] - first]  # where each left factor is in `operands`

    dots = np.flatnonzero(is_dot[roots])
    begins, ends = structure.starts[roots[dots] - first], structure.starts[roots[dots] - first + 1]
    counts = (ends - begins) // 2
    in_dots = np.arange(counts.sum()) + (begins + counts - counts.cumsum()).repeat(counts)

    owners = np.append(sums[is_product], dots.repeat(counts))
    order = np.argsort(owners, kind="stable")
    left = operands[np.append(lefts, in_dots)[order]]
    right = operands[np.append(lefts + 1, in_dots + counts.repeat(counts))[order]]

    others = np.append(terms[~is_product], operands[ends - 1])
    sums = np.append(sums[~is_product], dots)
    is_zero = others == structure.zero
    is_listed = is_dot[roots]
    is_listed[sums[is_zero]] = is_listed[part_of[slots_with(structure, ops.TOTAL)]] = True
    has_more = np.bincount(np.append(owners, sums[~is_zero]), minlength=len(roots)) > 0
    is_kept = ~(is_zero & has_more[sums])
    rest = Ragged.by_owner(sums[is_kept], others[is_kept], len(roots))
    return Terms(
        roots, is_dot[roots], is_chain, is_listed, owners[order], left, right, rest, part_of
    )
