"""Choosing the kernel calls for every group but a dense block, forward and backward."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from .... import ops
from ....rule import Primitive
from ....tape.activity import activity_of
from ....tape.structure import Slots
from ...codegen.lowering import is_quick
from ..common.context import KernelCall, lanes_for
from ..common.weights import Run
from ..structure.graph import Elementwise, Lookup, Products, Reduction
from .gather import Fill, Gather
from .kernels import IN_STORE, Accumulate, Distribute, Map, Reduce, Source, Take
from .placement import Placement, is_run

_PLAIN_EDGES = {(ops.subtract, 0), *product((ops.add, ops.multiply), (0, 1))}


def add_map(place: Placement, groups: Sequence[Elementwise], reads: Slots) -> None:
    """One vector loop for `groups`. It stores only the results that something else `reads`."""
    width = len(groups[0].slots)
    made = {group.slots.tobytes(): group.slots for group in groups}
    read = Counter(row.tobytes() for group in groups for row in group.operands)
    outside = {key: np.frombuffer(key, np.int64) for key in read if key not in made}
    order = _lane_order(place, list(outside.values()))
    operands = [_operand(place, slots[order]) for slots in outside.values()]
    number = {key: i for i, key in enumerate([*outside, *made])}
    steps = tuple(
        (i, group.rule, tuple(number[row.tobytes()] for row in group.operands))
        for i, group in enumerate(groups, len(outside))
    )
    outputs = {number[key]: x for key, x in made.items() if (reads[x] > read[key]).any()}
    slopes = [
        (output, i)
        for i, (_, run) in enumerate(operands)
        if run.adjoint and (activity := activity_of(steps, len(operands), i))
        for output in outputs
        if output in activity
    ]
    results = {
        i: place.define(slots[order], any(output == i for output, _ in slopes))
        for i, slots in outputs.items()
    }
    offsets = [run.offset for run in [*[run for _, run in operands], *results.values()]]
    in_row = {i: run for i, (source, run) in enumerate(operands) if source == "row"} | results
    recorded = []
    for output, i in slopes:
        factors = _factors_of_slope(steps, output, i)
        if factors == []:
            slope = None
        elif factors and len(factors) == 1 and factors[0] in in_row:
            slope = in_row[factors[0]]
        else:
            slope = place.allocate(width, active=False)
            recorded.append((output, i))
            offsets.append(slope.offset)
        source, run = operands[i]
        destination = run.offset if source in IN_STORE else run.adjoint
        arguments = (results[output].adjoint, destination, slope.offset if slope else 0)
        place.backward.append(KernelCall(Accumulate(width, source, bool(slope)), arguments))
    sources = tuple(source for source, _ in operands)
    place.forward.append(
        KernelCall(Map(width, sources, steps, tuple(results), tuple(recorded)), offsets)
    )
    place.cost += sum(3 if is_quick(rule) else 25 for _, rule, _ in steps) * -(
        -width // place.lanes
    )


def _factors_of_slope(
    steps: Sequence[tuple[int, Primitive, tuple[int, ...]]], output: int, operand: int
) -> list[int] | None:
    """The numbers whose product is this slope, if one path of sums and products leads there."""
    activity, factors = activity_of(steps, steps[0][0], operand), []
    while output != operand:
        step = output - steps[0][0]
        (_, rule, operands), (position, *others) = steps[step], activity.positions(output)
        if others or (rule, position) not in _PLAIN_EDGES:
            return None
        if rule is ops.multiply:
            factors.append(operands[1 - position])
        output = operands[position]
    return factors


def _lane_order(place: Placement, operands: list[Slots]) -> Slots:
    """A loop's members in the order in which an operand already lies, so that little is moved."""
    width = len(operands[0])
    places = [place.offset_of[slots] for slots in operands if not place.is_leaf(slots[:1]).any()]
    distinct = [offsets for offsets in places if len(np.unique(offsets)) == width]
    if not distinct or any(map(is_run, distinct)):
        return np.arange(width)
    return np.argsort(distinct[0])


def _operand(place: Placement, slots: Slots) -> tuple[Source, Run]:
    is_one = len(slots) > 1 and (slots == slots[0]).all()
    if place.is_leaf(slots[:1]).any():
        cells = place.weight_cells(slots)
        if is_one or is_run(cells):
            return "weight" if is_one else "weights", Run(int(cells[0]), place.is_active(slots))
    return ("one", place.side_by_side(slots[:1])) if is_one else ("row", place.side_by_side(slots))


def add_reduction(place: Placement, group: Reduction) -> None:
    count, lengths, is_total = len(group.slots), np.diff(group.starts), group.rule is ops.TOTAL
    result = place.define(group.slots, is_total and place.is_active(group.terms))
    if np.ptp(lengths) or not (source := place.found(group.terms)):
        _fill(place, result, count, -0.0 if is_total else -math.inf)
        owners = np.repeat(np.arange(count), lengths)
        place.gather("add" if is_total else "maximum", group.terms, result, owners)
        return
    terms = int(lengths[0])
    place.forward.append(
        KernelCall(Reduce(group.rule, count, terms), (source.offset, result.offset))
    )
    if result.adjoint:
        place.backward.append(
            KernelCall(Distribute(count, terms), (result.adjoint, source.adjoint))
        )
    place.cost += count * (5 + terms / place.lanes)


def add_products(place: Placement, group: Products) -> None:
    result = place.define(group.slots, place.is_active(group.reads))
    _fill(place, result, len(group.slots), -0.0)
    sums = np.repeat(group.slots, np.diff(group.starts))
    offset_of, adjoint_of = place.offset_of, place.adjoint_of
    kernel = Gather("add", zero_factors=group.product is ops.chain)
    place.add_terms(kernel, offset_of[sums], offset_of[group.left], offset_of[group.right])
    for factor, other in ((group.left, group.right), (group.right, group.left)):
        terms = np.stack([adjoint_of[factor], adjoint_of[sums], offset_of[other]])
        place.add_terms(Gather("add", backward=True), *terms[:, terms[0] != 0])


def _fill(place: Placement, run: Run, width: int, number: float) -> None:
    kernel = Fill(number, lanes_for(width, place.lanes))
    place.forward.append(KernelCall(kernel, (run.offset, run.offset + width)))


def add_lookup(place: Placement, group: Lookup) -> None:
    positions, (height, width) = place.side_by_side(group.positions), group.table.shape
    if in_store := bool(place.is_leaf(group.table).all()):
        table = place.region(group.table)
        place.is_read_alone[group.table - place.structure.n_inputs] = True
    else:
        table = place.side_by_side(group.table.ravel())
    result = place.define(group.slots.ravel(), bool(table.adjoint))
    shape = (len(group.slots), height, width, in_store)
    place.forward.append(
        KernelCall(Take(*shape, False), (positions.offset, table.offset, result.offset))
    )
    if result.adjoint:
        offsets = (positions.offset, table.offset if in_store else table.adjoint, result.adjoint)
        place.backward.append(KernelCall(Take(*shape, True), offsets))
    place.cost += len(group.slots) * (5 + width / place.lanes)
