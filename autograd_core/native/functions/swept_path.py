"""A path whose code gives a tape's partials, which sweeps then turn into derivatives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ...calculus.forms import Array, reader, size_of
from ...support.lazy import cached_property
from ...tracing.inspection import Survey
from ...tracing.tape import Floats, Slots
from ...tracing.trace import Trace
from ..codegen.machine import address_of, current_target
from ..sweeps.plan import Plan, distinct
from ..sweeps.sums import Sums
from .bytecode import OutputCounts
from .emit import AT_A_POLE, GUARD_FAILED, NOT_FINITE
from .path import MISS, Path, ResultLayout

_MOST_MAPPED = 2**22  # partials that are held at once, for all rows


class SweptPath:
    """To its callers, a `Path`."""

    def __init__(
        self, traced: Trace, plan: Plan, input_sizes: Sequence[int | None], budget: int
    ) -> None:
        self.result_layout = layout = traced.aux
        self._n_values, structure = layout.counts.values, plan.tape.structure
        self._read, self._size = reader(layout.form), size_of(layout.form)
        self.tape, self.n_stored = traced.tape, layout.n_stored
        sweeps = [plan.gradient, plan.sweep] if plan.gradient else [plan.sweep]

        # The weights are kept in one array: those from the tape, the constants, the cotangents.
        used = distinct(np.concatenate([sweep.weights for sweep in sweeps]))
        first_constant = structure.n_inputs + structure.n_live
        inputs, constants, steps, cotangents = np.split(
            used, used.searchsorted([first_constant, structure.first_step, structure.size])
        )
        places = np.zeros(2 * structure.size, np.int64)
        places[np.concatenate([inputs, steps, constants, cotangents])] = np.arange(len(used))
        self._constants = plan.tape.constants[constants - first_constant]
        self._n_weights, self._first_cotangent = len(used), len(used) - len(cotangents)
        self._idle: list[tuple[Floats, int]] = []

        old = plan.moved[list(traced.tape.structure.outputs)]
        values, guards = old[: self._n_values], old[len(old) - len(traced.outcomes) :]
        outputs = tuple(np.concatenate([values, inputs, steps, guards]).tolist())
        self._n_numbers = count = len(outputs) - len(guards)
        tape = replace(plan.tape, structure=replace(structure, outputs=outputs))
        numbers = ResultLayout(OutputCounts(count, 0, 0), Array((count,)), 0)
        self._path = Path(replace(traced, tape=tape, aux=numbers), input_sizes, budget)
        *self._gradient, self._sweep = [Sums(x, places, current_target()) for x in sweeps]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._path, name)

    def shortcut(self, example: Any) -> None:
        return None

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
        try:
            weights, address = self._idle.pop()
        except IndexError:
            weights = np.zeros(self._n_weights)
            weights[len(numbers) - self._n_values : self._first_cotangent] = self._constants
            address = address_of(weights)
        weights[: len(numbers) - self._n_values] = numbers[self._n_values :]
        start = self.result_layout.start
        results[: self._n_values - start] = numbers[start : self._n_values]  # what is stored
        results = results[self._n_values - start :]
        # A plain product gives nan where 0 meets inf.
        for strong_zeros in (True,) if status else (False, True):
            for gradient in self._gradient:
                gradient.run(address, address + 8 * self._first_cotangent, strong_zeros)
            self._sweep.run(address, address_of(results), strong_zeros)
            if is_finite := np.isfinite(results).all():
                break
        self._idle.append((weights, address))
        if not is_finite or (status and not np.isfinite(numbers[: self._n_values]).all()):
            return NOT_FINITE
        return AT_A_POLE if status else status
