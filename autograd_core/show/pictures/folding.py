"""Groups a graph's nodes into boxes, and its edges into arrows. Equal *keys* share a box."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from ...backward import adjoints
from ...ops import chain
from ...value import Value
from ..graph import Graph

Keys = Mapping[Value, Hashable]  # in the graph's order. A node that stands alone has its id.
_MOST_RANKS = 8  # as many columns as can be read across a slide


class Fold(NamedTuple):
    """The key of a box of several nodes."""

    title: str | None
    part: Hashable = None  # tells apart boxes with one title


@dataclass(eq=False)
class Box:
    title: str | None  # such as a path or a step; None for one node, or for bulk
    nodes: list[Value] = field(default_factory=list)
    outputs: dict[Value, None] = field(default_factory=dict)  # those used outside the box

    @property
    def is_single(self) -> bool:
        return self.title is None and len(self.nodes) == 1

    @cached_property
    def inner_slopes(self) -> dict[Value, float]:
        """The derivative of the box's only output with respect to each node inside."""
        (output,) = self.outputs
        return adjoints(self.nodes[: self.nodes.index(output) + 1])


@dataclass(frozen=True)
class Arrow:
    source: Box
    sink: Box
    edges: list[tuple[Value, int]]  # a node, and which of its inputs

    @cached_property
    def slope(self) -> float | None:
        """The derivative of the number shown at one end by that at the other, if each shows one."""
        if len(self.source.outputs) != 1 or len(self.sink.outputs) != 1:
            return None
        inner = self.sink.inner_slopes
        return sum(chain.forward(inner.get(node, 0.0), node.partials[i]) for node, i in self.edges)


@dataclass(frozen=True)
class View:
    boxes: list[Box]
    arrows: list[Arrow]
    note: str = ""  # what a reader must know of the folding


def view_of(graph: Graph, keys: Keys) -> View:
    """Nodes that have no key are left out."""
    boxes: dict[Hashable, Box] = {}
    box_of = {}
    for node in filter(keys.__contains__, graph.order):
        if (key := keys[node]) not in boxes:
            boxes[key] = Box(_title(key))
        box_of[node] = boxes[key]
        boxes[key].nodes.append(node)
    arrows: dict[Hashable, Arrow] = {}
    for node, sink in box_of.items():
        for index, operand in enumerate(node.inputs):
            if (source := box_of.get(operand, sink)) is not sink:
                key = (source, sink, index if source.is_single and sink.is_single else None)
                if key not in arrows:
                    arrows[key] = Arrow(source, sink, [])
                arrows[key].edges.append((node, index))
                source.outputs[operand] = None
    box_of[graph.output].outputs[graph.output] = None
    return View(list(boxes.values()), list(arrows.values()))


def _title(key: Hashable) -> str | None:
    return key.title if isinstance(key, Fold) else None


def _sinks(keys: Keys) -> dict[Hashable, set[Hashable]]:
    """The boxes that each box feeds."""
    sinks: dict[Hashable, set[Hashable]] = {key: set() for key in keys.values()}
    for node, key in keys.items():
        for operand in node.inputs:
            if (source := keys.get(operand, key)) != key:
                sinks[source].add(key)
    return sinks


def ranks_of(keys: Keys) -> dict[Hashable, int]:
    """How many arrows are on the longest way from each box to the output's."""
    sinks = _sinks(keys)
    ranks: dict[Hashable, int] = {}
    for key in TopologicalSorter(sinks).static_order():
        ranks[key] = max((ranks[sink] + 1 for sink in sinks[key]), default=0)
    return ranks


def has_cycle(keys: Keys) -> bool:
    try:
        TopologicalSorter(_sinks(keys)).prepare()
    except CycleError:
        return True
    return False


def untangled(keys: Keys) -> Keys:
    """Split boxes until all arrows run one way.

    Put the boxes in a line, and let an arrow that points back along it start a new lap. Every
    arrow then leads to a later lap, or to a later place in the same lap.
    """
    if not has_cycle(keys):
        return keys
    line = dict.fromkeys(key for node, key in keys.items() if node.inputs)
    place = defaultdict(int, {key: i for i, key in enumerate(line, 1)})
    laps: dict[Value, int] = {}
    for node, key in keys.items():
        arrivals = (laps[x] + (place[keys[x]] > place[key]) for x in node.inputs if x in keys)
        laps[node] = max(arrivals, default=0)
    return {
        node: Fold(key.title, (key, laps[node])) if isinstance(key, Fold) else key
        for node, key in keys.items()
    }


def is_too_long(keys: Keys) -> bool:
    return max(ranks_of(keys).values()) >= _MOST_RANKS


def shortened(keys: Keys, pinned: Collection[Value]) -> Keys:
    """Put the middle of a long chain in one box, or in one on each side of a pinned node."""
    ranks = ranks_of(keys)
    if (last := max(ranks.values())) < _MOST_RANKS:
        return keys
    kept = {0, 1, 2, last - 2, last - 1, last, *(ranks[keys[x]] for x in pinned if x.inputs)}
    runs = {
        key: sum(rank > other for other in kept)
        for node, key in keys.items()
        if node.inputs and (rank := ranks[key]) not in kept
    }
    members: defaultdict[int, list[Hashable]] = defaultdict(list)
    for key, run in runs.items():
        members[run].append(key)
    folds = {}
    for run, inside in members.items():
        titles = list(map(_title, inside))
        title = f"{titles[0]} to {titles[-1]}" if all(titles) else None
        folds[run] = Fold(title, ("middle", run)) if len(inside) > 1 else inside[0]

    # A leaf goes in too, if nothing else uses it.
    sinks = _sinks(keys)
    for leaf in sinks.keys() - {key for x, key in keys.items() if x.inputs or x in pinned}:
        run, *others = {runs.get(sink, 0) for sink in sinks[leaf]}
        if run and not others and len(members[run]) > 1:
            runs[leaf] = run
    return {node: folds[runs[key]] if key in runs else key for node, key in keys.items()}
