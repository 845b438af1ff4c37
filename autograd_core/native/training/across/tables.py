"""How a kernel finds its cells: a call's arguments are a few sizes, and then a table of offsets."""

from __future__ import annotations

from array import array
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....tape.structure import Slots
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int, Int32, Pointer
from ..common.context import Context

# Cells that are always there. What is written to pad a table goes to DUMP, which nothing reads.
ZERO, ONE, DUMP, SEED, FIRST_INPUT = range(5)


@dataclass(frozen=True)
class OffsetTable:
    """Its entries have 32 bits, since tables compete with the numbers for the cache."""

    context: Context
    start: Pointer

    def __add__(self, entries: Int | int) -> OffsetTable:
        function = self.context.function
        address = function.pure(f"getelementptr i32, {self.start}, {function.integer(entries)}")
        return OffsetTable(self.context, self.start.renamed(address))

    def __getitem__(self, entry: Int | int) -> Pointer:
        return self.context.work + (self + entry).start.load(Int32).cast("zext", Int)

    def read(self, entry: Int | int) -> Real:
        return self[entry].load(Real, self.context.layout.tile)

    def vectors(self, entry: Int | int) -> list[Real]:
        cell, lanes = self[entry], self.context.lanes
        return [(cell + i).load(Real, lanes) for i in range(0, self.context.layout.tile, lanes)]

    def add(self, entry: Int | int, amount: Real) -> None:
        """Store in the second of two cells the first plus `amount`. See `Schedule.receive`."""
        total = amount.like(self.read(entry) + amount)
        self[entry + 1].store(total)


def sizes_and_table(context: Context, count: int) -> tuple[list[Int], OffsetTable]:
    return context.offsets(count), OffsetTable(context, context.arguments + count)


def pack(sizes: Sequence[int], offsets: Slots) -> Sequence[int]:
    entries = padded(offsets, 2, ZERO).astype(np.int32)
    return array("q", np.array(sizes, np.int64).tobytes() + entries.tobytes())


def padded(table: Slots, multiple: int, filler: int, axis: int = 0) -> Slots:
    shape = list(table.shape)
    shape[axis] = round_up(shape[axis], multiple) - shape[axis]
    return np.concatenate([table, np.full(shape, filler)], axis) if shape[axis] else table


def side_by_side(*tables: Slots) -> Slots:
    """For each index along the first axis, all that each of `tables` has there."""
    return np.concatenate([table.reshape(len(table), -1) for table in tables], axis=1)
