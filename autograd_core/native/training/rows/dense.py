"""The three products of a dense block, each tiled to keep its sums in registers.

A block's matrix has its rows padded to whole vectors. Stored as inputs by outputs, the forward
pass is a `Product` and the inputs' gradient is `Dots`. Stored the other way, they swap.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product

from .... import ops
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from ...codegen.shuffles import sums_of_lanes
from ..common.context import LATER_INPUTS, Context, add_to, blocks
from ..common.update import keep_real_lanes, update_weights, weights_and_memory

Index = Int | int
Aside = Callable[[Index], object]  # emits something more at each step of a sum
# Two multiply-add units, each four cycles deep, need this many independent sums.
_SUMS_IN_FLIGHT = 8
_LARGEST_CACHED_MATRIX = 1024  # cache lines
_ROWS_AHEAD = 16


@cache
def _register_tile(height: int, vectors: int, registers: int) -> tuple[int, int]:
    """The rows and vectors of sums to hold at once that should take the fewest cycles."""

    def cycles(shape: tuple[int, int]) -> float:
        rows, across = shape
        widths = [across] * (vectors // across) + [vectors % across] * (vectors % across > 0)
        per_pass = sum(max(rows * n, rows + n, _SUMS_IN_FLIGHT) + (rows + n) / 4 for n in widths)
        return per_pass * -(-height // rows)

    shapes = product(range(1, min(height, 12) + 1), range(1, min(vectors, 16) + 1))
    fitting = [(r, n) for r, n in shapes if r * n + (n if r > 1 else 0) + 1 <= registers]
    return min(fitting, key=cycles)


def _multiply_add(a: Real, b: Real, addend: Real, strong_zeros: bool) -> Real:
    return addend.like(addend + ops.chain(a, b)) if strong_zeros else a.fma(b, addend)


@dataclass(frozen=True)
class _Strided:
    """A few cells that move on by `stride` at each step of a sum."""

    start: Pointer
    stride: int
    cells: Sequence[int]

    def at(self, step: Index) -> list[Pointer]:
        return [self.start + step * self.stride + cell for cell in self.cells]


def _nothing(step: Index) -> None:
    pass


def _tile_of_sums(
    context: Context,
    depth: Index,
    scalars: _Strided,
    vectors: _Strided,
    initial: list[Real],
    strong_zeros: bool,
    also: Aside = _nothing,
) -> list[Real]:
    """Add to `initial` the outer product of `scalars` and `vectors` at each step of `depth`."""

    def add_term(r: Index, sums: list[Real]) -> list[Real]:
        also(r)
        right = [address.load(Real, context.lanes) for address in vectors.at(r)]
        result: list[Real] = []
        for address in scalars.at(r):
            left = address.load(Real).broadcast(context.lanes)
            result += [
                _multiply_add(left, x, sums[len(result) + i], strong_zeros)
                for i, x in enumerate(right)
            ]
        return result

    if isinstance(depth, Int):
        return context.function.fold(depth, initial, add_term)
    # A few sums would each wait on themselves, so keep several partial sums of each.
    count = len(initial)
    ways = max(1, min(_SUMS_IN_FLIGHT // count, depth // 4))
    looped = depth - depth % ways if depth > 4 else 0

    def add_terms(r: Index, sums: list[Real]) -> list[Real]:
        return [x for w in range(ways) for x in add_term(r + w, sums[w * count : (w + 1) * count])]

    sums = initial + [context.zero()] * (count * (ways - 1))
    if looped:
        sums = context.function.fold(looped, sums, add_terms, step=ways)
    parts = [sums[w * count : (w + 1) * count] for w in range(ways)]
    for r in range(looped, depth):
        parts[r % ways] = add_term(r, parts[r % ways])
    while len(parts) > 1:
        parts.append([a + b for a, b in zip(parts.pop(0), parts.pop(0), strict=True)])
    return parts[0]


@dataclass(frozen=True)
class _MatrixTimesRows:
    """Offsets: the source in the row, the matrix, the destination in the row, the bias."""

    depth: int  # terms in each sum
    width: int  # sums
    backward: bool  # then it adds to a gradient, and has no bias
    zero_factors: bool = False

    def _has_strong_zeros(self, context: Context) -> bool:
        return self.zero_factors or (self.backward and context.strong_zeros)

    def _passes(self, context: Context, height: int) -> Iterator[tuple[Index, int]]:
        """Emit a loop over the rows, `height` at a time: yields (first row, count)."""
        if isinstance(context.rows, int):
            yield from blocks(context.function, context.rows, height)
            return
        # The last pass may run past `rows`, into spare rows that nothing reads.
        with context.function.loop(context.rows, height) as first:
            yield first, height

    def _finish(self, context: Context, destination: Pointer, column: Index, sums: Real) -> None:
        if self.backward:
            add_to(destination + column, context.trimmed(sums, column, self.width))
        else:
            (destination + column).store(sums)

    def _start(self, context: Context, bias: Int, column: Index) -> Real:
        if self.backward:
            return context.zero()
        return (context.store + bias + column).load(Real, context.lanes)


class Product(_MatrixTimesRows):
    """Each row times a `depth` by `width` matrix, with one sum in each lane."""

    def emit(self, context: Context) -> None:
        function, lanes, layout = context.function, context.lanes, context.layout
        source, matrix, destination, bias = context.offsets(4)
        source_pitch, destination_pitch = context.pitches
        pitch = round_up(self.width, lanes)
        height, across = _register_tile(layout.tile, pitch // lanes, layout.target.registers)
        # The hardware follows whole rows by itself, but not a narrow panel of a large matrix.
        is_large = self.depth * pitch > _LARGEST_CACHED_MATRIX * layout.target.line
        prefetches = is_large and height > 1 and across * lanes < pitch
        for first, span in blocks(function, pitch, across * lanes):
            columns = [first + i for i in range(0, span, lanes)]
            panel, lines = context.store + matrix + first, range(0, span, layout.target.line)
            for top, count in self._passes(context, height):
                inputs = context.work + source + top * source_pitch
                sums = _tile_of_sums(
                    context,
                    self.depth,
                    _Strided(inputs, 1, [i * source_pitch for i in range(count)]),
                    _Strided(panel, pitch, range(0, span, lanes)),
                    [self._start(context, bias, column) for column in columns] * count,
                    self._has_strong_zeros(context),
                    partial(_prefetch_panel, panel, pitch, lines) if prefetches else _nothing,
                )
                outputs = context.work + destination + top * destination_pitch
                for (i, column), result in zip(product(range(count), columns), sums, strict=True):
                    self._finish(context, outputs + i * destination_pitch, column, result)


class Dots(_MatrixTimesRows):
    """Each row times the transpose of a `width` by `depth` matrix, with one term in each lane."""

    def emit(self, context: Context) -> None:
        function, lanes, layout = context.function, context.lanes, context.layout
        source, matrix, destination, bias = context.offsets(4)
        source_pitch, destination_pitch = context.pitches
        fitting = (layout.target.registers - 1) // (min(lanes, self.width) + 1)
        height = min(
            range(1, min(fitting, layout.tile, 4) + 1),
            key=lambda rows: -(-layout.tile // rows) * (rows + 0.25),
        )
        for first, span in blocks(function, self.width, lanes):
            panel = context.store + matrix + first * round_up(self.depth, lanes)
            for top, count in self._passes(context, height):
                inputs = context.work + source + top * source_pitch
                sums = self._partial_sums(context, inputs, count, panel, span)
                outputs = context.work + destination + top * destination_pitch
                for i in range(count):
                    result = sums_of_lanes(sums[i::count])
                    if not self.backward:
                        result += self._start(context, bias, first)
                    self._finish(context, outputs + i * destination_pitch, first, result)

    def _partial_sums(
        self, context: Context, inputs: Pointer, height: int, panel: Pointer, span: int
    ) -> list[Real]:
        lanes, pitch = context.lanes, round_up(self.depth, context.lanes)
        strong_zeros = self._has_strong_zeros(context)

        def add_terms(r: Index, sums: list[Real]) -> list[Real]:
            rows = [(inputs + r + i * context.pitches[0]).load(Real, lanes) for i in range(height)]
            if isinstance(r, int):
                rows = [context.trimmed(row, r, self.depth) for row in rows]
            result: list[Real] = []
            for j in range(span):
                weights = (panel + r + j * pitch).load(Real, lanes)
                result += [
                    _multiply_add(row, weights, sums[j * height + i], strong_zeros)
                    for i, row in enumerate(rows)
                ]
            return result

        sums = [context.zero()] * (height * span)
        looped = self.depth - self.depth % lanes if self.depth > 2 * lanes else 0
        if looped:
            sums = context.function.fold(looped, sums, add_terms, step=lanes)
        for r in range(looped, self.depth, lanes):
            sums = add_terms(r, sums)
        return sums


@dataclass(frozen=True)
class Outer:
    """The matrix's gradient: an outer product summed over the samples.

    Offsets: in the row, the factor that runs down the matrix and the one that runs across it;
    then the matrix.
    """

    height: int
    width: int
    updates: bool  # whether this is the whole gradient, and so can be applied at once
    prefetches: bool = False  # the next tile's inputs, while there is arithmetic to hide it

    def emit(self, context: Context) -> None:
        function, lanes = context.function, context.lanes
        pitch = round_up(self.width, lanes)
        rows, vectors = _register_tile(self.height, pitch // lanes, context.layout.target.registers)
        # Along the matrix's rows, to meet memory in order. The first tile of each prefetches.
        ahead = vectors * lanes if self.prefetches else 0
        for top, height in blocks(function, self.height, rows):
            if ahead:
                prefetch = partial(_prefetch_inputs, context, top, height)
                self._emit_tile(context, top, height, 0, ahead, prefetch)
            for first, span in blocks(function, pitch - ahead, vectors * lanes):
                self._emit_tile(context, top, height, first + ahead, span, _nothing)

    def _emit_tile(
        self, context: Context, top: Index, height: int, first: Index, span: int, also: Aside
    ) -> None:
        lanes, pitch = context.lanes, round_up(self.width, context.lanes)
        down, across, matrix = context.offsets(3)
        corner = matrix + top * pitch + first
        line = context.layout.target.line
        if self.height * pitch > _LARGEST_CACHED_MATRIX * line:  # fetch the tile below in good time
            arrays = weights_and_memory(context) if self.updates else [context.grads]
            for array, i, column in product(arrays, range(height), range(0, span, line)):
                (array + corner + ((height + i) * pitch + column)).prefetch()
        places = list(product(range(height), range(0, span, lanes)))
        sums = _tile_of_sums(
            context,
            context.rows,
            _Strided(context.work + down + top, context.pitches[0], range(height)),
            _Strided(context.work + across + first, context.pitches[1], range(0, span, lanes)),
            [context.zero()] * len(places),
            context.strong_zeros,
            also,
        )
        for (i, column), gradient in zip(places, sums, strict=True):
            edge = first + column if column + lanes == span else 0
            self._finish(context, corner, i * pitch + column, gradient, edge)

    def _finish(self, context: Context, corner: Int, cell: int, sums: Real, column: Index) -> None:
        if self.updates:
            keep = partial(keep_real_lanes, context, column, self.width)
            update_weights(context, context.store + corner + cell, sums, keep)
        else:
            add_to(context.grads + corner + cell, context.trimmed(sums, column, self.width))


def _prefetch_panel(panel: Pointer, pitch: int, lines: range, row: Index) -> None:
    for column in lines:
        (panel + row * pitch + (_ROWS_AHEAD * pitch + column)).prefetch()


def _prefetch_inputs(context: Context, top: Index, height: int, sample: Index) -> None:
    inputs = context.lookahead_cell(sample, LATER_INPUTS).load(context.layout.pointer)
    for i in range(0, height, context.layout.target.line):
        (inputs + top + i).prefetch()
