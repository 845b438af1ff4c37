"""Copying a tile of samples into a row each, and finding their outputs."""

from __future__ import annotations

from collections.abc import Sequence

from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from ..common.context import HAS_SUMS, LATER_INPUTS, NEXT_INPUTS, Layout, blocks


class SamplesInRows:
    """The driver's view of a tile."""

    def __init__(self, layout: Layout, work: Pointer) -> None:
        self.layout, self.work, self.function = layout, work, work.function

    def load(self, arrays: Sequence[Pointer], order: Pointer, rows: Int, last: Int) -> None:
        """Bring in the `rows` samples that `order` lists. It can be read as far as `last`."""
        function, layout, lanes = self.function, self.layout, self.layout.target.lanes
        with function.loop(rows) as sample:
            row, index = self.work + sample * layout.pitch, order[sample]
            later = order[(sample + max(2, layout.tile)).at_most(last)]
            for data, width, offset in zip(
                arrays, layout.input_widths, layout.input_offsets, strict=True
            ):
                source, upcoming = data + index * width, data + later * width
                if left_to_kernel := data is arrays[0] and layout.lookahead:
                    layout.lookahead_word(row, LATER_INPUTS).store(upcoming)
                    if layout.tile == 1:
                        following = order[last.at_most(1)]
                        layout.lookahead_word(row, NEXT_INPUTS).store(data + following * width)
                with function.loop(width - width % lanes, lanes) as i:
                    (row + offset + i).store((source + i).load(Real, lanes))
                    if not left_to_kernel:
                        (upcoming + i).prefetch()
                (upcoming + (width - 1)).prefetch()
                for i in range(width - width % lanes, width):  # never read past the user's array
                    (row + offset + i).store((source + i).load(Real))

    def output(self, offset: Int, sample: Int, index: Int) -> Real:
        return (self.work + sample * self.layout.pitch + offset + index).load(Real)

    def begin_backward(self, output: Int, adjoint: Int, rows: Int, seed: Real, loss: Real) -> Real:
        """Clear the adjoints, seed each sample's gradient, and add its output to `loss`."""
        function, layout, lanes = self.function, self.layout, self.layout.target.lanes

        def each_sample(sample: Int, so_far: list[Real]) -> list[Real]:
            row = self.work + sample * layout.pitch
            for start, span in blocks(function, layout.adjoints, 16 * lanes):
                for i in range(-layout.adjoints, span - layout.adjoints, lanes):
                    (row + start + i).store(layout.real.constant(function, 0.0, lanes))
            with function.when(adjoint < 0):
                (row + adjoint).store(seed)
            return [so_far[0] + (row + output).load(Real).converted(Real)]

        return function.fold(rows, [loss], each_sample)[0]

    def forget(self) -> None:
        """The next call may be for another sample, or other weights."""
        if self.layout.lookahead:
            self.layout.lookahead_word(self.work, HAS_SUMS).store(self.function.integer(0))
