"""The updates that follow a backward pass, where a tied weight's cells are brought together."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from ....tape.structure import Slots
from ...codegen.machine import round_up
from ...codegen.real import Real
from .clipping import MeasureGradient
from .context import Context, KernelCall, add_to
from .update import UpdateKernel
from .weights import WeightCells

SHORTEST_SHARED_UPDATE = 2048  # weights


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


def _halved(start: int, stop: int, line: int) -> list[tuple[list[int], bool]]:
    if stop - start < SHORTEST_SHARED_UPDATE:
        return [([start, stop], False)]
    cut = round_up((start + stop) // 2, line)
    return [([start, cut], False), ([cut, stop], True)]


def remaining_updates(
    place: WeightCells, fused: set[int], home_of: Slots, clips: bool, halves: bool
) -> list[KernelCall]:
    """With `halves`, a long range of weights becomes two calls, one for each thread."""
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
    halved = partial(_halved, line=place.line)
    parts = [part for x in ranges for part in (halved(*x) if halves else [(x, False)])]
    whole = halved(0, round_up(max([stop for _, stop in ranges], default=0), place.lanes))
    measures = [KernelCall(MeasureGradient(), (*x, is_second), is_second) for x, is_second in whole]
    return [
        *_moves(CopyTied("grads", adds=True), pairs),
        *measures * clips,
        *[KernelCall(UpdateKernel(clips), cells, is_second) for cells, is_second in parts],
        *_moves(CopyTied("store", adds=False), pairs[:, ::-1]),
    ]


def _moves(kernel: CopyTied, pairs: Slots) -> list[KernelCall]:
    return [KernelCall(kernel, [len(pairs), *pairs.ravel().tolist()])] if len(pairs) else []
