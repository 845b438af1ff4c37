"""Simplifies a rolled tape: it drops repeated steps, and moves that are not needed.

There are no spreads here. Row work takes numbers as operands, and work on numbers alone is done
once. A move whose operand is a number finds it in every row.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from operator import attrgetter
from typing import cast

from ... import ops
from ...rule import Primitive
from ...tape.rules import FIXED_POWERS
from ...tape.structure import Floats, Structure
from ...tape.variadics import without_variadics
from ...tracing.vectors.loop import Course, Loop, sources_of, union
from ...tracing.vectors.moves import WITH_SLOPE_OF, Move, lengths_of, move

_COMMUTATIVE = {ops.add, ops.multiply, ops.chain, ops.equal, ops.not_equal}
_NO_WORK = {ops.identity, ops.stop_gradient, FIXED_POWERS[1], WITH_SLOPE_OF}
IN_PLACE = ("source", "pick", "view")  # their rows are read where they lie
TROUBLE = -1  # among a loop's parts, one more: it counts the poles and ties that the loop has met
by_order = attrgetter("order")


@dataclass(eq=False, slots=True, repr=False)
class VectorNode:
    rule: Primitive
    operands: tuple[VectorNode, ...] = ()
    length: int | None = None
    kind: str = "work"  # or "given", "constant", or the kind of a move
    number: float = 0.0  # a constant's
    order: float = field(default_factory=count().__next__)
    parts: dict[int, VectorNode] = None  # type: ignore[assignment]  # a loop's, as far as they are used

    @property
    def move(self) -> Move:
        return self.rule  # type: ignore[return-value]

    @property
    def rows(self) -> range:
        """Where a pick or an entry reads, or a place or a unit writes."""
        size = self.length if self.kind in ("pick", "entry") else self.move.given
        return range(
            self.move.start, self.move.start + (size or 1) * self.move.step, self.move.step
        )


@dataclass
class VectorGraph:
    given: list[VectorNode]  # the tape's inputs and live values
    results: list[VectorNode]  # each vector among them is a node of its own
    guards: list[VectorNode]

    def __str__(self) -> str:
        nodes = behind([*self.given, *self.results, *self.guards])
        names = {x: f"{x.number:g}" for x in nodes if x.kind == "constant"}
        names |= {x: f"%{i}" for i, x in enumerate([x for x in nodes if x not in names])}
        steps = [x for x in nodes if x.kind not in ("given", "constant")]
        lines = [[names[x], "=", x.rule.name, *map(names.__getitem__, x.operands)] for x in steps]
        return "\n".join(
            map(" ".join, [*lines, ["results", *map(names.__getitem__, self.results)]])
        )


def work(rule: Primitive, *operands: VectorNode) -> VectorNode:
    return VectorNode(rule, operands, next(filter(None, [x.length for x in operands]), None))


def moved(rule: Move, *operands: VectorNode) -> VectorNode:
    return VectorNode(rule, operands, rule.length, rule.kind)


def copied(node: VectorNode, length: int | None) -> VectorNode:
    """Row work whose rows are `node`'s, or all `node` if that is a number."""
    return VectorNode(ops.identity, (node,), length)


def behind(ends: Iterable[VectorNode]) -> list[VectorNode]:
    """The ends and all that they depend on, oldest first."""
    found = list(dict.fromkeys(ends))
    seen = set(found)
    for node in found:  # grows as it goes
        for operand in node.operands:
            if operand not in seen:
                seen.add(operand)
                found.append(operand)
    return sorted(found, key=by_order)


def are_disjoint(ranges: Sequence[range]) -> bool:
    """It may say no of ranges that have different steps and interleave."""
    steps = {abs(rows.step) for rows in ranges if len(rows) > 1}
    step = steps.pop() if len(steps) == 1 else 1
    spans = sorted((x[0] % step, min(x[0], x[-1]), max(x[0], x[-1])) for x in ranges)
    return all(a[0] != b[0] or a[2] < b[1] for a, b in pairwise(spans))


def room_for(course: Course, room: int) -> int:
    """The turns that a loop's stacks can take. An open loop has `room` for so many numbers."""
    return min(course.most, max(2, room // course.width)) if course.is_open else course.most


def simplify(
    structure: Structure,
    constants: Floats,
    n_guards: int,
    room: int = 0,
    input_lengths: Sequence[int | None] = (),
    given_lengths: Sequence[int | None] = (),
) -> VectorGraph:
    """A loop's body has inputs that are vectors, but it may be given a number for one."""
    structure, builder = without_variadics(structure), _Builder(room)
    given = [
        builder.apply(move("source", None, length, i))
        if length
        else VectorNode(ops.identity, kind="given")
        for i, length in enumerate(
            given_lengths or [None] * (structure.n_inputs + structure.n_live)
        )
    ]
    nothing = builder.constant(0.0)  # made first, since nodes are put in order by their age
    nodes = [*given, *map(builder.constant, constants.tolist())]
    for _, rule, slots in structure.steps():
        nodes.append(builder.apply(rule, *[nodes[slot] for slot in slots]))
    lengths, n_results = lengths_of(structure, input_lengths), len(structure.outputs) - n_guards
    results: list[VectorNode] = []
    taken: set[VectorNode] = set()
    for slot in structure.outputs[:n_results]:
        node = nodes[slot]
        if lengths[slot] and (not node.length or node.kind in IN_PLACE or node in taken):
            node = copied(node, lengths[slot])
        results.append(node)
        taken.add(node)
    guards = [nodes[slot] for slot in structure.outputs[n_results:]]
    if any(isinstance(rule, Loop) for rule in structure.distinct_rules):
        _trim_loops([*results, *guards], nothing)
    return VectorGraph(given, results, guards)


def _trim_loops(ends: list[VectorNode], nothing: VectorNode) -> None:
    """Tell each loop which of its parts are used, and take away the operands that those spare."""
    needed = set(ends)
    for node in filter(needed.__contains__, reversed(behind(ends))):
        if node.kind == "part":
            node.operands[0].parts[node.move.start] = node
        elif node.kind == "loop":
            read = union(sources_of(node.rule, False)[k] for k in node.parts)
            node.operands = tuple(
                [x if read >> i & 1 else nothing for i, x in enumerate(node.operands)]
            )
        needed.update(node.operands)


class _Builder:
    def __init__(self, room: int) -> None:
        self.room = room
        self.known: dict[object, VectorNode] = {}
        self.direct: set[VectorNode] = set()  # whole sources, and row work on them alone
        self.placed: dict[VectorNode, dict[range, VectorNode]] = {}

    def constant(self, number: float) -> VectorNode:
        if (key := number.hex()) not in self.known:
            self.known[key] = VectorNode(ops.identity, kind="constant", number=number)
        return self.known[key]

    def apply(self, rule: Primitive, *operands: VectorNode) -> VectorNode:
        key = (rule, *(sorted(operands, key=by_order) if rule in _COMMUTATIVE else operands))
        if key not in self.known:
            is_move = isinstance(rule, Move)
            self.known[key] = (self._move if is_move else self._work)(rule, *operands)  # type: ignore[arg-type]
        return self.known[key]

    def _work(self, rule: Primitive, *operands: VectorNode) -> VectorNode:
        if rule in _NO_WORK:
            return operands[0]
        if rule in (ops.multiply, ops.chain):
            for one, other in (operands, operands[::-1]):
                if one.kind == "constant" and one.number == 1.0:
                    return other
                if one.kind == "constant" and one.number == -1.0 and rule is ops.multiply:
                    return self.apply(ops.negative, other)
                if other.rule is ops.negative and other.length and not one.length:
                    return self.apply(rule, self.apply(ops.negative, one), *other.operands)
        if rule is ops.negative and operands[0].rule is ops.negative:
            return operands[0].operands[0]
        node = work(rule, *operands)
        if node.length and all(x in self.direct for x in operands if x.length):
            self.direct.add(node)
        return node

    def _move(self, rule: Move, *operands: VectorNode) -> VectorNode:
        if rule.kind == "source":
            self.direct.add(node := moved(rule))
            return node
        if isinstance(rule, Loop):
            return self._loop(rule, operands)
        x = operands[0]
        if rule.kind == "part":
            node, course = moved(rule, x), cast(Loop, x.rule).course
            if node.length and rule.start in cast(Loop, x.rule).stacks:
                node.length = node.length // course.most * room_for(course, self.room)
            return node
        if not x.length and rule.kind in ("spread", "peak", "pick", "entry", "view"):
            return x
        if rule.kind in ("pick", "entry", "gather", "view"):
            operands = (x := self._with_even_steps(x), *operands[1:])
        if not x.length and rule.kind == "sum":
            return self.apply(ops.multiply, x, self.constant(float(rule.given or 1)))
        if rule.kind == "sum" and x.rule is ops.negative:
            return self.apply(ops.subtract, self.constant(0.0), self.apply(rule, *x.operands))
        if rule.kind in ("pick", "place") and rule.given == rule.length and rule.step == 1:
            return x
        if rule.kind in ("pick", "entry"):
            return self._read(moved(rule, x))
        if rule.kind in ("place", "gather", "scatter", "fold"):  # these need rows to work on
            lengths = (rule.given, rule.length if rule.kind == "gather" else rule.given)
            pairs = zip(operands, lengths, strict=False)
            operands = tuple(x if x.length else copied(x, length) for x, length in pairs)
        return moved(rule, *operands)

    def _with_even_steps(self, node: VectorNode) -> VectorNode:
        """A view is copied, for whatever needs its rows to lie so."""
        if node.kind != "view":
            return node
        return self.known.setdefault(("copy", node), copied(node, node.length))

    def _loop(self, loop: Loop, operands: Sequence[VectorNode]) -> VectorNode:
        given = list(map(self._with_even_steps, operands))
        for i, length in enumerate(loop.input_lengths[: loop.n_states]):
            given[i] = copied(given[i], length) if length and not given[i].length else given[i]
        (node := moved(loop, *given)).parts = {}
        return node

    def _read(self, node: VectorNode) -> VectorNode:
        """A pick or an entry, taken from as far back as it can be."""
        (x,), rule = node.operands, node.move
        if x.kind == "pick":
            step = rule.step * x.move.step if node.length else 1
            both = move(rule.kind, x.move.given, rule.length, x.rows[rule.start], step)
            return self.apply(both, x.operands[0])
        part = self._parts(x).get(node.rows)
        if part and part.length == node.length:
            return part
        if x.kind == "work" and x in self.direct and abs(rule.step) > 1:
            # A column of work on a whole table is that work on a column, so nothing is stored.
            picked: dict[VectorNode, VectorNode] = {}
            for y in self._direct_work(x):
                inner = [picked.get(z, z) for z in y.operands]
                picked[y] = self.apply(y.rule, *inner) if inner else self.apply(rule, y)
            return picked[x]
        return node

    def _direct_work(self, end: VectorNode) -> list[VectorNode]:
        found = [end]
        seen = set(found)
        for node in found:  # grows as it goes
            fresh = {x for x in node.operands if x.length} - seen
            seen |= fresh
            found += fresh
        return sorted(found, key=by_order)

    def _parts(self, whole: VectorNode) -> dict[range, VectorNode]:
        """What is where, if `whole` is a sum of places and units that do not overlap."""
        if whole not in self.placed:
            self.placed[whole], parts, pending, seen = {}, [], [whole], set()
            while pending:
                node = pending.pop()
                if node in seen or not node.length:
                    return {}
                seen.add(node)
                if node.rule is ops.add:
                    pending += node.operands
                elif node.kind in ("place", "unit"):
                    parts.append(node)
                else:
                    return {}
            if are_disjoint([x.rows for x in parts]):
                self.placed[whole] = {x.rows: x.operands[0] for x in parts}
        return self.placed[whole]
