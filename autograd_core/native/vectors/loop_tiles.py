"""Writes a loop whose turns share the lanes: for each tile, early work, the turns, and late work.

The last tile goes back over some turns, so that every lane holds a real one.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from ... import ops
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer, lanes_below
from . import costs
from .graph import VectorNode
from .loop_plans import LoopPlan
from .nests import Located, Scope, loaded
from .routines import Routine, count_work
from .turn_lanes import TILE_TURNS, TurnLanes

_TROUBLE, _FIRST_STATE = 1, 2  # among what a loop carries


class LoopTiles:
    def __init__(
        self,
        r: Routine,
        plan: LoopPlan,
        shared: TurnLanes,
        workspace: Pointer,
        operands: dict[int, Any],
        parts: dict[int, Located],
    ) -> None:
        self.r, self.plan, self.shared, self.parts = r, plan, shared, parts
        self.cells = {node: workspace + offset for node, offset in plan.handed.items()}
        self.operands = {
            plan.graph.given[i]: x for i, x in operands.items() if i < len(plan.graph.given)
        }
        results = plan.graph.results
        self.stacked = dict(zip(plan.stacks, results[len(plan.states) :], strict=False))
        self.totals = {
            _FIRST_STATE + k: results[k] for k, i in enumerate(plan.states) if i in shared.totals
        }
        if results[-1] in plan.apart:
            self.totals[_TROUBLE] = results[-1]

    def write(self, carried: list[Any], turn: Callable[..., list[Any]]) -> list[Any]:
        """`turn(start, number, carried)` writes one turn of the tile that has `start` lowest."""
        function, tile, course = self.r.function, TILE_TURNS, self.plan.loop.course

        def one_tile(number: Int, both: list[Any]) -> list[Any]:
            count_work(self.r, tile * self.plan.work, costs.PIECE_WORK)
            first, sums, carried = number.at_most(course.most - tile), *self._split(both)
            start = course.most - tile - first if course.is_reversed else first
            work = partial(self._work, start, number - first)
            sums = function.fold(tile, sums, partial(work, self.shared.early), self.r.lanes)
            carried = function.fold(first + tile, carried, partial(turn, start), start=number)
            return (
                function.fold(tile, sums, partial(work, self.shared.late), self.r.lanes) + carried
            )

        zeros = [Real.constant(function, 0.0, self.r.lanes)] * len(self.totals)
        sums, last = self._split(function.fold(course.most, zeros + carried, one_tile, tile))
        for position, total in zip(self.totals, sums, strict=True):
            last[position] += total.across(ops.add)
        return last

    def _split(self, both: list[Any]) -> tuple[list[Any], list[Any]]:
        return both[: len(self.totals)], both[len(self.totals) :]

    def _work(
        self, start: Int, n_old: Int, steps: Sequence[VectorNode], i: Int, sums: list[Real]
    ) -> list[Real]:
        """For the turns from `start + i` on. The first `n_old` of the tile were made before."""
        plan, lanes, scope = self.plan, self.r.lanes, Scope(self.r, self.plan.exact)
        values = {
            plan.graph.given[plan.states[position - _FIRST_STATE]]: total
            for position, total in zip(self.totals, sums, strict=True)
            if position != _TROUBLE
        }

        def value(node: VectorNode) -> Real:
            if node in values:
                return values[node]
            if node in self.cells:
                return (self.cells[node] + i).load(Real, lanes)
            if node.kind == "constant":
                return Real.constant(self.r.function, node.number, lanes)
            operand = self.operands[node]
            is_row = isinstance(operand, Located)
            values[node] = (
                operand.load(start + i, lanes) if is_row else loaded(operand).broadcast(lanes)
            )
            return values[node]

        def unless_old(old: Callable[[], Real], new: Real) -> Any:
            course, tile = plan.loop.course, TILE_TURNS
            if not course.most % tile:
                return new
            if course.is_reversed:
                return lanes_below(self.r.function, tile - n_old - i, lanes).choose(new, old())
            return lanes_below(self.r.function, n_old - i, lanes).choose(old(), new)

        for step in steps:
            values[step] = scope.applied(step, list(map(value, step.operands)))
            if step in self.cells:
                (self.cells[step] + i).store(values[step])
            scope.count_step()
        done = set(steps)
        for k, node in self.stacked.items():
            if node in done:
                at = self.parts[k].at(start + i)
                at.store(unless_old(partial(at.load, Real, lanes), values[node]))
        for k, (position, node) in enumerate(self.totals.items()):
            if node in done:
                new = values[node] + sums[k] if position == _TROUBLE else values[node]
                sums[k] = unless_old(partial(sums.__getitem__, k), new)
        return sums
