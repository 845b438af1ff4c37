"""A path whose long arrays stay rolled. native/rolled/ compiles it; this feeds and reads it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...calculus.derivatives import Differentiation
from ...calculus.forms import Array, Container, Form, reader, size_of
from ...tracing.rows.rolling import Rolling
from ...tracing.tape import Floats, Structure, numbers_in
from ...tracing.trace import Trace
from ...value import Value
from ..codegen.machine import Target, current_target
from ..rolled import Stages
from .arguments import Long
from .emit import GUARD_FAILED
from .path import MISS

# A closed-over array of up to this many numbers costs little to compare at each call.
_MOST_COMPARED = 50_000
_FEWEST_VIEWED = 1000


@dataclass(frozen=True, eq=False)
class RolledLayout:
    form: Form
    start: int  # of the form's numbers among the results
    arrays: list[NDArray[Any]]  # the long arguments, and then those that the function reached

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, RolledLayout) or len(self.arrays) != len(other.arrays):
            return False
        pairs = zip(self.arrays, other.arrays, strict=True)
        is_alike = (self.form, self.start) == (other.form, other.start)
        return is_alike and all(np.array_equal(a, b, equal_nan=True) for a, b in pairs)


def lay_out_rolled(built: Differentiation, rolling: Rolling) -> tuple[list[Value], RolledLayout]:
    start = sum(rolling.length_of(x) or 1 for x in built.values[: built.start])
    return built.values, RolledLayout(built.form, start, rolling.arrays)


@lru_cache(maxsize=16)
def _stages(
    structure: Structure,
    constants: bytes,
    outcomes: tuple[bool, ...],
    dtypes: tuple[Any, ...],
    target: Target,
    n_unread: int,
) -> Stages:
    """The code holds no data, so it serves again when only a closed-over array has changed."""
    return Stages(structure, np.frombuffer(constants), outcomes, dtypes, n_unread)


def _viewer(form: Form, start: int, total: int) -> Callable[[Floats], Any]:
    """The results are fresh, so a long array is a view of them. A short one would pin them all."""
    if isinstance(form, Container):
        starts = accumulate(map(size_of, form.parts), initial=start)
        parts = [_viewer(part, at, total) for part, at in zip(form.parts, starts, strict=False)]
        return lambda results: form.holding([read(results) for read in parts])
    size = size_of(form)
    if isinstance(form, Array) and form.shape and size >= min(total, _FEWEST_VIEWED):
        return lambda results: results[start : start + size].reshape(form.shape)
    return reader(form, start)


class RolledPath:
    def __init__(self, traced: Trace, inputs: Sequence[Any]) -> None:
        layout: RolledLayout = traced.aux
        self.tape, self.guard_lines, self.outcomes = (
            traced.tape,
            traced.guard_lines,
            traced.outcomes,
        )
        self.operands = min(_MOST_COMPARED, sum(map(len, layout.arrays)))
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
        )
        self._read = _viewer(layout.form, layout.start, size_of(layout.form))

    def call(self, inputs: list[Any]) -> Any:
        """The result and its status, or `MISS` if the inputs take another path."""
        parts = [inputs[i] for i in self._short]
        if self.tape.live:
            parts.append(numbers_in(self.tape.live))
        numbers = np.concatenate(parts, axis=None, dtype=np.float64) if parts else _NOTHING
        arrays = [inputs[i].flat for i in self._long] + self._reached
        status, results = self._stages.run(numbers, arrays)
        return MISS if status == GUARD_FAILED else (self._read(results), status)

    def shortcut(self, example: Any) -> None:
        return None


_NOTHING = np.empty(0)
