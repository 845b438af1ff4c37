"""NumPy's ufuncs that answer yes or no: with its `bool_`, or under a trace with a condition."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import ops
from ..rule import REAL_TYPES, Primitive, Symbolic, as_operand
from ..support.observer import current_observer
from ..tracing.nodes import condition
from ..value import Value, numbers_of
from .rounding import copysign
from .ufuncs import implements

_NUMBERS = (Symbolic, *REAL_TYPES)


def holds(rule: Primitive, a: Any, b: Any) -> Any:
    """Apply a row that gives 1 or 0. Only a trace records it, and takes no branch."""
    operands = [as_operand(x, "a comparison") for x in (a, b)]
    if current_observer.get() and any(isinstance(x, Value) for x in operands):
        return condition(rule, operands, is_numpy=True)
    answer = rule(*numbers_of(operands))
    return np.bool_(answer) if isinstance(answer, float) else answer


def _truth(x: Any) -> Any:
    return x if getattr(x, "_is_condition", False) else holds(ops.not_equal, x, 0.0)


implements("less")(lambda a, b: holds(ops.less, a, b))
implements("less_equal")(lambda a, b: holds(ops.less_equal, a, b))
implements("greater")(lambda a, b: holds(ops.less, b, a))
implements("greater_equal")(lambda a, b: holds(ops.less_equal, b, a))
implements("equal")(lambda a, b: _same(ops.equal, a, b))
implements("not_equal")(lambda a, b: _same(ops.not_equal, a, b))

implements("isnan")(lambda x: holds(ops.not_equal, x, x))
implements("isinf")(lambda x: holds(ops.equal, abs(x), math.inf))
implements("isfinite")(lambda x: holds(ops.less, abs(x), math.inf))
implements("signbit")(lambda x: holds(ops.less, copysign(1.0, x), 0.0))

implements("logical_not")(lambda x: holds(ops.equal, x, 0.0))
implements("logical_and")(lambda a, b: holds(ops.minimum, _truth(a), _truth(b)))
implements("logical_or")(lambda a, b: holds(ops.maximum, _truth(a), _truth(b)))
implements("logical_xor")(lambda a, b: holds(ops.not_equal, _truth(a), _truth(b)))


def _same(rule: Primitive, a: Any, b: Any) -> Any:
    """A number may be compared with anything, such as None, for equality."""
    if isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS):
        return holds(rule, a, b)
    return np.bool_(a == b if rule is ops.equal else a != b)
