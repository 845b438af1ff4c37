"""What every kernel is given: the buffers, and the sizes that are constants in its code."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ....tape.structure import Structure
from ...codegen.ir import Function
from ...codegen.machine import Target, round_up
from ...codegen.real import Pointer32, Real, Real32
from ...codegen.registers import Int, Pointer, lanes_below


@dataclass(frozen=True)
class Layout:
    """Where things are.

    `work` has one row of `pitch` cells for each sample of a tile. A row's values lie at offsets
    from 0 up, and its `adjoints` cells of gradient at offsets below 0.

    `store` has `cells` of weights, as many again for each number that the update
    remembers, as many for a mask of the trained ones, and then the update's scalars, which are
    always float64s. `grads` has one cell for each weight.
    """

    target: Target
    tile: int
    pitch: int
    adjoints: int
    cells: int
    input_widths: tuple[int, ...]
    input_offsets: tuple[int, ...]
    lookahead: int  # the offset in a row of the three words below, or 0 if none is read

    @property
    def grain(self) -> int:
        """Fewer samples than this take as long."""
        return 1

    @property
    def real(self) -> type[Real]:
        return Real32 if self.target.is_single else Real

    @property
    def pointer(self) -> type[Pointer]:
        """The kind that points at numbers."""
        return Pointer32 if self.target.is_single else Pointer

    def lookahead_word(self, row: Pointer, which: int) -> Pointer:
        return in_words(row + self.lookahead) + which


def in_words(address: Pointer) -> Pointer:
    """For addresses, integers and float64s, among numbers of either size."""
    return Pointer(address.function, address.name)


def odd_lines(cells: int, target: Target) -> int:
    """An odd number of cache lines, so that successive rows fall in different cache sets."""
    return round_up(cells, target.line) | target.line


# The addresses of the inputs to prefetch and of the next sample's; and see lookahead.py.
LATER_INPUTS, NEXT_INPUTS, HAS_SUMS = range(3)


@dataclass(frozen=True)
class Context:
    function: Function
    layout: Layout
    update: Structure | None  # the optimiser's
    strong_zeros: bool  # whether dense kernels make 0 * inf zero, at the cost of a test
    work: Pointer
    store: Pointer
    grads: Pointer
    arguments: Pointer
    rows: Int | int
    use_pitches: tuple[int, int] | None = None  # set while the rows are a block's uses

    @property
    def lanes(self) -> int:
        return self.layout.target.lanes

    @property
    def pitches(self) -> tuple[int, int]:
        """The distance between rows in each of a dense kernel's two arrays."""
        return self.use_pitches or (self.layout.pitch, self.layout.pitch)

    def row(self, sample: Int | int) -> Pointer:
        return self.work + sample * self.layout.pitch

    def lookahead_cell(self, sample: Int | int, which: int) -> Pointer:
        return self.layout.lookahead_word(self.row(sample), which)

    def offsets(self, count: int) -> list[Int]:
        return [self.arguments[i] for i in range(count)]

    def zero(self, lanes: int | None = None) -> Real:
        return self.layout.real.constant(self.function, 0.0, lanes or self.lanes)

    def trimmed(self, vector: Real, start: Int | int, width: int, filler: float = 0.0) -> Real:
        """`vector` holds cells from `start` on: replace those at or past `width`."""
        if width % vector.lanes == 0 or (isinstance(start, int) and start + vector.lanes <= width):
            return vector
        is_real = lanes_below(self.function, width - start, vector.lanes)
        return vector.like(is_real.choose(vector, filler))


class Kernel(Protocol):
    """A hashable description of a loop. Its offsets arrive at run time, so like layers share it."""

    def emit(self, context: Context) -> Any: ...


@dataclass(frozen=True)
class KernelCall:
    kernel: Kernel
    arguments: Sequence[int]
    beside_last: bool = False  # whether another thread may run it during the call before


def blocks(function: Function, size: int, block: int) -> Iterator[tuple[Int | int, int]]:
    """Emit a loop over whole blocks of `size`, then the remainder: yields (start, length)."""
    whole = size - size % block
    if whole:
        with function.loop(whole, block) as start:
            yield start, block
    if size % block:
        yield whole, size % block


def add_to(address: Pointer, amount: Real) -> None:
    address.store(address.load(Real, amount.lanes) + amount)


def lanes_for(width: int, most: int) -> int:
    return min(most, 1 << (width - 1).bit_length())
