"""`.map`: sending each row down the path that fits it."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...calculus.derivatives import Derivative
from ...calculus.forms import (
    Form,
    boxed,
    flatten_array,
    flatten_result,
    holds_values,
    read_columns,
    size_of,
)
from ...calculus.leaves import unroll_for
from ...calculus.sparse import CANNOT_STACK
from ...support.nonfinite import one_warning
from ...support.observer import is_nested
from ...tracing.tape import Floats
from .arguments import has_nan, refuse_if_too_large
from .cache import PathCache, Paths
from .call import Call
from .emit import AT_A_POLE, GUARD_FAILED, NOT_FINITE
from .fallback import run_eagerly
from .path import Path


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
    if is_nested.get() or holds_values([table, shared]):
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

    def call_for(row: int) -> Call:
        numbers = flat[row].reshape(shape).copy() if count else np.ones(shape)
        call = Call(cache.function, (numbers if shape else numbers.item(), *shared), {})
        cache.paths_for(call.arguments, {}, call.inputs)
        return call

    with one_warning(silent=not count):
        if not count:
            numbers, form = flatten_result(compiled(*call_for(0).arguments))
            return read_columns(form, np.empty((0, len(numbers))))
        # Rows with a nan have a signature of their own, as they do in a call.
        f = cache.function
        is_variable = isinstance(f, Derivative) and 0 in f.positions(1 + len(shared))
        is_apart = not is_variable and has_nan(flat.ravel())
        apart = np.flatnonzero(np.isnan(flat).any(axis=1)) if is_apart else np.empty(0, int)
        return read_columns(*_map_on_paths(cache, flat, call_for, apart))


def _map_on_paths(
    cache: PathCache, rows: Floats, call_for: Callable[[int], Call], apart: NDArray[Any]
) -> tuple[Form, Floats]:
    pending = np.delete(np.arange(len(rows)), apart) if len(apart) else np.arange(len(rows))
    first = call_for(pending[0] if len(pending) else 0)
    paths = cache.paths_for(first.arguments, {}, []) or Paths()
    untried, shared = list(paths.compiled), first.numbers(start=1)
    found: list[tuple[Any, Form, Floats]] = []
    # Rows of one number that is nan are all alike, so one call serves for them.
    for group in [apart] if len(apart) and rows.shape[1] == 1 else apart[:, None]:
        numbers, form = run_eagerly(call_for(group[0]), cache.diagnose)
        found.append((group, form, numbers))
    while len(pending):
        is_new = not untried
        path = cache.add_path(paths, call := call_for(pending[0])) if is_new else untried.pop(0)
        if path is None:
            numbers, form = run_eagerly(call, cache.diagnose)
            found.append((pending[0], form, numbers))
            pending = pending[1:]
            continue
        path = cast(Path, path)  # nothing is rolled here
        is_all = len(pending) == len(rows)
        results, statuses = path.map(rows if is_all else rows[pending], shared)
        if paths.owing.get(path):
            cache.note_reuse(paths, path, max(0, int((statuses != GUARD_FAILED).sum()) - is_new))
        if is_all and not statuses.any():
            return path.result_layout.form, results
        for status in (NOT_FINITE, AT_A_POLE):
            for row in pending[statuses == status][:1]:
                cache.diagnose(call_for(row), status == AT_A_POLE)
        if (fits := statuses != GUARD_FAILED).any():
            found.append((pending[fits], path.result_layout.form, results[fits]))
        pending = pending[~fits]
    table = np.empty((len(rows), size_of(found[0][1])))
    for where, form, results in found:
        if form != found[0][1]:
            raise ValueError(f"map needs results of one shape, got {found[0][1]} and {form}")
        table[where] = results
    return found[0][1], table


def _map_on_values(function: Callable[..., Any], rows: Any, shared: tuple[Any, ...]) -> Any:
    results = [flatten_result(function(row, *shared)) for row in rows]
    if any(len(leaves) != size_of(form) for leaves, form in results):
        unroll_for(".map")
    if not results:
        return np.empty(0)
    table = np.array([boxed(leaves) for leaves, _ in results])
    return read_columns(results[0][1], table)
