"""Writes a plan out as scripts: for each stage, its steps on numbers and its passes over rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from ..codegen.machine import CACHE_LINE, round_up
from . import costs, driver, routines
from .chunks import Chunks, copies_of
from .graph import TROUBLE, VectorGraph, VectorNode, by_order
from .kernels import Key, scalar_step
from .loop_code import loop_routine, nest_routine, operands_read
from .loop_plans import LoopPlan
from .memory import Memory, Strided, owner
from .nests import is_wide_pass, vectors_read
from .phrasing import Phrasebook
from .routines import ARRAYS, FRAME, PARTIALS, RESULTS, SCRATCH
from .staging import Pass, RowWrite, Stage, StagedGuard, StagePlan
from .tiles import Record, Tile, TileScript, number_slots

_PAGE = 512  # cells
_NOTHING_YET = {"sum": 0, "peak": int(np.float64(-np.inf).view(np.int64))}


@dataclass
class Piece:
    """A script short enough to run between looks for Ctrl-C."""

    start: int  # in the table
    work: int = 0
    is_shared: bool = False


@dataclass
class VectorProgram:
    """Every script is in one table, whose cells at `routines` are yet to get their addresses."""

    memory: Memory
    table: list[int] = field(default_factory=list)
    routines: defaultdict[Key, list[int]] = field(default_factory=lambda: defaultdict(list))
    pieces: list[Piece] = field(default_factory=list)
    scratch_size: int = 0

    def append(self, routine: Key, *arguments: int) -> None:
        self.routines[routine].append(len(self.table))
        self.table += (0, 2 + len(arguments), *arguments)


def write_program(
    graph: VectorGraph,
    plan: StagePlan,
    exact: set[VectorNode],
    dtypes: Sequence[str],
    lanes: int,
    loops: dict[VectorNode, LoopPlan],
) -> VectorProgram:
    writer = _Writer(Memory(graph, dtypes), plan.zeroed, Phrasebook(exact), lanes, loops)
    last_stage = {x: stage for stage in plan.stages for x in _vectors_in(stage)}
    _lend_results(plan, writer.memory, last_stage)
    for stage in plan.stages:
        for step in stage.scalars:
            writer.scalar(step)
        for one in stage.passes.values():
            (writer.make_nest if is_wide_pass(one) else writer.make_pass)(one)
        for vector in dict.fromkeys(_vectors_in(stage)):
            if last_stage[vector] is stage:
                writer.memory.release(vector)
    for at, node in writer.memory.scalar_results:
        writer.add((routines.transfer, 1, "f", False), RESULTS, at, FRAME, writer.memory.cell(node))
    return writer.finish()


def _vectors_in(stage: Stage) -> Iterator[VectorNode]:
    """All those that the stage might find in memory, or put there."""
    for step in stage.scalars:
        if isinstance(step, RowWrite):
            yield step.target
        elif isinstance(step, VectorNode) and step.kind == "entry":
            yield step.operands[0]
        elif isinstance(step, VectorNode) and step.kind == "loop":
            yield from [owner(x) for x in (*step.operands, *step.parts.values()) if x.length]
    for one in stage.passes.values():
        computed = sorted(one.computed, key=by_order)
        yield from [x.target for x in one.writes]
        yield from map(owner, [*one.ends, *[y for x in computed for y in x.operands if y.length]])


def _lend_results(plan: StagePlan, memory: Memory, last_stage: dict[VectorNode, Stage]) -> None:
    """A stored vector lives in a result's cells, if the pass that writes those is its last reader.

    That pass must read it row for row, and so no pick or gather may read it at all.
    """
    passes = [(stage, one) for stage in plan.stages for one in stage.passes.values()]
    read = [
        [*one.ends, *[y for x in one.computed for y in x.operands if y.length]] for _, one in passes
    ]
    moves = [x for nodes in read for x in nodes if x.kind in ("pick", "view")]
    moves += [x for _, one in passes for x in one.computed if x.kind == "gather"]
    results = set(memory.vectors)
    barred = {owner(x.operands[0]) for x in moves} | results
    for (stage, one), nodes in zip(passes, read, strict=True):
        whole = [x.target for x in one.writes if x.term is x.target]
        stored = {x for x in nodes if x.kind == "work"} - one.computed - barred
        ending = [x for x in stored if x.length == one.length and last_stage[x] is stage]
        lenders = [x for x in whole if x in results and not is_wide_pass(one)]
        for result, borrower in zip(lenders, sorted(ending, key=by_order), strict=False):
            memory.lend(result, borrower)
            barred.add(borrower)


class _Writer:
    def __init__(
        self,
        memory: Memory,
        zeroed: set[VectorNode],
        book: Phrasebook,
        lanes: int,
        loops: dict[VectorNode, LoopPlan],
    ) -> None:
        self.loops = loops
        self.memory, self.to_zero, self.book, self.lanes = memory, set(zeroed), book, lanes
        self.program = VectorProgram(memory)
        self.main: list[tuple[Key, Sequence[int], int]] = []  # each record, and its work

    def add(self, routine: Key, *arguments: int, work: int = costs.SCALAR_STEP) -> None:
        self.main.append((routine, arguments, work))

    def target(self, node: VectorNode) -> Strided:
        view = self.memory.view(node)
        if node in self.to_zero:
            self.to_zero.remove(node)
            self.add(
                (routines.fill, self.lanes), *view[:2], node.length or 1, 0, work=node.length or 1
            )
        return view

    def scalar(self, step: VectorNode | RowWrite | StagedGuard) -> None:
        cell = self.memory.cell
        if isinstance(step, StagedGuard):
            self.add((routines.guard, 1), cell(step.condition), int(step.outcome))
        elif isinstance(step, RowWrite):
            place = self.target(step.target).at(step.where)[:2]  # type: ignore[arg-type]
            self.add((routines.transfer, 1, "f", step.adds), *place, FRAME, cell(step.term))
        elif step.kind == "entry":
            view = self.memory.view(step.operands[0]).at(step.rows)
            self.add((routines.transfer, 1, view.dtype, False), FRAME, cell(step), *view[:2])
        elif step.kind == "loop":
            self.make_loop(step, self.loops[step])
        else:
            work = costs.SCALAR_STEP + costs.weight_of(step.rule)
            self.add((scalar_step, 1, step.rule), cell(step), *map(cell, step.operands), work=work)

    def make_loop(self, node: VectorNode, plan: LoopPlan) -> None:
        memory = self.memory
        trouble = node.parts.get(TROUBLE, node)  # nothing reads it, if it feeds only guards
        parts = [trouble, *[node.parts[k] for k in plan.call.wanted]]
        arguments, layouts = [memory.take(plan.size)], list[tuple[int, str] | None]()
        for x in [*[node.operands[i] for i in operands_read(plan)], *parts]:
            arguments += memory.view(x)[:2] if x.length else [memory.cell(x)]
            layouts.append(memory.view(x)[2:] if x.length else None)
        self.add((loop_routine, self.lanes, plan, tuple(layouts)), *arguments)
        memory.unused[plan.size].append(arguments[0])

    def make_nest(self, one: Pass) -> None:
        steps = sorted(one.computed, key=by_order)
        tables = [x.operands[0] for x in steps if x.kind == "gather"]
        views = {x: self.memory.view(x) for x in map(owner, [*vectors_read(one), *tables])}
        views |= {x.target: self.target(x.target) for x in one.writes}
        operands = [
            x for node in steps for x in node.operands if not x.length and x.kind != "constant"
        ]
        numbers = tuple(dict.fromkeys(operands))
        vectors = tuple([(node, *view[2:]) for node, view in views.items()])
        exact = frozenset(self.book.exact & one.computed)
        self.add(
            (nest_routine, self.lanes, one, exact, vectors, numbers),
            *[x for view in views.values() for x in view[:2]],
            *map(self.memory.cell, [*numbers, *one.reductions]),
            work=one.length * (1 + sum(costs.weight_of(x.rule) for x in steps)),
        )

    def make_pass(self, one: Pass) -> None:
        memory, lanes, chunks = self.memory, self.lanes, Chunks(one, self.lanes)
        fill, pitch = (routines.fill, lanes), round_up(chunks.n_partials, CACHE_LINE)
        if chunks.private:  # or a core would fetch ahead into the cells that another is adding to
            pitch += _PAGE
        for write in one.writes:
            self.target(write.target)
        partials = memory.take(chunks.count * pitch)

        # A reduction goes from lanes in scratch, to a chunk's partial, to a cell of the frame.
        first_total = round_up(ARRAYS + len(memory.dtypes), CACHE_LINE)
        totals: dict[VectorNode, int] = {}
        opening, closing, afterwards = [Record(fill, [PARTIALS, 0, chunks.n_partials, 0])], [], []
        for kind, bits in _NOTHING_YET.items():
            if nodes := [x for x in one.reductions if x.kind == kind]:
                part, in_scratch = (
                    (PARTIALS, len(totals), len(nodes)),
                    first_total + len(totals) * lanes,
                )
                final = (FRAME, memory.cells_for(nodes), len(nodes))
                self.add(fill, *final, bits)
                opening.append(Record(fill, [*part, bits]))
                opening.append(Record(fill, [SCRATCH, in_scratch, len(nodes) * lanes, bits]))
                across_lanes = (SCRATCH, in_scratch, lanes, 1, lanes)
                closing.append(Record((routines.combine, 1, kind), [*part, *across_lanes]))
                afterwards.append((kind, final, len(totals)))
                totals |= {x: in_scratch + i * lanes for i, x in enumerate(nodes)}
        for target, column in chunks.private.items():
            final = (*memory.view(target)[:2], size := target.length or 1)
            afterwards += [("sum", final, column + i * size) for i in range(copies_of(target))]

        private = {x: Strided(PARTIALS, column) for x, column in chunks.private.items()}
        uses = list(self.book.phrases_of(one))
        body = TileScript(one, memory, lanes, totals, private).write(uses)
        tile_rows = self.place_slots(body, first_total + len(totals) * lanes)
        scripts = [self.script(records) for records in (opening, body, closing)]
        for each in chunks.rounds():
            threads, some = len(each.chunks) if each.is_shared else 1, each.chunks
            sizes = (each.origin, each.end, chunks.rows, tile_rows, partials, pitch)
            arguments = (threads, some.start, some.stop, some.step, *sizes, *scripts)
            self.add((driver.run_round, 1), *arguments, work=chunks.work_in(each))
        for kind, final, column in afterwards:
            across_chunks = (FRAME, partials + column, 1, pitch, chunks.count)
            self.add((routines.combine, 1, kind), *final, *across_chunks)
        memory.unused[chunks.count * pitch].append(partials)

    def place_slots(self, body: list[Record], start: int) -> int:
        """Put the slots in scratch from `start` on, and say how many rows a tile has."""
        slots = number_slots(body)
        count = max(slots.values()) + 1
        rows = 1 << max(costs.TILE_CELLS // count, 1).bit_length() - 1
        rows = min(max(rows, costs.FEWEST_TILE_ROWS), costs.MOST_TILE_ROWS)
        start, pitch = round_up(start, CACHE_LINE) + CACHE_LINE, rows + CACHE_LINE
        for record in body:
            record.arguments = [
                start + slots[x] * pitch if isinstance(x, Tile) else x for x in record.arguments
            ]
        self.program.scratch_size = max(self.program.scratch_size, start + count * pitch)
        return rows

    def script(self, records: Sequence[Record]) -> int:
        table = self.program.table
        start = len(table)
        table.append(0)
        for record in records:
            self.program.append(record.routine, *record.arguments)  # type: ignore[arg-type]
        table[start] = len(table) - start
        return start

    def finish(self) -> VectorProgram:
        program, table = self.program, self.program.table
        pieces = program.pieces
        for routine, arguments, work in self.main:
            if not pieces or pieces[-1].work + work > costs.PIECE_WORK:
                pieces.append(Piece(len(table)))
                table.append(0)
            pieces[-1].work += work
            if routine[0] is driver.run_round:
                pieces[-1].is_shared |= arguments[0] > 1
                # The scripts are found from where `take_chunks`'s arguments begin.
                arguments = [*arguments[:-3], *[x - len(table) - 4 for x in arguments[-3:]]]
            program.append(routine, *arguments)
        for start, end in pairwise([*[piece.start for piece in pieces], len(table)]):
            table[start] = end - start
        return program
