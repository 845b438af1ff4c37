"""The methods of `Value` whose rules live in this folder: `%`, `//`, `int`, and NumPy's names."""

from __future__ import annotations

import math
import operator
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from .. import ops
from ..rule import REAL_TYPES, Primitive, Symbolic
from ..support.callers import instruction_at, is_library
from ..support.observer import current_observer, report_escape
from ..support.origins import current_origins
from ..value import Value
from . import predicates  # noqa: F401 (it registers its ufuncs)
from .levels import as_level
from .rounding import ceil, exponent, floor, floor_divide, ldexp, rint, sign, trunc
from .ufuncs import scalar_function

# NumPy applies these ufuncs to an array of objects by calling the method of that name. Each has
# what its docstring needs: what it gives, the operands of an example, and the example's result.
_CALLED_BY_NAME: dict[np.ufunc, tuple[str, tuple[float, ...], float]] = {
    np.log2: ("The logarithm to base 2", (8.0,), 3.0),
    np.log10: ("The logarithm to base 10", (100.0,), 2.0),
    np.exp2: ("2 to the power of this number", (3.0,), 8.0),
    np.cbrt: ("The cube root", (8.0,), 2.0),
    np.arcsinh: ("The inverse of `sinh`", (1.0,), 0.8814),
    np.arccosh: ("The inverse of `cosh`", (2.0,), 1.317),
    np.arctanh: ("The inverse of `tanh`", (0.5,), 0.5493),
    np.rint: ("The nearest whole number, or the even one at a tie", (2.5,), 2.0),
    np.fmod: ("The remainder after dividing by `other`, with this one's sign", (-7.0, 2.0), -1.0),
    np.deg2rad: ("This angle in degrees, converted to radians", (180.0,), 3.1416),
    np.radians: ("This angle in degrees, converted to radians", (180.0,), 3.1416),
    np.rad2deg: ("This angle in radians, converted to degrees", (1.0,), 57.2958),
    np.degrees: ("This angle in radians, converted to degrees", (1.0,), 57.2958),
    np.logical_xor: ("Whether exactly one of this number and `other` is 0", (2.0, 0.0), True),
}
_WHOLE = {floor, ceil, trunc, rint, floor_divide, sign}


def _operator(ufunc: np.ufunc, reflected: bool = False) -> Any:
    function: Any = scalar_function(ufunc)

    def method(self: Symbolic, other: Any) -> Any:
        operands = (other, self) if reflected else (self, other)
        if isinstance(other, (Symbolic, *REAL_TYPES)):
            return as_level(function(*operands))
        # A masked array's own operator mishandles objects.
        return ufunc(*operands) if np.ma.isMaskedArray(other) else NotImplemented

    return method


def _method(ufunc: np.ufunc) -> Any:
    function: Any = scalar_function(ufunc)

    def method(*operands: Any) -> Any:
        return function(*operands)

    summary, (own, *others), result = _CALLED_BY_NAME[ufunc]
    call = f"Value({own}).{ufunc.__name__}({', '.join(map(str, others))})"
    example = f"bool({call})" if result is True else f"round({call}.data, 4)"
    method.__doc__ = (
        f"{summary}.\n\nIt is `np.{ufunc.__name__}` as a method, which takes the same operands.\n\n"
        f">>> from autograd_core import Value\n>>> {example}\n{result}\n"
    )
    return method


def _integer(x: Value, rule: Primitive, to_integer: Callable[[float], int]) -> int:
    """A trace then holds only for the inputs that give the same integer."""
    whole = to_integer(x._number)
    if current_observer.get():
        bool(rule(x) == whole)
    return whole


def _is_storing(frame: FrameType) -> bool:
    """NumPy calls `int` for `integers[i] = value` too, where nobody meant to drop a gradient."""
    if instruction_at(frame) in ("STORE_SUBSCR", "STORE_SLICE"):
        return True
    while is_library(frame) and frame.f_back:
        if frame.f_code.co_name == "full_like":
            return True
        frame = frame.f_back
    return False


def _int(self: Value) -> int:
    is_whole = self._rule in _WHOLE or hasattr(self, "__index__")
    if not is_whole and _is_storing(sys._getframe(1)):
        report_escape("stores a traced number in an array of integers")
        raise TypeError(
            "a Value cannot be stored in an array of integers, because its fraction and its "
            "gradient would be lost. To keep them, make the array with dtype=object. To drop "
            "them, store int(value)."
        )
    return _integer(self, trunc, int)


def _round(self: Value, ndigits: int | None = None) -> Any:
    if ndigits is None:
        return _integer(self, rint, round)
    scale = 10.0 ** min(abs(operator.index(ndigits)), 308)
    near = self / scale if ndigits < 0 else self * scale
    whole = rint(near)
    if not ((origins := current_origins.get()) and origins.are_numpy([self])):
        # Python rounds the exact product, so 2.675 gives 2.67. Only a tie can hide the difference.
        excess = self - near * scale if ndigits < 0 else _lost_in_product(self, scale)
        is_false_tie = ops.equal(abs(near - whole), 0.5) * ops.not_equal(excess, 0.0)
        whole = ops.select(is_false_tie, rint(near + 0.25 * sign(excess)), whole)
    if ndigits < 0:
        return as_level(whole * scale, is_flat=True)
    rounded = ops.select(ops.less(abs(whole), 2.0**52), whole / scale, ops.stop_gradient(self))
    return as_level(rounded, is_flat=True)


def _lost_in_product(a: Any, b: float) -> Any:
    """What rounding takes from `a * b`, by Dekker's method: products of halves are exact."""
    (a_high, a_low), (b_high, b_low) = _halves(a), _halves(b)
    return ((a_high * b_high - a * b) + a_high * b_low + a_low * b_high) + a_low * b_low


def _halves(x: Any) -> tuple[Any, Any]:
    unit = ldexp(1.0, exponent(x) - 26.0)
    high = rint(ops.divide(x, unit)) * unit
    return high, x - high


def add_methods() -> None:
    for name, ufunc in [("mod", np.mod), ("floordiv", np.floor_divide), ("divmod", np.divmod)]:
        setattr(Symbolic, f"__{name}__", _operator(ufunc))
        setattr(Symbolic, f"__r{name}__", _operator(ufunc, reflected=True))
    methods: dict[str, Any] = {
        "__int__": _int,
        "__round__": _round,
        "__trunc__": lambda self: _integer(self, trunc, math.trunc),
        "__floor__": lambda self: _integer(self, floor, math.floor),
        "__ceil__": lambda self: _integer(self, ceil, math.ceil),
        **{ufunc.__name__: _method(ufunc) for ufunc in _CALLED_BY_NAME},
    }
    for name, method in methods.items():
        setattr(Value, name, method)
