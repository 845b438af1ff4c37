"""The nodes of a trace in progress, which stand in for the floats and bools of a plain call."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, NoReturn, cast

import numpy as np

from .. import ops
from ..rule import Primitive
from ..support.callers import instruction_at, is_library
from ..support.observer import OBSERVERS, current_observer, report_escape
from ..value import Value, record


class Traced(Value):
    """Stands in for a float, and so reports each use that a float allows and a `Value` does not."""

    __slots__ = ()

    def __hash__(self) -> int:
        if OBSERVERS and not is_library(sys._getframe(1)):  # a float hashes by value
            report_escape("looks a traced number up in a set or a dict")
        return object.__hash__(self)

    def __float__(self) -> NoReturn:
        report_escape("needs a traced number as a plain float")
        super().__float__()

    def __format__(self, spec: str) -> str:
        if spec:
            report_escape("formats a traced number")
        return super().__format__(spec)

    def __reduce__(self) -> tuple[Any, ...]:
        """One may outlive its trace. An input keeps its class, which tells it from a weight."""
        rebuild, (_, *parts), state = super().__reduce__()
        return rebuild, (Value if self._rule else Traced, *parts), state


class Condition(Traced):
    """A comparison made while tracing: the number 1 or 0, standing in for a `bool`."""

    __slots__ = ()
    _is_condition = True

    def __bool__(self) -> bool:
        outcome = bool(self._number)
        if recorder := current_observer.get():
            recorder.add_guard(self, outcome)
        return outcome

    def __index__(self) -> int:
        return int(bool(self))

    def __invert__(self) -> int:
        report_escape("applies ~ to a comparison")  # Python's bool and NumPy's disagree on it
        return ~int(self._number)

    def _combine(self, rule: Primitive, other: object) -> Any:
        kind = NumPyCondition if isinstance(other, np.bool_ | NumPyCondition) else type(self)
        if isinstance(other, bool | np.bool_):
            return condition(rule, (self, float(other)), kind)
        if isinstance(other, Condition):
            return condition(rule, (self, other), kind)
        return NotImplemented

    def __and__(self, other: object) -> Any:
        return self._combine(ops.minimum, other)

    def __or__(self, other: object) -> Any:
        return self._combine(ops.maximum, other)

    def __xor__(self, other: object) -> Any:
        return self._combine(ops.not_equal, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


class NumPyCondition(Condition):
    """Stands in for NumPy's `bool_`, on which `~` means "not" and `+` means "or"."""

    __slots__ = ()

    def __invert__(self) -> Any:
        return self ^ True

    def __add__(self, other: Any) -> Any:
        # Only the operator: an array's `sum`, which also arrives here, counts.
        is_operator = instruction_at(sys._getframe(1)) == "BINARY_OP"
        either = self.__or__(other) if is_operator else NotImplemented
        return super().__add__(other) if either is NotImplemented else either

    __radd__ = __add__


def condition(
    rule: Primitive, operands: Sequence[Value | float], kind: type[Condition] = Condition
) -> Condition:
    leader = operands[0] if isinstance(operands[0], Value) else operands[-1]
    node = leader._apply(rule, operands) if isinstance(leader, Value) else record(rule, operands)
    node.__class__ = kind
    return cast(Condition, node)
