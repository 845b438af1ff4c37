"""`Recorder`: the observer that keeps a function's operations and branches while it runs."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from ..rule import Primitive
from ..support.callers import user_line
from ..value import Value
from .nodes import Condition, Traced, condition

MAX_OPERATIONS = 2_000_000
MAX_OPERANDS = 20_000_000


class TraceTooLarge(ValueError):
    """Not a reason to run eagerly instead: that would not end either."""


class Retrace(BaseException):
    """Ends an attempt to trace. It is no `Exception`, so that the function cannot catch it."""


class EagerWarning(UserWarning):
    """Something could not be compiled, so it runs node by node: correctly, but slowly."""


class Guard(NamedTuple):
    """A branch that Python took. The trace holds for the inputs that take it again."""

    condition: Value
    outcome: bool
    line: str
    is_check: bool = False  # from `require`: the other way is an error, and no path


class Recorder:
    __slots__ = ("checkpoint", "ends", "escape", "factored", "guards", "made", "operands", "tables")

    def __init__(self) -> None:
        self.checkpoint = MAX_OPERATIONS  # in operands
        self.escape: str | None = None
        self.factored: dict[Any, Any] = {}  # see linalg_algorithms.py
        self.tables: dict[Any, Any] = {}  # see lookup.py
        self.guards: list[Guard] = []
        self.made: list[Value] = []
        self.operands: list[Value | float] = []  # those of each node made, end to end
        self.ends: list[int] = []  # where each node's stop

    def add(self, node: Value, operands: Sequence[Value | float]) -> None:
        if type(node) is Value:
            node.__class__ = Traced
        self.made.append(node)
        self.operands += operands
        self.ends.append(end := len(self.operands))
        if end > self.checkpoint:
            self.take_stock()

    def take_stock(self) -> None:
        if len(self.operands) > MAX_OPERANDS or len(self.made) > MAX_OPERATIONS:
            raise TraceTooLarge(
                f"the trace passed its limit of {MAX_OPERATIONS:,} operations or "
                f"{MAX_OPERANDS:,} operands at {user_line()}. If that loop is meant to end, "
                "compile one part of it and call that repeatedly."
            )

    def add_guard(self, condition: Value, outcome: bool) -> None:
        self.guards.append(Guard(condition, outcome, user_line()))

    def add_check(self, condition: Value) -> None:
        self.guards.append(Guard(condition, True, user_line(), is_check=True))

    def compare(self, rule: Primitive, operands: Sequence[Value | float]) -> Condition:
        return condition(rule, operands)
