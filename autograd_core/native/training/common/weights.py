"""Where each weight lives. It has one cell, unless it is needed in two arrangements."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....tape.structure import Slots, Structure
from ...codegen.machine import Target, round_up

PADDING = -1


@dataclass(frozen=True)
class Run:
    """Adjacent cells of a row. `adjoint` is 0 where no gradient is needed."""

    offset: int
    adjoint: int


class WeightCells:
    """Hands out the cells of the weights, for either layout."""

    def __init__(self, structure: Structure, trained: Slots, target: Target) -> None:
        self.structure, self.lanes, self.line, self.cells = structure, target.lanes, target.line, 0
        self.is_trained = np.zeros(structure.first_step + len(trained) + 1, dtype=bool)
        self.is_trained[trained] = True
        self.is_read_alone = np.zeros_like(self.is_trained)  # by anything but a matrix product
        self.cell_of = np.full(len(self.is_trained), PADDING)  # by leaf
        self.regions: dict[int, Slots] = {}  # first cell -> the leaf in each cell
        self._known_regions: dict[bytes, Run] = {}

    def region(self, slots: Slots) -> Run:
        """Cells of the weights for `slots`, a vector or matrix. Its `adjoint` is a mere flag."""
        leaves = self._padded(slots)
        if (key := leaves.tobytes()) not in self._known_regions:
            self._known_regions[key] = Run(self.cells, bool(self.is_trained[leaves].any()))
            self.regions[self.cells] = leaves
            self.cell_of[leaves] = self.cells + np.arange(len(leaves))
            self.cells += len(leaves)
        return self._known_regions[key]

    def has_region(self, slots: Slots) -> bool:
        return self._padded(slots).tobytes() in self._known_regions

    def _padded(self, slots: Slots) -> Slots:
        matrix = np.atleast_2d(slots)
        padded = np.full((len(matrix), round_up(matrix.shape[1], self.lanes)), PADDING)
        padded[:, : matrix.shape[1]] = np.maximum(matrix - self.structure.n_inputs, PADDING)
        return padded.ravel()

    def weight_cells(self, slots: Slots) -> Slots:
        """The cell of each of these leaves. Those that have none yet are put side by side."""
        leaves = slots - self.structure.n_inputs
        self.is_read_alone[leaves] = True
        if len(new := slots[self.cell_of[leaves] == PADDING]):
            self.region(new[np.sort(np.unique(new, return_index=True)[1])])
        return self.cell_of[leaves]

    def place_idle(self, trained: Slots) -> None:
        """Decay and momentum move a weight even if the tape never uses it, so it needs a cell."""
        if len(idle := trained[self.copies()[trained] == 0]):
            self.region(idle + self.structure.n_inputs)

    def homes(self) -> Slots:
        """One cell for each leaf. Any other cell of that leaf is a copy."""
        leaves, home_of = self.leaves(), np.zeros(len(self.is_trained), np.int64)
        home_of[leaves] = np.arange(len(leaves))
        return home_of

    def leaves(self) -> Slots:
        """The leaf in each cell of the weights."""
        return np.concatenate([np.empty(0, np.int64), *self.regions.values()])

    def copies(self) -> Slots:
        """How many cells each leaf has."""
        leaves = self.leaves()
        return np.bincount(leaves[leaves != PADDING], minlength=len(self.is_trained))
