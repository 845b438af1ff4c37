"""Scaling an update's whole gradient down, so that its norm stays within a limit."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from .... import ops
from ...codegen.real import Real
from ...codegen.registers import Int
from .context import Context
from .update import FACTOR, MAX_NORM, clipping_cells, masks_of


def clipping_factor(norm: Any, max_norm: Any) -> Any:
    """PyTorch's, on any kind of number."""
    return ops.minimum(max_norm / (norm + 1e-6), 1.0)


@dataclass(frozen=True)
class MeasureGradient:
    """Leaves the factor for `UpdateKernel` to apply."""

    def emit(self, context: Context) -> None:
        lanes, masks, cells = context.lanes, masks_of(context), clipping_cells(context)

        def add_square(cell: Int, sums: list[Real]) -> list[Real]:
            is_trained = (masks + cell).load(Real, lanes) > 0.0
            gradient = is_trained.choose((context.grads + cell).load(Real, lanes), 0.0)
            return [*sums[1:], gradient.fma(gradient, sums[0])]  # in turns, so that none waits

        sums = context.function.fold(context.layout.cells, [context.zero()] * 4, add_square, lanes)
        squares = sums[0].like(sums[0] + sums[1] + sums[2] + sums[3]).across(ops.add)
        (cells + FACTOR).store(clipping_factor(ops.sqrt(squares), (cells + MAX_NORM).load(Real)))
