"""`.map` sends each row to the compiled path that fits it."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..calculus.derivatives import Derivative
from ..calculus.forms import (
    NUMBER,
    Form,
    boxed,
    common_form,
    flatten_array,
    holds_values,
    read_columns,
    reader,
    size_of,
)
from ..calculus.forms.results import flatten_result
from ..calculus.forms.sparse import CANNOT_STACK
from ..calculus.vectors.leaves import unroll_for
from ..native.runtime.path import Path
from ..native.runtime.status import GUARD_FAILED
from ..support.nonfinite import one_warning, warn_once
from ..support.observer import is_nested
from ..tape.structure import Floats
from ..tracing.checking.rehearsal import trace
from ..tracing.recorder import Untraceable
from ..tracing.vectors.replay import cut_short
from ..tracing.vectors.rolling import NeedsCalls
from ..value import Value
from .cache import PathCache, Paths
from .call import Call
from .diagnosis import examine_rows
from .fallback import Answer
from .kinds import has_nan, refuse_if_too_large

Part = tuple[Any, Form, Floats]  # a row or several, with the form and the numbers of their results


def map_rows(
    compiled: Callable[..., Any], cache: PathCache, rows: ArrayLike, shared: tuple[Any, ...]
) -> Any:
    if isinstance(cache.function, Derivative) and cache.function.sparse:
        raise TypeError(CANNOT_STACK)
    if isinstance(rows, np.ndarray) and hasattr(rows, "mask"):
        rows = np.ma.filled(rows.astype(float), np.nan)
    refuse_if_too_large(shared)
    table = np.asarray(rows)
    if not table.ndim:
        raise TypeError(f"map needs a sequence of rows, got {rows!r}")
    if is_nested.get() or cut_short.get() is not None or holds_values([table, shared]):
        return _map_on_values(cache.function, table, shared)
    if table.dtype.kind not in "biuf":
        flatten_array(np.asarray(rows, dtype=object), "map")  # raises, naming what is no number
    if table.dtype.kind in "iu" and table.size and max(int(table.max()), -int(table.min())) > 2**53:
        raise ValueError(
            "map reads its rows as floats, which cannot hold integers past 2**53 exactly. Subtract "
            "an origin first, or accept the rounding with .astype(float)."
        )
    refuse_if_too_large(table[:1])
    count, shape = len(table), table.shape[1:]
    flat = np.require(table.reshape(count, math.prod(shape)), np.float64, ["C", "A"])

    kind = np.float32 if table.dtype == np.float32 else float

    def call_for(row: int) -> Call:
        numbers = flat[row].reshape(shape).astype(kind) if count else np.ones(shape)
        call = Call(cache.function, (numbers if shape else kind(numbers), *shared), {})
        cache.paths_for(call.arguments, {}, call.inputs)
        return replace(call, trains=cache.trains)

    if not count:
        return read_columns(form := _form_for_no_rows(call_for(0)), np.empty((0, size_of(form))))
    # Rows with a nan have a signature of their own, as they do in a call.
    f = cache.function
    is_variable = isinstance(f, Derivative) and 0 in f.positions(1 + len(shared))
    is_apart = not is_variable and has_nan(flat.ravel())
    apart = np.flatnonzero(np.isnan(flat).any(axis=1)) if is_apart else np.empty(0, int)
    with one_warning():
        return read_columns(*_stacked(_Mapping(compiled, cache, flat, call_for).run(apart), count))


def _form_for_no_rows(call: Call) -> Form:
    """That of a made-up row, which must leave no mark."""
    forms: list[Form] = []

    def run(inputs: list[Value]) -> tuple[list[Value], None]:
        forms.append(call.differentiation(inputs).form)
        return [], None

    with one_warning(silent=True), contextlib.suppress(Untraceable):
        trace(run, call.numbers().tolist(), [call.function, call.arguments])
    return forms[0] if forms else NUMBER


@dataclass
class _Mapping:
    """Paths take their rows in any order. But from the first write on, rows go one by one."""

    compiled: Callable[..., Any]
    cache: PathCache
    rows: Floats
    call_for: Callable[[int], Call]
    found: list[Part] = field(default_factory=list)

    def run(self, apart: NDArray[Any]) -> list[Part]:
        pending: Any = range(len(self.rows))  # an array only once it must be, which takes time
        if len(apart):
            self.cache.learn_about(self.call_for(0))
            if not self.cache.is_quiet:
                return self._one_by_one(0)
            # Rows of one number that is nan are all alike, so one call serves for them.
            for group in [apart] if self.rows.shape[1] == 1 else apart[:, None]:
                numbers, form = self.cache.run_eagerly(self.call_for(group[0]))
                self.found.append((group, form, numbers))
            pending = np.delete(_listed(pending), apart)
        while len(pending):
            pending = self._while_state_holds(pending)
        return self.found

    def _while_state_holds(self, pending: NDArray[Any]) -> NDArray[Any]:
        """Returns the rows to do again, if a row that ran in Python has changed what they read."""
        first = self.call_for(pending[0])
        paths = self.cache.paths_for(first.arguments, {}, []) or Paths()
        untried, shared = list(paths.compiled), first.numbers(start=1)
        while len(pending):
            is_new, row = not untried, pending[0]
            try:
                path = self.cache.add_path(paths, self.call_for(row)) if is_new else untried.pop(0)
            except NeedsCalls:
                self._one_by_one(row)
                break
            if isinstance(path, Answer):
                self.found.append((row, path.form, path.numbers))
                if not paths.holds():
                    self._forget_from(row + 1)
                    return np.arange(row + 1, len(self.rows))
                pending = pending[1:]
            elif not path.effects or path.effects.holds():
                fits = self._on_path(paths, path, pending, shared, is_new)
                if fits is None or (is_new and not fits[0]):
                    self._one_by_one(row)
                    break
                pending = pending[:0] if fits.all() else _listed(pending)[~fits]
        return pending[:0]

    def _on_path(
        self, paths: Paths, path: Path, pending: NDArray[Any], shared: Floats, is_new: bool
    ) -> NDArray[Any] | None:
        """Which of the rows took the path; or None, if they must go one by one."""
        if not path.can_map:
            return None
        is_all = len(pending) == len(self.rows)
        results, statuses = path.map(
            rows := self.rows if is_all else self.rows[_listed(pending)], shared
        )
        fits, form = statuses != GUARD_FAILED, path.result_layout.form
        if path.effects and fits.any() and not fits.all():
            return None
        if paths.owing.get(path):
            self.cache.note_reuse(paths, path, max(0, int(fits.sum()) - is_new))
        warning = None
        if statuses.max() > GUARD_FAILED:
            warning = examine_rows(
                path, rows, shared, results, statuses, lambda i: self.call_for(pending[i]).inputs
            )
        if not fits.all():
            results = results[fits]
        if path.effects and path.effects.has_writes:
            read, form = reader(form.parts[0]), form.parts[1]
            for numbers in results:
                path.effects.repeat((read(numbers), None))
            results = results[:, path.n_stored :]
        if len(results):
            taken = pending if len(results) == len(pending) else _listed(pending)[fits]
            self.found.append((taken, form, results))
        if warning:
            warn_once(warning)
        return fits  # type: ignore[no-any-return]

    def _one_by_one(self, start: int) -> list[Part]:
        self._forget_from(start)
        for row in range(start, len(self.rows)):
            numbers, form = Answer.of(self.compiled(*self.call_for(row).arguments))
            self.found.append((row, form, numbers))
        return self.found

    def _forget_from(self, start: int) -> None:
        for i, (rows, form, results) in enumerate(self.found):
            if np.ndim(rows := _listed(rows)) and (is_kept := rows < start).sum() < len(rows):
                self.found[i] = rows[is_kept], form, results[is_kept]


def _listed(rows: Any) -> Any:
    return np.arange(rows.start, rows.stop) if type(rows) is range else rows


def _stacked(found: list[Part], count: int) -> tuple[Form, Floats]:
    found = [part for part in found if type(part[0]) is range or np.size(part[0])]
    _, form, table = found[0]
    if table.shape[:-1] == (count,):
        return form, table
    table = np.empty((count, size_of(form)))
    for rows, its_form, results in found:
        if its_form != form:
            if not (both := common_form(form, its_form)):
                raise ValueError(f"map needs results of one shape, got {form} and {its_form}")
            form = both
        table[_listed(rows)] = results
    return form, table


def _map_on_values(function: Callable[..., Any], rows: Any, shared: tuple[Any, ...]) -> Any:
    results = [flatten_result(function(row, *shared)) for row in rows]
    if any(len(leaves) != size_of(form) for leaves, form in results):
        unroll_for(".map")
    if not results:
        return np.empty(0)
    table = np.array([boxed(leaves) for leaves, _ in results])
    return read_columns(results[0][1], table)
