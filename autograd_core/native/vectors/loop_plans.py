"""Plans the body of a loop as a whole tape is planned, for just the parts that are wanted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple, cast

from ...tracing.vectors.loop import Loop, members, sources_of, union
from ..codegen.machine import CACHE_LINE, round_up
from . import costs
from .care import Care, feeding_jumps, suspects_in, weaken_chains
from .graph import IN_PLACE, TROUBLE, VectorGraph, VectorNode, behind, simplify
from .staging import make_plan
from .stencils import cut_stencils
from .turn_lanes import TILE_TURNS, TurnLanes, share_lanes
from .unread import bound, unread_in


class LoopCall(NamedTuple):
    """All that a loop's code depends on."""

    loop: Loop
    wanted: tuple[int, ...]  # of its parts
    lengths: tuple[int | None, ...]  # of its inputs: a number may stand for a vector
    single_rows: tuple[int, ...]  # the operands that are rows, but the same in every turn
    sensitive: tuple[int, ...]  # the parts that a jump depends on
    exact: tuple[int, ...]  # those of them that must round as eager code does
    unread: tuple[int, ...]  # the parts that need only be finite
    care: Care

    @classmethod
    def of(
        cls,
        node: VectorNode,
        hidden: set[VectorNode],
        exact: set[VectorNode],
        unread: set[VectorNode],
        care: Care,
    ) -> LoopCall:
        loop, wanted = cast(Loop, node.rule), sorted(node.parts.keys() - {TROUBLE})
        pairs = zip(loop.input_lengths, node.operands, strict=False)
        return cls(
            loop,
            tuple(wanted),
            tuple([length if x.length else None for length, x in pairs]),
            tuple([i for i in loop.rows if not node.operands[i].length]),
            tuple([k for k in wanted if node.parts[k] in hidden]),
            tuple([k for k in wanted if node.parts[k] in exact]),
            tuple([k for k in wanted if node.parts[k] in unread]),
            care,
        )


class LoopPlan:
    """The graph's results are the new `states`, a piece for each of the `stacks`, and the trouble.

    It works in a stretch of the frame of its own, where `offsets` has each stored vector.
    """

    def __init__(self, call: LoopCall) -> None:
        self.call, self.loop, care = call, (loop := call.loop), call.care
        needed = union(sources_of(loop, False)[k] for k in call.wanted)
        self.states = [i for i in members(needed) if i < loop.n_states]
        self.stacks = [k for k in call.wanted if k in loop.stacks]
        outputs = tuple([loop.body.outputs[k] for k in self.states + self.stacks])
        body = replace(loop.body, outputs=outputs)
        self.graph = graph = simplify(
            body, loop.constants, 0, care.room, loop.input_lengths, call.lengths
        )
        cut_stencils(graph)

        hidden = self._feeding_jumps(graph, call.sensitive, past_sums=True)
        has_plain_chains = care.may_hurry and weaken_chains(graph, hidden)
        self.bounds_unread = bound(self._unread() - hidden)
        graph.results.append(suspects_in(graph, not has_plain_chains, care.at_ties))
        self.exact = self._feeding_jumps(graph, call.exact, past_sums=False)
        self.shared: TurnLanes | None = None
        if not loop.course.is_open and loop.course.most >= TILE_TURNS:
            self.shared = share_lanes(graph, self.states, loop.n_states, self.exact)
        self.apart = {*self.shared.early, *self.shared.late} if self.shared else set()
        self.plan, nodes = make_plan(graph, [], self.exact), behind(graph.results)
        self.inner = {
            x: plan_of(LoopCall.of(x, hidden, self.exact, set(), care))
            for x in nodes
            if x.kind == "loop"
        }
        self.has_plain_chains: bool = has_plain_chains or any(
            x.has_plain_chains for x in self.inner.values()
        )
        self.work = sum(costs.weight_of(x.rule) * (x.length or 1) for x in nodes if x.operands) + 1

        self.size = 0
        self.buffers = {
            i: [self._take(n), self._take(n)] for i in self.states if (n := loop.input_lengths[i])
        }
        stored = [x for x in self.plan.stored if x.kind not in IN_PLACE]
        self.offsets = {x: self._take(x.length or 1) for x in stored if x not in graph.results}
        self.offsets |= {x: self._take(plan.size) for x, plan in self.inner.items()}
        self.handed = {x: self._take(TILE_TURNS) for x in self.shared.handed} if self.shared else {}

    def _take(self, cells: int) -> int:
        start, self.size = self.size, self.size + round_up(cells, CACHE_LINE)
        return start

    def _unread(self) -> set[VectorNode]:
        """A state is read after all, if the next turn does more than add to it."""
        graph, parts = self.graph, self.states + self.stacks
        spare = {i for i, k in enumerate(parts) if k in self.call.unread}
        spare -= {0} if self.loop.course.is_while else set()
        while True:
            found = unread_in(graph, spare)
            needed = set(behind(graph.results)) - found
            read = {i for i, k in enumerate(self.states) if graph.given[k] in needed}
            if spare.isdisjoint(read):
                return found
            spare -= read

    def _feeding_jumps(
        self, graph: VectorGraph, parts: Sequence[int], past_sums: bool
    ) -> set[VectorNode]:
        """A state that feeds a jump in the next turn is as good as a guard in this one."""
        result_of = dict(zip(self.states + self.stacks, graph.results, strict=False))
        nodes, ends = behind(graph.results), {*parts, *[0] * self.loop.course.is_while}
        while True:
            found = feeding_jumps(nodes, [result_of[k] for k in ends if k in result_of], past_sums)
            if not (more := {i for i in self.states if graph.given[i] in found} - ends):
                return found
            ends |= more


plan_of = lru_cache(maxsize=64)(LoopPlan)
