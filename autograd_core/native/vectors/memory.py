"""Gives each number and each stored vector of a program its place in memory."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..codegen.machine import CACHE_LINE, round_up
from .graph import VectorGraph, VectorNode
from .routines import ARRAYS, FRAME, RESULTS


class Strided(NamedTuple):
    base: int
    offset: int
    step: int = 1
    dtype: str = "f"

    def at(self, rows: range) -> Strided:
        return self._replace(
            offset=self.offset + rows.start * self.step, step=self.step * rows.step
        )


def owner(node: VectorNode) -> VectorNode:
    return owner(node.operands[0]) if node.kind in ("pick", "view") else node


class Memory:
    """The frame starts with the bases' addresses and the given numbers. The rest is handed out."""

    def __init__(self, graph: VectorGraph, dtypes: Sequence[str]) -> None:
        self.dtypes, self.size = dtypes, ARRAYS + len(dtypes)
        self.cells: dict[VectorNode, int] = {}
        self.vectors: dict[VectorNode, Strided] = {}
        self.unused: defaultdict[int, list[int]] = defaultdict(list)  # by size
        self.lenders: set[VectorNode] = set()  # results whose cells first hold another vector
        self.first_given = self.cells_for(graph.given)
        self.n_results = 0
        self.scalar_results: list[tuple[int, VectorNode]] = []
        for node in graph.results[:-1]:  # the last is the status
            if node.length:
                self.vectors[node] = Strided(RESULTS, self.n_results)
            else:
                self.scalar_results.append((self.n_results, node))
            self.n_results += node.length or 1

    def cells_for(self, nodes: Iterable[VectorNode]) -> int:
        """Give these numbers neighbouring cells, and say where those start."""
        first = self.size
        for node in nodes:
            self.cells[node] = self.size
            self.size += 1
        return first

    def cell(self, node: VectorNode) -> int:
        return self.cells[node] if node in self.cells else self.cells_for([node])

    def take(self, size: int) -> int:
        if self.unused[size]:
            return self.unused[size].pop()
        start = round_up(self.size, CACHE_LINE)
        self.size = round_up(start + size, CACHE_LINE)
        return start

    def view(self, node: VectorNode) -> Strided:
        if node.kind == "pick":
            return self.view(node.operands[0]).at(node.rows)
        if node.kind == "source":
            return Strided(ARRAYS + node.move.start, 0, 1, self.dtypes[node.move.start])
        if node not in self.vectors:
            self.vectors[node] = Strided(FRAME, self.take(node.length or 1))
        return self.vectors[node]

    def lend(self, result: VectorNode, borrower: VectorNode) -> None:
        self.vectors[borrower] = self.vectors[result]
        self.lenders.add(result)

    def release(self, node: VectorNode) -> None:
        if node in self.vectors and self.vectors[node].base == FRAME:
            self.unused[node.length or 1].append(self.vectors[node].offset)
