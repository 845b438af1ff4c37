"""Explains a call that met an inf, a nan or a tie. It reads the tape, and never runs `f`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from ..native.runtime.path import MISS, Path
from ..native.runtime.status import GUARD_FAILED, NOT_FINITE
from ..native.vectors.path import Long
from ..support.limits import STEP, Sides, limit_message, nudged
from ..tape.flow import after, behind
from ..tape.structure import Floats, Marks, Slots, Tape

_behind_variables: WeakKeyDictionary[Tape, tuple[Marks, set[int]]] = WeakKeyDictionary()
_plain_results: WeakKeyDictionary[Path, Slots] = WeakKeyDictionary()


def examine(
    path: Path, inputs: list[Any], numbers: Floats, status: int
) -> tuple[Floats, str | None]:
    """The call's flat `numbers` with any limits settled, and the warning that it calls for."""
    cause = explain(path, inputs, numbers) if status == NOT_FINITE else None
    if not path.tape.variables:
        return numbers, cause

    def probe(step: float) -> Floats:
        answer = path.call(_nudged(path.tape, inputs, step), is_flat=True)
        return np.full(len(numbers), np.nan) if answer is MISS else answer[0]

    if sides := _sides_of_derivatives(path, numbers, probe):
        numbers, limit = _judged(path, inputs, numbers, sides)
        cause = cause or limit
    return numbers, cause


def examine_rows(
    path: Path,
    rows: Floats,
    shared: Floats,
    results: Floats,
    statuses: Slots,
    inputs_for: Callable[[int], list[Any]],
) -> str | None:
    """As `examine`, for `.map`. It mends `results`, and explains the first row that needs it."""
    spoiled = np.flatnonzero(statuses == NOT_FINITE)[:1].tolist()
    cause = explain(path, inputs_for(spoiled[0]), results[spoiled[0]]) if spoiled else None
    flagged = np.flatnonzero(statuses > GUARD_FAILED)
    if not (path.tape.variables and len(flagged)):
        return cause
    moves, width = _variables_of(path.tape)[0], rows.shape[1]

    def probe(step: float) -> Floats:
        table = rows[flagged]
        together = nudged(np.append(np.zeros(width), shared), step)[width:]
        table = np.where(moves[:width], nudged(table, step), table)
        found, fits = path.map(table, np.where(moves[width:], together, shared))
        return np.where(fits[:, None] == GUARD_FAILED, np.nan, found)

    if sides := _sides_of_derivatives(path, results[flagged], probe):
        for i in np.flatnonzero(sides.doubtful.any(axis=1)).tolist():
            row, own = flagged[i], Sides(*[x[i] for x in sides])
            results[row], limit = _judged(path, inputs_for(row), results[row], own)
            cause = cause or limit
    return cause


def explain(path: Path, inputs: list[Any], numbers: Floats) -> str | None:
    """None if only what the function stores is not finite."""
    with path.inspected(inputs) as here:
        if cause := here.spoiled_value():
            return f"the result is not finite: {cause}"
        if np.isfinite(numbers[path.n_stored :]).all():
            return None
        poles = here.poles()
    if len(poles) > 1:  # one that is there nearby too is behind a choice, and does no harm
        with path.inspected(_nudged(path.tape, inputs, STEP)) as beside:
            poles = np.append(np.setdiff1d(poles, beside.poles()), poles)
    with path.inspected(inputs) as here:
        cause = here.describe_pole(int(poles[0])) if len(poles) else "a product of slopes overflows"
    return f"a gradient is not finite: {cause}"


def _sides_of_derivatives(
    path: Path, numbers: Floats, probe: Callable[[float], Floats]
) -> Sides | None:
    """Only a derivative is a limit. A value stands even where it jumps, as `x ** y` does at 0."""
    if path not in _plain_results:
        tape, layout = path.tape, path.result_layout
        is_plain = ~after(tape.structure, tape.variables)
        is_plain[: tape.first_slope] = True
        is_plain = is_plain[list(tape.structure.outputs[: len(layout.sizes)])]
        _plain_results[path] = np.flatnonzero(is_plain.repeat(layout.sizes)[layout.start :])
    derivatives = numbers.copy()
    derivatives[..., _plain_results[path]] = np.nan
    return Sides.around(derivatives, probe) if np.isfinite(derivatives).any() else None


def _judged(
    path: Path, inputs: list[Any], found: Floats, sides: Sides
) -> tuple[Floats, str | None]:
    """A side on which Python or `where` chooses otherwise says nothing of this branch's slope."""
    with path.inspected(inputs) as here:
        choices, lasting, is_seen = here.choices(), list[Any](), False
        poles = here.poles(of_one_variable=not np.isfinite(found).all())
        for step in (-STEP, STEP):
            moved = _nudged(path.tape, inputs, step)
            with path.inspected(moved) as beside:
                if path.call(moved) is not MISS and np.array_equal(beside.choices(), choices):
                    lasting, is_seen = [*lasting, beside.poles()], True
        if not is_seen:
            return found, None
        gone = [pole for others in lasting for pole in np.setdiff1d(poles, others)[:1].tolist()]
        if not gone:
            return sides.at_a_tie(found) if path.is_second_order else found, None
        mended = sides.at_a_pole(found)
        is_changed = (np.isnan(mended) > np.isnan(found)).any()
        return mended, limit_message(
            here.describe_pole(min(gone)), "another is 0"
        ) if is_changed else None


def _variables_of(tape: Tape) -> tuple[Marks, set[int]]:
    """Which of the short inputs lie behind the tape's variables, and which of the long."""
    if tape not in _behind_variables:
        structure, marks = tape.structure, behind(tape.structure, tape.variables)
        rules: list[Any] = [
            structure.rules[i] for i in np.flatnonzero(marks[structure.first_step :])
        ]
        long = {rule.start for rule in rules if getattr(rule, "kind", None) == "source"}
        _behind_variables[tape] = marks[: structure.n_inputs], long
    return _behind_variables[tape]


def _nudged(tape: Tape, inputs: list[Any], step: float) -> list[Any]:
    moves, long = _variables_of(tape)
    short = np.concatenate([[], *[x for x in inputs if type(x) is not Long]], axis=None)
    short, moved, at, count = np.where(moves, nudged(short, step), short), list[Any](), 0, 0
    for x in inputs:
        if type(x) is Long:
            is_moved = count in long and x.flat.dtype == float
            moved.append(Long(nudged(x.flat, step)) if is_moved else x)
            count += 1
        else:
            moved.append(short[at : at + len(x)] if isinstance(x, np.ndarray) else short[at])
            at += np.size(x)
    return moved


def busiest_branch(paths: Sequence[Path]) -> str:
    """The first line at which two of the paths part."""
    for other in paths[1:]:
        for line, a, b in zip(other.guard_lines, other.ways, paths[0].ways, strict=False):
            if a != b:
                return str(line)
    return str(next(iter(paths[0].guard_lines), "a store"))
