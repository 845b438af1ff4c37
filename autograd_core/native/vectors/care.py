"""Finds the steps that must round as eager code does, and those that may meet 0 × inf."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

from ... import ops
from ...tape.rules import KINK_SLOPES, jumps, may_have_pole
from ...tracing.vectors.loop import Loop, rules_within
from ...tracing.vectors.moves import Move, move
from .graph import TROUBLE, VectorGraph, VectorNode, behind, moved, work

# Their values do not jump. Their slopes do, but those are steps of their own by now.
_KINKS = {ops.absolute, ops.relu, ops.maximum, ops.minimum}


class Care(NamedTuple):
    """What holds for a whole program, and so for each loop in it."""

    may_hurry: bool  # by short cuts that end in nan where they fail
    at_ties: bool
    room: int  # see `room_for`


def _plain_product(a: Any, b: Any) -> Any:
    if a.function.mode.contract:
        return a * b
    return a.fma(b, 0.0)  # adding 0 drops the sign of a zero, as `chain` does


# `chain`, but for giving nan where 0 meets inf. That shows in the results, and we start again.
PLAIN_CHAIN = replace(ops.multiply, name="plain chain", form=_plain_product)


def feeding_jumps(
    nodes: Sequence[VectorNode], guards: Sequence[VectorNode], past_sums: bool
) -> set[VectorNode]:
    """What a comparison, a kink, an index or a guard depends on. `nodes` are oldest first."""
    jumping = set(filter(jumps, {x.rule for x in nodes if x.kind == "work"} - _KINKS))
    jumping |= {x.rule for x in nodes if isinstance(x.rule, Loop) and _has_jumps(x.rule)}
    found = set(guards)
    for node in reversed(nodes):
        if node.rule in jumping or (
            node in found and (past_sums or node.kind not in ("sum", "fold"))
        ):
            found.update(node.operands)
        elif node.kind in ("gather", "scatter"):
            found.add(node.operands[1])
        elif node.rule is ops.select:
            found.add(node.operands[0])
    return found


def _has_jumps(loop: Loop) -> bool:
    """Those of a derived loop were met before, in the loop that it comes from."""
    inside = {
        x for x in rules_within([loop]) - _KINKS if not isinstance(x, Move) and not x.variadic
    }
    return not loop.course.is_derived and any(map(jumps, inside))


def weaken_chains(graph: VectorGraph, hidden: set[VectorNode]) -> bool:
    """Make each product of the chain rule a plain one, unless its nan would be `hidden` by a jump.

    It says whether there was any.
    """
    nodes = behind([*graph.results, *graph.guards])
    chains = [x for x in nodes if x.rule is ops.chain and x not in hidden]
    for node in chains:
        node.rule = PLAIN_CHAIN
    _factor_sums(nodes)
    _spare_divisions(graph, nodes, hidden)
    return bool(chains)


def _factor_sums(nodes: Sequence[VectorNode]) -> None:
    """Σ c·x is c·Σ x, which saves a pass if Σ x is known, as it is in a softmax's gradient."""
    sums: dict[VectorNode, VectorNode] = {}
    for node in nodes:
        if node.kind == "sum":
            (term,) = node.operands
            for c, x in (term.operands, term.operands[::-1]) if term.rule is PLAIN_CHAIN else ():
                if x in sums and not c.length:
                    node.rule, node.kind, node.operands = PLAIN_CHAIN, "work", (c, sums[x])
            sums[term] = node


def _spare_divisions(
    graph: VectorGraph, nodes: Sequence[VectorNode], hidden: set[VectorNode]
) -> None:
    """A slope x / c is x · (1 / c), if that is known. Where it overflows, we start again."""
    others = [x for x in nodes if x.rule is not PLAIN_CHAIN]
    values = {*graph.results, *hidden, *[y for x in others for y in x.operands]}
    reciprocals: dict[VectorNode, VectorNode] = {}
    for node in nodes:
        if node.rule is ops.divide:
            x, c = node.operands
            if x.kind == "constant" and x.number == 1.0:
                reciprocals[c] = node
            elif c in reciprocals and node.length and not c.length and node not in values:
                node.rule, node.operands = ops.multiply, (x, reciprocals[c])


def trouble_in(graph: VectorGraph, watch_poles: bool, at_ties: bool) -> VectorNode:
    """A number that is nan if a result is not finite, and otherwise counts poles and ties."""
    terms = [work(ops.subtract, x, x) for x in graph.results]  # inf - inf is nan
    return suspects_in(graph, watch_poles, at_ties, terms)


def suspects_in(
    graph: VectorGraph, watch_poles: bool, at_ties: bool, others: Sequence[VectorNode] = ()
) -> VectorNode:
    """The count of poles and ties, in loops too, added to the `others`."""
    zero, terms = VectorNode(ops.identity, kind="constant"), list(others)
    for loop in [x for x in behind(graph.results) if x.kind == "loop"]:
        loop.parts[TROUBLE] = moved(move("part", None, None, TROUBLE), loop)
        terms.append(loop.parts[TROUBLE])
    for node in _possible_poles(graph) if watch_poles else ():
        given = _total([work(ops.subtract, x, x) for x in node.operands])  # 0 if all are finite
        is_infinite = work(ops.not_equal, work(ops.subtract, node, node), zero)
        terms.append(work(ops.multiply, is_infinite, work(ops.equal, given, zero)))
    for node in behind(graph.results) if at_ties else ():
        if node.rule in KINK_SLOPES:
            terms.append(work(ops.equal, *[*node.operands, zero][:2]))
    return _total(
        [zero, *[moved(move("sum", x.length, None), x) if x.length else x for x in terms]]
    )


def _total(terms: Sequence[VectorNode]) -> VectorNode:
    return reduce(lambda a, b: work(ops.add, a, b), terms)


def _possible_poles(graph: VectorGraph) -> list[VectorNode]:
    """The work whose infinity a product of the chain rule could hide."""
    chains = [x for x in behind(graph.results) if ops.chain in rules_within([x.rule])]
    return [x for x in behind(chains) if x.kind == "work" and may_have_pole(x.rule)]
