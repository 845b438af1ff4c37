"""Finds the work of a loop's body that no later turn waits for, so that turns can share the lanes.

*Early* work needs only the rows. *Late* work feeds only the stacks, and states that are running
totals. What is left between them goes turn by turn. In a gradient that is just a linear recurrence.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ... import ops
from ..codegen.lowering import needs_python
from . import costs
from .care import PLAIN_CHAIN
from .graph import VectorGraph, VectorNode, behind

TILE_TURNS = 16  # go through each kind at a time: so few that the processor overlaps the kinds
Users = Mapping[VectorNode, list[VectorNode | None]]  # None stands for a result


@dataclass
class TurnLanes:
    """All are single numbers, and the lists are oldest first."""

    early: list[VectorNode]
    late: list[VectorNode]
    totals: list[int]  # the states that have a share in each lane
    handed: list[VectorNode]  # from one of the three kinds of work to another


def share_lanes(
    graph: VectorGraph, states: Sequence[int], n_states: int, exact: set[VectorNode]
) -> TurnLanes | None:
    """None if it gains nothing. The graph's results begin with the new values of these `states`."""
    old, new = graph.given, dict(zip(states, graph.results, strict=False))
    known = [x for i, x in enumerate(old) if i >= n_states or new.get(i) is x]
    free = {x for x in known if not x.length}
    users = _users(graph)
    for node in behind(graph.results):
        _add_free_terms_first(node, free, users, exact)
        if node.kind == "constant" or (_takes_lanes(node) and free.issuperset(node.operands)):
            free.add(node)

    nodes, users = behind(graph.results), _users(graph)
    totals = [i for i in states if _only_grows(old[i], new[i], users) and new[i] not in exact]
    carried, late = {new[i] for i in states if i not in totals}, set[VectorNode | None]([None])
    for node in reversed(nodes):
        if _takes_lanes(node) and node not in free and node not in carried:
            if late.issuperset(users[node]):
                late.add(node)

    early = [x for x in nodes if x in free and x.operands]
    handed = [x for x in early if x in carried or not free.issuperset(filter(None, users[x]))]
    apart = free | late | {old[i] for i in totals}
    handed += [x for x in nodes if x not in apart and any(y and y in late for y in users[x])]
    found = TurnLanes(early, [x for x in nodes if x in late], totals, handed)
    saved = sum(costs.weight_of(x.rule) for x in found.early + found.late)
    return found if saved > len(handed) else None


def _users(graph: VectorGraph) -> Users:
    users = defaultdict[VectorNode, list[VectorNode | None]](list)
    for node in behind(graph.results):
        for operand in node.operands:
            users[operand].append(node)
    for result in graph.results:
        users[result].append(None)
    return users


def _takes_lanes(node: VectorNode) -> bool:
    return node.kind == "work" and not node.length and not needs_python(node.rule)


def _add_free_terms_first(
    node: VectorNode, free: set[VectorNode], users: Users, exact: set[VectorNode]
) -> None:
    """In a slope, (x + a) + b becomes x + (a + b) if only x waits for the last turn."""
    if node.rule is not ops.add or node.length or node in exact:
        return
    inner, b = sorted(node.operands, key=free.__contains__)
    if b in free and inner not in free and inner.rule is ops.add and len(users[inner]) == 1:
        x, a = sorted(inner.operands, key=free.__contains__)
        if a in free and x.rule is PLAIN_CHAIN:
            inner.operands, inner.order, node.operands = (a, b), node.order - 0.5, (x, inner)
            free.add(inner)


def _only_grows(old: VectorNode, new: VectorNode, users: Users) -> bool:
    """Whether terms are added to a state and nothing reads it, so that their order is free."""
    node = old
    while len(users[node]) == 1 and (user := users[node][0]):
        if not (user.rule is ops.add or (user.rule is ops.subtract and user.operands[0] is node)):
            return False
        node = user
    return node is new and new is not old and users[new] == [None] and not new.length
