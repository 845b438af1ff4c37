"""Writes one pass as a *nest* of machine loops, with all its work in registers.

This serves the passes that tiles cannot: those in the body of a loop, which may be only a few rows
long, and those that read a `view` or write a `fold`, whose rows go through several axes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import accumulate, pairwise
from operator import mul
from typing import Any, NamedTuple

from ... import ops
from ...tracing.vectors.moves import Grid, Move
from ..codegen.ir import Mode
from ..codegen.lowering import needs_python
from ..codegen.real import Real
from ..codegen.registers import Int, Mask, Pointer, lanes_below
from .care import PLAIN_CHAIN
from .graph import VectorNode, by_order
from .kernels import reduced
from .routines import FRAME, OUT_OF_ROOM, Routine, checked_index, element, read
from .staging import Pass, RowWrite, row_operands

_BLOCK_LENGTH = 200  # steps
_MOST_UNROLLED = 32  # steps in all the turns of an inner loop
_ACROSS_LANES = 10  # what it costs to add up a register, in vector instructions


class Located(NamedTuple):
    """Where a vector's rows are, as the code runs."""

    start: Pointer
    step: int = 1
    dtype: str = "f"

    def at(self, row: Int | int) -> Pointer:
        return element(self.start, self.start.function.integer(row * self.step), self.dtype)

    def load(self, row: Int | int = 0, lanes: int = 1) -> Real:
        """The rows from this one on."""
        if self.step == 1 or lanes == 1:
            return read(self.at(row), self.start.function.integer(0), self.dtype, lanes)
        vector = self.load(row).broadcast(lanes)
        for lane in range(1, lanes if self.step else 0):
            vector = vector.with_lane(lane, self.load(row + lane))
        return vector


def loaded(number: Real | Pointer) -> Real:
    return number.load(Real) if isinstance(number, Pointer) else number


class Scope:
    """What the code being written has at hand: numbers in registers, and vectors in memory."""

    def __init__(self, r: Routine, exact: set[VectorNode]) -> None:
        self.r, self.function, self.exact = r, r.function, exact
        self.numbers: dict[VectorNode, Real | Pointer] = {}  # or a cell, to be read at each use
        self.vectors: dict[VectorNode, Located] = {}
        self._n_steps = 0

    def held(self, node: VectorNode) -> Real | Pointer:
        is_constant = node.kind == "constant"
        return Real.constant(self.function, node.number) if is_constant else self.numbers[node]

    def number(self, node: VectorNode) -> Real:
        return loaded(self.held(node))

    def applied(self, node: VectorNode, operands: Sequence[Real], by_libm: bool = False) -> Any:
        """A product of the chain rule may fuse with the sum that it goes into."""
        is_exact = node in self.exact
        may_fuse = not is_exact and node.rule in (PLAIN_CHAIN, ops.add, ops.subtract)
        with self.function.using(Mode(is_exact or by_libm, may_fuse)):
            return node.rule(*operands)

    def count_step(self) -> None:
        """LLVM's time grows faster than a block's length, and only a test keeps two apart."""
        self._n_steps += 1
        if self._n_steps % _BLOCK_LENGTH == 0:
            never = self.r.base(FRAME)[FRAME].equals(-len(self.function.lines))
            self.function.return_if(never, OUT_OF_ROOM)

    def located(self, node: VectorNode) -> Located:
        if node.kind != "pick":
            return self.vectors[node]
        whole = self.located(node.operands[0])
        return whole._replace(start=whole.at(node.move.start), step=whole.step * node.move.step)


class Access(NamedTuple):
    """Row `i` of a pass reads or writes a vector at `start`, plus the `i`th point of the grid."""

    vector: Located
    start: int
    grid: Grid

    def offset(self, row: Any) -> Any:
        found = 0
        for size, stride in reversed(self.grid):
            if isinstance(row, int):
                row, index = divmod(row, size)
            else:
                row, index = row.binary("udiv", size), row.binary("urem", size)
            found = found + index * stride
        return found


def vectors_read(one: Pass) -> list[VectorNode]:
    operands = [x for node in sorted(one.computed, key=by_order) for x in row_operands(node)]
    return [x for x in dict.fromkeys([*operands, *one.ends]) if x not in one.computed]


def is_wide_pass(one: Pass) -> bool:
    has_views = any(x.kind == "view" for x in vectors_read(one))
    return has_views or any(isinstance(x.where, Move) for x in one.writes)


def _common_shape(length: int, grids: Sequence[Grid]) -> list[int] | None:
    """The fewest axes along which every grid has even strides, if there are such."""
    strides = {x for grid in grids for x in accumulate([n for n, _ in reversed(grid)], mul)}
    cuts = list(pairwise(sorted({1, length} | strides)))
    return None if any(b % a for a, b in cuts) else [b // a for a, b in reversed(cuts)] or [1]


class Nest:
    def __init__(self, scope: Scope, one: Pass) -> None:
        self.scope, self.function, self.one = scope, scope.function, one
        self.steps = sorted(one.computed, key=by_order)
        self.accesses: dict[Any, Access] = {x: self._reading(x) for x in vectors_read(one)}
        self.writes = dict(enumerate(one.writes))
        for number, write in self.writes.items():
            if not isinstance(write.where, VectorNode):
                self.accesses[number] = self._writing(write)
        shape = _common_shape(one.length, [x.grid for x in self.accesses.values()])
        self.is_even, self.shape = bool(shape), shape or [one.length]
        self.rows_in = [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]
        goes_singly = any(x.kind == "gather" or needs_python(x.rule) for x in self.steps)
        goes_singly |= not shape or any(isinstance(x.where, VectorNode) for x in one.writes)
        self.most_lanes = 1 if goes_singly else scope.r.lanes
        self.inner = min(reversed(range(len(self.shape))), key=self._cost_of_a_row)
        self.lanes = self._lanes_along(self.inner)

    def _reading(self, node: VectorNode) -> Access:
        if node.kind == "view":
            return Access(self.scope.located(node.operands[0]), node.move.start, node.move.grid)
        return Access(self.scope.located(node), 0, ((self.one.length, 1),))

    def _writing(self, write: RowWrite) -> Access:
        where: Any = write.where
        grid = where.grid if isinstance(where, Move) else ((len(where), where.step),)
        return Access(self.scope.located(write.target), where.start, grid)

    def _stride(self, access: Access, axis: int) -> int:
        """In rows of its vector."""
        return int(access.offset(self.rows_in[axis])) if self.shape[axis] > 1 else 1

    def _lanes_along(self, axis: int) -> int:
        return min(self.most_lanes, 1 << self.shape[axis].bit_length() - 1)

    def _cost_of_a_row(self, axis: int) -> float:
        """If the lanes run along this axis. Rows that do not lie side by side go one by one."""
        size, lanes = self.shape[axis], self._lanes_along(axis)
        strides = {key: self._stride(x, axis) * x.vector.step for key, x in self.accesses.items()}
        each = len(self.steps) + sum(1 if x in (0, 1) else 2 * lanes for x in strides.values())
        sums = sum(strides.get(number) == 0 for number in self.writes)
        return (-(-size // lanes) * each + _ACROSS_LANES * (1 + sums)) / size

    def write(self) -> None:
        """Afterwards the scope has the pass's sums and peaks."""
        outer = [axis for axis in range(len(self.shape)) if axis != self.inner]
        starts = {key: x.vector.at(x.start) for key, x in self.accesses.items()}
        nothing = [-math.inf if x.kind == "peak" else 0.0 for x in self.one.reductions]
        totals = self._outer_loops(outer, starts, list(map(self._constant, nothing)))
        for node, total in zip(self.one.reductions, totals, strict=True):
            self.scope.numbers[node] = total.across(ops.maximum if node.kind == "peak" else ops.add)

    def _constant(self, number: float) -> Real:
        return Real.constant(self.function, number, self.lanes)

    def _moved(self, key: Any, start: Pointer, axis: int, index: Int) -> Located:
        """The rows along `axis` from `index` on."""
        access = self.accesses[key]
        if not self.is_even:
            return access.vector._replace(
                start=access.vector._replace(start=start).at(access.offset(index))
            )
        line = Located(start, access.vector.step * self._stride(access, axis), access.vector.dtype)
        return line._replace(start=line.at(index)) if line.step else line

    def _outer_loops(
        self, axes: list[int], starts: dict[Any, Pointer], totals: list[Real]
    ) -> list[Real]:
        if not axes:
            return self._inner_loop(starts, totals)

        def turn(index: Int, so_far: list[Real]) -> list[Real]:
            moved = {key: self._moved(key, x, axes[0], index).start for key, x in starts.items()}
            return self._outer_loops(axes[1:], moved, so_far)

        return self.function.fold(self.shape[axes[0]], totals, turn)

    def _inner_loop(self, starts: dict[Any, Pointer], totals: list[Real]) -> list[Real]:
        """Its last turn goes back over some rows, so that every lane holds a real one."""
        function, size, lanes = self.function, self.shape[self.inner], self.lanes
        still = [
            key
            for key, x in self.accesses.items()
            if self.is_even and not self._stride(x, self.inner)
        ]
        summed = [key for key in still if key in self.writes]  # all their rows go to one cell
        operands = {x for node in self.steps for x in node.operands if not x.length}
        known = {x: self._in_every_lane(x) for x in sorted(operands, key=by_order)}
        for key in still:
            if key not in self.writes:
                line = self._moved(key, starts[key], self.inner, function.integer(0))
                known[key] = line.load(0, lanes)

        def turn(i: Int, so_far: list[Real]) -> list[Real]:
            first = i.at_most(size - lanes) if size % lanes else i
            is_old = lanes_below(function, i - first, lanes) if size % lanes else None
            lines = {key: self._moved(key, x, self.inner, first) for key, x in starts.items()}
            values = {
                key: x.load(0, lanes)
                for key, x in lines.items()
                if key not in self.writes and key not in known
            }
            values |= known
            for node in self.steps:
                values[node] = self._computed(node, values)
            for number, write in self.writes.items():
                if number not in summed:
                    self._store(write, lines.get(number), values, is_old)
            terms = [(x.kind, x.operands[0]) for x in self.one.reductions]
            terms += [("sum", self.writes[number].term) for number in summed]
            return [
                self._with_term(*term, total, values, is_old)
                for term, total in zip(terms, so_far, strict=True)
            ]

        final = [*totals, *[self._constant(0.0)] * len(summed)]
        if -(-size // lanes) * (len(self.steps) + 1) <= _MOST_UNROLLED and len(self.shape) > 1:
            for i in range(0, size, lanes):
                final = turn(function.integer(i), final)
        else:
            final = function.fold(size, final, turn, lanes)
        for number, total in zip(summed, final[len(totals) :], strict=True):
            starts[number].store(starts[number].load(Real) + total.across(ops.add))
        return final[: len(totals)]

    def _in_every_lane(self, node: VectorNode) -> Real:
        is_constant = node.kind == "constant"
        return (
            self._constant(node.number)
            if is_constant
            else self.scope.number(node).broadcast(self.lanes)
        )

    def _computed(self, node: VectorNode, values: dict[Any, Real]) -> Any:
        if node.kind == "gather":
            table, index = node.operands
            return self.scope.located(table).load(self._index(values[index], table))
        return self.scope.applied(node, [values[x] for x in node.operands])

    def _index(self, number: Real, table: VectorNode) -> Int:
        return checked_index(self.scope.r, number, self.function.integer(table.length or 1))

    def _with_term(
        self, kind: str, term: VectorNode, total: Real, values: dict[Any, Real], is_old: Mask | None
    ) -> Real:
        is_product = (
            kind == "sum" and term in self.one.computed and term.rule in (ops.multiply, PLAIN_CHAIN)
        )
        more: Real = reduced(
            kind, total, *[values[x] for x in (term.operands if is_product else [term])]
        )
        return more if is_old is None else is_old.choose(total, more)

    def _store(
        self, write: RowWrite, line: Located | None, values: dict[Any, Real], is_old: Mask | None
    ) -> None:
        if line is None:  # a scatter
            row = self._index(values[write.where], write.target)
            line = Located(self.scope.located(write.target).at(row))
        value = values[write.term]
        if write.adds:
            value = self._with_term("sum", write.term, line.load(0, self.lanes), values, is_old)
        if line.step == 1:
            line.start.store(value)
        for lane in range(self.lanes if line.step != 1 else 0):
            line.at(lane).store(value.lane(lane))
