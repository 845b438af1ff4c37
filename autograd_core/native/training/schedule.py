"""Deciding when each weight is updated: in the backward pass where that is safe, else after it."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from ...tracing.tape import Slots
from .context import Call
from .dense import Outer
from .kernels import Move
from .lookahead import FinishProduct, UpdateAndLookAhead
from .placement import Placement
from .update import Update
from .uses import OverUses, inner_kernel
from .weights import PADDING, WeightCells


def fuse_updates(place: Placement, backward: list[Call], tile: int) -> set[int]:
    """Let a call update a matrix if it alone makes that gradient. Returns those regions."""
    is_alone = place.is_trained & (place.copies() == 1) & ~place.is_read_alone
    is_alone[PADDING] = True
    makers = Counter(
        call.arguments[-1] for call in backward if isinstance(inner_kernel(call), Outer)
    )
    fused = set()
    for index, call in enumerate(backward):
        if not isinstance(outer := inner_kernel(call), Outer):
            continue
        region, kernel = call.arguments[-1], replace(outer, updates=True)
        if makers[region] > 1 or not is_alone[place.regions[region]].all():
            continue
        if not isinstance(call.kernel, OverUses):
            backward[index] = replace(call, kernel=kernel)
        elif tile == 1:
            backward[index] = replace(call, kernel=replace(call.kernel, kernel=kernel))
        else:
            continue
        fused.add(region)
    return fused


def look_ahead(forward: list[Call], backward: list[Call], product: int) -> None:
    """Join a sample's update to the next one's first product, the call `forward[product]`."""
    offsets = forward[product].arguments
    for index, call in enumerate(backward):
        if isinstance(outer := call.kernel, Outer) and outer.updates and outer.prefetches:
            shape = (outer.height, outer.width)
            forward[product] = Call(FinishProduct(*shape), offsets)
            backward[index] = Call(UpdateAndLookAhead(*shape), (*call.arguments, offsets[2]))


def remaining_updates(place: WeightCells, fused: set[int], home_of: Slots) -> list[Call]:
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
        *_moves(Move("grads", adds=True), pairs),
        *[Call(Update(), cells) for cells in ranges],
        *_moves(Move("store", adds=False), pairs[:, ::-1]),
    ]


def _moves(kernel: Move, pairs: Slots) -> list[Call]:
    return [Call(kernel, [len(pairs), *pairs.ravel().tolist()])] if len(pairs) else []
