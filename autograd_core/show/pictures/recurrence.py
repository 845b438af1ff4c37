"""Finds the turns of a loop, such as a recurrent network's, in the graph that it built."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from itertools import pairwise

from ...value import Value
from ..formula import Formula, definition
from ..graph import Graph, path_of
from .folding import Fold, Keys

LEAST_STEPS = 3
_MOST_APART = 3  # a step's own leaves, the shared ones, or the nodes after the last step
_LONGEST_FORMULA = 12  # in operations


def longest_path(graph: Graph) -> list[Value]:
    """Its operations, from the first to the output."""
    depths: dict[Value, int] = {}
    for node in graph.order:
        depths[node] = max((depths[x] + 1 for x in node.inputs), default=0)
    path = [graph.output]
    while path[-1].inputs:
        path.append(max(path[-1].inputs, key=depths.__getitem__))
    return path[-2::-1]


def _kind(node: Value) -> Hashable:
    """What a node has in common with its like in other steps, and in the rest of its layer."""
    if node.label is None:
        return node.op
    if path := path_of(node):
        return path[:-2], path[-1]
    return node.op, re.sub(r"[\d₀-₉]+", "", str(node.label))


def _state_kind(path: list[Value]) -> Hashable | None:
    """The kind of node that ends each step: one that comes at an even pace along most of `path`."""
    places = defaultdict(list)
    for i, node in enumerate(path):
        places[_kind(node)].append(i)

    def is_regular(seen: list[int]) -> bool:
        if len(seen) < LEAST_STEPS:
            return False
        ((gap, count),) = Counter(b - a for a, b in pairwise(seen)).most_common(1)
        return count >= 0.75 * (len(seen) - 1) and gap * (count + 1) > len(path) / 2

    def preference(seen: list[int]) -> tuple[bool, bool, int, int]:
        """A labelled node, else a function such as tanh, else the rarest, else the last."""
        node = path[seen[0]]
        is_arithmetic = node.op in ("add", "sub", "mul", "div", "dot", "total")
        return node.label is not None, not is_arithmetic, -len(seen), seen[0]

    best = max(filter(is_regular, places.values()), key=preference, default=None)
    return None if best is None else _kind(path[best[0]])


def repeats(graph: Graph) -> bool:
    return _state_kind(longest_path(graph)) is not None


def fold_steps(
    graph: Graph, path: list[Value], pinned: Collection[Value]
) -> tuple[Keys, str] | None:
    """A box for each step, and the formula of the last. None if nothing repeats along `path`."""
    if (kind := _state_kind(path)) is None:
        return None
    # A node belongs to the first step that needs it. Steps count back from the last, which is 1.
    steps: Counter[Value] = Counter()
    states, users = defaultdict(list), defaultdict(set)
    for node in reversed(graph.order):
        if node.inputs and _kind(node) == kind:
            steps[node] += 1
            states[steps[node]].append(node)
        for operand in node.inputs:
            steps[operand] = max(steps[operand], steps[node])
            users[operand].add(steps[node])
    is_reused = any(len(users[x]) >= max(2, len(states) - 1) for x in graph.order if not x.inputs)
    if not is_reused and any(len(nodes) > 1 for nodes in states.values()):
        return None  # layers or sums that merely look alike
    titles = _titles(states) | {0: graph.names[graph.output]}

    groups = defaultdict(list)
    for node in graph.order:
        is_shared = not node.inputs and len(users[node]) > 1
        groups[None if is_shared else steps[node], bool(node.inputs)].append(node)
    keys: dict[Value, Hashable] = {}
    for (step, are_operations), nodes in groups.items():
        fold = Fold("shared" if step is None else titles[step], step)
        is_few = len(nodes) <= _MOST_APART and not (step and are_operations)
        for node in nodes:
            is_its_result = node is graph.output or states.get(step or 0) == [node]
            is_alone = is_few or (node in pinned and not is_its_result)
            keys[node] = id(node) if is_alone else fold
    names = {nodes[0]: titles[step] for step, nodes in states.items() if len(nodes) == 1}
    last = _formula(graph, states[1][0], groups[1, True], names) if len(states[1]) == 1 else ""
    return {node: keys[node] for node in graph.order}, last


def _titles(states: dict[int, list[Value]]) -> dict[int, str]:
    """The states' own labels, if they tell the steps apart."""
    labels = {step: str(x[0].label) for step, x in states.items() if len(x) == 1 and x[0].label}
    if len(set(labels.values())) == len(states):
        return labels
    return {step: f"step {len(states) + 1 - step}" for step in states}


def _formula(graph: Graph, state: Value, step: Iterable[Value], names: dict[Value, str]) -> str:
    inside = set(step)
    if len(inside) > _LONGEST_FORMULA or any(len(node.inputs) > _MOST_APART for node in inside):
        return ""

    def written(node: Value) -> Formula:
        if node in inside:
            return definition(node, written, 4)
        return Formula.named(names.get(node) or graph.names[node], 4)

    return f"{names[state]} = {written(state).text}"
