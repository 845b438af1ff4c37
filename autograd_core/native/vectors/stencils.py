"""Cuts row work at the ends of the shifted copies that it reads, so that no copy is made.

`u + np.roll(u, 1)` becomes `u[0] + u[-1]` beside `u[1:] + u[:-1]`, which read `u` where it lies.
"""

from __future__ import annotations

from functools import cache, reduce
from itertools import count, pairwise
from math import inf

from ... import ops
from ...tracing.vectors.moves import move
from . import costs
from .graph import VectorGraph, VectorNode, behind, copied, moved, work

_SHORTEST, _MOST_PIECES, _MOST_REPEATED, _DEEPEST = 256, 5, 4, 100


def cut_stencils(graph: VectorGraph) -> None:
    nodes = behind(graph.results)
    moves = [x for x in nodes if x.kind != "work" and not _is_shift(x, "place")]
    stored, cutter = {*graph.results, *[y for x in moves for y in x.operands]}, _Cutter()
    for node in nodes:
        cutter.survey(node)
        if node in stored and node.kind == "work" and (node.length or 0) >= _SHORTEST:
            cutter.cut(node)


def _is_shift(node: VectorNode, kind: str) -> bool:
    return node.kind == kind and node.move.step == 1


class _Cutter:
    def __init__(self) -> None:
        self.zero = VectorNode(ops.identity, kind="constant", order=-1)
        self.ends: dict[VectorNode, set[int]] = {}
        self.cost: dict[VectorNode, float] = {}  # of a row, from the vectors in memory
        self.depth: dict[VectorNode, float] = {}  # no piece can be taken from a view
        self.piece = cache(self._piece)
        self.orders = count(0.0)

    def survey(self, node: VectorNode) -> None:
        rows = [x for x in node.operands if x.length]
        self.ends[node], self.cost[node], self.depth[node] = set(), 0, 0
        if node.kind == "view":
            self.depth[node], self.cost[node] = inf, inf
        if node.kind == "work" or _is_shift(node, "place"):
            self.ends[node] = set().union(*[self.ends[x] for x in rows])
            self.cost[node] = costs.weight_of(node.rule) + sum(self.cost[x] for x in rows)
            self.depth[node] = 1 + max([self.depth[x] for x in rows], default=0)
        if node.kind == "unit" or _is_shift(node, "place"):
            first, stop = node.rows.start, node.rows.stop
            self.ends[node] = {first, stop, *[first + x for x in self.ends[node]]}

    def cut(self, node: VectorNode) -> None:
        """It becomes a sum of places that do not overlap, which is written in one go."""
        length = node.length or 1
        spans = [range(*pair) for pair in pairwise(sorted({0, length} | self.ends[node]))]
        if not 1 < len(spans) <= _MOST_PIECES or self.depth[node] > _DEEPEST:
            return
        self.orders, places = count(node.order - 0.999, 1e-5), []  # before it, and after the rest
        for rows in spans:
            piece = self.piece(node, rows)
            piece = piece if piece.length else self._dated(copied(piece, len(rows)))
            places.append(self._dated(moved(move("place", len(rows), length, rows.start), piece)))
        whole = reduce(lambda a, b: self._dated(work(ops.add, a, b)), places)
        node.rule, node.operands = whole.rule, whole.operands

    def _dated(self, node: VectorNode) -> VectorNode:
        node.order = next(self.orders)
        return node

    def _piece(self, node: VectorNode, rows: range) -> VectorNode:
        if not node.length:
            return node
        if node.kind == "work":
            operands = [self.piece(x, rows) for x in node.operands]
            if node.rule is ops.add and self.zero in operands:
                return operands[operands[0] is self.zero]
            return self._dated(work(node.rule, *operands))
        if node.kind == "unit" or _is_shift(node, "place"):
            if rows.start not in node.rows:
                return self.zero
            return self.piece(node.operands[0], _shifted(rows, -node.move.start))
        if _is_shift(node, "pick"):
            (node,), rows = node.operands, _shifted(rows, node.move.start)
            if self.cost[node] <= _MOST_REPEATED and not self.ends[node]:
                return self.piece(node, rows)
        return self._dated(moved(move("pick", node.length, len(rows), rows.start), node))


def _shifted(rows: range, by: int) -> range:
    return range(rows.start + by, rows.stop + by)
