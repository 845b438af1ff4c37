"""Where the chain rule alone does not give a derivative, which is then a limit.

It takes 0 × ∞ for 0, which is right for `x * sqrt(x)` at 0 and wrong for `cos(sqrt(x))`. And at a
tie, its conventions give `abs(x) ** 2` a second derivative of 0. In both cases the derivative is
worked out again a little to each side. No operation needs listing, and users' primitives are
judged like ours. Compiled code is judged in the same way, in compiling/diagnosis.py.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from itertools import chain, compress
from math import copysign, isfinite, isinf, nan
from operator import not_
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .nonfinite import describe

if TYPE_CHECKING:
    from ..value import Value

NUDGE = 2.0**-20  # to tell a zero that stays zero nearby, as in an unused branch
STEP, _FURTHER = 2.0**-40, 256.0
_SAME, _ROUNDING = 1e-9, 1e-13
_CLOSING_IN = 0.6  # an error that shrinks by this much over `_FURTHER` is on its way to 0
Edges = Mapping["Value", list[tuple["Value", float]]]  # each node's inputs, with their partials


def nudged(numbers: Any, step: float) -> Any:
    """Each moves by a share of its own along the last axis, so that no two moves cancel."""
    moves = np.abs(numbers, dtype=float)
    moves[~np.isfinite(moves) | (moves == 0.0)] = 1.0
    moves *= _shares(moves.shape[-1])
    moves *= step
    return np.add(moves, numbers, out=moves)


@lru_cache(maxsize=2)
def _shares(count: int) -> Any:
    return 1.0 + np.sin(np.arange(1, 1 + count)) / 2.0


class Sides(NamedTuple):
    """Derivatives a little to either side, and which of those at the point they do not confirm."""

    doubtful: Any
    left: Any
    right: Any

    @classmethod
    def around(cls, found: Any, probe: Callable[[float], Any]) -> Sides | None:
        """None if all are confirmed: by a side, as the limit of one, or by lying between them."""
        with np.errstate(all="ignore"):
            doubtful = np.isfinite(found) & ~_are_same(right := probe(STEP), found)
            if not doubtful.any():
                return None
            doubtful &= ~_are_same(left := probe(-STEP), found)
            doubtful &= ~(np.sign(left - found) * np.sign(right - found) <= 0)
            for near, step in ((right, STEP), (left, -STEP)):
                if (doubtful & np.isfinite(near)).any():
                    far = probe(_FURTHER * step)
                    doubtful &= ~(abs(near - found) <= _CLOSING_IN * abs(far - found))
        return cls(doubtful, left, right) if doubtful.any() else None

    def at_a_pole(self, found: Any) -> Any:
        """Beside a pole, terms may cancel to any number. So the sides only reject."""
        with np.errstate(all="ignore"):
            sizes = abs(np.where(_are_same(self.left, self.right), self.left, found))
            noise = _ROUNDING * np.max(sizes, initial=0.0, where=np.isfinite(sizes))
            is_noise = np.fmin(abs(self.left - found), abs(self.right - found)) <= noise
        return np.where(self.doubtful & ~is_noise, nan, found)

    def at_a_tie(self, found: Any) -> Any:
        with np.errstate(all="ignore"):
            agree = abs(self.left - self.right) <= 1e-6 * abs(self.left - found)
            return np.where(self.doubtful & agree, (self.left + self.right) / 2.0, found)


def _are_same(a: Any, b: Any) -> Any:
    return abs(a - b) <= _SAME * abs(b)


def limit_message(pole: str, zero: str) -> str:
    return (
        f"a gradient is nan: {pole}, and {zero}. Their product is a limit, and the slopes nearby "
        "show that it is not 0. Simplify the expression."
    )


class Limits:
    """Judges the slopes of a graph's outputs for these variables."""

    def __init__(self, variables: Sequence[Value], at_ties: bool = False) -> None:
        self.variables, self.at_ties = variables, at_ties
        self._nearby: dict[float, dict[Value, tuple[float, Sequence[float]]]] = {}

    def settled(
        self, row: list[float], slopes: Mapping[Value, float]
    ) -> tuple[list[float], str | None]:
        """The `row` that the sweep gave, mended, and a warning if any of it has become nan.

        `slopes` has the graph's nodes in order, with their adjoints.
        """
        pole = _find_pole(slopes, self.variables, of_one_variable=not isfinite(sum(row)))
        if not (pole or (self.at_ties and any(map(is_tie, slopes)))):
            return row, None
        found = np.array(row)
        if not (sides := Sides.around(found, lambda step: self._probe(list(slopes), step))):
            return row, None
        mended = sides.at_a_pole(found) if pole else sides.at_a_tie(found)
        return mended.tolist(), pole if (np.isnan(mended) > np.isnan(found)).any() else None

    def _probe(self, order: list[Value], step: float) -> Any:
        """The sweep again, with the variables moved. Each condition keeps its answer."""
        if step not in self._nearby:
            moved = nudged(np.array([x._number for x in self.variables]), step).tolist()
            self._nearby[step] = {x: (n, ()) for x, n in zip(self.variables, moved, strict=True)}
        nearby, grads = self._nearby[step], dict.fromkeys(order, 0.0)
        for node in order:
            if node not in nearby and not nearby.keys().isdisjoint(node.inputs):
                numbers = node._operand_numbers
                for position, operand in zip(node._input_positions, node.inputs, strict=True):
                    numbers[position] = nearby[operand][0] if operand in nearby else operand._number
                nearby[node] = _evaluated(node, numbers)
        grads[order[-1]] = 1.0
        for node in filter(grads.get, reversed(order)):
            for operand, partial in zip(node.inputs, nearby.get(node, (0, ()))[1], strict=False):
                if partial and operand in grads:
                    grads[operand] += grads[node] * partial
        return np.array([grads.get(x, 0.0) for x in self.variables])


def is_tie(node: Value) -> bool:
    """Whether it is the slope of `abs`, `relu` or `maximum`, at the kink."""
    if node.op == "wins":
        return node._number == 0.5
    return node.op == "step" and node._operand_numbers[0] == 0.0


def _evaluated(node: Value, numbers: list[float]) -> tuple[float, Sequence[float]]:
    rule: Any = node._rule
    try:
        out = rule.value(*numbers)
        return out, rule.slopes(numbers, out, node._input_positions)
    except Exception:  # a user's primitive, outside its domain
        return nan, [nan] * len(node.inputs)


def _find_pole(
    slopes: Mapping[Value, float], variables: Iterable[Value], of_one_variable: bool
) -> str | None:
    """A message, if a pole meets a zero on a path from a variable to the last node.

    Where one slope of `x ** y` is plainly infinite, the other is the table's and needs no judging.
    """
    idle = compress(slopes, map(not_, slopes.values()))
    if isfinite(sum(chain(slopes.values(), *[node.partials for node in idle]))):
        return None
    live = _live_edges(slopes, variables)
    reached = _behind(next(reversed(list(slopes))), live)
    for node in filter(reached.__contains__, live):
        for operand, partial in () if of_one_variable and len(node.inputs) > 1 else live[node]:
            if not isfinite(partial) and _is_pole(node, operand, live):
                zero = _zero_that_meets(node, operand, live, reached)
                return limit_message(f"the slope of {describe(node)} is {partial}", zero)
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
    positions, sides = node._input_positions, []
    for side in (-NUDGE, NUDGE):
        numbers = node._operand_numbers
        for position, operand in zip(positions, node.inputs, strict=True):
            if operand in moving:
                x, share = numbers[position], 1 + 1 / (1 + position)  # unequal, so none cancel
                numbers[position] = copysign(1, x) if isinf(x) else x + side * share * (abs(x) or 1)
        sides.append(list(_evaluated(node, numbers)[1]))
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
