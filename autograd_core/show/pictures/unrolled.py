"""Lays out a recurrent chain as a textbook does, which Graphviz cannot be persuaded to do.

The steps stand in a row, each with its own inputs under it. A weight that they share stands at the
left, and its arrows run level, clear of every box, until each turns into its step. Arrows
from the steps to a loss run under the inputs.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

from ..graph import Graph
from .cells import NUMBER_SIZE
from .folding import Arrow, Box, View
from .picture import measured
from .recurrence import LEAST_STEPS, repeats

# A point is x + iy, and a size is width + i·height, both in points. Up is positive.
_GAP, _LANE, _BEND, _ARROWHEAD = 10.0, 7.0, 14.0, 8.0
Attributes = dict[str, str]


@dataclass(frozen=True)
class Unrolled:
    view: View
    cells: Mapping[Box, tuple[int, int]]  # a column and a row; the chain itself is row 0
    shared: Mapping[Box, Sequence[Box]]  # each shared leaf, with the boxes that use it
    scored: Sequence[Box]  # the steps that feed the last box as well as the next

    @classmethod
    def of(cls, graph: Graph, view: View) -> Unrolled | None:
        """None unless the view is a recurrent chain that fits this layout."""
        sinks = {box: [x.sink for x in view.arrows if x.source is box] for box in view.boxes}
        forks = {box: users for box, users in sinks.items() if len(users) > 1}
        inner = {arrow.sink for arrow in view.arrows}
        shared = {box: users for box, users in forks.items() if box not in inner}
        is_folded = not all(box.is_single for box in view.boxes)
        if not (is_folded or any(len(users) >= LEAST_STEPS for users in shared.values())):
            return None
        if not view.arrows or not repeats(graph):
            return None
        chain = _chain(view, next(box for box in view.boxes if not sinks[box]), shared)
        scored = [
            a for a, b in pairwise(chain[:-1]) if sinks[a] in ([b, chain[-1]], [chain[-1], b])
        ]
        if len(scored) + len(shared) < len(forks):
            return None
        cells = {box: (column, 0) for column, box in enumerate(chain)}
        for box in (queue := list(chain)):
            for arrow in view.arrows:
                if arrow.sink is box and arrow.source not in cells and arrow.source not in shared:
                    cells[arrow.source] = cells[box][0], cells[box][1] + 1
                    queue.append(arrow.source)
        for users in shared.values():
            users.sort(key=cells.__getitem__)
            columns, rows = zip(*map(cells.__getitem__, users), strict=True)
            if len(set(columns)) < len(users) or len(set(rows)) > 1:
                return None
        # Under the chain, a shared leaf's arrow comes in from the side, where one has room.
        below = [cells[box] for users in shared.values() for box in users if cells[box][1]]
        is_crowded = any(list(cells.values()).count(cell) > 1 for cell in below)
        if is_crowded or (below and scored) or len({column for column, _ in below}) < len(below):
            return None
        return cls(view, cells, shared, scored)

    def place(self, boxes: Mapping[Box, Attributes], arrows: Sequence[Attributes]) -> None:
        """Add a position to the Graphviz attributes of each box and each arrow."""
        found = measured([x.get("label", " ") for x in [*boxes.values(), *arrows]], NUMBER_SIZE)
        sizes, labels = dict(zip(boxes, found, strict=False)), found[len(boxes) :]
        room = complex(max(x.real for x in labels), max(x.imag for x in labels)) + _GAP * (2 + 2j)
        at = self._centres(sizes, room)
        last = max(self.cells, key=lambda x: (self.cells[x][0], -self.cells[x][1]))
        for box, attributes in boxes.items():
            attributes["pos"] = _written(at[box])
        for arrow, attributes, label in zip(self.view.arrows, arrows, labels, strict=True):
            route = self._from_shared if arrow.source in self.shared else self._straight
            if arrow.source in self.scored and arrow.sink is last:
                route = self._to_loss
            points, label_at = route(arrow, at, sizes, label)
            attributes.update(pos=_spline(points), lp=_written(label_at))

    def _centres(self, sizes: Mapping[Box, complex], room: complex) -> dict[Box, complex]:
        """`room` is what an arrow and its label need between two boxes."""
        groups = defaultdict(list)
        for box, cell in self.cells.items():
            groups[cell].append(box)
        widths = {cell: sum(sizes[x].real + _GAP for x in boxes) for cell, boxes in groups.items()}
        height = max(sizes[box].imag for box in self.view.boxes)
        at, left = {}, 0.0
        for column in sorted({column for column, _ in groups}):
            cells = [cell for cell in groups if cell[0] == column]
            width = max(map(widths.__getitem__, cells))
            for cell in cells:
                x = left + (width - widths[cell]) / 2
                for box in groups[cell]:
                    y = -cell[1] * (height + room.imag)
                    at[box] = complex(x + (sizes[box].real + _GAP) / 2, y)
                    x += sizes[box].real + _GAP
            left += width + room.real - _GAP
        users = [box for users in self.shared.values() for box in users]
        right = min((at[box].real - sizes[box].real / 2 for box in users), default=0) - room.real
        above, below = height / 2 + _GAP, min(x.imag for x in at.values()) - height / 2 + _GAP
        for box, (first, *_) in reversed(list(self.shared.items())):
            x, band = right - sizes[box].real / 2, sizes[box].imag + _GAP
            if self.cells[first][1]:
                at[box], below = complex(x, below - band / 2), below - band
            else:
                at[box], above = complex(x, above + band / 2), above + band
        return at

    def _straight(
        self, arrow: Arrow, at: Mapping[Box, complex], sizes: Mapping[Box, complex], label: complex
    ) -> tuple[list[complex], complex]:
        source, sink = arrow.source, arrow.sink
        if not self.cells[source][1]:
            start, end = at[source] + sizes[source].real / 2, at[sink] - sizes[sink].real / 2
            return [start, end], (start + end - _GAP / 2 + (label.imag + 2) * 1j) / 2
        aside = (at[source] - at[sink]).real
        start = at[source] + sizes[source].imag * 0.5j
        end = at[sink] - sizes[sink].imag * 0.5j + aside / 3
        side = 1 if aside > 1 else -1
        return [start, end], (start + end + side * (label.real + _GAP) + aside / 3 - 6j) / 2

    def _from_shared(
        self, arrow: Arrow, at: Mapping[Box, complex], sizes: Mapping[Box, complex], label: complex
    ) -> tuple[list[complex], complex]:
        """The arrows of one leaf nest, the longest outermost, so that they never cross."""
        source, sink, users = arrow.source, arrow.sink, self.shared[arrow.source]
        lane = min(_LANE, sizes[source].imag / 2 / len(users))
        offset = lane * (users.index(sink) - (len(users) - 1) / 2) * 1j
        start, west = at[source] + sizes[source].real / 2, at[sink] - sizes[sink].real / 2
        if self.cells[sink][1]:
            start, x = start - offset, west.real - label.real - _GAP / 2
            corners = [complex(x, start.imag), complex(x, west.imag)]
            return [start, *corners, west], west - (label.real - label.imag * 1j) / 2
        # Of the leaves that meet in a step, the lowest turns first, so each label has a free side.
        meeting = [box for box in reversed(list(self.shared)) if sink in self.shared[box]]
        x = west.real + sizes[sink].real * (meeting.index(source) + 1) / (len(meeting) + 1)
        corner, end = complex(x, (start + offset).imag), at[sink].imag + sizes[sink].imag / 2
        return [start + offset, corner, complex(x, end)], corner - label / 2 - (4 + 4j)

    def _to_loss(
        self, arrow: Arrow, at: Mapping[Box, complex], sizes: Mapping[Box, complex], label: complex
    ) -> tuple[list[complex], complex]:
        """Down past the step's inputs, under all, and round into the far side. These nest too."""
        source, sink = arrow.source, arrow.sink

        def beyond(box: Box) -> float:
            column = [x for x, cell in self.cells.items() if cell[0] == self.cells[box][0]]
            return max(at[x].real + sizes[x].real / 2 for x in column) + 1.5 * _GAP

        lane = min(_LANE, sizes[sink].imag / 2 / len(self.scored))
        out = lane * (len(self.scored) - self.scored.index(source))
        floor = min(at[x].imag - sizes[x].imag / 2 for x in at) - max(label.imag, 25) - out
        start = at[source] + sizes[source].real / 2 - sizes[source].imag * 0.3j
        end = at[sink] + sizes[sink].real / 2 + (out - sizes[sink].imag / 4) * 1j
        left, right = beyond(source), beyond(sink) + out
        corners = [(left, start.imag), (left, floor), (right, floor), (right, end.imag)]
        points = [start, *[complex(x, y) for x, y in corners], end]
        return points, points[2] + label / 2 + 4


def _chain(view: View, last: Box, shared: Mapping[Box, object]) -> list[Box]:
    """The longest way to `last`. At its start, the state is what enters as later states do."""
    weights = {node for box in shared for node in box.nodes}

    def entrance(arrow: Arrow) -> Hashable:
        node, index = arrow.edges[0]
        return node.op, index, frozenset(weights.intersection(node.inputs))

    @cache
    def depth(box: Box) -> int:
        return max((depth(x.source) + 1 for x in view.arrows if x.sink is box), default=0)

    chain, seen = [last], set[Hashable]()
    while arrows := [x for x in view.arrows if x.sink is chain[-1] and x.source not in shared]:
        best = max(arrows, key=lambda x: (depth(x.source), entrance(x) in seen))
        if not depth(best.source) and entrance(best) not in seen:
            break
        seen.add(entrance(best))
        chain.append(best.source)
    return chain[::-1]


def _written(point: complex) -> str:
    return f"{point.real:.1f},{point.imag:.1f}"


def _towards(start: complex, goal: complex, distance: float) -> complex:
    return start + (goal - start) * min(0.5, distance / abs(goal - start))


def _spline(points: Sequence[complex]) -> str:
    """Straight lines with round corners and then an arrowhead, as Graphviz's Bézier curve."""
    curve = [points[0]]
    for (before, corner), (_, after) in pairwise(pairwise(points)):
        entry, leaving = _towards(corner, before, _BEND), _towards(corner, after, _BEND)
        curve += [curve[-1], entry, entry, corner, corner, leaving]
    neck = _towards(points[-1], points[-2], _ARROWHEAD)
    return "e," + " ".join(map(_written, [points[-1], *curve, curve[-1], neck, neck]))
