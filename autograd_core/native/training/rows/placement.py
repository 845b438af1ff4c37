"""Where each number lives in a sample's row."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ....tape.structure import Slots, Structure
from ...codegen.machine import Target, round_up
from ..common.context import KernelCall, lanes_for
from ..common.weights import Run, WeightCells
from .gather import Gather, gather_calls


@dataclass(frozen=True)
class Rows:
    """Evenly spaced runs, one for each use of a matrix."""

    offset: int
    adjoint: int
    pitch: int
    adjoint_pitch: int


class Placement(WeightCells):
    """Hands out cells, and collects the calls that fill them."""

    def __init__(self, structure: Structure, n_slots: int, trained: Slots, target: Target) -> None:
        super().__init__(structure, trained, target)
        self.row_size = self.adjoints = 0
        self.cost = 4.0 + structure.n_inputs / self.lanes  # rough cycles for a forward pass
        self.offset_of = np.zeros(n_slots, np.int64)
        self.adjoint_of = np.zeros(n_slots, np.int64)
        self.forward: list[KernelCall] = []
        self.backward: list[KernelCall] = []  # to be run last to first

    def allocate(self, width: int, active: bool, lanes: int | None = None) -> Run:
        lanes = lanes or lanes_for(width, self.lanes)
        offset = round_up(self.row_size, lanes)
        self.row_size = offset + round_up(width, lanes)
        if active:
            self.adjoints = round_up(self.adjoints + width, lanes)
        return Run(offset, -self.adjoints if active else 0)

    def define(self, slots: Slots, active: bool, lanes: int | None = None) -> Run:
        run = self.allocate(len(slots), active, lanes)
        self._assign(slots, run, np.arange(len(slots)))
        return run

    def define_rows(self, slots: Slots, active: bool, lanes: int) -> Rows:
        """Cells for a table of slots, with each of its rows padded to a multiple of `lanes`."""
        rows, cells = self._allocate_rows(slots, active, lanes)
        self._assign(slots, rows, cells)
        return rows

    def _allocate_rows(self, slots: Slots, active: bool, lanes: int) -> tuple[Rows, Slots]:
        (count, width), pitch = slots.shape, round_up(slots.shape[1], lanes)
        run = self.allocate(count * pitch, active)
        cells = pitch * np.arange(count)[:, None] + np.arange(width)
        return Rows(run.offset, run.adjoint, pitch, pitch), cells

    def _assign(self, slots: Slots, first: Run | Rows, cells: Slots) -> None:
        self.offset_of[slots] = first.offset + cells
        self.adjoint_of[slots] = first.adjoint and first.adjoint + cells

    def is_leaf(self, slots: Slots) -> NDArray[np.bool_]:
        return (slots >= self.structure.n_inputs) & (slots < self.structure.first_step)

    def is_active(self, slots: Slots) -> bool:
        """Whether any of `slots` needs a gradient."""
        leaves = slots[self.is_leaf(slots)] - self.structure.n_inputs
        return bool(self.adjoint_of[slots].any() or self.is_trained[leaves].any())

    def found(self, slots: Slots) -> Run | None:
        """The run of the row that holds `slots`, if there is one."""
        offsets, adjoints = self.offset_of[slots], self.adjoint_of[slots]
        if self.is_leaf(slots).any() or not is_run(offsets):
            return None
        if adjoints.any() and not (adjoints.all() and is_run(adjoints)):
            return None
        return Run(int(offsets[0]), int(adjoints[0]))

    def side_by_side(self, slots: Slots) -> Run:
        """A run of the row that holds `slots`: the place where they are, or else a copy."""
        if run := self.found(slots):
            return run
        copy = self.allocate(len(slots), self.is_active(slots))
        self.gather("copy", slots, copy, np.arange(len(slots)))
        return copy

    def evenly_spaced(self, slots: Slots) -> Rows:
        """Runs that hold the rows of a table of slots: where they are, or else copies."""
        if len(slots) == 1:
            run = self.side_by_side(slots[0])
            return Rows(run.offset, run.adjoint, 0, 0)
        offsets, adjoints = self.offset_of[slots], self.adjoint_of[slots]
        pitch, adjoint_pitch = (int(x[1, 0] - x[0, 0]) for x in (offsets, adjoints))
        fits = pitch > 0 and not self.is_leaf(slots).any() and _is_grid(offsets)
        if adjoints.any():  # whole vectors are added to these, which must not overlap
            is_apart = abs(adjoint_pitch) >= round_up(slots.shape[1], self.lanes)
            fits = fits and is_apart and bool(adjoints.all()) and _is_grid(adjoints)
        if fits:
            return Rows(int(offsets[0, 0]), int(adjoints[0, 0]), pitch, adjoint_pitch)
        active = self.is_active(slots)
        copy, cells = self._allocate_rows(slots, active, self.lanes if active else 1)
        self.gather("copy", slots.ravel(), copy, cells.ravel())
        return copy

    def gather(
        self, action: Literal["copy", "add", "maximum"], slots: Slots, to: Run | Rows, cells: Slots
    ) -> None:
        """Bring each of `slots` to its cell, counting from `to`, and its gradient back."""
        is_leaf = self.is_leaf(slots)
        weights, inside = self.weight_cells(slots[is_leaf]), slots[~is_leaf]
        self.add_terms(Gather(action, "store"), to.offset + cells[is_leaf], weights)
        self.add_terms(Gather(action), to.offset + cells[~is_leaf], self.offset_of[inside])
        if to.adjoint:
            trained = self.is_trained[slots[is_leaf] - self.structure.n_inputs]
            kernel = Gather("add", destination="grads", backward=True)
            self.add_terms(kernel, weights[trained], to.adjoint + cells[is_leaf][trained])
            active = (adjoints := self.adjoint_of[inside]) != 0
            kernel = Gather("add", backward=True)
            self.add_terms(kernel, adjoints[active], to.adjoint + cells[~is_leaf][active])

    def add_terms(self, kernel: Gather, destinations: Slots, *factors: Slots) -> None:
        if len(destinations):
            calls = gather_calls(kernel, np.stack([destinations, *factors]), self.lanes)
            (self.backward if kernel.backward else self.forward).extend(calls)
            self.cost += 0 if kernel.backward else sum(len(call.arguments) for call in calls)


def is_run(cells: Slots) -> bool:
    return bool((np.diff(cells) == 1).all())


def _is_grid(cells: Slots) -> bool:
    return is_run(cells) and not np.diff(cells[:, 0], 2).any()
