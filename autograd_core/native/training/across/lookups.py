"""Look-ups: each sample takes its own row of a table, and only that row gets its gradient."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....tape.structure import Slots
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from ...codegen.shuffles import transposed
from ..common.context import Context, add_to
from ..structure.graph import Lookup
from .ragged import copy_cells
from .schedule import Schedule
from .tables import DUMP, ZERO, padded, side_by_side, sizes_and_table


def _row_number(position: Pointer, rows: Int) -> Int:
    """In bounds whatever the position holds: a failed check is reported only afterwards."""
    number = position.load(Real)
    last = (rows - 1).cast("sitofp", type(number))
    above: Real = (number > 0.0).choose(number, 0.0)
    within: Real = (above < last).choose(above, last)
    return within.cast("fptosi", Int)


@dataclass(frozen=True)
class TakeWeights:
    """Sizes: the first weight, the rows, their width, the uses. A use has a position and a row."""

    backward: bool

    def emit(self, context: Context) -> None:
        function, lanes = context.function, context.lanes
        (start, rows, width, count), table = sizes_and_table(context, 4)
        weights = (context.grads if self.backward else context.store) + start
        with function.loop(count) as index, function.loop(context.layout.tile, lanes) as sample:
            use = table + index * (1 + width)
            taken = [weights + _row_number(use[0] + sample + i, rows) * width for i in range(lanes)]
            with function.loop(width, lanes) as column:
                cells = [(use + column)[1 + i] + sample for i in range(lanes)]
                pieces = [row + column for row in taken]
                sources, targets = (cells, pieces) if self.backward else (pieces, cells)
                turned = transposed([source.load(Real, lanes) for source in sources])
                for target, vector in zip(targets, turned, strict=True):
                    (add_to if self.backward else Pointer.store)(target, vector)


@dataclass(frozen=True)
class TakeCells:
    """The same for a table that is computed. Sizes: the rows, their width, the uses.

    The cells of that table come first.
    """

    backward: bool

    def emit(self, context: Context) -> None:
        function = context.function
        (rows, width, count), table = sizes_and_table(context, 3)
        with function.loop(count) as index, function.loop(context.layout.tile) as sample:
            use = table + rows * width + index * (1 + width)
            taken = table + _row_number(use[0] + sample, rows) * width
            with function.loop(width) as column:
                entry, result = taken[column] + sample, use[1 + column] + sample
                if self.backward:
                    add_to(entry, result.load(Real))
                else:
                    result.store(entry.load(Real))


def add_lookup(schedule: Schedule, group: Lookup) -> None:
    positions = schedule.read(group.positions)
    results = schedule.define(group.slots, schedule.is_active[group.table].any(axis=0))
    add = _take_weights if schedule.is_leaf[group.table].all() else _take_cells
    add(schedule, group, positions, results)


def _take_weights(schedule: Schedule, group: Lookup, positions: Slots, results: Slots) -> None:
    (rows, width), lanes = group.table.shape, schedule.lanes
    if (key := (rows, group.table.tobytes())) not in schedule.regions:
        schedule.regions[key] = schedule.weights.region(group.table).offset
    sizes = (schedule.regions[key], rows, round_up(width, lanes), len(positions))
    table = side_by_side(positions, padded(results, lanes, DUMP, axis=1))
    schedule.call(TakeWeights(backward=False), sizes, table)

    def backward() -> None:
        if (adjoints := schedule.adjoint[group.slots]).any():
            table = side_by_side(positions, padded(adjoints, lanes, ZERO, axis=1))
            schedule.call(TakeWeights(backward=True), sizes, table)

    schedule.undo.append(backward)


def _take_cells(schedule: Schedule, group: Lookup, positions: Slots, results: Slots) -> None:
    sizes = (*group.table.shape, len(positions))
    table = np.append(schedule.read(group.table), side_by_side(positions, results))
    schedule.call(TakeCells(backward=False), sizes, table)

    def backward() -> None:
        if (adjoints := schedule.adjoint[group.slots]).any():
            # Any entry may be added to, so each needs an adjoint of its own beforehand.
            copy_cells(schedule, schedule.receive(np.unique(group.table)))
            entries = schedule.receive(group.table)[..., 1]
            table = np.append(entries, side_by_side(positions, adjoints))
            schedule.call(TakeCells(backward=True), sizes, table)

    schedule.undo.append(backward)
