"""Where a program's numbers and stored vectors are."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..codegen.machine import CACHE_LINE, round_up
from .graph import Graph, Node
from .routines import ARRAYS, FRAME, RESULTS


class View(NamedTuple):
    base: int
    offset: int
    step: int = 1
    dtype: str = "f"

    def at(self, rows: range) -> View:
        return self._replace(
            offset=self.offset + rows.start * self.step, step=self.step * rows.step
        )


def owner(node: Node) -> Node:
    return node.operands[0] if node.kind == "pick" else node


class Memory:
    """The frame starts with the bases' addresses and the given numbers. The rest is handed out."""

    def __init__(self, graph: Graph, dtypes: Sequence[str]) -> None:
        self.dtypes, self.size = dtypes, ARRAYS + len(dtypes)
        self.cells: dict[Node, int] = {}
        self.vectors: dict[Node, View] = {}
        self.unused: defaultdict[int, list[int]] = defaultdict(list)  # by size
        self.lenders: set[Node] = set()  # results whose cells first hold another vector
        self.first_given = self.cells_for(graph.given)
        self.n_results = 0
        self.scalar_results: list[tuple[int, Node]] = []
        for node in graph.results[:-1]:  # the last is the status
            if node.length:
                self.vectors[node] = View(RESULTS, self.n_results)
            else:
                self.scalar_results.append((self.n_results, node))
            self.n_results += node.length or 1

    def cells_for(self, nodes: Iterable[Node]) -> int:
        """Give these numbers neighbouring cells, and say where those start."""
        first = self.size
        for node in nodes:
            self.cells[node] = self.size
            self.size += 1
        return first

    def cell(self, node: Node) -> int:
        return self.cells[node] if node in self.cells else self.cells_for([node])

    def take(self, size: int) -> int:
        if self.unused[size]:
            return self.unused[size].pop()
        start = round_up(self.size, CACHE_LINE)
        self.size = round_up(start + size, CACHE_LINE)
        return start

    def view(self, node: Node) -> View:
        if node.kind == "pick":
            return self.view(node.operands[0]).at(node.rows)
        if node.kind == "source":
            return View(ARRAYS + node.move.start, 0, 1, self.dtypes[node.move.start])
        if node not in self.vectors:
            self.vectors[node] = View(FRAME, self.take(node.length or 1))
        return self.vectors[node]

    def lend(self, result: Node, borrower: Node) -> None:
        self.vectors[borrower] = self.vectors[result]
        self.lenders.add(result)

    def release(self, node: Node) -> None:
        if node in self.vectors and self.vectors[node].base == FRAME:
            self.unused[node.length or 1].append(self.vectors[node].offset)
