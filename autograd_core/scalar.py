"""Python's operators and NumPy's ufuncs, routed to the rule table."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np

from . import ops
from .rule import REAL_TYPES, TABLE, Primitive, Symbolic

# NumPy has no twin of these. SciPy has, and they are known by name to avoid importing it.
_SCIPY_UFUNCS = {"erf": ops.erf, "erfc": ops.erfc, "expit": ops.sigmoid}
_RULE_OF_UFUNC = {rule.ufunc: rule for rule in TABLE.values() if rule.ufunc}
_RULE_OF_UFUNC |= {np.fabs: ops.absolute, np.float_power: ops.power}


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

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        rule = _RULE_OF_UFUNC.get(ufunc) or _SCIPY_UFUNCS.get(ufunc.__name__)
        if rule and method == "__call__" and options.keys() <= {"out"}:
            result = rule(*inputs)
            if not options:
                return result
            (out,) = options["out"]
            out[...] = result
            return out
        # NumPy's own loops over objects do the rest with our operators, or raise TypeError.
        boxed = [np.asarray(x, dtype=object) if isinstance(x, Scalar) else x for x in inputs]
        return getattr(ufunc, method)(*boxed, **options)
