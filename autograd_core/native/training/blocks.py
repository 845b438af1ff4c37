"""Step 3: gather weighted sums into matrices with their uses, and look-ups into tables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable

import numpy as np

from ... import ops
from ...tracing.tape import Slots, Structure
from .graph import Block, Lookup, Matrix
from .nodes import Steps, WeightedSums
from .ragged import Ragged

MISSING = -1  # in place of the slot of an output that the tape lacks
_FEWEST_ROWS = 4  # thinner matrices are joined, at the price of outputs that nothing reads

Row = dict[int, int]  # the node that applies one row of weights, by use


def find_blocks(sums: WeightedSums) -> list[Block]:
    """A block for each matrix, with all of its uses, even those that need one another."""
    uses = zip(sums.inputs.numbered().tolist(), sums.is_chain.tolist(), strict=True)
    blocks = []
    for rows in _join_thin(_used_together(sums.weights.numbered().tolist(), uses)):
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


def _join_thin(matrices: list[list[Row]]) -> list[list[Row]]:
    """Join thin matrices that share uses, so long as half of the outputs are wanted."""
    joined: list[list[Row]] = []
    host_of: dict[int, list[Row]] = {}  # by use
    for rows in matrices:
        if len(rows) >= _FEWEST_ROWS:
            joined.append(rows)
            continue
        host = next((host_of[use] for use in rows[0] if use in host_of), [])
        both = host + rows
        if host and 2 * sum(map(len, both)) >= len(both) * len(set().union(*both)):
            host += rows
        else:
            joined.append(host := rows)
        host_of |= dict.fromkeys(rows[0], host)
    return joined


def _tabulate(rows: list[Row]) -> Slots:
    """The nodes by use and row."""
    uses = sorted(set().union(*rows))
    return np.array([[row.get(use, MISSING) for row in rows] for use in uses], np.int64)
