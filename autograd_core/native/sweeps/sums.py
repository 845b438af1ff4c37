"""Running a sweep's weighted sums, for a block of directions at a time.

Lanes never mix, so the bits depend neither on the width of a block nor on the number of threads.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from ... import ops
from ...tape.structure import Slots
from ..codegen.lowering import MathModule
from ..codegen.machine import Code, Target, address_of, allocate, round_up
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer
from ..runtime.cores import available_threads
from ..runtime.frames import Frames
from ..runtime.pieces import cut, run_pieces
from .plan import Sweep

_MOST_REGISTERS = 4  # in a block
_MOST_CELLS = 2**24  # for each thread, unless blocks of one register need more
# In terms times directions.
_WORTH_SHARING = 200_000
_LONGEST_PIECE = 200_000_000  # Ctrl-C is noticed between pieces


class Sums:
    def __init__(self, sweep: Sweep, places: Slots, target: Target) -> None:
        """`places` tells where each weight is in the array that `run` will get."""
        self.target, self.n_seeds, n_outputs = target, sweep.n_seeds, len(sweep.outputs)
        self.size, self._n_cells = (
            self.n_seeds * n_outputs,
            1 + int(sweep.cells.max(initial=self.n_seeds)),
        )
        self._cost = len(sweep.weights) + self.n_seeds + n_outputs
        self._is_large = self._cost * self.n_seeds > _WORTH_SHARING
        threads = available_threads() if self._is_large else 1
        registers = min(_MOST_REGISTERS, max(1, _MOST_CELLS // (self._n_cells * target.lanes)))
        blocks = round_up(-(-self.n_seeds // (registers * target.lanes)), threads)
        self._lanes = target.lanes if self.n_seeds > 1 else 1
        self._width = round_up(-(-self.n_seeds // blocks), self._lanes)

        terms = places[sweep.weights] | sweep.sources * self._width << 32
        sums = sweep.starts[1:] | sweep.cells * self._width << 32
        self._tables = (sums, terms, sweep.outputs * self._width)
        pitches = (1, n_outputs) if sweep.seeds_are_rows else (self.n_seeds, 1)
        counts = (self.n_seeds, len(sums), n_outputs)
        self._header = np.array([*counts, *pitches, *map(address_of, self._tables)], np.int64)
        self._header_address = address_of(self._header)
        size = self._n_cells * self._width
        self._frames = Frames(lambda: (cells := allocate(size), address_of(cells)))

    def run(self, weights: int, results: int, strong_zeros: bool) -> None:
        """The arguments are addresses."""
        kernel = _kernel(self._lanes, self._width, strong_zeros, self.target)
        threads = available_threads() if self._is_large else 1
        starts = cut(self.n_seeds, self._cost, threads, 0, _LONGEST_PIECE, self._width)
        frames, header = [self._frames.take() for _ in starts[:threads]], self._header_address
        run_pieces(kernel, starts, frames, lambda x, *ends: (header, x[1], weights, results, *ends))
        self._frames += frames


def _halves(pair: Int) -> tuple[Int, Int]:
    return pair.binary("and", 2**32 - 1), pair.binary("lshr", 32)


@cache
def _kernel(lanes: int, width: int, strong_zeros: bool, target: Target) -> Callable[..., int]:
    """`sweep(header, cells, weights, results, first_direction, stop)`."""
    function = MathModule(lanes).function("sweep", "ptr", "ptr", "ptr", "ptr", "i64", "i64")
    header, cells, weights, results, start, stop = function.parameters
    n_seeds, n_sums, n_outputs, output_pitch, seed_pitch = (header[i] for i in range(5))
    sums, terms, outputs = ((header + i).load(Pointer) for i in range(5, 8))
    offsets, times = range(0, width, lanes), ops.chain if strong_zeros else ops.multiply

    def add_term(at: Int, totals: list[Real]) -> list[Real]:
        place, source = _halves(terms[at])
        weight = (weights + place).load(Real).broadcast(lanes)
        products = [times(weight, (cells + source + i).load(Real, lanes)) for i in offsets]
        return [total + product for total, product in zip(totals, products, strict=True)]

    def add_up(row: Int, first_term: list[Int]) -> list[Int]:
        end, cell = _halves(sums[row])
        zeros = [Real.constant(function, 0.0, lanes)] * len(offsets)
        totals = function.fold(end, zeros, add_term, start=first_term[0])
        for offset, total in zip(offsets, totals, strict=True):
            (cells + cell + offset).store(total)
        return [end]

    def set_seeds(first: Int, count: Int, number: float) -> None:
        with function.loop(count) as lane:
            (cells + (first + lane + 1) * width + lane).store(Real.constant(function, number))

    with function.loop(stop.at_most(n_seeds), width, start) as first:
        count = (n_seeds - first).at_most(width)
        set_seeds(first, count, 1.0)
        function.fold(n_sums, [function.integer(0)], add_up)
        with function.loop(n_outputs) as i:
            found, into = cells + outputs[i], results + i * output_pitch + first * seed_pitch
            with function.loop(count) as lane:
                (into + lane * seed_pitch).store((found + lane).load(Real))
        set_seeds(first, count, 0.0)
    return Code(function.module, target).function("sweep")
