"""Rewrites each step that has many operands, such as `dot`, as steps with two."""

from __future__ import annotations

import numpy as np

from .. import ops
from .builder import Builder
from .lookups import without_lookups
from .structure import Slots, Structure


def without_variadics(structure: Structure) -> Structure:
    """The same computation with each dot, total and peak spelled out two operands at a time.

    Each is a fold, from left to right, over its terms. A dot's terms are its products, which come
    before the fold, and its bias. A peak has a `stop_gradient` after the fold.
    Look-ups become choices.
    """
    structure = without_lookups(structure)
    is_variadic = structure.by_rule(lambda rule: bool(rule.variadic))
    if not is_variadic.any():
        return structure
    is_dot = structure.by_rule(lambda rule: rule is ops.DOT)
    is_peak = structure.by_rule(lambda rule: rule is ops.PEAK)
    first, starts, counts = structure.first_step, structure.starts, np.diff(structure.starts)
    products = counts // 2 * is_dot
    folds = (counts - products - 1) * is_variadic
    sizes = products + folds + (is_peak | ~is_variadic)  # in new steps
    ends = sizes.cumsum()
    moved = np.concatenate([np.arange(first), first + ends - 1])
    for lone in np.flatnonzero(sizes == 0).tolist():  # a total of one term is that term
        moved[first + lone] = moved[structure.operands[starts[lone]]]
    old, begins = moved[structure.operands], ends - sizes

    rules = np.fromiter(structure.rules, object, len(counts)).repeat(sizes)
    new_counts = np.where(is_variadic, 2, counts).repeat(sizes)
    new_counts[ends[is_peak] - 1] = 1
    new_starts = np.concatenate([[0], new_counts.cumsum()])
    operands = np.empty(new_starts[-1], np.int64)

    step, i = _each(counts * ~is_variadic)
    operands[new_starts[begins[step]] + i] = old[starts[step] + i]

    step, i = _each(products)
    new, weight = begins[step] + i, starts[step] + i
    rules[new] = ops.multiply
    operands[new_starts[new]] = old[weight]
    operands[new_starts[new] + 1] = old[weight + products[step]]

    def term(step: Slots, i: Slots | int) -> Slots:
        given = old[starts[step] + products[step] + i]
        return np.asarray(np.where(i < products[step], first + begins[step] + i, given))

    step, i = _each(folds)
    new = begins[step] + products[step] + i
    rules[new] = np.array([ops.add, ops.maximum])[1 * is_peak[step]]
    operands[new_starts[new]] = np.where(i == 0, term(step, 0), first + new - 1)
    operands[new_starts[new] + 1] = term(step, i + 1)

    step = np.flatnonzero(is_peak)
    new = ends[step] - 1
    rules[new] = ops.stop_gradient
    operands[new_starts[new]] = np.where(folds[step] == 0, term(step, 0), first + new - 1)

    builder = Builder(*structure.leaves)
    builder.extend(rules.tolist(), new_counts, operands)
    return builder.structure(moved[list(structure.outputs)])


def _each(counts: Slots) -> tuple[Slots, Slots]:
    """`step` and `i`, for each `i` in `range(counts[step])`."""
    step = np.arange(len(counts)).repeat(counts)
    return step, np.arange(len(step)) - (counts.cumsum() - counts)[step]
