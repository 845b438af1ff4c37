"""Decides when each part of a graph is computed, and which vectors are stored whole.

A *stage* is some work on numbers, and then one *pass* over the rows of each length. All is done
as early as its operands allow, so a gradient shares the pass of its function unless it needs a sum.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import reduce
from typing import Any, NamedTuple

from ... import ops
from ...tracing.vectors.moves import Move
from ..codegen.lowering import needs_python
from .costs import CHEAP_TO_REPEAT, FEW_VECTORS, weight_of
from .graph import IN_PLACE, VectorGraph, VectorNode, are_disjoint, behind, by_order, work

_SCATTERED = ("place", "unit", "scatter", "fold")


class RowWrite(NamedTuple):
    """`target[where] = term`, or `+=`. It writes at a range of rows, an index or a fold."""

    target: VectorNode
    where: range | VectorNode | Move
    term: VectorNode
    adds: bool = False


class StagedGuard(NamedTuple):
    condition: VectorNode
    outcome: bool


@dataclass(eq=False)
class Pass:
    length: int
    reductions: list[VectorNode] = field(default_factory=list)  # sums and peaks
    writes: list[RowWrite] = field(default_factory=list)
    computed: set[VectorNode] = field(
        default_factory=set
    )  # it reads every other vector from memory

    @property
    def ends(self) -> list[VectorNode]:
        indices = [x.where for x in self.writes if isinstance(x.where, VectorNode)]
        return [*[x.operands[0] for x in self.reductions], *[x.term for x in self.writes], *indices]

    def __str__(self) -> str:
        counts = f"{len(self.reductions)} reductions, {len(self.writes)} writes"
        return f"{self.length} rows: {len(self.computed)} steps, {counts}"


@dataclass
class Stage:
    scalars: list[VectorNode | RowWrite | StagedGuard] = field(default_factory=list)
    passes: dict[int, Pass] = field(default_factory=dict)  # by length


@dataclass
class StagePlan:
    stages: list[Stage]
    zeroed: set[VectorNode]  # the stored vectors that must start as zeros
    stored: list[VectorNode]

    def __str__(self) -> str:
        return "\n".join(
            "; ".join([f"{len(stage.scalars)} scalar steps", *map(str, stage.passes.values())])
            for stage in self.stages
        )


def row_operands(node: VectorNode) -> Sequence[VectorNode]:
    """The vectors whose own row the node needs. A gather reads its first operand from memory."""
    return node.operands[1:] if node.kind == "gather" else [x for x in node.operands if x.length]


def make_plan(graph: VectorGraph, outcomes: Sequence[bool], exact: set[VectorNode]) -> StagePlan:
    nodes = behind([*graph.results, *graph.guards])
    planner = _Planner(_assemblies(nodes, graph.results, exact))
    guards = defaultdict(list)
    for guard in map(StagedGuard, graph.guards, outcomes):
        guards[guard.condition].append(guard)
    for node in nodes:
        planner.add(node)
        if node in guards:
            planner.stages[planner.ready[node]].scalars += guards[node]
            planner.last_guard = max(planner.last_guard, planner.ready[node])
    for result in graph.results:
        if result.length:
            planner.store(result)
    stages = [planner.stages[number] for number in range(max(planner.stages, default=-1) + 1)]
    for number, stage in enumerate(stages):
        for one in stage.passes.values():
            planner.fill(one, number)
    return StagePlan(stages, planner.zeroed, list(planner.stored))


def _assemblies(
    nodes: Sequence[VectorNode], results: Sequence[VectorNode], exact: set[VectorNode]
) -> dict[VectorNode, list[VectorNode]]:
    """The terms of each sum of places, units, scatters and rows, which is built in one buffer.

    What is only a part of such a sum has no terms.
    """
    uses = Counter([*results, *[x for node in nodes for x in node.operands]])
    joinable: set[VectorNode] = set()
    sums: set[VectorNode] = set()
    for node in nodes:
        if node.rule is ops.add and all(x.length for x in node.operands):
            if not joinable.isdisjoint(node.operands):
                sums.add(node)
        if (node in sums or node.kind in _SCATTERED) and uses[node] == 1:
            joinable.add(node)
    found: dict[VectorNode, list[VectorNode]] = {}
    for node in reversed(nodes):
        if node in sums and node not in found:
            parts, terms, pending = [], [], list(node.operands[::-1])
            while pending:
                if (x := pending.pop()) in joinable:
                    parts.append(x)
                if x in joinable and x in sums:
                    pending += x.operands[::-1]
                else:
                    terms.append(x)
            # Terms arrive in any order, which changes the bits if three of them meet.
            own = [x for x in terms if x in joinable]
            if node not in exact or (len(terms) <= len(own) + 1 and _are_apart(own)):
                found |= {x: [] for x in parts} | {node: terms}
        elif node.kind in _SCATTERED and node not in found:
            found[node] = [node]
    return found


def _are_apart(terms: Sequence[VectorNode]) -> bool:
    are_placed = all(x.kind in ("place", "unit") for x in terms)
    return are_placed and are_disjoint([x.rows for x in terms])


class _Planner:
    def __init__(self, assemblies: dict[VectorNode, list[VectorNode]]) -> None:
        self.assemblies = assemblies
        self.stages: defaultdict[int, Stage] = defaultdict(Stage)
        self.ready: dict[VectorNode, int] = {}  # the first stage that can use a number, or a row
        self.stored: dict[VectorNode, int] = {}  # the first stage that finds a vector in memory
        self.zeroed: set[VectorNode] = set()
        self.last_guard = 0
        self.computed_by: dict[VectorNode, Pass] = {}

    def pass_at(self, stage: int, length: int | None) -> Pass:
        return self.stages[stage].passes.setdefault(length or 1, Pass(length or 1))

    def add(self, node: VectorNode) -> None:
        ready, kind = self.ready, node.kind
        stage = max([ready[x] for x in node.operands], default=0)
        if kind in ("pick", "entry", "gather", "view"):
            stage = max(stage, self.store(node.operands[0]))
        if kind == "loop":
            stage = max([stage, *[self.store(x) for x in node.operands if x.length]])
        if kind in ("gather", "scatter", "loop") or (kind == "work" and needs_python(node.rule)):
            stage = max(stage, self.last_guard)  # it may raise where an earlier guard fails
        ready[node] = stage
        if kind in IN_PLACE or kind == "part":
            if node.length:
                self.stored[node] = stage
        elif kind in ("sum", "peak"):
            self.pass_at(stage, node.move.given).reductions.append(node)
            ready[node] += 1
        elif self.assemblies.get(node):
            ready[node] = self.stored[node] = self.assemble(node)
        elif not node.length and node.operands:
            self.stages[stage].scalars.append(node)

    def store(self, node: VectorNode) -> int:
        if node not in self.stored:
            write = RowWrite(node, range(node.length or 1), node)
            self.pass_at(self.ready[node], node.length).writes.append(write)
            self.stored[node] = self.ready[node] + 1
        return self.stored[node]

    def assemble(self, target: VectorNode) -> int:
        """Write each term when it is ready. This gives the stage at which all have been."""
        groups: defaultdict[tuple[int, Any, bool], list[VectorNode]] = defaultdict(list)
        for x in self.assemblies[target]:
            where: Any = range(target.length or 1)
            term = x
            if x.kind in _SCATTERED and (x is target or not self.assemblies[x]):
                term, where = x.operands[0], x.rule if x.kind == "fold" else x.rows
                where = x.operands[1] if x.kind == "scatter" else where
            groups[self.ready[x], where, bool(term.length)].append(term)
        ranges = [where for _, where, _ in groups if isinstance(where, range)]
        adds = len(ranges) < len(groups) or not are_disjoint(ranges)
        if adds or sum(map(len, ranges)) != target.length:
            self.zeroed.add(target)
        for (stage, where, has_rows), terms in groups.items():
            if has_rows:
                term = reduce(lambda a, b: work(ops.add, a, b), terms)
                self.pass_at(stage, term.length).writes.append(RowWrite(target, where, term, adds))
            else:
                if len(terms) > 1:
                    self.zeroed.add(target)
                units = [RowWrite(target, where, x, adds or len(terms) > 1) for x in terms]
                self.stages[stage].scalars += units
        return max(stage + has_rows for stage, _, has_rows in groups)

    def fill(self, one: Pass, stage: int) -> None:
        """Find what a pass computes. It repeats earlier passes' work, unless storing is better."""
        one.computed = self.needed(one.ends, stage)
        if kept := self.worth_keeping(one):
            for node in kept:
                self.computed_by[node].writes.append(RowWrite(node, range(one.length), node))
                self.stored[node] = stage
            one.computed = self.needed(one.ends, stage)
        self.computed_by |= dict.fromkeys(one.computed, one)

    def needed(self, ends: Iterable[VectorNode], stage: int) -> set[VectorNode]:
        found, pending = set(), list(ends)
        while pending:
            node = pending.pop()
            if node not in found and self.stored.get(node, stage + 1) > stage:
                found.add(node)
                pending += row_operands(node)
        return found

    def worth_keeping(self, one: Pass) -> list[VectorNode]:
        old = {x for x in one.computed if x in self.computed_by}
        new = one.computed - old
        cost: dict[VectorNode, int] = {}  # of each alone, as far as it matters
        for x in sorted(old, key=by_order):
            below = sum(cost.get(y, 0) for y in set(row_operands(x)))
            cost[x] = min(weight_of(x.rule) + below, CHEAP_TO_REPEAT + 1)
        used = old & {*one.ends, *[y for x in new for y in x.operands]}
        costly = sorted([x for x in used if cost[x] > CHEAP_TO_REPEAT], key=by_order)
        repeated, fresh = (sum(weight_of(x.rule) for x in nodes) for nodes in (old, new))
        # A loop with a sum in each turn must not go back to its start every time.
        is_going_far_back = repeated > 4 * (fresh + 2 * CHEAP_TO_REPEAT * len(costly))
        return costly if len(costly) <= FEW_VECTORS or is_going_far_back else []
