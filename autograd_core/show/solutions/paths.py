"""Counts the paths of the chain rule, and finds the largest without listing them all."""

from __future__ import annotations

import heapq
import math
from collections import Counter
from itertools import count
from typing import NamedTuple

from ...tape.sweep import reverse_sweep
from ...value import Value
from ..graph import Graph


class Link(NamedTuple):
    """One factor: the derivative of `upper` with respect to `lower`."""

    upper: Value
    lower: Value
    slope: float
    edge: int | None  # which of upper's inputs, if the factor is a single edge


class Routes:
    """The links between the output and `target`: between labelled nodes, or else every edge."""

    def __init__(self, graph: Graph, target: Value) -> None:
        self.output, self.target = graph.output, target
        self.between = graph.downstream_of([target])
        self.by_label = any(node.inputs and node.label is not None for node in graph.order[:-1])
        self.links = {
            node: self._links_from(node)
            for node in graph.order
            if node in self.between and self.is_stop(node)
        }
        self.uses: dict[Value, list[Link]] = {}
        for links in self.links.values():
            for link in links:
                self.uses.setdefault(link.lower, []).append(link)

    def is_stop(self, node: Value) -> bool:
        is_end = node is self.output or node is self.target
        return is_end or not self.by_label or node.label is not None

    def inside(self, stop: Value) -> list[Value]:
        """`stop` and the unlabelled nodes behind it that lead to the target, last made first."""
        found, seen = [stop], {stop}
        for node in found:
            for operand in node.inputs:
                if operand in self.between and operand not in seen and not self.is_stop(operand):
                    seen.add(operand)
                    found.append(operand)
        return sorted(found, key=lambda node: -node._serial)

    def _links_from(self, stop: Value) -> list[Link]:
        if not self.by_label:
            edges = enumerate(zip(stop.inputs, stop.partials, strict=True))
            return [Link(stop, x, slope, i) for i, (x, slope) in edges if x in self.between]

        def edges_of(node: Value) -> list[tuple[Value, float]]:
            pairs = zip(node.inputs, node.partials, strict=True)
            return [(operand, partial) for operand, partial in pairs if operand in self.between]

        inside = self.inside(stop)
        slopes = reverse_sweep(stop, inside, edges_of)
        # A link whose slope is zero is still a link, though the sweep never reaches its end.
        ends = {x for node in inside for x, _ in edges_of(node) if self.is_stop(x)}
        oldest_first = sorted(ends, key=lambda node: node._serial)
        return [Link(stop, end, slopes.get(end, 0.0), None) for end in oldest_first]

    def count(self) -> int:
        waiting = Counter(link.lower for links in self.links.values() for link in links)
        counts: dict[Value, int] = {}
        for node, links in self.links.items():
            counts[node] = 1 if node is self.target else sum(counts[link.lower] for link in links)
            for link in links:  # counts can have thousands of digits, so keep few
                waiting[link.lower] -= 1
                if not waiting[link.lower]:
                    del counts[link.lower]
        return counts.get(self.output, 0)

    def largest(self, most: int) -> list[list[Link]]:
        """Up to `most` paths, largest product first.

        From any node, the best way on is known. So each further path is an earlier one's start,
        one other link, and then the best way on.
        """
        if self.output not in self.links:
            return []
        best: dict[Value, float] = {}
        ranked: dict[Value, list[tuple[float, Link]]] = {}
        for node, links in self.links.items():
            scored = [(_size(link.slope) + best[link.lower], link) for link in links]
            ranked[node] = sorted(scored, key=lambda pair: -pair[0])
            best[node] = ranked[node][0][0] if links else 0.0

        paths: list[list[Link]] = []
        ticket = count()
        # (how much smaller than the best, tie-break, an earlier path, links kept of it, new link)
        queue: list[tuple[float, int, list[Link], int, list[Link]]] = [(0.0, -1, [], 0, [])]
        while queue and len(paths) < most:
            shortfall, _, earlier, kept, turn = heapq.heappop(queue)
            path = earlier[:kept] + turn
            node = path[-1].lower if path else self.output
            while node is not self.target:
                for score, link in ranked[node][1:most]:
                    extra = best[node] - score
                    heapq.heappush(
                        queue, (shortfall + extra, next(ticket), path, len(path), [link])
                    )
                path.append(ranked[node][0][1])
                node = path[-1].lower
            paths.append(path)
        return paths


def _size(slope: float) -> float:
    """log |slope|, kept finite so that sizes add. As in the product, a zero beats an inf."""
    if not slope:
        return -1e9
    return math.log(abs(slope)) if math.isfinite(slope) else 1e4
