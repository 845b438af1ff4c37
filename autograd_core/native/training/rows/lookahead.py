"""Stochastic descent's first dense block, in one pass over its matrix instead of two.

While each weight is in a register to be updated, it is also multiplied by the next sample's
input. That sample's forward pass then has only the bias left to add.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

from .... import ops
from ...codegen.machine import round_up
from ...codegen.real import Real
from ...codegen.registers import Int
from ..common.context import HAS_SUMS, LATER_INPUTS, NEXT_INPUTS, Context, add_to, blocks
from ..common.update import keep_real_lanes, update_weights
from .dense import Product

_PANEL = 6  # vectors; each takes two registers


@dataclass(frozen=True)
class UpdateAndLookAhead:
    """Offsets: those of the `Outer` that it replaces, and then the block's sums in the row."""

    height: int
    width: int

    def emit(self, context: Context) -> None:
        lanes = context.lanes
        for first, span in blocks(context.function, round_up(self.width, lanes), _PANEL * lanes):
            self._emit_panel(context, [first + i for i in range(0, span, lanes)])
        context.lookahead_cell(0, HAS_SUMS).store(context.function.integer(1))

    def _emit_panel(self, context: Context, columns: list[Int | int]) -> None:
        lanes, row = context.lanes, context.work
        inputs, gradients, matrix, destination = context.offsets(4)
        following, later = (
            context.lookahead_cell(0, i).load(context.layout.pointer)
            for i in (NEXT_INPUTS, LATER_INPUTS)
        )
        upstream = [(row + gradients + column).load(Real, lanes) for column in columns]
        times = ops.chain if context.strong_zeros else ops.multiply

        def each_input(k: Int, sums: list[Real]) -> list[Real]:
            x, next_x = ((at + k).load(Real).broadcast(lanes) for at in (row + inputs, following))
            (later + k).prefetch()
            weights = context.store + matrix + k * round_up(self.width, lanes)
            for i, column in enumerate(columns):
                edge = column if column is columns[-1] else 0
                keep = partial(keep_real_lanes, context, edge, self.width)
                new = update_weights(context, weights + column, times(x, upstream[i]), keep)
                sums[i] = next_x.fma(new, sums[i])
            return sums

        sums = context.function.fold(self.height, [context.zero()] * len(columns), each_input)
        for column, result in zip(columns, sums, strict=True):
            (row + destination + column).store(result)


@dataclass(frozen=True)
class FinishProduct:
    """`Product`, or only its bias if the sample before has left the sums."""

    depth: int
    width: int

    def emit(self, context: Context) -> None:
        function, (_, _, destination, bias) = context.function, context.offsets(4)
        with function.when(context.lookahead_cell(0, HAS_SUMS).load(Int) > 0):
            with function.loop(self.width, context.lanes) as column:
                amount = (context.store + bias + column).load(Real, context.lanes)
                add_to(context.work + destination + column, amount)
            function.leave(0)
        Product(self.depth, self.width, backward=False).emit(context)
