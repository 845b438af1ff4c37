"""Writes a loop as a machine loop. Its single numbers stay in registers from turn to turn."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

from ...tracing.vectors.loop import members, sources_of, union
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer
from . import costs
from .graph import TROUBLE, VectorNode, room_for
from .loop_plans import LoopPlan
from .loop_tiles import LoopTiles
from .nests import Located, Nest, Scope, loaded
from .routines import OUT_OF_ROOM, Routine, count_work
from .staging import Pass, RowWrite

_MOST_HELD = 32  # operands in registers. More stay in their cells, or LLVM would take minutes.


def operands_read(plan: LoopPlan) -> list[int]:
    return list(members(union(sources_of(plan.loop, False)[k] for k in plan.call.wanted)))


def loop_routine(r: Routine, plan: LoopPlan, layouts: tuple[tuple[int, str] | None, ...]) -> None:
    """its stretch of the frame; a place or a cell for each operand that it reads, and each part.

    `layouts` has the step and the dtype of each of those that is a vector.
    """
    workspace, read = r.cell(), operands_read(plan)
    places = [Located(r.place(x[1]), *x) if x else r.cell() for x in layouts]
    operands: dict[int, Any] = dict(zip(read, places, strict=False))
    if len(read) <= _MOST_HELD:
        operands |= {i: x.load(Real) for i, x in operands.items() if isinstance(x, Pointer)}
    targets = dict(zip([TROUBLE, *plan.call.wanted], places[len(read) :], strict=True))
    vectors = {k: x for k, x in targets.items() if isinstance(x, Located)}
    for k, number in _LoopWriter(r, plan, workspace, operands, vectors).write().items():
        if isinstance(cell := targets.get(k), Pointer):
            cell.store(number)


def nest_routine(
    r: Routine,
    one: Pass,
    exact: frozenset[VectorNode],
    vectors: tuple[tuple[VectorNode, int, str], ...],
    numbers: tuple[VectorNode, ...],
) -> None:
    """a place for each vector; a cell for each number, and then for each sum or peak"""
    scope = Scope(r, set(exact))
    scope.vectors = {node: Located(r.place(dtype), step, dtype) for node, step, dtype in vectors}
    scope.numbers = {node: r.cell().load(Real) for node in numbers}
    Nest(scope, one).write()
    for node in one.reductions:
        r.cell().store(scope.number(node))


class _LoopWriter:
    def __init__(
        self,
        r: Routine,
        plan: LoopPlan,
        workspace: Pointer,
        operands: dict[int, Any],
        parts: dict[int, Located],
    ) -> None:
        """`parts` says where to put those that are vectors."""
        self.r, self.function, self.plan, self.loop = r, r.function, plan, plan.loop
        self.workspace, self.operands, self.parts = workspace, operands, parts

    def write(self) -> dict[int, Real]:
        """This gives the parts that are numbers.

        A state that is a vector has two buffers, which change places after each turn.
        """
        function, plan, course = self.function, self.plan, self.loop.course
        buffers = {i: [self.workspace + x for x in pair] for i, pair in plan.buffers.items()}
        for i, (current, _) in buffers.items():
            self._copy(self.operands[i], current, self.loop.input_lengths[i] or 1)
        first: list[Any] = [
            buffers[i][0] if i in buffers else loaded(self.operands[i]) for i in plan.states
        ]
        spares = [spare for _, spare in buffers.values()]
        self.count = stop = loaded(self.operands[self.loop.body.n_inputs]).cast("fptosi", Int)
        if course.is_while:
            stop = stop.at_most(room_for(course, plan.call.care.room)) if plan.stacks else stop
            stop = first[0].differs(0.0).choose(stop, 0)
        carried: list[Any] = [function.integer(0), Real.constant(function, 0.0), *first, *spares]
        if plan.shared:
            tiles = LoopTiles(self.r, plan, plan.shared, self.workspace, self.operands, self.parts)
            made, trouble, *last = tiles.write(carried, self._turn)
        else:
            goes_on = (lambda state: state[2].differs(0.0)) if course.is_while else None
            made, trouble, *last = function.fold(
                stop, carried, partial(self._turn, None), 1, 0, goes_on
            )
        if course.is_while and plan.stacks:
            function.return_if(last[0].differs(0.0) & (made < self.count), OUT_OF_ROOM)
        found = dict(zip(plan.states, last, strict=False))
        for i in buffers.keys() & self.parts.keys():
            self._copy(Located(found[i]), self.parts[i].start, self.loop.input_lengths[i] or 1)
        return found | {TROUBLE: trouble, self.loop.turns_made: made.cast("sitofp", Real)}

    def _copy(self, source: Located, target: Pointer, length: int) -> None:
        if source.step == 1 and source.dtype == "f":
            arguments = target, source.start, self.function.integer(8 * length), "i1 false"
            self.function.do(self.function.external("void", "llvm.memcpy.p0.p0.i64", *arguments))
        else:
            with self.function.loop(length) as i:
                (target + i).store(source.load(i))

    def _turn(self, start: Int | None, number: Int, carried: list[Any]) -> list[Any]:
        """`start` is the first turn of its tile."""
        plan, loop, graph = self.plan, self.loop, self.plan.graph
        if start is None:
            count_work(self.r, plan.work, costs.PIECE_WORK)
        turn = self.count - 1 - number if loop.course.is_reversed else number
        _, trouble, *rest = carried
        states = dict(zip(plan.states, rest, strict=False))
        spares = dict(zip(plan.buffers, rest[len(states) :], strict=True))
        scope = Scope(self.r, plan.exact)
        scope.vectors = {x: Located(self.workspace + offset) for x, offset in plan.offsets.items()}
        for i, given in enumerate(graph.given):
            if i in self.operands:
                held = self._input(i, states.get(i), turn)
                (scope.vectors if given.length else scope.numbers)[given] = held
        results = dict(zip(plan.states + plan.stacks, graph.results, strict=False))
        pieces = {k: self.parts[k].at(turn * (loop.output_lengths[k] or 1)) for k in plan.stacks}
        scope.vectors |= {
            results[k]: Located(x) for k, x in (spares | pieces).items() if results[k].length
        }
        lane = self.workspace if start is None else self.workspace + (turn - start)
        for node, offset in plan.handed.items():
            if node in self.plan.apart:
                scope.numbers[node] = lane + offset

        self._write_body(scope)
        for node, offset in plan.handed.items():
            if node not in self.plan.apart:
                (lane + offset).store(scope.number(node))
        for k, piece in pieces.items():
            if not results[k].length and results[k] not in self.plan.apart:
                piece.store(scope.number(results[k]))
        if graph.results[-1].kind != "constant" and graph.results[-1] not in self.plan.apart:
            trouble = trouble + scope.number(graph.results[-1])
        still = {i: states[i] for i in plan.shared.totals} if plan.shared else {}
        new = [
            (spares | still)[i] if i in spares | still else scope.number(results[i]) for i in states
        ]
        return [number + 1, trouble, *new, *[states[i] for i in spares]]

    def _input(self, position: int, state: Any, turn: Int) -> Any:
        if state is not None:
            return Located(state) if isinstance(state, Pointer) else state
        operand = self.operands[position]
        if position not in self.loop.rows or position in self.plan.call.single_rows:
            return operand
        length = self.loop.input_lengths[position]
        return operand._replace(start=operand.at(turn * length)) if length else operand.load(turn)

    def _write_body(self, scope: Scope) -> None:
        to_zero = set(self.plan.plan.zeroed)

        def prepare(writes: Sequence[RowWrite]) -> None:
            for target in [x.target for x in writes]:
                if target in to_zero:
                    to_zero.remove(target)
                    size = self.function.integer(8 * (target.length or 1))
                    arguments = scope.located(target).start, "i8 0", size, "i1 false"
                    self.function.do(
                        self.function.external("void", "llvm.memset.p0.i64", *arguments)
                    )

        for stage in self.plan.plan.stages:
            for step in stage.scalars:
                prepare([step] if isinstance(step, RowWrite) else [])
                if step not in self.plan.apart:
                    self._write_step(scope, step)
                    scope.count_step()
            for one in stage.passes.values():
                prepare(one.writes)
                Nest(scope, one).write()

    def _write_step(self, scope: Scope, step: Any) -> None:
        if isinstance(step, RowWrite):
            cell, term = scope.located(step.target).at(step.where.start), scope.number(step.term)  # type: ignore[union-attr]
            cell.store(cell.load(Real) + term if step.adds else term)
        elif step.kind == "entry":
            scope.numbers[step] = scope.located(step.operands[0]).load(step.move.start)
        elif step.kind == "loop":
            plan = self.plan.inner[step]
            given = {i: step.operands[i] for i in operands_read(plan)}
            operands = {
                i: scope.located(x) if x.length else scope.held(x) for i, x in given.items()
            }
            vectors = {k: scope.located(x) for k, x in step.parts.items() if x.length}
            found = _LoopWriter(self.r, plan, scope.vectors[step].start, operands, vectors).write()
            scope.numbers |= {x: found[k] for k, x in step.parts.items() if not x.length}
        else:
            scope.numbers[step] = scope.applied(step, [*map(scope.number, step.operands)], True)
