"""Measuring an update's whole gradient, so that it can be scaled down to a limit."""

from __future__ import annotations

from dataclasses import dataclass

from .... import ops
from ...codegen.real import Real
from ...codegen.registers import Int
from .context import Context
from .update import SQUARES, clipping_cells, masks_of


@dataclass(frozen=True)
class MeasureGradient:
    """Leaves a sum of squares for `UpdateKernel`. Offsets: start, stop, and which half it is."""

    def emit(self, context: Context) -> None:
        lanes, masks, cells = context.lanes, masks_of(context), clipping_cells(context)

        start, stop, half = context.offsets(3)

        def add_square(cell: Int, sums: list[Real]) -> list[Real]:
            is_trained = (masks + cell).load(Real, lanes) > 0.0
            gradient = is_trained.choose((context.grads + cell).load(Real, lanes), 0.0)
            return [*sums[1:], gradient.fma(gradient, sums[0])]  # in turns, so that none waits

        sums = context.function.fold(stop, [context.zero()] * 4, add_square, lanes, start)
        squares = sums[0].like(sums[0] + sums[1] + sums[2] + sums[3]).across(ops.add)
        (cells + SQUARES + half).store(squares.converted(Real))
