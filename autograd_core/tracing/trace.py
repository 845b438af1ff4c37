"""Run a Python function on `Value`s and keep what it did. `jit`, `fit` and `predict` share this."""

from __future__ import annotations

import gc
import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from ..support.callers import is_library
from ..support.observer import current_observer, observed_by
from ..support.origins import following
from ..support.sizes import TraceTooLarge
from ..tape.structure import Tape
from ..value import Value
from .leftovers import Leftovers
from .nodes import Traced
from .reading import read_tape
from .recorder import MAX_OPERATIONS, Recorder, Refused, Retrace, Unfinished, Untraceable
from .singles import jump_in_singles
from .state.places import LoggingLevels
from .state.watch import Watch

# Takes the inputs; returns the outputs, and anything else (`aux`), such as their form.
Traceable = Callable[[list[Value]], tuple[Sequence[Value | float], Any]]
LOGS_A_MESSAGE = "logs a message"


@dataclass(frozen=True)
class Trace:
    tape: Tape  # its outputs are the function's, followed by the guards' conditions
    aux: Any  # what the function returned beside its outputs
    outcomes: tuple[bool, ...]  # what each of those conditions must be
    guard_lines: tuple[str, ...]
    branch_lines: tuple[str, ...]  # those of the guards that are not checks
    ways: tuple[bool, ...] = ()  # which way Python went at each guard
    is_second_order: bool = False  # so that a tie at a kink needs a second look

    def same_as(self, other: Trace) -> bool:
        is_alike = self.outcomes == other.outcomes and self.aux == other.aux
        return bool(is_alike) and self.tape.same_as(other.tape)


@dataclass(frozen=True)
class Recording:
    """The graph of one run, before it is flattened to a tape."""

    outputs: Sequence[Value | float]
    aux: Any
    recorder: Recorder

    def trace(self) -> Trace:
        guards = self.recorder.guards
        tape = read_tape(self.recorder, [*self.outputs, *[x.condition for x in guards]])
        if any(issubclass(kind, Traced) for kind in set(map(type, tape.live))):
            raise Untraceable("reads a number that an earlier call stored")
        return Trace(
            tape,
            self.aux,
            tuple([guard.outcome for guard in guards]),
            tuple([guard.line for guard in guards]),
            tuple([guard.line for guard in guards if not guard.is_check]),
            tuple([guard.way for guard in guards]),
            self.recorder.origins.is_second_order,
        )


def record(
    function: Traceable,
    numbers: Sequence[float],
    watch: Watch,
    recorder: Recorder,
    is_rehearsal: bool = False,
) -> Recording:
    """Call `function` on new leaves. If it does not get to its end, it is as if it had not run."""
    refuse_too_many_inputs(len(numbers))
    reach, leftovers = watch.reach, Leftovers(watch, recorder)
    if reach.obstacle:
        raise Untraceable(reach.obstacle)
    recorder.may_print = reach.mentions("print", "pprint", "display", "stdout", "stderr")
    recorder.gives_bools = any(found.asks_for_bools for found in reach.code)

    def is_training() -> bool:
        return bool(recorder.step and recorder.step.has_begun)

    try:
        with observed_by(recorder), following(recorder.origins), _holding_messages(watch, recorder):
            recorder.inputs = list(map(Traced, numbers))
            outputs, aux = function(list(recorder.inputs))
    except (Exception, Retrace, Refused) as error:
        leftovers.take_back(changes := watch.changes(), presumes=is_rehearsal)
        if isinstance(error, Unfinished) and not (changes.writes or changes.places or is_rehearsal):
            raise
        if isinstance(error, TraceTooLarge) and is_training():
            raise Untraceable(
                "is too large a step to trace: use smaller batches, or nn.fit"
            ) from None
        if isinstance(error, TraceTooLarge | Retrace):
            raise
        # The eager run decides: it raises the same error if the fault is the function's own.
        raise Untraceable(recorder.escape or _where_it_failed(error)) from error
    except BaseException:  # Ctrl-C. A plain call's writes would stay, but no step is half made
        (leftovers.take_back if is_training() else leftovers.settle)(watch.changes())
        raise
    recorder.escape = recorder.escape or jump_in_singles(recorder.origins, recorder.made)
    return Recording(outputs, aux, recorder)


@contextmanager
def _holding_messages(watch: Watch, recorder: Recorder) -> Iterator[None]:
    """A message to `logging` cannot be taken back, so the plain call is left to send it."""

    def lets_through(_: object) -> bool:
        if is_ours := current_observer.get() is recorder:
            recorder.spoil(LOGS_A_MESSAGE)
        return not is_ours

    with ExitStack() as stack:
        for logger in LoggingLevels.loggers() if watch.may_log_messages else ():
            logger.addFilter(lets_through)
            stack.callback(logger.removeFilter, lets_through)
        yield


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


def refuse_too_many_inputs(count: int) -> None:
    if count > MAX_OPERATIONS:
        raise TraceTooLarge(
            f"a trace would have {count:,} inputs, past its limit of {MAX_OPERATIONS:,} inputs and "
            "operations. Each is a Python object: work on one row at a time, as .map and fit do."
        )


def _where_it_failed(error: BaseException) -> str:
    frames = list(traceback.walk_tb(error.__traceback__))
    frame, line = ([entry for entry in frames if not is_library(entry[0])] or frames)[-1]
    cause = f"{type(error).__name__}: {error}"
    return f"cannot run on traced numbers ({cause}) at {frame.f_code.co_filename}:{line}"
