"""`VectorPath` hands a call's long arrays to the compiled stages, and reads the results."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import accumulate
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...calculus.derivatives import Differentiation
from ...calculus.forms import Array, Container, Form, reader, size_of
from ...tape.structure import Floats, Slots, Structure, numbers_in
from ...tracing.trace import Trace
from ...tracing.vectors.inspection import RowsInspection, RowsSurvey
from ...tracing.vectors.rolling import Rolling
from ...value import Value
from ..codegen.machine import Target, current_target
from ..runtime.path import MISS, Path
from ..runtime.status import GUARD_FAILED
from . import Stages

_FEWEST_VIEWED = 1000


@dataclass(frozen=True, eq=False)
class VectorLayout:
    form: Form
    start: int  # of the form's numbers among the results
    arrays: list[NDArray[Any]]  # the long arguments, and then those that the function reached
    stored: range  # the outputs that are for the function's logs
    has_loops: bool
    sizes: list[int]  # how many numbers each output holds

    @property
    def n_stored(self) -> int:
        return size_of(cast(Container, self.form).parts[0]) if self.stored else 0


def lay_out_rolled(
    built: Differentiation, rolling: Rolling, n_stored: int
) -> tuple[list[Value], VectorLayout]:
    sizes = [rolling.length_of(x) or 1 for x in built.values]
    start, stored = sum(sizes[: built.start]), range(built.start, built.start + n_stored)
    return built.values, VectorLayout(
        built.form, start, rolling.arrays, stored, bool(rolling.rolled_loops), sizes
    )


@lru_cache(maxsize=16)
def _stages(
    structure: Structure,
    constants: bytes,
    outcomes: tuple[bool, ...],
    dtypes: tuple[Any, ...],
    target: Target,
    n_unread: int,
    at_ties: bool,
) -> Stages:
    """The code holds no data, so it serves again when only a closed-over array has changed."""
    return Stages(structure, np.frombuffer(constants), outcomes, dtypes, n_unread, at_ties)


def _viewer(form: Form, start: int, total: int) -> Callable[[Floats], Any]:
    """The results are fresh, so a long array is a view of them. A short one would pin them all."""
    if isinstance(form, Container):
        starts = accumulate(map(size_of, form.parts), initial=start)
        parts = [_viewer(part, at, total) for part, at in zip(form.parts, starts, strict=False)]
        return lambda results: form.holding([read(results) for read in parts])
    size = size_of(form)
    if (
        isinstance(form, Array)
        and form.kind is float
        and form.shape
        and size >= min(total, _FEWEST_VIEWED)
    ):
        return lambda results: results[start : start + size].reshape(form.shape)
    return reader(form, start)


class VectorPath(Path):
    def __init__(self, traced: Trace, inputs: Sequence[Any]) -> None:
        super().__init__(traced)
        layout: VectorLayout = traced.aux
        self._long = [i for i, x in enumerate(inputs) if type(x) is Long]
        self._short = [i for i, x in enumerate(inputs) if type(x) is not Long]
        self._reached = layout.arrays[len(self._long) :]
        self._stages = _stages(
            self.tape.structure,
            self.tape.constants.tobytes(),
            traced.outcomes,
            tuple([x.dtype for x in layout.arrays]),
            current_target(),
            layout.start,
            traced.is_second_order,
        )
        self._read = _viewer(layout.form, layout.start, size_of(layout.form))

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        status, results = self._stages.run(*self._leaves(inputs))
        if status == GUARD_FAILED:
            return MISS
        is_flat = is_flat or bool(status)
        return results[self.result_layout.start :] if is_flat else self._read(results), status

    def map(self, rows: Floats, shared: Floats) -> tuple[Floats, Slots]:
        """For a function with a rolled loop. Each row has a call of its own."""
        start, live = self.result_layout.start, numbers_in(self.tape.live)
        results = np.empty((len(rows), size_of(self.result_layout.form)))
        statuses, numbers = np.empty(len(rows), np.int64), np.concatenate([rows[0], shared, live])
        for i, row in enumerate(rows):
            numbers[: len(row)] = row
            statuses[i], found = self._stages.run(numbers, self._reached)
            results[i] = found[start:]
        return results, statuses

    def every_result(self, inputs: list[Any]) -> Floats | None:
        """With those before the form's `start`, unless the code has only bounded them."""
        status, results = self._stages.run(*self._leaves(inputs))
        return None if status == GUARD_FAILED or self._stages.variant.bounds_unread else results

    def _leaves(self, inputs: list[Any]) -> tuple[Floats, list[NDArray[Any]]]:
        parts = [inputs[i] for i in self._short]
        if self.tape.live:
            parts.append(numbers_in(self.tape.live))
        numbers = np.concatenate(parts, axis=None, dtype=np.float64) if parts else _NOTHING
        return numbers, [inputs[i].flat for i in self._long] + self._reached

    def inspected(self, inputs: list[Any]) -> Any:
        numbers, arrays = self._leaves(inputs)
        return nullcontext(RowsInspection(self._survey, [*numbers, *self.tape.constants], arrays))

    @cached_property
    def _survey(self) -> RowsSurvey:
        outputs = self.tape.structure.outputs[: -len(self.outcomes) or None]
        stored = self.result_layout.stored
        return RowsSurvey(
            self.tape.structure, [x for i, x in enumerate(outputs) if i not in stored]
        )


_NOTHING = np.empty(0)

_READ_AS = {"f": np.dtype(np.float64), "b": np.dtype(bool)} | dict.fromkeys(
    "iu", np.dtype(np.int64)
)


class Long:
    """An argument that compiled code reads where it lies."""

    __slots__ = ("flat",)

    def __init__(self, flat: NDArray[Any]) -> None:
        self.flat = flat

    @classmethod
    def of(cls, array: NDArray[Any]) -> Long:
        return cls(array.astype(_READ_AS[array.dtype.kind], "C", copy=False).ravel())
