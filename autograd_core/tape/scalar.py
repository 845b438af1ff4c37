"""`Scalar` gives Python's operators to a number that has no value, such as a register."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Self

from .. import ops
from ..rule import REAL_TYPES, Primitive, Symbolic

Routine = Callable[[Sequence[Any]], list[Any]]  # from numbers to numbers, with no `if`


def _operator(rule: Primitive, reflected: bool = False) -> Callable[[Any, Any], Any]:
    def method(self: Scalar, other: object) -> Any:
        if isinstance(other, REAL_TYPES):
            other = float(other)
        elif not isinstance(other, type(self)):
            return NotImplemented
        return self._apply(rule, (other, self) if reflected else (self, other))

    return method


class Scalar(Symbolic):
    """Gives a symbolic number its arithmetic."""

    __slots__ = ()

    __add__, __radd__ = _operator(ops.add), _operator(ops.add, reflected=True)
    __sub__, __rsub__ = _operator(ops.subtract), _operator(ops.subtract, reflected=True)
    __mul__, __rmul__ = _operator(ops.multiply), _operator(ops.multiply, reflected=True)
    __truediv__, __rtruediv__ = _operator(ops.divide), _operator(ops.divide, reflected=True)
    __pow__, __rpow__ = _operator(ops.power), _operator(ops.power, reflected=True)

    def _run(self, routine: Routine, operands: Sequence[Any]) -> list[Any]:
        """The results of a routine that has a loop, for the kinds of number that can run one."""
        raise TypeError(f"a {type(self).__name__} cannot run a loop")

    def _while(self, condition: Any, step: Any, state: list[Any], most: int) -> list[Any]:
        """`while_loop`, inside such a routine."""
        raise NotImplementedError

    def __neg__(self) -> Any:
        return self._apply(ops.negative, (self,))

    def __pos__(self) -> Self:
        return self

    def __abs__(self) -> Any:
        return self._apply(ops.absolute, (self,))

    def __bool__(self) -> bool:
        raise TypeError(f"a {type(self).__name__} has no value to branch on")

    def __eq__(self, other: object) -> bool:
        # Python's default, identity, would send `if x == 0` silently down one branch.
        raise TypeError(f"a {type(self).__name__} has no value to compare")
