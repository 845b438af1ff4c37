"""A path whose long arrays stay rolled. native/rolled/ compiles it; this feeds and reads it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ...calculus.derivatives import Differentiation
from ...calculus.forms import Array, Container, Form, reader, size_of
from ...support.lazy import cached_property
from ...tracing.rows.blame import RowsInspection, RowsSurvey
from ...tracing.rows.rolling import Rolling
from ...tracing.tape import Floats, Structure, numbers_in
from ...tracing.trace import Trace
from ...value import Value
from ..codegen.machine import Target, current_target
from ..rolled import Stages
from .arguments import Long
from .emit import GUARD_FAILED
from .path import MISS

_FEWEST_VIEWED = 1000


@dataclass(frozen=True, eq=False)
class RolledLayout:
    form: Form
    start: int  # of the form's numbers among the results
    arrays: list[NDArray[Any]]  # the long arguments, and then those that the function reached
    stored: range  # the outputs that are for the function's logs


def lay_out_rolled(
    built: Differentiation, rolling: Rolling, n_stored: int
) -> tuple[list[Value], RolledLayout]:
    start = sum(rolling.length_of(x) or 1 for x in built.values[: built.start])
    stored = range(built.start, built.start + n_stored)
    return built.values, RolledLayout(built.form, start, rolling.arrays, stored)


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


class RolledPath:
    effects, awaits_promotion = None, False

    def __init__(self, traced: Trace, inputs: Sequence[Any]) -> None:
        layout: RolledLayout = traced.aux
        self.tape, self.guard_lines, self.outcomes = (
            traced.tape,
            traced.guard_lines,
            traced.outcomes,
        )
        self.result_layout, self.ways = layout, traced.ways
        self.is_second_order = traced.is_second_order
        self.n_stored = size_of(cast(Container, layout.form).parts[0]) if layout.stored else 0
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
        """As `Path.call`."""
        status, results = self._stages.run(*self._leaves(inputs))
        if status == GUARD_FAILED:
            return MISS
        is_flat = is_flat or bool(status)
        return results[self.result_layout.start :] if is_flat else self._read(results), status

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

    def shortcut(self, example: Any) -> None:
        return None


_NOTHING = np.empty(0)
