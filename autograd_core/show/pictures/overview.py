"""Chooses what to show of a graph that is too big to draw node by node."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import replace

from ...ops import chain
from ...value import Value
from ..graph import Graph, path_of
from ..text import counted
from .folding import (
    Fold,
    Keys,
    View,
    has_cycle,
    is_too_long,
    ranks_of,
    shortened,
    untangled,
    view_of,
)
from .recurrence import fold_steps, longest_path

# Boxes and arrows: as many as read well, and as many as lay out quickly when a depth is asked for.
_READABLE = (45, 70)
_DRAWABLE = (200, 500)
_MOST_LABELLED = 16
_MOST_NEAR = 4
_MOST_BULK_LEVELS = 12
_LONGEST_UNFOLDED_LOOP = 10  # in operations
_MOST_ABREAST = (5, 3, 1)  # of the nodes in one column of a weight's paths, tried in turn
_MOST_PATH_ARROWS = 36


def choose_view(graph: Graph, depth: int | None, target: Value | None) -> View:
    """The most detailed view that can be read. No view has a cycle."""
    pinned = {graph.output} if target is None else {graph.output, target}
    most_boxes, most_arrows = _READABLE if depth is None else _DRAWABLE
    path = longest_path(graph)
    if depth is None:
        edges = sum(len(node.inputs) for node in graph.order)
        is_small = len(graph.order) <= most_boxes and edges <= most_arrows
        is_long = len(path) > _LONGEST_UNFOLDED_LOOP
        if (is_long or not is_small) and (steps := fold_steps(graph, path, pinned)):
            keys, formula = steps
            view = view_of(graph, shortened(untangled(keys), pinned))
            if len(view.boxes) <= most_boxes and len(view.arrows) <= most_arrows:
                return replace(view, note=formula)
        if is_small:
            keys = {node: id(node) for node in graph.order}
            return view_of(graph, _with_one_loss(graph, keys, pinned))
        if target is not None and target is not graph.output:
            return _paths_from(graph, target)
    for keys in _ever_coarser(graph, path, depth, pinned, most_boxes):
        if len(set(keys.values())) <= most_boxes:
            keys = untangled(keys)
            view = view_of(graph, shortened(keys, pinned) if depth is None else keys)
            if len(view.boxes) <= most_boxes and len(view.arrows) <= most_arrows:
                return view
    return view_of(graph, untangled(keys))


def _with_one_loss(graph: Graph, keys: Keys, pinned: set[Value]) -> Keys:
    """If a network is too long for a slide, put what follows its last neurons in one box."""
    if not is_too_long(keys) or not any(node.inputs and path_of(node) for node in keys):
        return keys
    tail = [graph.output]
    before: set[Value] = set()  # what a node that stays apart is computed from
    for node in list(keys)[-2::-1]:
        if node in before or node.label is not None or node in pinned or not node.inputs:
            before.update(node.inputs)
        else:
            tail.append(node)
    if len(tail) == 1 or any(path_of(node) for node in tail):
        return keys
    return {**keys, **dict.fromkeys(tail, Fold(graph.names[graph.output]))}


def _paths_from(graph: Graph, target: Value) -> View:
    """Only the chain rule from `target`. A crowded column keeps the nodes that carry most of it."""
    reached = graph.downstream_of([target])
    slopes = {node: slope for node, slope in graph.tangents(target).items() if node in reached}
    keys = dict(_with_one_loss(graph, {node: id(node) for node in slopes}, {target}))
    ranks, columns = ranks_of(keys), defaultdict(list)
    for node in sorted(slopes, key=lambda x: -abs(chain.forward(slopes[x], graph.grads[x]))):
        if keys[node] == id(node):
            columns[ranks[id(node)]].append(node)
    for most in _MOST_ABREAST:
        for rank, column in columns.items():
            if len(rest := column[most:]) > 1:
                keys |= dict.fromkeys(rest, Fold(f"{len(rest):,} more", rank))
        view = view_of(graph, shortened(keys, [target]))
        if len(view.arrows) <= _MOST_PATH_ARROWS:
            break
    hidden = len(graph.order) - len(keys)
    note = f"Not shown: {counted(hidden, 'node')} off the paths from {graph.names[target]}"
    return replace(view, note=note if hidden else "")


def _ever_coarser(
    graph: Graph, longest: list[Value], depth: int | None, pinned: set[Value], most_boxes: int
) -> Iterator[Keys]:
    """Fold by shorter and shorter paths, and then keep fewer and fewer labelled boxes."""
    paths = {node: path for node in graph.order if node.label and (path := path_of(node))}
    deepest = max(map(len, paths.values()), default=0)
    depths = range(deepest, min(deepest, 1) - 1, -1) if depth is None else [depth]
    for level in depths:
        folded = {
            node: Fold(".".join(path[:level]) or "all")
            for node, path in paths.items()
            if len(path) > level and node not in pinned
        }
        labelled = {folded.get(node, id(node)) for node in graph.order if node.label is not None}
        if len(labelled) > most_boxes and level != depths[-1]:
            continue
        keys = _fold(graph, folded, pinned)
        repeats = Counter(node.label for node in longest if node in folded)
        if max(repeats.values(), default=0) > 1 or (folded and has_cycle(keys)):
            keys = _fold(graph, _by_call(folded), pinned)
        unlabelled = sum(node.label is None and key == id(node) for node, key in keys.items())
        # Once anything is folded, the unlabelled detail would outshout it.
        if not (folded and unlabelled > _MOST_LABELLED):
            yield keys
        if len(labelled) <= most_boxes:
            yield _elide(graph, keys, pinned, most_boxes)
    most = _MOST_LABELLED if depth is None else most_boxes // 2
    for halvings in range(most.bit_length() + 1):
        yield _elide(graph, keys, pinned, most >> halvings)


def _by_call(folded: Mapping[Value, Fold]) -> dict[Value, Fold]:
    """Give a module that is called again and again a box for each call, and one for its weights."""
    seen: Counter[str | None] = Counter()
    calls = {}
    for node in folded:
        seen[node.label] += 1
        calls[node] = seen[node.label]
    repeated = {folded[node] for node, call in calls.items() if call > 1 and node.inputs}
    return {
        node: Fold(f"{fold.title}#{calls[node]}") if node.inputs and fold in repeated else fold
        for node, fold in folded.items()
    }


def _fold(graph: Graph, folded: Mapping[Value, Fold], pinned: set[Value]) -> Keys:
    """Each node's key. An unlabelled node inside a path, as in a user's activation, folds too."""
    keys: dict[Value, Hashable] = {node: folded.get(node, id(node)) for node in graph.order}
    if not folded:
        return keys
    feeds: dict[Value, Hashable] = {}  # the one path that a node feeds, if there is only one
    for node in reversed(graph.order):
        path = folded.get(node, feeds.get(node) if node.label is None else None)
        for operand in node.inputs:
            if operand.label is None:
                feeds[operand] = path if feeds.get(operand, path) == path else None
    for node in graph.order:
        path = feeds.get(node)
        if path is not None and node not in pinned and any(keys[x] == path for x in node.inputs):
            keys[node] = path
    return keys


def _elide(graph: Graph, keys: Keys, pinned: set[Value], most_labelled: int) -> Keys:
    """Keep the labelled boxes nearest the output, and a few nodes at each end. Count the rest."""
    nearest_first = _rings([graph.output], {node: node.inputs for node in graph.order})
    labelled = dict.fromkeys(keys[n] for ring in nearest_first for n in ring if n.label is not None)
    kept = {*list(labelled)[:most_labelled], *map(id, pinned)}
    ends = [nearest_first]
    if len(starts := [node for node in graph.order if not node.inputs]) <= _MOST_NEAR:
        consumers = defaultdict(list)
        for node in graph.order:
            for operand in node.inputs:
                consumers[operand].append(node)
        ends.append(_rings(starts, consumers))
    for rings in ends if not any(isinstance(key, Fold) for key in kept) else []:
        near: list[Value] = []
        for ring in rings:
            if len(near := near + ring) > _MOST_NEAR:
                break
            kept.update(keys[node] for node in ring)

    # Bulk is cut at each kept box, so that arrows still run one way.
    levels: Counter[Value] = Counter()
    for node in reversed(graph.order):
        is_kept = keys[node] in kept
        for operand in node.inputs:
            crosses = is_kept != (keys[operand] in kept)
            levels[operand] = max(levels[operand], min(_MOST_BULK_LEVELS, levels[node] + crosses))
    return {
        node: key if key in kept else Fold(None, (levels[node], bool(node.inputs)))
        for node, key in keys.items()
    }


def _rings(starts: list[Value], neighbours: Mapping[Value, Iterable[Value]]) -> list[list[Value]]:
    """The nodes at each distance from `starts`."""
    rings, seen = [starts], set(starts)
    for ring in rings:
        if following := list(
            dict.fromkeys(x for n in ring for x in neighbours[n] if x not in seen)
        ):
            seen.update(following)
            rings.append(following)
    return rings
