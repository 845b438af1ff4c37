"""`SweptPath` runs a tape to get its partials, and then sweeps them to get the derivatives."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ...calculus.forms import Array, reader, size_of
from ...tape.inspection import Survey
from ...tape.structure import Floats, Slots
from ...tracing.trace import Trace
from ..codegen.machine import address_of, current_target
from ..runtime.frames import Frames
from ..runtime.path import MISS, Path
from ..runtime.retry import Retrying
from ..runtime.status import AT_A_POLE, GUARD_FAILED, NOT_FINITE
from ..scalar.bytecode import OutputCounts, ResultLayout
from ..scalar.path import ScalarPath
from .plan import SweepPlan, distinct
from .sums import Sums

_MOST_MAPPED = 2**22  # partials that are held at once, for all rows


class SweptPath(Path, Retrying):
    def __init__(
        self, traced: Trace, plan: SweepPlan, input_sizes: Sequence[int | None], budget: int
    ) -> None:
        super().__init__(traced)
        layout = traced.aux
        self._n_values, structure = layout.counts.values, plan.tape.structure
        self._read, self._size = reader(layout.form), size_of(layout.form)
        sweeps = [plan.gradient, plan.sweep] if plan.gradient else [plan.sweep]

        # The weights are kept in one array: those from the tape, the constants, the cotangents.
        used = distinct(np.concatenate([sweep.weights for sweep in sweeps]))
        first_constant = structure.n_inputs + structure.n_live
        inputs, constants, steps, cotangents = np.split(
            used, used.searchsorted([first_constant, structure.first_step, structure.size])
        )
        places = np.zeros(2 * structure.size, np.int64)
        places[np.concatenate([inputs, steps, constants, cotangents])] = np.arange(len(used))
        blank, self._first_cotangent = np.zeros(len(used)), len(used) - len(cotangents)
        fixed = plan.tape.constants[constants - first_constant]
        blank[len(inputs) + len(steps) : self._first_cotangent] = fixed
        self._frames = Frames(lambda: (copy := blank.copy(), address_of(copy)))

        old = plan.moved[list(traced.tape.structure.outputs)]
        values, guards = old[: self._n_values], old[len(old) - len(traced.outcomes) :]
        outputs = tuple(np.concatenate([values, inputs, steps, guards]).tolist())
        self._n_numbers = count = len(outputs) - len(guards)
        tape = replace(plan.tape, structure=replace(structure, outputs=outputs))
        numbers = ResultLayout(OutputCounts(count, 0, 0), Array((count,)), 0)
        self._path = ScalarPath(replace(traced, tape=tape, aux=numbers), input_sizes, budget)
        *self._gradient, self._sweep = [Sums(x, places, current_target()) for x in sweeps]

    def share_allowance(self, early_compiles: Iterator[bool]) -> None:
        self._path.share_allowance(early_compiles)

    @property
    def awaits_promotion(self) -> bool:  # type: ignore[override]
        return self._path.awaits_promotion

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        if (answer := self._path.call(inputs)) is MISS:
            return MISS
        results = np.empty(self._size)
        status = self._fill(results, *answer)
        return results if status or is_flat else self._read(results), status

    def inspected(self, inputs: list[Any]) -> Any:
        return self._path.inspected(inputs, self._survey)

    @cached_property
    def _survey(self) -> Survey:
        structure = self._path.bytecode.structure
        return Survey(structure, structure.outputs[: self.result_layout.start], ())

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        results, statuses = np.empty((len(rows), self._size)), np.empty(len(rows), np.int64)
        for first in range(0, len(rows), size := 1 + _MOST_MAPPED // self._n_numbers):
            piece = slice(first, first + size)
            numbers, statuses[piece] = self._path.map(rows[piece], shared)
            for row in first + np.flatnonzero(statuses[piece] != GUARD_FAILED):
                statuses[row] = self._fill(results[row], numbers[row - first], statuses[row])
        return results, statuses

    def _fill(self, results: Floats, numbers: Floats, status: int) -> int:
        """Sweep with the tape's `numbers`. Its `status` counts the partials among the results."""
        frame = weights, address = self._frames.take()
        weights[: len(numbers) - self._n_values] = numbers[self._n_values :]
        start = self.result_layout.start
        results[: self._n_values - start] = numbers[start : self._n_values]  # what is stored
        results = results[self._n_values - start :]
        while True:
            strong_zeros = self.strong_zeros or bool(status)
            for gradient in self._gradient:
                gradient.run(address, address + 8 * self._first_cotangent, strong_zeros)
            self._sweep.run(address, address_of(results), strong_zeros)
            if (is_finite := np.isfinite(results).all()) or not self.should_retry(strong_zeros):
                break
        self._frames.append(frame)
        if not is_finite or (status and not np.isfinite(numbers[: self._n_values]).all()):
            return NOT_FINITE
        return AT_A_POLE if status else status
