"""NumPy's functions that choose between numbers, written with no branch."""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from .. import ops
from ..support.elementwise import elementwise
from ..support.sizes import refuse_huge_broadcast
from ..support.value_array import adopted
from ..value import Value
from .conditions import Conditions
from .protocol import handles, has_own_rules


def objects(numbers: Any) -> Any:
    return adopted(np.asarray(numbers, dtype=object))


@handles(np.where)
def _where(condition: Any, *branches: Any) -> Any:
    if len(branches) != 2 or has_own_rules(condition):
        return NotImplemented
    refuse_huge_broadcast([condition, *branches])
    if type(condition) is not Conditions and np.asarray(condition).dtype == object:
        condition = objects(condition) != 0.0
    if type(condition) is not Conditions and not isinstance(condition, Value):
        return np.where(condition, *map(np.asarray, branches))
    kinds = {np.asarray(branch).dtype.kind for branch in branches}
    if kinds == {"b"} or not kinds <= set("bifO"):
        return NotImplemented
    chosen = np.frompyfunc(ops.select, 3, 1)
    with np.errstate(all="ignore"):
        return objects(chosen(*[np.asarray(x, dtype=object) for x in (condition, *branches)]))


def _as_method(function: Any, name: str) -> None:
    """NumPy's own `function` calls the array's method, which then calls a ufunc of ours."""

    @handles(function)
    def handler(a: Any, *arguments: Any, **options: Any) -> Any:
        if has_own_rules(a) or options.keys() & {"correction"}:
            return NotImplemented
        return getattr(objects(a), name)(*arguments, **options)


for _name in ("sum", "prod", "mean", "var", "std", "max", "min"):
    _as_method(getattr(np, _name), _name)
_as_method(np.amax, "max")
_as_method(np.amin, "min")


@handles(np.ptp)
def _ptp(a: Any, axis: Any = None, out: Any = None, keepdims: bool = False) -> Any:
    a = objects(a)
    return np.subtract(a.max(axis, keepdims=keepdims), a.min(axis, keepdims=keepdims), out=out)


@handles(np.clip)
def _clip(a: Any, a_min: Any = None, a_max: Any = None, out: Any = None, **options: Any) -> Any:
    low, high = options.pop("min", a_min), options.pop("max", a_max)
    if low is not None:
        a = np.maximum(a, low)
    if high is not None:
        a = np.minimum(a, high)
    is_done = out is None and not options and not (low is None and high is None)
    return a if is_done else np.positive(a, out=out, **options)


@handles(np.nan_to_num)
def _nan_to_num(
    x: Any, copy: bool = True, nan: Any = 0.0, posinf: Any = None, neginf: Any = None
) -> Any:
    largest = sys.float_info.max
    high, low = largest if posinf is None else posinf, -largest if neginf is None else neginf

    def finite(number: Any, nan: Any, high: Any, low: Any) -> Any:
        kept = ops.select(ops.equal(number, number), number, nan)
        kept = ops.select(ops.equal(number, math.inf), high, kept)
        return ops.select(ops.equal(number, -math.inf), low, kept)

    result = elementwise(finite, [x, nan, high, low])
    if copy or not isinstance(x, np.ndarray):
        return result
    x[...] = result
    return x


@handles(np.isclose)
def _isclose(a: Any, b: Any, rtol: Any = 1e-5, atol: Any = 1e-8, equal_nan: bool = False) -> Any:
    a, b = objects(a), objects(b)
    with np.errstate(all="ignore"):
        is_close = (abs(a - b) <= atol + rtol * abs(b)) & (abs(b) < math.inf) | (a == b)
    return is_close | (a != a) & (b != b) if equal_nan else is_close


@handles(np.allclose)
def _allclose(*arguments: Any, **options: Any) -> bool:
    return bool(np.all(_isclose(*arguments, **options)))


@handles(np.round, np.around)
def _round(a: Any, decimals: int = 0, out: Any = None) -> Any:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return np.multiply(np.rint(a / scale), scale, out=out)
    return np.divide(np.rint(a * scale), scale, out=out)
