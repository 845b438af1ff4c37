"""The one hook by which the engine is watched. `tracing` uses it; eager work has no observer.

A graph holds the arithmetic. It does not hold the `if`s that Python took, or the numbers that
were read out of it, so `Value` reports those here.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, Protocol

from .callers import user_line
from .per_thread import PerThread

if TYPE_CHECKING:
    from ..rule import Primitive
    from ..value import Value


class Observer(Protocol):
    escape: str | None  # the first thing done that a graph cannot repeat
    is_spoiled: bool  # by a step that did not get the plain call's answer
    step: Any  # under `jit`, what follows `.data` and `backward()`: see tracing/steps/

    def add(self, node: Value, operands: Sequence[Value | float]) -> None:
        """Hear of a new node."""

    def add_guard(self, condition: Value, outcome: bool) -> None:
        """Hear that Python branched on a comparison's answer."""

    def add_check(self, condition: Value) -> None:
        """Hear of a condition that holds, and without which the code would have raised."""

    def is_blind_to(self, node: Value) -> bool:
        """Whether its number means nothing, as in the body of a rolled loop."""

    def compare(self, rule: Primitive, operands: Sequence[Value | float], is_numpy: bool) -> Any:
        """Answer a comparison, in place of a `bool`."""

    def note_edit(self, node: Value) -> None:
        """Hear that its `.data`, or the `.grad` of the leaves behind it, is about to change."""


# Every thread's observers. Testing this list is quicker than asking the context variable.
OBSERVERS: list[Observer] = []
current_observer: PerThread[Observer | None] = PerThread("observer", default=None)
# Inside a differentiation or a trace, an inner result must stay tied to the graph.
is_nested: PerThread[bool] = PerThread("is_nested", default=False)


@contextmanager
def nested() -> Iterator[None]:
    token = is_nested.set(True)
    try:
        yield
    finally:
        is_nested.reset(token)


@contextmanager
def observed_by(observer: Observer) -> Iterator[None]:
    token = current_observer.set(observer)
    OBSERVERS.append(observer)
    try:
        with nested():
            yield
    finally:
        current_observer.reset(token)
        OBSERVERS.remove(observer)


@contextmanager
def unobserved() -> Iterator[None]:
    """For work on floats alone."""
    token = current_observer.set(None)
    try:
        yield
    finally:
        current_observer.reset(token)


def report_escape(what: str, spoils: bool = False) -> None:
    """Say that a number is leaving the graph, as in "reads .data"."""
    if observer := current_observer.get():
        observer.escape = observer.escape or f"{what} at {user_line(also_skip=('nn',))}"
        observer.is_spoiled |= spoils


def report_edits(nodes: Iterable[Value], what: str) -> None:
    if observer := current_observer.get():
        if observer.step:
            observer.step.refuse(what)
        report_escape(what)
        for node in nodes:
            observer.note_edit(node)


def report_read(node: Value) -> float:
    """What `.data` is, while any thread traces."""
    if (observer := current_observer.get()) and observer.step and not observer.escape:
        return observer.step.read_data(node)  # type: ignore[no-any-return]
    report_escape("reads .data")
    return node._number


def report_write(leaf: Value, number: Any) -> bool:
    """Whether a trace has taken care of this assignment to `.data`."""
    if (observer := current_observer.get()) and observer.step:
        observer.step.write_data(leaf, number)
        return True
    report_edits([leaf], "writes .data")
    return False


def report_zero_grad(leaves: Iterable[Value]) -> None:
    if (observer := current_observer.get()) and observer.step:
        observer.step.begin()
    else:
        report_edits(leaves, "calls zero_grad()")


def report_backward(output: Value) -> bool:
    """Whether a trace has done the pass. A long array unrolls, to get its numbers."""
    observer: Any = current_observer.get()
    if getattr(observer, "has_rolled", False):
        observer.unroll(max(observer.lengths.values(), default=0), "backward")
    if observer and observer.step:
        observer.step.backward(output)
        return True
    report_edits([output], "calls backward()")
    return False


def passes_check(holds: Any) -> bool:
    """`bool(holds)`, for a caller that raises if it is false. Compiled code repeats the test."""
    observer = current_observer.get()
    if observer and getattr(holds, "_is_condition", False):
        if holds._number or observer.is_blind_to(holds):
            observer.add_check(holds)
            return True
    return bool(holds)


def require(holds: Any, number: Any, expected: str, kind: type[Exception] = ValueError) -> None:
    """Refuse `number` unless the comparison `holds`, in a way that compiled code repeats.

    The error's `refused` is the number, by which `fit` finds its place in the data.
    """
    if not passes_check(holds):
        refused = getattr(number, "_number", number)
        error = kind(f"{expected}, got {refused}")
        vars(error)["refused"] = refused
        raise error
