"""Step 3: gather weighted sums into matrices with their uses, and look-ups into tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

import numpy as np

from .... import ops
from ....tape.structure import Slots, Structure
from .graph import Block, Lookup, Matrix
from .nodes import Steps, WeightedSums
from .ragged import Ragged

MISSING = -1  # in place of the slot of an output that the tape lacks
_FEWEST_ROWS = 4  # in a matrix that is not thin
_WIDEST_GAP = 2  # in sums, between rows of one layer: a cell may take two matrices in turn

Row = dict[int, int]  # the node that applies one row of weights, by use


def find_blocks(sums: WeightedSums) -> list[Block]:
    """A block for each matrix, with all of its uses, even those that need one another."""
    uses = zip(sums.inputs.numbered().tolist(), sums.is_chain.tolist(), strict=True)
    blocks = []
    for rows in _join(_used_together(sums.weights.numbered().tolist(), uses)):
        nodes = _tabulate(rows)
        of_row, of_use = nodes.max(axis=0), nodes.max(axis=1)
        matrix = Matrix(sums.weights.table(of_row), sums.biases[of_row])
        product = ops.chain if sums.is_chain[of_use[0]] else ops.multiply
        slots = np.where(nodes == MISSING, MISSING, sums.slots[nodes])
        blocks.append(Block(matrix, product, sums.inputs.table(of_use), slots))
    return blocks


def find_lookups(structure: Structure, steps: Steps, takes: Slots) -> list[Lookup]:
    """A look-up for each table. `takes` are the `TAKE`s among `steps`, in the tape's order."""
    operands, slots = steps.operands.take(takes), steps.slots[takes]
    firsts = operands.starts[:-1]
    positions = operands.items[firsts]
    columns = Ragged.of_lengths(operands.lengths - 1, np.delete(operands.items, firsts))
    newest = np.maximum.reduceat(columns.items, columns.starts[:-1])
    # A column that is computed may need an earlier look-up, and then cannot join its table.
    eras, era = [], 0
    for slot, entry in zip(slots.tolist(), newest.tolist(), strict=True):
        era = slot if entry >= era else era
        eras.append(era if entry >= structure.first_step else 0)
    uses = zip(positions.tolist(), columns.lengths.tolist(), eras, strict=True)
    return [
        Lookup(
            np.ascontiguousarray(columns.table(nodes[0]).T), positions[nodes[:, 0]], slots[nodes]
        )
        for nodes in map(_tabulate, _used_together(columns.numbered().tolist(), uses))
    ]


def _used_together(rows: Iterable[int], uses: Iterable[Hashable]) -> list[list[Row]]:
    """Given each node's row and use, the sets of rows that have the very same uses.

    So a state that feeds both the next step and the output still has two matrices, and so has a
    matrix of which a slice is used elsewhere.
    """
    numbers: dict[Hashable, int] = {}
    nodes_of: dict[int, Row] = defaultdict(dict)
    repeats: dict[tuple[int, int], int] = defaultdict(int)
    for node, (row, use) in enumerate(zip(rows, uses, strict=True)):
        number = numbers.setdefault(use, len(numbers))
        if number in nodes_of[row]:  # the same sum again is another use
            repeats[row, number] += 1
            number = numbers.setdefault((use, repeats[row, number]), len(numbers))
        nodes_of[row][number] = node
    together = defaultdict(list)
    for nodes in nodes_of.values():
        together[frozenset(nodes)].append(nodes)
    return list(together.values())


@dataclass
class _Joined:
    rows: list[Row]
    uses: set[int]
    is_thin: bool  # it began so

    def suits(self, rows: list[Row]) -> bool:
        uses = rows[0].keys()
        if self.is_thin and len(rows) < _FEWEST_ROWS:
            wanted = sum(map(len, self.rows + rows))
            return 2 * wanted >= (len(self.rows) + len(rows)) * len(self.uses | uses)
        if 4 * len(uses) < 3 * len(self.uses) or not uses <= self.uses:
            return False
        use = min(uses)  # the sums of one layer are made together
        ours, theirs = [row[use] for row in self.rows if use in row], [row[use] for row in rows]
        return max(min(ours) - max(theirs), min(theirs) - max(ours)) <= _WIDEST_GAP


def _join(parts: list[list[Row]]) -> list[list[Row]]:
    """Mend the matrices that dead code has split, at the price of outputs that nothing reads.

    A part joins the rest of its layer if it lacks only a few uses. Thin parts are too slow alone,
    so they join as long as half of the outputs are wanted.
    """
    matrices: list[_Joined] = []
    with_use: dict[int, list[_Joined]] = defaultdict(list)
    for rows in sorted(parts, key=lambda rows: -len(rows[0])):
        hosts = next((with_use[use] for use in rows[0] if use in with_use), [])
        host = next((x for x in hosts if x.suits(rows)), None)
        if host is None:
            matrices.append(host := _Joined([], set(), len(rows) < _FEWEST_ROWS))
        for use in rows[0].keys() - host.uses:
            with_use[use].append(host)
        host.rows += rows
        host.uses.update(rows[0])
    return [sorted(matrix.rows, key=lambda row: min(row.values())) for matrix in matrices]


def _tabulate(rows: list[Row]) -> Slots:
    """The nodes by use and row."""
    uses = sorted(set().union(*rows))
    return np.array([[row.get(use, MISSING) for row in rows] for use in uses], np.int64)
