"""The updates that follow a backward pass, where a tied weight's cells are brought together."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ....tape.structure import Slots
from ...codegen.real import Real
from .clipping import MeasureGradient
from .context import Context, KernelCall, add_to
from .update import UpdateKernel
from .weights import WeightCells


@dataclass(frozen=True)
class CopyTied:
    """Between a tied weight's cells. Arguments: a count, then that many (from, to) pairs."""

    within: Literal["store", "grads"]
    adds: bool

    def emit(self, context: Context) -> None:
        base = getattr(context, self.within)
        with context.function.loop(context.arguments[0]) as pair:
            source, destination = (base + context.arguments[2 * pair + i] for i in (1, 2))
            if self.adds:
                add_to(destination, source.load(Real))
                source.store(context.zero(1))
            else:
                destination.store(source.load(Real))


def remaining_updates(
    place: WeightCells, fused: set[int], home_of: Slots, clips: bool
) -> list[KernelCall]:
    ranges: list[list[int]] = []
    for start, region in place.regions.items():
        if start in fused or not place.is_trained[region].any():
            continue
        if ranges and ranges[-1][1] == start:
            ranges[-1][1] += len(region)
        else:
            ranges.append([start, start + len(region)])
    # A weight that is needed in two layouts has a cell in each. Their gradients meet at its home.
    leaves = place.leaves()
    homes = home_of[leaves]
    copies = np.flatnonzero(place.is_trained[leaves] & (homes != np.arange(len(leaves))))
    pairs = np.stack([copies, homes[copies]], axis=1)
    return [
        *_moves(CopyTied("grads", adds=True), pairs),
        *[KernelCall(MeasureGradient(), ())] * clips,
        *[KernelCall(UpdateKernel(clips), cells) for cells in ranges],
        *_moves(CopyTied("store", adds=False), pairs[:, ::-1]),
    ]


def _moves(kernel: CopyTied, pairs: Slots) -> list[KernelCall]:
    return [KernelCall(kernel, [len(pairs), *pairs.ravel().tolist()])] if len(pairs) else []
