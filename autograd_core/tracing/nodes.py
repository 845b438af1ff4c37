"""The nodes of a trace in progress, which stand in for the floats and bools of a plain call."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from .. import ops
from ..rule import Primitive
from ..support.callers import instruction_at, is_library
from ..support.observer import OBSERVERS, current_observer, report_escape
from ..support.origins import SINGLE, current_origins
from ..value import Value, record
from .singles import as_singles
from .state.libraries import is_installed

_SET_CLASS = vars(object)["__class__"].__set__


def _is_users(frame: Any) -> bool:
    module = frame.f_globals.get("__name__", "")
    if module == "abc":  # as for `isinstance(x, numbers.Real)`
        return _is_users(frame.f_back)
    return not module.startswith("autograd_core.") and not is_installed(frame.f_globals)


class Traced(Value):
    """Stands in for a float, and so reports each use that a float allows and a `Value` does not."""

    __slots__ = ()

    @property
    def _plain_type(self) -> Any:
        return float

    # A plain class attribute would be the real class. This lets the user's own `isinstance(x,
    # float)` say what the plain call's would, while libraries go on seeing an object.
    @property
    def __class__(self) -> Any:
        if OBSERVERS and _is_users(sys._getframe(1)) and self._is_float():
            return (
                np.float64 if self._plain_type is float and self._is_numpy() else self._plain_type
            )
        return type(self)

    @__class__.setter
    def __class__(self, kind: type) -> None:
        _SET_CLASS(self, kind)

    def _is_float(self) -> bool:
        recorder: Any = current_observer.get()
        return bool(recorder and recorder.is_float(self))

    def _is_numpy(self) -> bool:
        return bool((origins := current_origins.get()) and origins.are_numpy([self]))

    def __hash__(self) -> int:
        if OBSERVERS and not is_library(sys._getframe(1)):  # a float hashes by value
            report_escape("looks a traced number up in a set or a dict", spoils=True)
        return object.__hash__(self)

    def __float__(self) -> float:  # type: ignore[override]
        report_escape("needs a traced number as a plain float")
        return self._number if self._is_float() else super().__float__()

    def __format__(self, spec: str) -> str:
        if spec:
            report_escape("formats a traced number")
            return format(self._plain_type(self._number), spec)
        return repr(self)

    def __repr__(self) -> str:
        if not getattr(current_observer.get(), "may_print", True):
            report_escape("formats a traced number", spoils=True)
        return super().__repr__()

    def _stored_kind(self) -> str:
        """One may outlive its trace. An input keeps its class, which tells it from a weight."""
        return "Value" if self._rule else "Traced"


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

    @property
    def _plain_type(self) -> Any:
        return np.bool_ if self._is_numpy() else bool

    def __invert__(self) -> Any:
        return self ^ True if self._is_numpy() else ~int(bool(self))

    def __add__(self, other: Any) -> Any:
        """Between NumPy's bools, `+` means "or". But an array's `sum` arrives here too."""
        if isinstance(other, bool | np.bool_ | Condition):
            is_numpy = isinstance(other, np.bool_) or getattr(other, "_is_numpy", bool)()
            if (is_numpy or self._is_numpy()) and instruction_at(sys._getframe(1)) == "BINARY_OP":
                return self | other
        return super().__add__(other)

    __radd__ = __add__

    def _combine(self, rule: Primitive, other: object) -> Any:
        is_numpy = any(isinstance(x, np.bool_ | NumPyCondition) for x in (self, other))
        if isinstance(other, bool | np.bool_):
            return condition(rule, (self, float(other)), is_numpy)
        if isinstance(other, Condition):
            return condition(rule, (self, other), is_numpy)
        return NotImplemented

    def __and__(self, other: object) -> Any:
        return self._combine(ops.minimum, other)

    def __or__(self, other: object) -> Any:
        return self._combine(ops.maximum, other)

    def __xor__(self, other: object) -> Any:
        return self._combine(ops.not_equal, other)

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__


class NumPyCondition(Condition):
    """One that NumPy made, and so is its `bool_` whatever the operands were."""

    __slots__ = ()

    def _is_numpy(self) -> bool:
        return True


def condition(
    rule: Primitive, operands: Sequence[Value | float], is_numpy: bool = False
) -> Condition:
    if (origins := current_origins.get()) and origins.flags & SINGLE and rule.symbol:
        operands = as_singles(origins, operands)
    leader = operands[0] if isinstance(operands[0], Value) else operands[-1]
    node = leader._apply(rule, operands) if isinstance(leader, Value) else record(rule, operands)
    _SET_CLASS(node, NumPyCondition if is_numpy else Condition)
    return cast(Condition, node)
