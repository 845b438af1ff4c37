"""`ScalarPath` puts a call's numbers in a frame, runs the code, and reads the results."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, cast

import numpy as np

from ...calculus.forms import flat, reader
from ...tape.inspection import Inspection, Survey
from ...tape.structure import Floats, Slots, numbers_in
from ...tracing.trace import Trace
from ..codegen.lowering import needs_python
from ..codegen.machine import current_target
from ..runtime.objects import layout_is_as_expected
from ..runtime.path import MISS, Path
from ..runtime.status import GUARD_FAILED, NOT_FINITE
from .bytecode import RESULTS, make_bytecode
from .rows import run_rows
from .shortcut import make_shortcut
from .tiers import Blueprint, Tiers, Variant

_SAMPLE = 64  # rows, to tell what share of a table takes this path


class ScalarPath(Path):
    def __init__(self, traced: Trace, input_sizes: Sequence[int | None], budget: int) -> None:
        """`input_sizes` has None for a bare float. Past `budget` instructions, use phrases."""
        super().__init__(traced)
        self.bytecode = make_bytecode(
            self.tape.structure, self.result_layout.counts, traced.outcomes, traced.is_second_order
        )
        self.program = program = Blueprint(
            self.bytecode, self.tape.constants, current_target(), budget
        )
        self.calls_python = any(map(needs_python, self.bytecode.structure.distinct_rules))
        self._early_compiles: Iterator[bool] = iter(())
        self._scalar = Tiers(program, 1)
        # Python is called for one row at a time, and must not be called past a failed guard.
        self._vector = self._scalar if self.calls_python else Tiers(program, program.map_lanes)
        self._read = reader(self.result_layout.form, RESULTS + self.result_layout.start)
        self._read_flat = reader(flat(self.result_layout.form), RESULTS + self.result_layout.start)
        self._places: list[int | slice] = []
        self._first_input = cell = self.bytecode.first_slot
        for size in input_sizes:
            self._places.append(cell if size is None else slice(cell, cell + size))
            cell += 1 if size is None else size
        self._live = slice(cell, cell + len(self.tape.live)) if self.tape.live else None

    def share_allowance(self, early_compiles: Iterator[bool]) -> None:
        self._early_compiles = early_compiles

    @property
    def awaits_promotion(self) -> bool:  # type: ignore[override]
        return self._scalar.awaits_promotion

    def _loaded(self, variant: Variant, inputs: list[Any]) -> tuple[Floats, int]:
        frame = cells, _ = variant.frames.take()
        for place, numbers in zip(self._places, inputs):  # noqa: B905
            cells[place] = numbers
        if self._live:
            cells[self._live] = numbers_in(self.tape.live)
        return frame

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        variant = self._scalar.variant or self._scalar.compile(strong_zeros=False)
        frame = cells, address = self._loaded(variant, inputs)
        if not (status := variant.run(address)) and not is_flat:
            result: Any = self._read(cells), status
        else:
            result = MISS if status == GUARD_FAILED else (self._read_flat(cells), status)
        variant.frames.append(frame)
        if status == NOT_FINITE and self.result_layout.counts.targets:
            if self._scalar.should_retry(variant.strong_zeros):
                return self.call(inputs, is_flat)
        if variant.is_first and result is not MISS:
            self._scalar.earn(1, self._early_compiles)
        return result

    @contextmanager
    def inspected(self, inputs: list[Any], survey: Survey | None = None) -> Iterator[Inspection]:
        """Only the interpreter keeps the number in every slot."""
        frame = cells, address = self._loaded(self._interpreter, inputs)
        self._interpreter.run(address)
        slots = cells[self._first_input :][: self.bytecode.structure.size]
        yield Inspection(survey or self._survey, slots)
        self._interpreter.frames.append(frame)

    @cached_property
    def _interpreter(self) -> Variant:
        forward = replace(
            self.bytecode, instructions=self.bytecode.instructions[: self.bytecode.n_forward]
        )
        program = Blueprint(forward, self.tape.constants, self.program.target, self.program.budget)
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
        is_vector = type(example) is np.ndarray and example.ndim == 1 and example.dtype == float
        length = len(example) if is_vector else 0
        is_short = self.program.length <= self.program.budget  # the shortcut keeps the GIL
        is_plain = is_short and not (self._live or self.calls_python or self.awaits_promotion)
        if not (is_plain and (length or type(example) is float) and layout_is_as_expected()):
            return None
        form, start = self.result_layout.form, RESULTS + self.result_layout.start
        variant = cast(Variant, self._scalar.variant)
        cells, _ = variant.frames.take()
        return make_shortcut(variant.run, cells, self._first_input, length, form, start)

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        tiers, shared = self._vector, np.concatenate([shared, numbers_in(self.tape.live)])
        if tiers.would_repay(count := len(rows)):
            sample = rows[:: count // _SAMPLE + 1].copy()
            share = (self._map(sample, shared)[1] != GUARD_FAILED).mean() if self.outcomes else 1
            if tiers.would_repay(share * count if share > 1 / len(sample) else 0):
                tiers.promote()
        results, statuses = self._map(rows, shared)
        if tiers.awaits_promotion and (fitted := int((statuses != GUARD_FAILED).sum())):
            tiers.earn(fitted, self._early_compiles)
        return results[:, self.result_layout.start :], statuses

    def _map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        variant = self._vector.variant or self._vector.compile(strong_zeros=False)
        results, statuses = run_rows(variant, rows, shared, self.calls_python)
        if self.result_layout.counts.targets and statuses.max() and (statuses == NOT_FINITE).any():
            if self._vector.should_retry(variant.strong_zeros):
                return self._map(rows, shared)
        return results, statuses
