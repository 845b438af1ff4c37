"""The calls of a plan while it is being made, over cells that have no addresses yet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from ....tape.structure import Slots, Structure
from ...codegen.machine import Target
from ...codegen.real import Real
from ...codegen.shuffles import sums_of_lanes
from ..common.context import Context, Kernel, add_to
from ..common.weights import WeightCells
from .tables import DUMP, FIRST_INPUT, ZERO, padded, sizes_and_table

NOWHERE = -1  # in place of a slot, to pad a table


@dataclass(frozen=True)
class Draft:
    """A call. `overwrites` pairs cells that it writes with cells whose memory they may reuse."""

    kernel: Kernel
    sizes: Sequence[int]
    cells: Slots
    overwrites: Sequence[tuple[Slots, Slots]]


class Schedule:
    def __init__(
        self, structure: Structure, size: int, trained: Slots, target: Target, tile: int
    ) -> None:
        self.target, self.lanes, self.tile = target, target.lanes, tile
        self.vectors = tile // target.lanes  # in a cell
        self.weights = WeightCells(structure, trained, target)
        self.regions: dict[object, int] = {}  # where each matrix and table starts in the weights
        self.drafts: list[Draft] = []
        self.undo: list[Callable[[], None]] = []  # each adds backward calls; run last to first
        self.n_cells = FIRST_INPUT
        self.reach = 0  # how far into the weights a kernel reads
        # By slot, with one more entry for NOWHERE.
        self.value = np.full(size + 1, NOWHERE)
        self.adjoint = np.full(size + 1, ZERO)
        self.is_active = np.zeros(size + 1, bool)
        self.is_leaf = np.zeros(size + 1, bool)
        self._owns_adjoint = np.zeros(size + 1, bool)

        leaves = slice(structure.n_inputs, structure.first_step)
        self.is_leaf[leaves] = True
        self.is_active[leaves] = self.weights.is_trained[: leaves.stop - leaves.start]
        self.value[: structure.n_inputs] = self.new(structure.n_inputs)
        self.value[NOWHERE] = ZERO

    def new(self, count: int) -> Slots:
        self.n_cells += count
        return np.arange(self.n_cells - count, self.n_cells)

    def call(
        self,
        kernel: Kernel,
        sizes: Sequence[int],
        cells: Slots,
        overwrites: Sequence[tuple[Slots, Slots]] = (),
    ) -> None:
        self.drafts.append(Draft(kernel, sizes, cells.ravel(), overwrites))

    def define(self, slots: Slots, is_active: object) -> Slots:
        self.value[slots] = cells = self.new(slots.size).reshape(slots.shape)
        self.is_active[slots] = is_active
        return cells

    def read(self, slots: Slots) -> Slots:
        """The cells of `slots`. A leaf gets one when it is first read."""
        if len(leaves := np.unique(slots[self.value[slots] == NOWHERE])):
            start = self.weights.region(leaves).offset
            cells = self.define(leaves, self.is_active[leaves])
            self.call(Broadcast(), (start, len(leaves)), cells)
            self.undo.append(lambda: self._collect(start, leaves))
        return self.value[slots]

    def _collect(self, start: int, leaves: Slots) -> None:
        if (adjoints := self.adjoint[leaves]).any():
            self.call(Collect(), (start, len(leaves)), padded(adjoints, self.lanes, ZERO))

    def receive(self, slots: Slots) -> Slots:
        """For a term of the adjoint of each of `slots` in turn, cells to add to and to store in.

        An adjoint's first term is added to ZERO, so no cell needs clearing.
        """
        where = np.flatnonzero(self.is_active[slots])
        receivers = slots.ravel()[where]
        distinct, firsts = np.unique(receivers, return_index=True)
        before, moving = self.adjoint[distinct], distinct[~self._owns_adjoint[distinct]]
        self.adjoint[moving], self._owns_adjoint[moving] = self.new(len(moving)), True
        pairs = np.tile([ZERO, DUMP], (slots.size, 1))
        pairs[where] = self.adjoint[receivers, None]
        pairs[where[firsts], 0] = before
        return pairs.reshape(*slots.shape, 2)


@dataclass(frozen=True)
class Broadcast:
    """Give adjacent weights a cell each. Sizes: the first weight, their number."""

    def emit(self, context: Context) -> None:
        (start, count), table = sizes_and_table(context, 2)
        with context.function.loop(count) as i:
            table[i].store((context.store + start + i).load(Real).broadcast(context.layout.tile))


@dataclass(frozen=True)
class Collect:
    """`Broadcast`'s backward pass: a weight's gradient is the sum over its cell."""

    def emit(self, context: Context) -> None:
        (start, count), table = sizes_and_table(context, 2)
        with context.function.loop(count, context.lanes) as first:
            cells = [(table + first).vectors(i) for i in range(context.lanes)]
            sums = sums_of_lanes([sum(rest, head) for head, *rest in cells])
            add_to(context.grads + start + first, sums)
