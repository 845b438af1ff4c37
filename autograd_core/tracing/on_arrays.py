"""Running a rule on NumPy arrays of floats, for many rows at once."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from .. import ops
from ..rule import Primitive
from .lookups import take_on_arrays
from .tape import FIXED_POWERS, Floats

_QUICKER: dict[Primitive, Callable[..., Any]] = {
    ops.select: lambda condition, a, b: np.where(condition != 0.0, a, b),
    ops.chain: lambda a, b: np.where((a != 0.0) & (b != 0.0), a * b, 0.0),
    ops.less: lambda a, b: 1.0 * (a < b),
    ops.less_equal: lambda a, b: 1.0 * (a <= b),
    ops.equal: lambda a, b: 1.0 * (a == b),
    ops.not_equal: lambda a, b: 1.0 * (a != b),
    ops.stop_gradient: lambda x: x,
    ops.DOT: ops.DOT.forward,
    ops.TAKE: take_on_arrays,
    ops.TOTAL: ops.TOTAL.forward,
    ops.PEAK: lambda *terms: reduce(np.maximum, terms),
    **dict.fromkeys(FIXED_POWERS.values(), np.power),
}


def on_arrays(rule: Primitive, *operands: Any) -> Floats:
    """A rule that NumPy has no function for, such as a user's, is called for each row."""
    function = _QUICKER.get(rule) or rule.ufunc or np.frompyfunc(rule.value, len(operands), 1)
    return np.asarray(function(*operands), np.float64)
