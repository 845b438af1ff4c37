"""One compiled way through a function's branches."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...calculus.forms import Form, flat, reader
from ...support.lazy import cached_property
from ...tracing.inspection import Inspection, Survey
from ...tracing.tape import Floats, Slots, numbers_in
from ...tracing.trace import Trace
from ..codegen.cores import available_threads
from ..codegen.lowering import needs_python
from ..codegen.machine import address_of, current_target, round_up
from ..codegen.threads import Round
from .bytecode import RESULTS, OutputCounts, make_bytecode
from .emit import GUARD_FAILED, NOT_FINITE
from .shortcut import layout_is_as_expected, make_shortcut
from .tiers import Ladder, Program, Variant

MISS = object()
# In instructions for one row.
_SHORTEST_PIECE = 400_000
_LONGEST_PIECE = 10_000_000
_PYTHON_CALL = 1000
_INTERPRETED = 8
_SAMPLE = 64  # rows, to tell what share of a table takes this path


@dataclass(frozen=True)
class ResultLayout:
    counts: OutputCounts
    form: Form
    start: int  # of the form's numbers among the results
    n_stored: int = field(default=0, kw_only=True)  # the first of those are for the function's logs


class Path:
    effects = None  # see effects.py

    def __init__(self, traced: Trace, input_sizes: Sequence[int | None], budget: int) -> None:
        """`input_sizes` has None for a bare float. Past `budget` instructions, use phrases."""
        self.tape, self.result_layout = traced.tape, traced.aux
        self.guard_lines, self.outcomes, self.ways = (
            traced.guard_lines,
            traced.outcomes,
            traced.ways,
        )
        self.bytecode = make_bytecode(
            self.tape.structure, self.result_layout.counts, traced.outcomes, traced.is_second_order
        )
        self.program = program = Program(
            self.bytecode, self.tape.constants, current_target(), budget
        )
        self.calls_python = any(map(needs_python, self.bytecode.structure.distinct_rules))
        self.is_second_order = traced.is_second_order
        self.n_stored: int = self.result_layout.n_stored
        self._favours: Iterator[bool] = iter(())
        self._scalar = Ladder(program, 1)
        # Python is called for one row at a time, and must not be called past a failed guard.
        self._vector = self._scalar if self.calls_python else Ladder(program, program.target.lanes)
        self._read = reader(self.result_layout.form, RESULTS + self.result_layout.start)
        self._read_flat = reader(flat(self.result_layout.form), RESULTS + self.result_layout.start)
        self._places: list[int | slice] = []
        self._first_input = cell = self.bytecode.first_slot
        for size in input_sizes:
            self._places.append(cell if size is None else slice(cell, cell + size))
            cell += 1 if size is None else size
        self._live = slice(cell, cell + len(self.tape.live)) if self.tape.live else None

    def draw_on(self, favours: Iterator[bool]) -> None:
        """Those of its function: see `Ladder.earn`."""
        self._favours = favours

    @property
    def awaits_promotion(self) -> bool:
        return self._scalar.awaits_promotion

    def _needs_strong_zeros(self, variant: Variant) -> bool:
        return not variant.strong_zeros and self.result_layout.counts.targets > 0

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        """The result and its status, or `MISS` if the inputs take another path.

        The result is one flat array if that is asked for, or if the status calls for a closer look.
        """
        variant = self._scalar.variant
        try:  # `take_frame`, without the call
            frame = cells, address = variant.idle_frames.pop()
        except IndexError:
            frame = cells, address = variant.take_frame()
        for place, numbers in zip(self._places, inputs):  # noqa: B905
            cells[place] = numbers
        if self._live:
            cells[self._live] = numbers_in(self.tape.live)
        if not (status := variant.run(address)) and not is_flat:
            result: Any = self._read(cells), status
        else:
            result = MISS if status == GUARD_FAILED else (self._read_flat(cells), status)
        variant.idle_frames.append(frame)
        if status == NOT_FINITE and self._needs_strong_zeros(variant):
            self._scalar.use_strong_zeros()
            return self.call(inputs, is_flat)
        if variant.is_first and result is not MISS:
            self._scalar.earn(1, self._favours)
        return result

    @contextmanager
    def inspected(self, inputs: list[Any], survey: Survey | None = None) -> Iterator[Inspection]:
        """The number in every slot, which only the interpreter keeps."""
        frame = cells, address = self._interpreter.take_frame()
        for place, numbers in zip(self._places, inputs, strict=True):
            cells[place] = numbers
        if self._live:
            cells[self._live] = numbers_in(self.tape.live)
        self._interpreter.run(address)
        yield Inspection(
            survey or self._survey, cells[self._first_input :][: self.bytecode.structure.size]
        )
        self._interpreter.idle_frames.append(frame)

    @cached_property
    def _interpreter(self) -> Variant:
        forward = replace(
            self.bytecode, instructions=self.bytecode.instructions[: self.bytecode.n_forward]
        )
        program = Program(forward, self.tape.constants, self.program.target, self.program.budget)
        return Variant(program, 1, strong_zeros=False, is_first=True)

    @cached_property
    def _survey(self) -> Survey:
        layout, structure = self.result_layout, self.bytecode.structure
        stored = range(layout.start, layout.start + layout.n_stored)
        values = structure.outputs[: layout.counts.values]
        return Survey(
            structure, [x for i, x in enumerate(values) if i not in stored], self.variables
        )

    @property
    def variables(self) -> Sequence[int]:
        """Their slots in the bytecode, if it has a backward pass."""
        counts = self.result_layout.counts
        return self.bytecode.structure.outputs[counts.values + counts.targets :][: counts.variables]

    def shortcut(self, example: Any) -> Callable[[Any], Any] | None:
        """A quicker `call` for a lone argument like `example`, if this path can have one."""
        is_vector = type(example) is np.ndarray and example.ndim == 1 and example.dtype == float
        length = len(example) if is_vector else 0
        is_short = self.program.length <= self.program.budget  # the shortcut keeps the GIL
        is_plain = is_short and not (self._live or self.calls_python or self.awaits_promotion)
        if not (is_plain and (length or type(example) is float) and layout_is_as_expected()):
            return None
        form, start = self.result_layout.form, RESULTS + self.result_layout.start
        variant = self._scalar.variant
        cells, _ = variant.take_frame()
        return make_shortcut(variant.run, cells, self._first_input, length, form, start)

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        """Each row's results and status. A row is the first inputs, and `shared` the rest."""
        ladder = self._vector
        if ladder.would_repay(count := len(rows)):
            sample = rows[:: count // _SAMPLE + 1].copy()
            share = (self._map(sample, shared)[1] != GUARD_FAILED).mean() if self.outcomes else 1
            if ladder.would_repay(share * count if share > 1 / len(sample) else 0):
                ladder.promote()
        results, statuses = self._map(rows, shared)
        if ladder.variant.is_first and (fitted := int((statuses != GUARD_FAILED).sum())):
            ladder.earn(fitted, self._favours)
        return results, statuses

    def _map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        variant, n_results = self._vector.variant, self.bytecode.n_results
        results, statuses = np.empty((len(rows), n_results)), np.empty(len(rows), np.int64)
        fixed = np.concatenate([shared, numbers_in(self.tape.live)])[:, None]
        width = rows.shape[1]
        cost = (self.program.weight + 20) * (_PYTHON_CALL if self.calls_python else 1)
        cost *= _INTERPRETED if variant.is_first else 1
        threads = available_threads()
        work = min(_LONGEST_PIECE, max(_SHORTEST_PIECE, cost * len(rows) // threads))
        starts = range(0, len(rows), size := round_up(work // cost + 1, variant.lanes))
        frames = [variant.take_frame() for _ in starts[:threads]]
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
            self._vector.use_strong_zeros()
            return self._map(rows, shared)
        return results[:, self.result_layout.start :], statuses
