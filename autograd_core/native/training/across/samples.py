"""Turning a tile of samples into cells, and finding their outputs.

In a short tile the spare lanes copy the first sample, so they meet no number that it does not.
Their seed is 0.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from .... import ops
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer, lanes_below
from ...codegen.shuffles import transposed
from ..common.context import Layout
from .tables import ONE

_TILES_AHEAD = 2


@dataclass(frozen=True)
class AcrossLayout(Layout):
    """`work` has `pitch` cells of `tile` numbers. The outputs' cells are adjacent."""

    @property
    def grain(self) -> int:
        return self.tile


class SamplesAcross:
    """The driver's view of a tile."""

    def __init__(self, layout: Layout, work: Pointer) -> None:
        self.layout, self.work, self.function = layout, work, work.function

    def load(self, arrays: Sequence[Pointer], order: Pointer, rows: Int, last: Int) -> None:
        """Bring in the `rows` samples that `order` lists. It can be read as far as `last`."""
        function, layout, lanes = self.function, self.layout, self.layout.target.lanes
        (self.work + ONE * layout.tile).store(layout.real.constant(function, 1.0, layout.tile))
        with function.loop(layout.tile, lanes) as first:
            samples = [function.integer(first + i) for i in range(lanes)]
            now = [order[(sample < rows).choose(sample, 0)] for sample in samples]
            later = [order[(x + _TILES_AHEAD * layout.tile).at_most(last)] for x in samples]
            for data, width, offset in zip(
                arrays, layout.input_widths, layout.input_offsets, strict=True
            ):
                self._turn([data + i * width for i in now], width, self.work + offset + first)
                if (
                    0 < width <= 8 * (line := layout.target.line)
                ):  # the machine follows a longer row
                    for i in later:
                        for column in (*range(0, width - 1, line), width - 1):
                            (data + i * width + column).prefetch()

    def _turn(self, rows: list[Pointer], width: int, cells: Pointer) -> None:
        lanes, tile = len(rows), self.layout.tile
        if width < lanes:
            for column in range(width):
                vector = self.layout.real.constant(self.function, 0.0, lanes)
                for lane, row in enumerate(rows):
                    vector = vector.with_lane(lane, (row + column).load(Real))
                (cells + column * tile).store(vector)
            return
        with self.function.loop(width, lanes) as start:
            at = self.function.integer(start).at_most(width - lanes)  # never past the row's end
            for i, vector in enumerate(transposed([(x + at).load(Real, lanes) for x in rows])):
                (cells + at * tile + i * tile).store(vector)

    def output(self, offset: Int, sample: Int, index: Int) -> Real:
        return (self.work + offset + index * self.layout.tile + sample).load(Real)

    def begin_backward(self, output: Int, adjoint: Int, rows: Int, seed: Real, loss: Real) -> Real:
        """Seed each sample's gradient, and add its output to `loss`."""
        tile = self.layout.tile
        is_live = lanes_below(self.function, rows, tile)
        (self.work + adjoint).store(is_live.choose(seed.broadcast(tile), 0.0))
        losses = is_live.choose((self.work + output).load(Real, tile), 0.0)
        return loss.like(loss + losses.across(ops.add).converted(Real))

    def forget(self) -> None:
        """Nothing is carried from one tile to the next."""
