"""Writes the script that takes one tile of rows through a pass: loads, phrases and writes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

from ..codegen.machine import CACHE_LINE
from . import routines
from .chunks import copies_of
from .costs import CACHED_CELLS
from .exact_exp import exact_exp
from .graph import VectorNode
from .kernels import Key, phrase_loop
from .memory import Memory, Strided
from .phrasing import LoopUse
from .staging import Pass, RowWrite

Prefetch = tuple[int, int, int, int]  # see `phrase_loop`


class Tile(NamedTuple):
    """An argument that stands for a slot, until the slots have been handed out."""

    node: VectorNode
    is_index: bool = False  # if so, it holds int64s as they are


@dataclass
class Record:
    routine: Key
    arguments: list[int | Tile]

    def __str__(self) -> str:
        return " ".join([self.routine[0].__name__, *map(str, self.arguments)])


class TileScript:
    def __init__(
        self,
        one: Pass,
        memory: Memory,
        lanes: int,
        totals: dict[VectorNode, int],
        private: dict[VectorNode, Strided],
    ) -> None:
        """`totals` has each reduction's place in scratch, and `private` a chunk's own targets."""
        self.one, self.memory, self.lanes = one, memory, lanes
        self.totals, self.private = totals, private
        self.records: list[Record] = []
        self.held: set[Tile] = set()
        self.prefetches: list[Prefetch] = []
        self.columns: dict[Strided, VectorNode] = {}
        self.writes: defaultdict[VectorNode, list[RowWrite]] = defaultdict(list)

    def write(self, uses: Sequence[LoopUse | VectorNode]) -> list[Record]:
        read = [x for use in uses if isinstance(use, LoopUse) for x in use.vectors]
        self.columns = {self.memory.view(x): x for x in read if x.kind == "pick"}
        self.prefetches = self._prefetches({x for x in read if x not in self.one.computed}, uses)
        last: list[RowWrite] = []  # these overwrite rows that the others may still read
        for write in self.one.writes:
            (last if write.target in self.memory.lenders else self.writes[write.term]).append(write)
        for use in uses:
            if isinstance(use, LoopUse):
                self._phrase(use, last if use is uses[-1] and len(self.one.writes) == 1 else [])
            else:
                self._tile(use)
        for writes in [*self.writes.values(), last]:
            for write in writes:
                self._write(write)
        return self.records

    def _prefetches(
        self, read: set[VectorNode], uses: Sequence[LoopUse | VectorNode]
    ) -> list[Prefetch]:
        """The phrases fetch the next tile as they compute. Else the loads would wait for it."""
        view, writes = self.memory.view, self.one.writes
        views = [
            *map(view, read),
            *[view(x.target).at(x.where) for x in writes if type(x.where) is range],
        ]
        tables = defaultdict(list)  # the columns that start in one row
        for x in sorted(views):
            if x.dtype != "b" and x.step * self.one.length > CACHED_CELLS:
                tables[x.base, x.step, x.offset // max(x.step, CACHE_LINE)].append(x.offset)
        wanted = [
            (base, offsets[0], step, step + ahead)
            for (base, step, _), offsets in tables.items()
            if len(offsets) * CACHE_LINE >= step
            for ahead in range(0, step, CACHE_LINE // self.lanes)
        ]
        count = sum(use.phrase.n_prefetches for use in uses if isinstance(use, LoopUse))
        evenly = {i * max(count, len(wanted)) // len(wanted): x for i, x in enumerate(wanted)}
        return [evenly.get(i, (routines.SCRATCH, 0, 0, 0)) for i in reversed(range(count))]

    def _add(self, routine: Key, *arguments: int | Tile) -> None:
        self.records.append(Record((routine[0], self.lanes, *routine[1:]), list(arguments)))

    def _phrase(self, use: LoopUse, last: list[RowWrite]) -> None:
        tiles, cells = list(map(self._tile, use.vectors)), map(self.memory.cell, use.numbers)
        made = [Tile(x) if x.length else self.totals[x] for x in use.made]
        ahead = [x for _ in range(use.phrase.n_prefetches) for x in self.prefetches.pop()]
        kept = enumerate(x for x in use.made if x.length)
        in_place = tuple(i for i, x in kept if self._aim(x, [*self.writes.get(x, []), *last]))
        phrase = use.phrase._replace(in_place=in_place)
        self._add((phrase_loop, phrase), *ahead, *tiles, *cells, *made)
        self.held.update(map(Tile, use.made))
        for node in use.made:  # at once, to free the slot; but an index may be yet to come
            writes = self.writes.get(node, [])
            for write in [x for x in writes if x.where not in self.one.computed]:
                self._write(write)
                writes.remove(write)

    def _aim(self, node: VectorNode, writes: list[RowWrite]) -> bool:
        """Point the node's tile at where it is to be stored, so that storing overlaps the work."""
        for target, where, term, adds in writes:
            if term is node and isinstance(where, range) and where.step == 1 and not adds:
                self._add((routines.load, "f"), *self.memory.view(target).at(where)[:3], Tile(node))
                return True
        return False

    def _tile(self, node: VectorNode, is_index: bool = False) -> Tile:
        """The node's tile, which is loaded or gathered if it is not at hand."""
        if (tile := Tile(node, is_index)) in self.held:
            return tile
        self.held.add(tile)
        if node in self.one.computed and node.kind == "work":
            self._add((exact_exp,), self._tile(node.operands[0]), tile)
            return tile
        if node in self.one.computed:
            table, index = self.memory.view(node.operands[0]), self._index(node.operands[1])
            routine = (routines.gather, table.dtype, "i" if index.is_index else "f")
            self._add(routine, *table[:3], node.move.given or 1, index, tile)
            return tile
        view = self.memory.view(node)
        for shift in (1, -1) if view.dtype == "f" and abs(view.step) > 1 else ():
            neighbour = self.columns.get(view._replace(offset=view.offset + shift))
            if neighbour and Tile(neighbour) not in self.held:
                self.held.add(Tile(neighbour))
                place = (view.base, view.offset + min(shift, 0), view.step)
                self._add((routines.load_two,), *place, *(tile, Tile(neighbour))[::shift])
                return tile
        self._add((routines.load, "f" if is_index else view.dtype), *view[:3], tile)
        return tile

    def _index(self, node: VectorNode) -> Tile:
        is_stored = node not in self.one.computed
        return self._tile(node, is_stored and self.memory.view(node).dtype == "i")

    def _write(self, write: RowWrite) -> None:
        tile, target = self._tile(write.term), write.target
        if isinstance(write.where, range):
            self._add(
                (routines.store, write.adds), *self.memory.view(target).at(write.where)[:3], tile
            )
        else:
            view = self.private.get(target) or self.memory.view(target)
            index = self._index(cast(VectorNode, write.where))
            routine, size = (routines.scatter, "i" if index.is_index else "f"), target.length or 1
            self._add(
                routine,
                *view[:2],
                size,
                size * (target in self.private and copies_of(target) > 1),
                index,
                tile,
            )


def number_slots(records: Sequence[Record]) -> dict[Tile, int]:
    """A slot is used again after the last record that names its tile."""
    last = {x: record for record in records for x in record.arguments if isinstance(x, Tile)}
    slots: dict[Tile, int] = {}
    unused: list[int] = []
    count = 0
    for record in records:
        tiles = dict.fromkeys(x for x in record.arguments if isinstance(x, Tile))
        for tile in tiles:
            if tile not in slots:
                slots[tile] = unused.pop() if unused else count
                count = max(count, slots[tile] + 1)
        unused += [slots[x] for x in tiles if last[x] is record]
    return slots
