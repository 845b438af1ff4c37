"""Finding where the chain rule took 0 × ∞ for 0, although the true slope is a limit.

An infinite slope does no harm behind a zero that *stays* zero nearby, as in an unused branch. So
the doubtful partials are worked out again a little to each side. No operation needs listing, and
users' primitives are judged like ours.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from itertools import chain, compress
from math import copysign, isfinite, isinf, nan
from operator import not_
from typing import TYPE_CHECKING, Any

from .nonfinite import describe

if TYPE_CHECKING:
    from ..value import Value

DOUBT = "a gradient may be wrong"
NUDGE = 2.0**-20
Edges = Mapping["Value", list[tuple["Value", float]]]  # each node's inputs, with their partials


def find_limit(
    output: Value, slopes: Mapping[Value, float], variables: Iterable[Value]
) -> str | None:
    """Given finite gradients, a message if a pole lies on a live path from a variable to `output`.

    `slopes` has the graph's nodes in order, with their adjoints.
    """
    idle = compress(slopes, map(not_, slopes.values()))
    if isfinite(sum(chain(slopes.values(), *[node.partials for node in idle]))):
        return None
    live = _live_edges(slopes, variables)
    reached = _behind(output, live)
    for node in filter(reached.__contains__, live):
        for operand, partial in live[node]:
            if not isfinite(partial) and _is_pole(node, operand, live):
                return (
                    f"{DOUBT}: the slope of {describe(node)} is {partial}, and "
                    f"{_zero_that_meets(node, operand, live, reached)}. Their product was taken "
                    "as 0, but the true slope is a limit. Simplify the expression, or run "
                    "check_grad."
                )
    return None


def _live_edges(order: Iterable[Value], variables: Iterable[Value]) -> Edges:
    """The nodes that move when the variables do, and the edges by which they do."""
    live: dict[Value, list[tuple[Value, float]]] = {x: [] for x in variables}
    for node in order:
        edges = [edge for edge in zip(node.inputs, node.partials, strict=True) if edge[0] in live]
        if not edges or (node.op == "sub" and node._operands[0] is node._operands[1]):
            continue
        if not all(partial for _, partial in edges):
            nearby = zip(node.inputs, node.partials, *_nearby(node, live), strict=True)
            edges = [
                (x, at) for x, at, left, right in nearby if x in live and (at or left and right)
            ]
        if edges:
            live[node] = edges
    return live


def _nearby(node: Value, moving: Collection[Value]) -> list[list[float]]:
    """The node's partials with its moving operands nudged down, and then up."""
    rule: Any = node._rule
    positions, sides = node._input_positions, []
    for side in (-NUDGE, NUDGE):
        numbers = node._operand_numbers
        for position, operand in zip(positions, node.inputs, strict=True):
            if operand in moving:
                x, share = numbers[position], 1 + 1 / (1 + position)  # unequal, so none cancel
                numbers[position] = copysign(1, x) if isinf(x) else x + side * share * (abs(x) or 1)
        try:
            sides.append(rule.slopes(numbers, rule.value(*numbers), positions))
        except Exception:  # a user's primitive, outside its domain
            sides.append([nan] * len(positions))
    return sides


def _is_pole(node: Value, operand: Value, moving: Collection[Value]) -> bool:
    """A pole's slope is finite right beside it. An overflow's is not."""
    index = [x is operand for x in node.inputs].index(True)
    return all(map(isfinite, node._operand_numbers)) and any(
        isfinite(side[index]) for side in _nearby(node, moving)
    )


def _behind(start: Value, live: Edges) -> set[Value]:
    found = {start}
    for node in reversed(list(live)):
        if node in found:
            found.update(operand for operand, _ in live[node])
    return found


def _zero_that_meets(pole: Value, operand: Value, live: Edges, reached: set[Value]) -> str:
    before, after, zeros, forks = _behind(operand, live), {pole}, [], []
    for node in filter(reached.__contains__, live):
        for source, partial in live[node]:
            if source in after:
                after.add(node)
                forks.append(node)
            if not partial and (source in after or node in before):
                zeros.append(node)
    if zeros:
        # A derivative's own products mean less to the reader than the operations that they wrote.
        named = min(zeros, key=lambda node: (node.op == "chain", node not in after))
        return f"that of {describe(named)} is 0"
    return f"the slopes that lead to it from {describe([pole, *forks][-1])} come to 0"
