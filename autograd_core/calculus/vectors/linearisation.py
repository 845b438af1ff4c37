"""Records the partials of a graph with vectors as more graph, so that it can be swept either way.

A float in place of a vector is the same in every row.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple, cast

from ... import ops
from ...backward import topological_order
from ...functions import Number, total
from ...rule import Primitive
from ...tape.sweep import forward_sweep, reverse_sweep, times
from ...tracing.edges import passing_positions, refuse_unless_current
from ...tracing.vectors.loop import Loop, sources_of, union
from ...tracing.vectors.moves import Move, move
from ...tracing.vectors.rolling import Rolling
from ...value import Value
from .loops import cotangents_of_operands, tangents_of_parts

_MOST_EDGES_BYPASSED = 4  # beyond this, the edges of a long recurrence would multiply


class LinearMove(NamedTuple):
    """What a move has in place of a partial: being linear, it is its own derivative."""

    move: Move
    where: tuple[Number, ...]  # the index of a gather or a scatter


class Scaled(NamedTuple):
    """A vector's cotangent, with the number that came through a sum kept apart as a factor.

    The number may depend on that sum, as under log(sum(x)). Kept apart, it does not make the rows
    wait for a second pass.
    """

    factor: Value
    rows: Number
    length: int


class LoopOperand(NamedTuple):
    """In place of a partial, on the edge between a loop and one of its operands."""

    node: Value
    moving: int  # all its operands that have such an edge, as bits
    position: int


class LoopPart(NamedTuple):
    """On the edge between a loop and a part."""

    position: int


class Bundle(list[tuple[int, Any]]):
    """A loop has many slopes at once, each with its position. One derived loop takes them all."""

    made: dict[int, Number] | None = None  # by that loop
    edge: LoopOperand | None = None


class Linearisation:
    """The edges on the ways from `xs` to `outputs`. Sets of either are the bits of an int."""

    def __init__(self, rolling: Rolling, outputs: Sequence[Value], xs: Sequence[Value]) -> None:
        self.rolling, self.outputs, self.xs = rolling, outputs, xs
        self._carried: dict[tuple[Any, ...], Value] = {}
        self.moved_by = _bits_of(xs)
        positions: dict[Value, list[int]] = {}
        for node in topological_order(outputs, min((x._serial for x in xs), default=0)):
            if node._rule and (passing := passing_positions(node, self.moved_by)):
                operands: Any = node._operands
                if _is_still_part(node, positions):
                    continue
                positions[node], bits = passing, 0
                for position in passing:
                    bits |= self.moved_by[operands[position]]
                self.moved_by[node] = self.moved_by.get(node, 0) | bits
        refuse_unless_current(list(positions))

        # Only the partials that an output needs: a user's primitive may lack the others.
        needed, last_first = set(outputs), []
        for node in filter(needed.__contains__, reversed(positions)):
            last_first.append((node, edges := _edges_of(node, positions[node])))
            needed.update([operand for operand, _ in edges])
        self.edges = dict(reversed(last_first))

    def bypass_narrow_nodes(self) -> None:
        """Multiply partials together once, where many sweeps would each go through them in turn.

        A likelihood is a long function of one linear predictor. After this, that is one edge.
        """
        narrow: dict[Value, list[tuple[Value, Any]]] = {}
        variables = set(self.xs)
        for node, edges in self.edges.items():
            if isinstance(node._rule, Move):
                continue
            terms: dict[Value, list[Any]] = {}
            for operand, partial in edges:
                for source, earlier in narrow.get(operand, [(operand, 1.0)]):
                    terms.setdefault(source, []).append(times(earlier, partial))
            self.edges[node] = [
                (x, ts[0] if len(ts) == 1 else total(ts)) for x, ts in terms.items()
            ]
            most = min(_MOST_EDGES_BYPASSED, self.moved_by[node].bit_count() // 2)
            if len(terms) <= most and node not in variables:
                narrow[node] = self.edges[node]

    def reaches(self) -> dict[Value, int]:
        """The outputs that each node moves."""
        found = _bits_of(self.outputs)
        for node in filter(found.__contains__, reversed(self.edges)):
            for operand, _ in self.edges[node]:
                found[operand] = found.get(operand, 0) | found[node]
        return found

    def tangents(
        self, seeds: Mapping[Value, Number], nodes: Iterable[Value] | None = None
    ) -> list[Number]:
        """The rate of each output, by way of `nodes`, when the variables move at these rates."""
        nodes = self.edges if nodes is None else nodes
        found = forward_sweep(seeds, nodes, self.edges.__getitem__, self._total, self._forwards)
        return [found.get(output, 0.0) for output in self.outputs]

    def cotangents(self, output: Value, nodes: Iterable[Value]) -> list[Number]:
        """The slope of `output`, which is no vector, for each variable. `nodes` are last first."""
        found = reverse_sweep(output, nodes, self.edges.__getitem__, self._total, self._backwards)
        return [self._multiplied_out(found.get(x, 0.0)) for x in self.xs]

    def pulled_back(self, seeds: Sequence[Number]) -> list[Number]:
        """The cotangent of each variable, given those of the outputs."""
        nodes, end = list(reversed(self.edges)), Value(0.0)
        self.edges[end] = list(zip(self.outputs, seeds, strict=True))
        return self.cotangents(end, [end, *nodes])

    def _forwards(self, tangent: Any, partial: Any) -> Any:
        if type(partial) is LinearMove:
            return self._carry(partial.move, tangent, partial.where)
        if type(partial) is LoopOperand:
            (bundle := Bundle([(partial.position, tangent)])).edge = partial
            return bundle
        if type(partial) is LoopPart:
            if tangent.made is None:
                node, moving, _ = tangent.edge
                given = dict(tangent)
                tangent.made = tangents_of_parts(self.rolling, Linearisation, node, moving, given)
            return tangent.made.get(partial.position, 0.0)
        return times(tangent, partial)

    def _backwards(self, cotangent: Any, partial: Any) -> Any:
        if type(partial) is LoopPart:
            terms = (
                cotangent if type(cotangent) is Bundle else [(0, self._multiplied_out(cotangent))]
            )
            return Bundle([(partial.position, term) for _, term in terms])
        if type(partial) is LoopOperand:
            return self._through_loop(cotangent, partial)
        rule = partial.move.transpose if type(partial) is LinearMove else None
        if isinstance(cotangent, Scaled):
            rows = self._backwards(cotangent.rows, partial)
            if length := rule.length if rule else cotangent.length:
                return Scaled(cotangent.factor, rows, length)
            return times(cotangent.factor, rows)
        if not rule:
            return times(cotangent, partial)
        if rule.kind == "spread" and rule.length and isinstance(cotangent, Value):
            return Scaled(cotangent, 1.0, rule.length)
        return self._carry(rule, cotangent, partial.where)

    def _through_loop(self, bundle: Bundle, edge: LoopOperand) -> Any:
        loop, (node, moving, position) = cast(Loop, edge.node._rule), edge
        if bundle.made is None:
            bundle.made = cotangents_of_operands(self.rolling, Linearisation, node, moving, bundle)
        term = bundle.made.get(position, 0.0)
        # Only a loop knows how much of an open stack is filled, so only a loop can add two.
        is_open = loop.course.is_open and position in loop.rows and isinstance(term, Value)
        return Bundle([(0, term)]) if is_open else term

    def _total(self, terms: list[Any]) -> Any:
        first = terms[0]
        if type(first) is Bundle:
            (bundle := Bundle(chain.from_iterable(terms))).edge = first.edge
            return bundle
        if all(isinstance(x, Scaled) and x.factor is first.factor for x in terms):
            return Scaled(first.factor, total([x.rows for x in terms]), first.length)
        return total(list(map(self._multiplied_out, terms)))

    def _multiplied_out(self, cotangent: Number | Scaled) -> Number:
        if not isinstance(cotangent, Scaled):
            return cotangent
        factor = self._carry(move("spread", None, cotangent.length), cotangent.factor, ())
        return cast(Number, times(factor, cotangent.rows))

    def _carry(self, rule: Move, x: Number, index: tuple[Number, ...]) -> Number:
        """`x` after a move. What is the same in every row needs none of those that read rows."""
        is_spread = isinstance(x, Value) and isinstance(x._rule, Move) and x._rule.kind == "spread"
        each = cast(Value, x)._operands[0] if is_spread else x
        if is_spread or not isinstance(x, Value):
            if rule.kind == "sum":
                return cast(Number, times(float(rule.given or 0), each))
            if rule.kind in ("spread", "pick", "gather", "entry", "view"):
                if rule.length is None or not isinstance(each, Value):
                    return each
                rule, x, index = move("spread", None, rule.length), each, ()
        key = (rule, *[(n._serial,) if isinstance(n, Value) else n for n in (x, *index)])
        if key not in self._carried:
            self._carried[key] = self.rolling.moved(rule, x, *index)
        return self._carried[key]


def _is_still_part(node: Value, positions: dict[Value, list[int]]) -> bool:
    """Whether it is a part of a loop that has no slope, as a counter has none."""
    rule, source = node._rule, cast(Any, node._operands[0])
    if not (isinstance(rule, Move) and rule.kind == "part"):
        return False
    sources = sources_of(source._rule, True)[rule.start]
    return not any(sources >> i & 1 for i in positions[source])


def _edges_of(node: Value, positions: list[int]) -> list[tuple[Value, Any]]:
    rule, operands = cast(Primitive, node._rule), cast(Any, node._operands)
    if isinstance(rule, Loop):
        moving = union(1 << i for i in positions)
        return [(operands[i], LoopOperand(node, moving, i)) for i in positions]
    if isinstance(rule, Move) and rule.kind == "part":
        return [(operands[0], LoopPart(rule.start))]
    if isinstance(rule, Move):
        return [(operands[0], LinearMove(rule, operands[1:]))]
    slopes = rule.slopes(operands, node, positions)
    if rule is ops.power:
        slopes = list(map(_tidied, slopes))
    pairs = zip(positions, slopes, strict=True)
    return [(operands[i], partial) for i, partial in pairs if type(partial) is not float or partial]


def _tidied(partial: Any) -> Any:
    """A square's partial is `chain(2, x**1)`, and the next has `x**0`. Each row would pay."""
    match getattr(partial, "_rule", None), getattr(partial, "_operands", ()):
        case ops.chain, (float(known), other):
            return times(known, _tidied(other))
        case ops.power, (base, float(exponent)) if exponent in (0.0, 1.0):
            return base if exponent else 1.0
    return partial


def _bits_of(nodes: Sequence[Value]) -> dict[Value, int]:
    bits: dict[Value, int] = {}
    for i, node in enumerate(nodes):
        bits[node] = bits.get(node, 0) | 1 << i
    return bits
