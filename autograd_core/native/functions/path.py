"""One compiled way through a function's branches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...calculus.forms import Form, reader
from ...support.lazy import cached_property
from ...tracing.tape import Floats, Slots, numbers_in
from ...tracing.trace import Trace
from ..codegen.lowering import is_quick, needs_python
from ..codegen.machine import CACHE_LINE, Code, address_of, allocate, current_target, round_up
from ..codegen.threads import Round, available_threads
from .bytecode import RESULTS, OutputCounts, make_bytecode
from .emit import GUARD_FAILED, NOT_FINITE, compile_interpreter, emit_straight_line
from .phrases import write_script
from .shortcut import layout_is_as_expected, make_shortcut

MISS = object()
# In instructions for one row.
_SHORTEST_PIECE = 400_000
_LONGEST_PIECE = 10_000_000
_PYTHON_CALL = 1000


@dataclass(frozen=True)
class ResultLayout:
    counts: OutputCounts
    form: Form
    start: int  # of the form's numbers among the results


class _Variant:
    """A path's code for some number of lanes, and the frames that it runs on."""

    def __init__(self, path: Path, lanes: int, strong_zeros: bool) -> None:
        self.bytecode, self.constants, self.lanes = path.bytecode, path.tape.constants, lanes
        self.strong_zeros = strong_zeros
        self.is_straight = path.is_straight and (lanes == 1 or path.weight <= path.budget)
        bytecode, target = self.bytecode, path.target
        if self.is_straight:
            code = Code(
                emit_straight_line(bytecode, self.constants.tolist(), lanes, strong_zeros), target
            )
        else:
            passes = np.split(bytecode.instructions, [bytecode.n_forward])
            self.script = write_script(bytecode.opcodes, passes, lanes)
            code = compile_interpreter(self.script.phrases, lanes, strong_zeros, target)
        self.run, self.map = code.function("run"), code.function("map")
        self.idle_frames: list[tuple[Floats, int]] = []  # a frame serves one call at a time

    def take_frame(self) -> tuple[Floats, int]:
        try:
            return self.idle_frames.pop()
        except IndexError:
            return self._new_frame()

    def _new_frame(self) -> tuple[Floats, int]:
        structure, first_slot = self.bytecode.structure, self.bytecode.first_slot
        slots = structure.first_step if self.is_straight else 2 * structure.size
        memory = allocate(CACHE_LINE + (first_slot + slots) * self.lanes)
        header, cells = memory[:CACHE_LINE].view(np.int64), memory[CACHE_LINE:]
        if not self.is_straight:
            header[-3:] = (
                structure.size * self.lanes,
                self.script.length,
                address_of(self.script.table),
            )
            by_slot = cells.reshape(-1, self.lanes)[first_slot : first_slot + structure.first_step]
            by_slot[len(by_slot) - len(self.constants) :] = self.constants[:, None]
        return cells, address_of(cells)


class Path:
    def __init__(self, traced: Trace, input_sizes: Sequence[int | None], budget: int) -> None:
        """`input_sizes` has None for a bare float. Past `budget` instructions, interpret."""
        self.tape, self.result_layout, self.target = traced.tape, traced.aux, current_target()
        self.guard_lines, self.outcomes = traced.guard_lines, traced.outcomes
        self.bytecode = make_bytecode(
            self.tape.structure, self.result_layout.counts, traced.outcomes
        )
        self.operands = len(self.tape.structure.operands)
        self.budget, self.is_straight = budget, len(self.bytecode.instructions) <= budget
        # Across lanes, exp and its like are spelled out, and each is long to compile and to run.
        weights = np.array([1 if is_quick(opcode.rule) else 30 for opcode in self.bytecode.opcodes])
        self.weight = int(weights[self.bytecode.instructions[:, 0]].sum())
        self.calls_python = any(map(needs_python, set(self.bytecode.structure.rules)))
        self._read = reader(self.result_layout.form, RESULTS + self.result_layout.start)
        self._places: list[int | slice] = []
        self._first_input = cell = self.bytecode.first_slot
        for size in input_sizes:
            self._places.append(cell if size is None else slice(cell, cell + size))
            cell += 1 if size is None else size
        self._live = slice(cell, cell + len(self.tape.live)) if self.tape.live else None

    @cached_property
    def _scalar(self) -> _Variant:
        return _Variant(self, 1, strong_zeros=False)

    @cached_property
    def _vector(self) -> _Variant:
        # Python is called for one row at a time, and must not be called past a failed guard.
        return self._scalar if self.calls_python else _Variant(self, self.target.lanes, False)

    def _needs_strong_zeros(self, variant: _Variant) -> bool:
        return not variant.strong_zeros and self.result_layout.counts.targets > 0

    def call(self, inputs: list[Any]) -> Any:
        """The result and its status, or `MISS` if the inputs take another path."""
        variant = self._scalar
        frame = cells, address = variant.take_frame()
        for place, numbers in zip(self._places, inputs):  # noqa: B905
            cells[place] = numbers
        if self._live:
            cells[self._live] = numbers_in(self.tape.live)
        status = variant.run(address)
        result = MISS if status == GUARD_FAILED else (self._read(cells), status)
        variant.idle_frames.append(frame)
        if status == NOT_FINITE and self._needs_strong_zeros(variant):
            self._scalar = _Variant(self, 1, strong_zeros=True)
            return self.call(inputs)
        return result

    def shortcut(self, example: Any) -> Callable[[Any], Any] | None:
        """A quicker `call` for a lone argument like `example`, if this path can have one."""
        is_vector = type(example) is np.ndarray and example.ndim == 1 and example.dtype == float
        length = len(example) if is_vector else 0
        is_plain = self.is_straight and not (self._live or self.calls_python)
        if not (is_plain and (length or type(example) is float) and layout_is_as_expected()):
            return None
        form, start = self.result_layout.form, RESULTS + self.result_layout.start
        cells, _ = self._scalar.take_frame()
        return make_shortcut(self._scalar.run, cells, self._first_input, length, form, start)

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        """Each row's results and status. A row is the first inputs, and `shared` the rest."""
        variant, n_results = self._vector, self.bytecode.n_results
        results, statuses = np.empty((len(rows), n_results)), np.empty(len(rows), np.int64)
        fixed = np.concatenate([shared, numbers_in(self.tape.live)])[:, None]
        width = rows.shape[1]
        cost = (self.weight + 20) * (_PYTHON_CALL if self.calls_python else 1)
        work = min(_LONGEST_PIECE, max(_SHORTEST_PIECE, cost * len(rows) // available_threads()))
        starts = range(0, len(rows), size := round_up(work // cost + 1, variant.lanes))
        frames = [variant.take_frame() for _ in starts[: available_threads()]]
        for cells, _ in frames if len(fixed) else ():
            cells.reshape(-1, variant.lanes)[self._first_input + width :][: len(fixed)] = fixed
        arrays = [
            (address_of(rows), width),
            (address_of(results), n_results),
            (address_of(statuses), 1),
        ]
        for first in range(0, len(starts), len(frames)):
            calls = [
                (
                    frame,
                    *[at + 8 * start * pitch for at, pitch in arrays],
                    min(size, len(rows) - start),
                    width,
                    n_results,
                )
                for (_, frame), start in zip(frames, starts[first:], strict=False)
            ]
            Round(variant.map, calls).run(len(frames))
        variant.idle_frames += frames
        if self._needs_strong_zeros(variant) and (statuses == NOT_FINITE).any():
            self._vector = _Variant(self, variant.lanes, strong_zeros=True)
            return self.map(rows, shared)
        return results[:, self.result_layout.start :], statuses
