"""`Stages` compiles a rolled tape and runs it."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import partial
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tape.structure import Floats, Structure
from ...tracing.trace import collector_paused
from ...tracing.vectors.loop import refuse_unless_it_fits, rules_within
from ...tracing.vectors.moves import Move
from ..codegen.lowering import needs_python
from ..codegen.machine import Target, address_of, allocate, current_target, entry_of
from ..runtime.cores import available_threads
from ..runtime.frames import Frames
from ..runtime.objects import data_of
from ..runtime.retry import Retrying
from ..runtime.status import AT_A_POLE, NOT_FINITE, OK
from ..runtime.threads import ARGUMENTS, ThreadPool, with_pool
from . import driver
from .care import Care, feeding_jumps, trouble_in, weaken_chains
from .graph import VectorGraph, behind, simplify
from .kernels import compile_routines
from .loop_plans import LoopCall, plan_of
from .program import VectorProgram, write_program
from .routines import (
    ARRAYS,
    BAD_INDEX,
    BAD_INDEX_CELL,
    BAD_SIZE_CELL,
    ERROR_CELLS,
    FRAME,
    INTERRUPTED,
    OUT_OF_ROOM,
    RESULTS,
)
from .staging import make_plan
from .unread import bound, unread_in

_PERFORM, _TAKE_CHUNKS = (driver.perform, 1), (driver.take_chunks, 1)
_HOLDING_THE_GIL = ctypes.PYFUNCTYPE(ctypes.c_int64, *[ctypes.c_void_p] * 4)
_ANY_COUNT = 2**30
# In numbers, for the history of a `while_loop`. What is never written takes no real memory.
_FIRST_ROOM, _GROWTH = 2**21, 4
_raise_again = ctypes.PYFUNCTYPE(None, *[ctypes.c_void_p] * 3)(("PyErr_Restore", ctypes.pythonapi))


class Stages(Retrying):
    """The structure's outputs are the results, and then one guard for each of `outcomes`.

    The first `n_unread` cells of the results count towards the status, but mean nothing. The first
    code takes short cuts that end in nan where they fail, and then careful code replaces it.
    """

    def __init__(
        self,
        structure: Structure,
        constants: Floats,
        outcomes: Sequence[bool],
        dtypes: Sequence[np.dtype[Any]],
        n_unread: int = 0,
        at_ties: bool = False,
        is_checked: bool = True,
    ) -> None:
        self._room = _FIRST_ROOM
        letters = [np.dtype(dtype).kind for dtype in dtypes]
        self._compile = partial(
            _Variant,
            structure,
            constants,
            outcomes,
            letters,
            n_unread,
            at_ties,
            is_checked,
            current_target(),
        )
        self.strong_zeros = not is_checked
        self.compile(self.strong_zeros)

    def compile(self, strong_zeros: bool) -> None:
        self.variant = self._compile(is_careful=strong_zeros, room=self._room)

    def run(self, numbers: Floats, arrays: Sequence[NDArray[Any]]) -> tuple[int, Floats]:
        """The status, and the results end to end. `numbers` are the inputs and the live values."""
        variant = self.variant
        status, results = variant.run(numbers, arrays)
        if status == OUT_OF_ROOM:
            self._room = _GROWTH * variant.room
            self.compile(self.strong_zeros)
            return self.run(numbers, arrays)
        if status == NOT_FINITE and self.should_retry(not variant.has_short_cuts):
            return self.run(numbers, arrays)
        return status, results


class _Variant:
    def __init__(
        self,
        structure: Structure,
        constants: Floats,
        outcomes: Sequence[bool],
        dtypes: Sequence[str],
        n_unread: int,
        at_ties: bool,
        is_checked: bool,
        target: Target,
        is_careful: bool,
        room: int,
    ) -> None:
        rules, self.room = set(structure.rules), room
        self.calls_python = any(
            needs_python(x) for x in rules_within(rules) if not (isinstance(x, Move) or x.variadic)
        )
        self.sizes = [
            (x.start, (x.length or 1) * (1 if dtypes[x.start] == "b" else 8))
            for x in rules
            if isinstance(x, Move) and x.kind == "source"
        ]
        with collector_paused():
            graph = simplify(structure, constants, len(outcomes), room)
            # A user's function must not be shown a nan that eager code would not show it.
            care = Care(not (is_careful or self.calls_python), at_ties, room)
            nodes = behind([*graph.results, *graph.guards])
            hidden = feeding_jumps(nodes, graph.guards, past_sums=True)
            has_plain_chains = care.may_hurry and weaken_chains(graph, hidden)
            ends = accumulate(x.length or 1 for x in graph.results)
            first = range(sum(end <= n_unread for end in ends))
            unread = unread_in(graph, first) if care.may_hurry else set()
            least = (
                max([0, *[x.length or 0 for x in nodes]]) // 100
            )  # shorter ones would save nothing
            self.bounds_unread = bound(x for x in unread if (x.length or 0) > least)
            checked = graph if is_checked else VectorGraph([], [], [])
            graph.results.append(trouble_in(checked, not has_plain_chains, at_ties))
            nodes = behind([*graph.results, *graph.guards])
            exact = feeding_jumps(nodes, graph.guards, past_sums=False)
            loops = {
                x: plan_of(LoopCall.of(x, hidden, exact, unread, care))
                for x in nodes
                if x.kind == "loop"
            }
            self.bounds_unread |= any(plan.bounds_unread for plan in loops.values())
            hurries = any(plan.has_plain_chains for plan in loops.values())
            self.has_short_cuts = self.bounds_unread or has_plain_chains or hurries
            self.plan = make_plan(graph, outcomes, exact)
            program = write_program(graph, self.plan, exact, dtypes, target.lanes, loops)
        if loops:
            refuse_unless_it_fits(program.memory.size + program.memory.n_results)
        self.program, self.result_lengths = program, [x.length for x in graph.results[:-1]]
        self.trouble = program.memory.cell(graph.results[-1])
        self.given = slice(
            program.memory.first_given, program.memory.first_given + len(graph.given)
        )
        self.routines = compile_routines([_PERFORM, _TAKE_CHUNKS, *program.routines], target)
        self.table = np.array(program.table, np.int64)
        for key, cells in program.routines.items():
            self.table[cells] = entry_of(self.routines[key])
        self.perform = self.routines[_PERFORM]
        if self.calls_python:
            self.perform = _HOLDING_THE_GIL(entry_of(self.perform))
        self.pieces = [
            (address_of(self.table) + 8 * piece.start, piece.is_shared and not self.calls_python)
            for piece in program.pieces
        ]
        self.is_shared = any(is_shared for _, is_shared in self.pieces)
        self.frames = Frames(partial(_Frame, program))

    def run(
        self, numbers: Floats, arrays: Sequence[NDArray[Any]], alone: bool = False
    ) -> tuple[int, Floats]:
        threads = available_threads() if self.is_shared and not alone else 1
        frame = self.frames.take()
        if len(frame.scratch_areas) < threads:
            frame.set_scratch(
                threads, self.program.scratch_size, entry_of(self.routines[_TAKE_CHUNKS])
            )
        results, integers = np.empty(self.program.memory.n_results), frame.integers
        frame.cells[self.given] = numbers
        integers[driver.HEADER + RESULTS] = data_of(results)
        for number, size in self.sizes:
            if (array := arrays[number]).nbytes != size:
                raise ValueError(f"array {number} was compiled as {size} bytes, got {array.nbytes}")
            integers[driver.HEADER + ARRAYS + number] = data_of(array)
        status = OK
        for script, is_shared in self.pieces:
            if is_shared and threads > 1:
                with_pool(threads, partial(frame.share, self.perform, script, threads))
                status = frame.status
            else:
                status = self.perform(script, frame.address, 0, _ANY_COUNT)
            if status:
                break
        if status == BAD_INDEX:
            if threads > 1:  # to name the same index every time
                return self.run(numbers, arrays, alone=True)
            raise frame.index_error()
        if status == INTERRUPTED:
            _raise_again(*frame.integers[driver.HEADER + ERROR_CELLS :][:3])
        trouble = frame.cells.item(self.trouble)
        self.frames.append(frame)
        if status or not trouble:
            return status, results
        return AT_A_POLE if trouble > 0.0 else NOT_FINITE, results


class _Frame:
    """The memory of one call. It is the main script's scratch memory too."""

    def __init__(self, program: VectorProgram) -> None:
        self.memory = allocate(driver.HEADER + program.memory.size)
        self.cells, self.integers = self.memory[driver.HEADER :], self.memory.view(np.int64).data
        self.address, self.status = address_of(self.cells), OK
        self.scratch_areas: list[Floats] = []
        for node, cell in program.memory.cells.items():
            self.cells[cell] = node.number
        self.set(FRAME, self.address)
        self.set(driver.N_BASES, ARRAYS + len(program.memory.dtypes))
        self.set(driver.THREADS, 1)

    def set(self, cell: int, number: int) -> None:
        self.integers[driver.HEADER + cell] = number

    def set_scratch(self, count: int, size: int, take_chunks: int) -> None:
        scratch_areas = [allocate(size + 1) for _ in range(count)]
        self.calls = np.zeros((count, 1 + ARGUMENTS), np.int64)
        for call, scratch in zip(self.calls, scratch_areas, strict=True):
            call[0], call[2], scratch.view(np.int64)[FRAME] = (
                take_chunks,
                address_of(scratch),
                self.address,
            )
        self.set(driver.CALLS, address_of(self.calls))
        self.scratch_areas = scratch_areas

    def share(self, perform: Any, script: int, threads: int, pool: ThreadPool | None) -> None:
        if pool:
            self.set(driver.LEAD, pool.lead_address)
            self.set(driver.BOARD, pool.address)
            self.set(driver.THREADS, threads)
        self.status = perform(script, self.address, 0, _ANY_COUNT)
        self.set(driver.THREADS, 1)

    def index_error(self) -> IndexError:
        index = self.memory[driver.HEADER + BAD_INDEX_CELL]
        size = self.integers[driver.HEADER + BAD_SIZE_CELL]
        return IndexError(f"index {index:.17g} is out of bounds for axis 0 with size {size}")
