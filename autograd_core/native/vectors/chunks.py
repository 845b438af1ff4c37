"""Cuts a pass into chunks of rows, and groups the chunks into rounds that threads can share."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..codegen.machine import round_up
from . import costs
from .graph import VectorNode, are_disjoint
from .routines import COPIES
from .staging import Pass, RowWrite

_FEWEST_SHARED = 8  # chunks in a round, however long each takes
_MOST_COPIED = 256


class ChunkRange(NamedTuple):
    """Chunk `k` starts at row `origin + k * Chunks.rows`, and none goes past `end`."""

    chunks: range
    origin: int
    end: int
    is_shared: bool


class Chunks:
    """Each chunk has its own *partials*: the reductions, and a copy of each small scatter's target.

    The rows that do not fill a vector are one more chunk.
    """

    def __init__(self, one: Pass, lanes: int) -> None:
        read = {y for x in one.computed for y in x.operands if y.length} - one.computed
        self.weight = sum(costs.weight_of(x.rule) for x in one.computed)  # of a row
        self.weight += costs.LOAD_OR_STORE * (len(read) + len(one.ends))
        rows = min(costs.CHUNK_WORK // self.weight, costs.MOST_CHUNK_ROWS)
        self.rows = round_up(max(rows, len(one.reductions), 1), costs.MOST_TILE_ROWS)
        self.length, self.whole = one.length, one.length - one.length % lanes
        self.n_whole = -(-self.whole // self.rows)
        self.count = self.n_whole + (self.whole < one.length)
        is_worth_sharing = one.length * self.weight > costs.LEAST_SHARED_WORK

        self.n_partials = len(one.reductions)
        self.private: dict[VectorNode, int] = {}  # where among the partials each copy starts
        for target in dict.fromkeys(
            x.target for x in one.writes if isinstance(x.where, VectorNode)
        ):
            size = (target.length or 1) * copies_of(target)
            if is_worth_sharing and self.n_partials + size <= 2 * self.rows:
                self.private[target] = self.n_partials
                self.n_partials += size
        common = [x for x in one.writes if type(x.where) is range or x.target not in self.private]
        self.spacing = safe_spacing(common, self.rows) if is_worth_sharing else None

    def rounds(self) -> Iterator[ChunkRange]:
        spacing, is_shared = self.spacing or 1, self.spacing is not None
        at_once = costs.PIECE_WORK // (self.rows * self.weight)
        at_once = max(at_once, _FEWEST_SHARED if is_shared else 1)
        for first in range(spacing):
            chunks = range(first, self.n_whole, spacing)
            for i in range(0, len(chunks), at_once):
                yield ChunkRange(chunks[i : i + at_once], 0, self.whole, is_shared)
        if self.count > self.n_whole:
            origin = self.whole - self.n_whole * self.rows
            yield ChunkRange(range(self.n_whole, self.count), origin, self.length, False)

    def work_in(self, one: ChunkRange) -> int:
        left = one.end - one.origin - one.chunks.start * self.rows
        return min(len(one.chunks) * self.rows, left) * self.weight


def copies_of(target: VectorNode) -> int:
    """Among one chunk's partials."""
    return COPIES if (target.length or 1) <= _MOST_COPIED else 1


def safe_spacing(writes: Sequence[RowWrite], chunk_rows: int) -> int | None:
    """Chunks this far apart never write to the same cell. None if any two might."""
    by_target = defaultdict(list)
    for write in writes:
        if not isinstance(write.where, range):
            return None
        by_target[write.target].append(write.where)
    spacing = 1
    for ranges in by_target.values():
        if not are_disjoint(list(set(ranges))):
            starts, steps = [x.start for x in ranges], {x.step for x in ranges}
            if len(steps) > 1 or max(starts) - min(starts) > chunk_rows * abs(steps.pop()):
                return None
            spacing = 2
    return spacing
