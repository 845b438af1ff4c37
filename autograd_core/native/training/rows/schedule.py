"""Deciding when each weight is updated: in the backward pass where that is safe, else after it."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..common.context import KernelCall
from ..common.weights import PADDING
from .dense import Outer
from .lookahead import FinishProduct, UpdateAndLookAhead
from .placement import Placement
from .uses import OverUses, inner_kernel


def fuse_updates(place: Placement, backward: list[KernelCall], tile: int) -> set[int]:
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


def look_ahead(forward: list[KernelCall], backward: list[KernelCall], product: int) -> None:
    """Join a sample's update to the next one's first product, the call `forward[product]`."""
    offsets = forward[product].arguments
    for index, call in enumerate(backward):
        if isinstance(outer := call.kernel, Outer) and outer.updates and outer.prefetches:
            shape = (outer.height, outer.width)
            forward[product] = KernelCall(FinishProduct(*shape), offsets)
            backward[index] = KernelCall(UpdateAndLookAhead(*shape), (*call.arguments, offsets[2]))
