"""The hook through which a tracer learns what the graph alone does not say.

The graph holds the arithmetic. It does not hold the `if`s that Python took, or the numbers
that were read out of it, so `Value` reports those to the current `Recorder`.
"""

from __future__ import annotations

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import FrameType
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from .value import Value

MAX_OPERATIONS = 2_000_000
MAX_OPERANDS = 20_000_000
LIBRARIES = ("autograd_core", "numpy", "contextlib")


class TraceTooLarge(ValueError):
    """Not a reason to run eagerly instead: that would not end either."""


class EagerWarning(UserWarning):
    """Something could not be compiled, so it runs node by node: correctly, but slowly."""


class Guard(NamedTuple):
    """A branch that Python took."""

    condition: Value
    outcome: bool
    line: str


@dataclass(eq=False)
class Recorder:
    guards: list[Guard] = field(default_factory=list)
    escape: str | None = None  # the first thing done that a tape cannot repeat
    made: list[Value] = field(default_factory=list)
    operands: int = 0

    def add(self, node: Value) -> None:
        self.made.append(node)
        self.operands += len(node._operands)
        if len(self.made) > MAX_OPERATIONS or self.operands > MAX_OPERANDS:
            raise TraceTooLarge(
                f"the trace passed its limit of {MAX_OPERATIONS:,} operations or "
                f"{MAX_OPERANDS:,} operands at {user_line()}. If that loop is meant to end, "
                "compile one part of it and call that repeatedly."
            )


# Every thread's recorders. Testing this list is quicker than asking the context variable.
RECORDERS: list[Recorder] = []
current_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)
# Inside a differentiation or a trace, an inner result must stay tied to the graph.
is_nested: ContextVar[bool] = ContextVar("is_nested", default=False)


@contextmanager
def nested() -> Iterator[None]:
    token = is_nested.set(True)
    try:
        yield
    finally:
        is_nested.reset(token)


@contextmanager
def recording() -> Iterator[Recorder]:
    recorder = Recorder()
    token = current_recorder.set(recorder)
    RECORDERS.append(recorder)
    try:
        with nested():
            yield recorder
    finally:
        current_recorder.reset(token)
        RECORDERS.remove(recorder)


def report_escape(what: str) -> None:
    recorder = current_recorder.get()
    if recorder and not recorder.escape:
        recorder.escape = f"{what} at {user_line()}"


def is_library(frame: FrameType, libraries: tuple[str, ...] = LIBRARIES) -> bool:
    return frame.f_globals.get("__name__", "").partition(".")[0] in libraries


def _user_frame(libraries: tuple[str, ...]) -> tuple[FrameType, int]:
    frame, level = sys._getframe(1), 1
    while frame.f_back and is_library(frame, libraries):
        frame, level = frame.f_back, level + 1
    return frame, level


def user_line() -> str:
    """The innermost line being run that is the user's."""
    frame, _ = _user_frame(LIBRARIES)
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def warn(message: str, category: type[Warning], also_skip: tuple[str, ...] = ()) -> None:
    """Issue a warning that points at the user's call."""
    warnings.warn(message, category, stacklevel=_user_frame(LIBRARIES + also_skip)[1])
