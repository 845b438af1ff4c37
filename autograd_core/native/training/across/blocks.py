"""A matrix applied to many vectors of cells: its three products, with their sums in registers.

A bias is a weight whose input is ONE.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product

import numpy as np

from .... import ops
from ....tape.structure import Slots
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int
from ...codegen.shuffles import joined, sums_of_lanes
from ..common.context import Context, add_to
from ..structure.graph import NO_BIAS, Block, Matrix
from .schedule import NOWHERE, Schedule
from .tables import DUMP, ONE, ZERO, padded, side_by_side, sizes_and_table

_LATENCY = 4.5  # cycles from one multiply-add to the next of the same sum
_MOST_ROWS = 12
_MOST_OUTER_ROWS, _NARROWEST_OUTER = 3, 4
_VECTORS_FOR_EACH_SUM = 32  # enough to repay adding up its lanes, and few enough to stay cached


def _add_products(
    sums: Sequence[Real], left: Sequence[Real], right: Sequence[Real], strong_zeros: bool
) -> list[Real]:
    """The shorter side stays in registers while the longer one passes through."""
    result, pairs = list(sums), list(product(range(len(left)), range(len(right))))
    for i, j in sorted(pairs, key=lambda pair: pair[len(left) < len(right)]):
        a, b, at = left[i], right[j], i * len(right) + j
        result[at] = sums[at] + ops.chain(a, b) if strong_zeros else a.fma(b, sums[at])
    return result


@dataclass(frozen=True)
class ProductAcross:
    """`rows` results for each of `uses` at a time. Their weights are `row_stride` apart.

    Sizes: the first weight, the stride along a sum, its length, the rows, the teams of uses.
    A team's table has its inputs in turn, and then its results: pairs of cells, if `backward`.
    """

    rows: int
    uses: int
    row_stride: int
    backward: bool
    zero_factors: bool

    def emit(self, context: Context) -> None:
        function, vectors = context.function, context.layout.tile // context.lanes
        (matrix, stride, depth, height, count), table = sizes_and_table(context, 5)
        strong_zeros = self.zero_factors or (self.backward and context.strong_zeros)
        entries = 2 if self.backward else 1
        with function.loop(count) as index, function.loop(height, self.rows) as row:
            team = table + index * (depth + height * entries) * self.uses

            def add_terms(k: Int, sums: list[Real]) -> list[Real]:
                cells = team + k * self.uses
                inputs = [x for use in range(self.uses) for x in cells.vectors(use)]
                first = context.store + matrix + row * self.row_stride + k * stride
                weights = [
                    (first + i * self.row_stride).load(Real).broadcast(context.lanes)
                    for i in range(self.rows)
                ]
                return _add_products(sums, weights, inputs, strong_zeros)

            zeros = [context.zero()] * (self.rows * self.uses * vectors)
            sums = function.fold(depth, zeros, add_terms)
            results = team + (depth + row * entries) * self.uses
            for i in range(self.rows * self.uses):
                result = joined(sums[i * vectors : (i + 1) * vectors])
                if self.backward:
                    results.add(2 * i, result)
                else:
                    results[i].store(result)


@dataclass(frozen=True)
class OuterAcross:
    """The weights' gradient, `height` by `width` at a time, summed over uses and then lanes.

    Sizes: the first weight, the pitch, the rows, the columns, the uses. The table has a panel of
    [use, row] for each `height` rows, and then one of [use, column] for each `width` columns.
    """

    height: int
    width: int

    def emit(self, context: Context) -> None:
        function, lanes = context.function, context.lanes
        (matrix, pitch, rows, columns, uses), table = sizes_and_table(context, 5)
        with function.loop(rows, self.height) as row, function.loop(columns, self.width) as column:

            def add_use(use: Int, sums: list[Real]) -> list[Real]:
                above = table + row * uses + use * self.height
                beside = table + (rows + column) * uses + use * self.width
                left = [above[i] for i in range(self.height)]
                right = [beside[i] for i in range(self.width)]
                for at in range(0, context.layout.tile, lanes):
                    a, b = ([(x + at).load(Real, lanes) for x in side] for side in (right, left))
                    sums = _add_products(sums, a, b, context.strong_zeros)
                return sums

            sums = function.fold(uses, [context.zero()] * (self.height * self.width), add_use)
            for i, j in product(range(self.height), range(0, self.width, lanes)):
                gradient = sums_of_lanes(sums[i :: self.height][j : j + lanes])
                gradient = gradient.shuffle(gradient, range(min(self.width, lanes)))
                add_to(context.grads + matrix + (row + i) * pitch + column + j, gradient)


@cache
def _register_tile(rows: int, uses: int, vectors: int, registers: int) -> tuple[int, int]:
    """The rows and uses to take at once that should need the fewest cycles."""

    def cycles(shape: tuple[int, int]) -> float:
        r, u = shape
        loads = r + u * vectors + u
        return (max(r * u * vectors / 2, loads / 2, _LATENCY) + loads / 8) * (
            -(-rows // r) * -(-uses // u)
        )

    shapes = product(range(1, _MOST_ROWS + 1), range(1, 7))
    fitting = [(r, u) for r, u in shapes if r * u * vectors + min(r, u * vectors) < registers]
    return min(fitting, key=cycles)


def _outer_tile(rows: int, columns: int, width: int) -> tuple[float, int]:
    """Rough cycles for `OuterAcross`, and the height that needs the fewest."""
    return min(
        (max(height * width / 2, _LATENCY) * -(-rows // height) * -(-columns // width), height)
        for height in range(1, _MOST_OUTER_ROWS + 1)
    )


class PlacedMatrix:
    """A matrix among the weights, and the calls for each block that applies it."""

    def __init__(self, schedule: Schedule, matrix: Matrix) -> None:
        self.schedule = schedule
        self.has_bias = bool((matrix.biases != NO_BIAS).any())
        leaves = np.column_stack([matrix.weights, *[matrix.biases] * self.has_bias])
        self.is_trained = bool(schedule.is_active[leaves].any())
        self.width = max(min(schedule.lanes, schedule.target.registers // 4), _NARROWEST_OUTER)
        n_out, n_in = leaves.shape
        (_, self.height), self.by_output = min(
            (_outer_tile(n_in, n_out, self.width), False),
            (_outer_tile(n_out, n_in, self.width), True),
        )
        stored = padded(leaves if self.by_output else leaves.T, self.width, NOWHERE, axis=1)
        line = schedule.target.line
        if stored.shape[1] % (8 * line) == 0:  # a column would fill few sets of the cache
            stored = np.pad(stored, ((0, 0), (0, line)), constant_values=NOWHERE)
        self.pitch = round_up(stored.shape[1], schedule.lanes)
        self.start = schedule.weights.region(padded(stored, self.height, NOWHERE)).offset
        self.blocks_to_undo = 0
        self.waiting: list[tuple[Slots, Slots]] = []  # inputs and adjoints, for `OuterAcross`

    def add_block(self, block: Block) -> None:
        schedule = self.schedule
        inputs = schedule.read(block.inputs)
        if self.has_bias:
            inputs = np.column_stack([inputs, np.full(len(inputs), ONE)])
        is_active = schedule.is_active[block.inputs].any(axis=1, keepdims=True) | self.is_trained
        schedule.define(block.slots, is_active)
        self._add_product(block, inputs, block.slots, 0, backward=False)
        self.blocks_to_undo += 1
        schedule.undo.append(lambda: self._undo(block, inputs))

    def _undo(self, block: Block, inputs: Slots) -> None:
        schedule = self.schedule
        adjoints = schedule.adjoint[block.slots]
        reached = np.count_nonzero(adjoints, axis=1) > 0
        if self.is_trained and reached.any():
            self.waiting.append((inputs[reached], adjoints[reached]))
        self.blocks_to_undo -= 1
        n_waiting = sum(len(uses) for uses, _ in self.waiting) * schedule.vectors
        if n_waiting >= (_VECTORS_FOR_EACH_SUM if self.blocks_to_undo else 1):
            self._add_outers()
        is_wanted = schedule.is_active[block.inputs] & reached[:, None]
        if len(columns := np.flatnonzero(is_wanted.any(axis=0))):
            uses, first = is_wanted.any(axis=1), int(columns[0])
            receivers = block.inputs[uses, first : columns[-1] + 1]
            self._add_product(block, adjoints[uses], receivers, first, backward=True)

    def _add_product(
        self, block: Block, inputs: Slots, slots: Slots, first_row: int, backward: bool
    ) -> None:
        schedule, depth = self.schedule, inputs.shape[1]
        registers = schedule.target.registers
        rows, uses = _register_tile(slots.shape[1], len(slots), schedule.vectors, registers)
        slots = padded(padded(slots, uses, NOWHERE), rows, NOWHERE, axis=1)
        count, height = len(slots) // uses, slots.shape[1]
        slots = slots.reshape(count, uses, height).swapaxes(1, 2)
        if backward:
            results = schedule.receive(slots)
        else:
            results = np.where(slots == NOWHERE, DUMP, schedule.value[slots])
        teams = padded(inputs, uses, ZERO).reshape(count, uses, depth).swapaxes(1, 2)
        row_stride, stride = (self.pitch, 1) if self.by_output != backward else (1, self.pitch)
        start = self.start + first_row * row_stride
        # The rows that pad the last tile may lie beyond the matrix.
        schedule.reach = max(schedule.reach, start + height * row_stride + (depth - 1) * stride)
        kernel = ProductAcross(rows, uses, row_stride, backward, block.product is ops.chain)
        schedule.call(kernel, (start, stride, depth, height, count), side_by_side(teams, results))

    def _add_outers(self) -> None:
        inputs, adjoints = map(np.concatenate, zip(*self.waiting, strict=True))
        self.waiting.clear()
        rows, columns = (adjoints, inputs) if self.by_output else (inputs, adjoints)
        rows, columns = padded(rows, self.height, ZERO, 1), padded(columns, self.width, ZERO, 1)
        n_parts = max(1, len(rows) * self.schedule.vectors // _VECTORS_FOR_EACH_SUM)
        for part in np.array_split(np.arange(len(rows)), n_parts):
            panels = [
                side[part].reshape(len(part), -1, size).swapaxes(0, 1).ravel()
                for side, size in ((rows, self.height), (columns, self.width))
            ]
            sizes = (self.start, self.pitch, rows.shape[1], columns.shape[1], len(part))
            self.schedule.call(OuterAcross(self.height, self.width), sizes, np.concatenate(panels))
