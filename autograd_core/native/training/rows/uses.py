"""Running a dense kernel with a matrix's uses for its rows, in place of a tile's samples."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

from ..common.context import Context, Kernel, KernelCall
from ..common.plans import describe
from .dense import Outer
from .kernels import Accumulate

_FEWEST_JOINED = 3  # any two are evenly spaced, and each new spacing is a kernel to compile


@dataclass(frozen=True)
class OverUses:
    """`kernel` for each sample, on `count` rows. Its offsets are those of the first."""

    kernel: Kernel
    count: int
    pitches: tuple[int, int]

    def __str__(self) -> str:
        return f"{describe(self.kernel)} over {self.count} uses"

    def emit(self, context: Context) -> None:
        layout = replace(context.layout, tile=self.count)
        with context.function.loop(context.rows) as sample:
            work, rows = context.row(sample), self.count
            self.kernel.emit(
                replace(context, layout=layout, work=work, rows=rows, use_pitches=self.pitches)
            )


def over_uses(kernel: Kernel, count: int, pitches: tuple[int, int]) -> Kernel:
    return OverUses(kernel, count, pitches) if count > 1 else kernel


def inner_kernel(call: KernelCall) -> Kernel:
    return call.kernel.kernel if isinstance(call.kernel, OverUses) else call.kernel


def join_outers(backward: list[KernelCall]) -> list[KernelCall]:
    """Take a recurrent matrix's gradient over all its steps at once, after the earliest step's.

    Nothing overwrites a value or an adjoint, so the factors are still there.
    """
    steps: dict[tuple[Outer, int], list[int]] = defaultdict(list)
    paired = {i - j for i, call in enumerate(backward) if call.beside_last for j in (0, 1)}
    for index, call in enumerate(backward):
        if isinstance(call.kernel, Outer) and not call.kernel.prefetches and index not in paired:
            steps[call.kernel, call.arguments[-1]].append(index)
    calls = [[call] for call in backward]
    for indices in steps.values():
        for index in indices:
            calls[index] = []
        calls[indices[-1]] = list(_evenly_spaced([backward[index] for index in indices[::-1]]))
    return [call for some in calls for call in some]


def _evenly_spaced(outers: list[KernelCall]) -> Iterator[KernelCall]:
    gaps = [
        (b.arguments[0] - a.arguments[0], b.arguments[1] - a.arguments[1])
        for a, b in pairwise(outers)
    ]
    start = 0
    while start < len(outers):
        stop = start + 1
        while stop < len(outers) and gaps[stop - 1] == gaps[start]:
            stop += 1
        if stop - start < _FEWEST_JOINED:
            yield outers[start]
            start += 1
        else:
            kernel = OverUses(outers[start].kernel, stop - start, gaps[start])
            yield KernelCall(kernel, outers[start].arguments)
            start = stop


def by_longer_side(calls: list[KernelCall], tile: int) -> Iterator[KernelCall]:
    """Where a tile has more samples than a matrix has uses, call once for each use instead."""
    for call in calls:
        if not isinstance(uses := call.kernel, OverUses) or uses.count >= tile:
            yield call
            continue
        first, second = uses.pitches
        moves = {Outer: (first, second, 0), Accumulate: (first, 0, 0)}
        steps = moves.get(type(uses.kernel), (first, 0, second, 0))
        for use in range(uses.count):
            offsets = [at + use * step for at, step in zip(call.arguments, steps, strict=True)]
            yield KernelCall(uses.kernel, offsets)
