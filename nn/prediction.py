"""Running a model over many rows."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from autograd_core import EagerWarning, ops
from autograd_core.arrays.rounding import rint, trunc
from autograd_core.native.runtime.availability import can_compile
from autograd_core.native.runtime.cores import available_threads
from autograd_core.native.training.runner import Evaluator
from autograd_core.support.noise import draw, noise_from
from autograd_core.support.observer import nested, report_escape
from autograd_core.tracing.checking.rehearsal import Rehearsed, trace
from autograd_core.tracing.leftovers import storing_numbers
from autograd_core.tracing.recorder import Untraceable
from autograd_core.tracing.state.logs import Log
from autograd_core.tracing.state.reach import Reach
from autograd_core.tracing.trace import Trace, Traceable
from autograd_core.value import numbers_of

from .data.checks import refuse_unordered, warn
from .data.nesting import Shape, flatten, nest
from .data.samples import Floats, cells_of, find_cell, is_single, position_of, read_rows
from .labels import Labelled
from .noise import row_noise, seeds_for

CATCHES_REFUSAL = "catches the error of a check that some rows fail"
_USE_TAKE = "To index by one, write autograd_core.take(table, index) or use nn.Embedding."
_NOT_AN_INDEX = re.compile("indices must be integers|only integers, slices|used as indices must")
Result = TypeVar("Result")


def outputs_of(result: Any) -> tuple[list[Any], bool]:
    """What `forward` returned as a flat list, and whether it was a single number."""
    refuse_unordered(result, "what forward returns")
    outputs, shape = flatten(result, "each output of forward")
    return outputs, shape == ()


def shaped_outputs(result: Any) -> tuple[list[Any], Shape]:
    refuse_unordered(result, "what forward returns")
    outputs, shape = flatten(result, "each output of forward")
    if shape is None:
        raise ValueError(
            "predict gives an array, but forward returns lists of different lengths side by side. "
            "Pad them, or join them into one list."
        )
    return outputs, shape


def trace_one_path(
    function: Traceable, numbers: Sequence[float], *roots: Any, is_compared: bool = False
) -> Rehearsed:
    """`roots` are the user's own callables that `function` calls, whose state is watched."""
    for root in roots:  # else the first call would do it, and that change costs a second trace
        if isinstance(root, Labelled) and root._path is None:
            root._label("")
    try:
        return trace(function, numbers, roots, _refuse_branches, is_compared)
    except Untraceable as error:
        if is_about_an_index(error.__cause__):
            raise Untraceable(f"{error}. {_USE_TAKE}") from error.__cause__
        raise


def _refuse_branches(traced: Trace) -> None:
    if not traced.branch_lines:
        return
    line = traced.branch_lines[0]
    if _makes_an_int(traced, line):
        raise Untraceable(f"turns a traced number into an int at {line}. {_USE_TAKE}")
    raise Untraceable(
        f"branches on a traced number at {line} (autograd_core.where makes the same choice "
        "without a branch)"
    )


def _makes_an_int(traced: Trace, line: str) -> bool:
    """`int(x)` leaves a guard that x, rounded, equals the answer."""
    structure, lines = traced.tape.structure, traced.guard_lines
    rules = dict(enumerate(structure.rules, structure.first_step))
    return any(
        rules.get(slot) is ops.equal and rules.get(structure.operands_of(slot)[0]) in (trunc, rint)
        for slot, its_line in zip(structure.outputs[-len(lines) :], lines, strict=True)
        if its_line == line
    )


def is_about_an_index(error: BaseException | None) -> bool:
    """Whether a list, a tuple or an array refused an index for not being an int."""
    return isinstance(error, TypeError | IndexError) and bool(_NOT_AN_INDEX.search(str(error)))


def logs_of(*roots: Any) -> list[Log]:
    return list(Reach(roots).logs.values())


class RowRunner:
    """Calls the user's code on plain numbers: floats, or ints once it has used one as an index."""

    gives_ints = False
    logs: Sequence[Log] = ()  # in which it leaves numbers, and not nodes

    def __call__(self, function: Callable[[list[Any]], Result], cells: list[float]) -> Result:
        if not self.logs:
            return self._call(function, cells)
        with storing_numbers(self.logs):
            return self._call(function, cells)

    def _call(self, function: Callable[[list[Any]], Result], cells: list[float]) -> Result:
        if not self.gives_ints:
            try:
                return function(list(cells))
            except (TypeError, IndexError) as error:
                if not is_about_an_index(error):
                    raise
                self.gives_ints = True
        return function([int(x) if x.is_integer() else x for x in cells])


@contextmanager
def naming_the_data(explain: Callable[[float, Exception], str], shape: Shape) -> Iterator[None]:
    """Say where the number that `require` refused came from. `shape` is that of X."""
    try:
        yield
    except Exception as error:
        if "refused" in vars(error):
            error.args = (explain(vars(error)["refused"], error),)
        elif len(shape) > 2 and isinstance(error, TypeError | ValueError):
            error.add_note(
                f"X has shape {shape}, so forward gets nested lists. For one flat list, pass "
                "X.reshape(len(X), -1)."
            )
        raise


def warn_of_eager_run(caller: str, reason: Untraceable) -> None:
    warn(f"{caller} is running node by node, which is slow: the code {reason}", EagerWarning)


def predict(model: Callable[[list[Any]], Any], X: ArrayLike) -> Floats:
    report_escape("calls predict")  # whose results are plain numbers
    rows, x_shape, _ = read_rows(X, "X")
    singles, run, width = is_single(X), RowRunner(), rows.shape[1]
    draws: list[bool] = []
    first = cells_of(rows[0], singles) if len(rows) else [0.0] * rows.shape[1]

    def forward(cells: list[Any]) -> tuple[list[Any], Shape]:
        return shaped_outputs(model(nest(cells, x_shape)))

    def traced_forward(cells: list[Any]) -> tuple[list[Any], Shape]:
        def seeds() -> Sequence[Any]:
            draws[:] = [True]
            return cells[width:] or (0.0, 0.0)

        with noise_from(row_noise(seeds)):
            return forward(cells[:width])

    def run_eagerly(row: int) -> Any:
        cells = cells_of(rows[row], singles) if len(rows) else first

        def explain(number: float, error: Exception) -> str:
            at = find_cell(number, cells, range(len(cells))) if len(cells) > 1 else None
            cell = "" if at is None else f" (at {position_of(at, x_shape)})"
            return f"at row {row} of X: {error}{cell}"

        with nested(), naming_the_data(explain, (len(rows), *x_shape)):
            outputs, shape = run(forward, cells)
        return np.reshape(numbers_of(outputs), shape)

    def run_all_eagerly() -> Floats:
        run.logs = logs_of(model)
        return np.array([run_eagerly(row) for row in range(max(1, len(rows)))])[: len(rows)]

    if not can_compile():
        return run_all_eagerly()
    try:
        traced, data = trace_one_path(traced_forward, first, model, is_compared=True), [rows]
        if draws:  # so each row needs seeds, as two more inputs
            data.append(seeds_for(len(rows), int(draw() * 2**53)))
            traced = trace_one_path(traced_forward, [*first, 1.0, 2.0], model)
        widths = [x.shape[1] for x in data]
        table = Evaluator(traced.tape, widths, available_threads()).evaluate(data)
        results, checks = np.split(table, [table.shape[1] - len(traced.outcomes)], axis=1)
        if not checks.all():
            run_eagerly(int(checks.all(axis=1).argmin()))
            raise Untraceable(CATCHES_REFUSAL)
        if traced.stores and len(rows):
            run.logs = traced.stores
            run_eagerly(len(rows) - 1)
        return np.ascontiguousarray(results).reshape(len(rows), *traced.aux)
    except Untraceable as error:
        reason = error
        run.gives_ints = is_about_an_index(error.__cause__)
    eager = run_all_eagerly()
    warn_of_eager_run("predict", reason)
    return eager
