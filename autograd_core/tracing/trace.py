"""Run a Python function on `Value`s and keep what it did. `jit`, `fit` and `predict` share this."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from ..support.callers import is_library
from ..support.observer import observed_by
from ..value import Value, next_serial
from .nodes import Traced
from .recorder import MAX_OPERATIONS, Recorder, Retrace, TraceTooLarge
from .state.libraries import noticing_entropy
from .state.watch import Watch
from .tape import Tape, Untraceable, read_tape

# Takes the inputs; returns the outputs, and anything else (`aux`), such as their form.
Traceable = Callable[[list[Value]], tuple[Sequence[Value | float], Any]]


@dataclass(frozen=True)
class Trace:
    tape: Tape  # its outputs are the function's, followed by the guards' conditions
    aux: Any  # what the function returned beside its outputs
    outcomes: tuple[bool, ...]  # which way each guard went
    guard_lines: tuple[str, ...]
    branch_lines: tuple[str, ...]  # those of the guards that are not checks
    watch: Watch | None = None  # the Python state for which it holds
    changed_state: bool = False  # so that the function's other traces no longer hold

    def same_as(self, other: Trace) -> bool:
        is_alike = self.outcomes == other.outcomes and self.aux == other.aux
        return bool(is_alike) and self.tape.same_as(other.tape)


def run_recorded(
    function: Traceable, numbers: Sequence[float], recorder: Recorder | None = None
) -> tuple[list[Value], Sequence[Value | float], Any, Recorder]:
    """Call `function` on new leaves. Returns them, its outputs and aux, and the record."""
    with observed_by(recorder := recorder or Recorder()), noticing_entropy():
        inputs: list[Value] = list(map(Traced, numbers))
        try:
            outputs, aux = function(list(inputs))
        except TraceTooLarge:
            raise
        except Exception as error:
            # The eager run decides: it raises the same error if the fault is the function's own.
            raise Untraceable(recorder.escape or _where_it_failed(error)) from error
    if recorder.escape:
        raise Untraceable(recorder.escape)
    return inputs, outputs, aux, recorder


@contextmanager
def collector_paused() -> Iterator[None]:
    """Graphs have no cycles, yet Python's collector would spend half a trace looking for some."""
    was_enabled = gc.isenabled()
    try:
        gc.disable()
        yield
    finally:
        if was_enabled:
            gc.enable()


@collector_paused()
def record_once(
    function: Traceable, numbers: Sequence[float], recorder: Recorder | None = None
) -> Trace:
    since = next_serial()
    inputs, outputs, aux, recorder = run_recorded(function, numbers, recorder)
    guards = recorder.guards
    tape = read_tape(inputs, recorder, [*outputs, *[x.condition for x in guards]], since)
    outcomes = tuple([guard.outcome for guard in guards])
    branch_lines = tuple([guard.line for guard in guards if not guard.is_check])
    return Trace(tape, aux, outcomes, tuple([guard.line for guard in guards]), branch_lines)


def trace(
    function: Traceable,
    numbers: Sequence[float],
    roots: Sequence[Any] = (),
    new_recorder: Callable[[], Recorder] = Recorder,
) -> Trace:
    """Record `function`, unless its next call could differ. Then it is as if it had not run.

    `roots` are the user's callables and arguments, from which its Python state is reached.
    """
    refuse_too_many_inputs(len(numbers))
    roots = roots or [function]
    before, since = Watch(roots), next_serial()
    try:
        if before.obstacle:
            raise Untraceable(before.obstacle)
        first = record_once(function, numbers, new_recorder())
        if any(issubclass(kind, Traced) for kind in set(map(type, first.tape.live))):
            raise Untraceable("reads a number that an earlier call stored")
        if not (changed := before.changed()):
            return replace(first, watch=before)
        # Filling a cache does no harm, nor does a scratch variable. Then the next call is alike.
        between = Watch(roots)
        second = record_once(function, numbers, new_recorder())
        if memory := between.memory(since):
            raise Untraceable(memory)
        is_scratch = bool(between.changed())
        # Behind a branch, one path may store what another reads.
        if not first.same_as(second) or (is_scratch and first.branch_lines):
            raise Untraceable(changed[0].misuse)
        return replace(second, watch=Watch(roots) if is_scratch else between, changed_state=True)
    except (Untraceable, Retrace):
        before.restore()
        raise


def refuse_too_many_inputs(count: int) -> None:
    if count > MAX_OPERATIONS:
        raise TraceTooLarge(
            f"a trace would have {count:,} inputs, past its limit of {MAX_OPERATIONS:,} inputs and "
            "operations. Each is a Python object: work on one row at a time, as .map and fit do."
        )


def _where_it_failed(error: Exception) -> str:
    frames = list(traceback.walk_tb(error.__traceback__))
    frame, line = ([entry for entry in frames if not is_library(entry[0])] or frames)[-1]
    cause = f"{type(error).__name__}: {error}"
    return f"cannot run on traced numbers ({cause}) at {frame.f_code.co_filename}:{line}"
