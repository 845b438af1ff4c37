"""NumPy's functions that put numbers in order. On floats nan comes last, and `argmin` finds it.

Its code for objects only asks `<`, to which a nan always says no. So we stand something in for it.
"""

from __future__ import annotations

import operator
from functools import partial, reduce
from typing import Any

import numpy as np

from ..support.value_array import adopted
from ..value import Value
from .protocol import by_numpy, handles, has_own_rules


class _Beyond:
    """A nan that is above every number, or else below."""

    def __init__(self, nan: Any, is_last: bool) -> None:
        self.nan, self._is_last = nan, is_last

    def __gt__(self, other: object) -> bool:
        return self._is_last and type(other) is not _Beyond

    def __lt__(self, other: object) -> bool:
        return not self._is_last and type(other) is not _Beyond


def _keys(numbers: Any, is_last: bool = True) -> Any:
    """One branch asks whether there is any nan, so that most calls share their paths."""
    keys = np.array(numbers, dtype=object)
    is_nan = [x != x for x in keys.flat]
    if reduce(operator.or_, is_nan, False):
        keys.flat[:] = [
            _Beyond(x, is_last) if y else x for x, y in zip(keys.flat, is_nan, strict=True)
        ]
    return keys


def _positions(function: Any, a: Any, *arguments: Any, **options: Any) -> Any:
    if has_own_rules(a):
        return NotImplemented
    return by_numpy(function, _keys(a, function is not np.argmin), *arguments, **options)


def _rearranged(function: Any, a: Any, *arguments: Any, **options: Any) -> Any:
    if (keys := _positions(function, a, *arguments, **options)) is NotImplemented:
        return NotImplemented
    numbers = [x.nan if type(x) is _Beyond else x for x in np.asarray(keys).flat]
    return adopted(np.fromiter(numbers, object, len(numbers)).reshape(keys.shape))


for _function in (np.argsort, np.argpartition, np.argmax, np.argmin):
    handles(_function)(partial(_positions, _function))
for _function in (np.sort, np.partition):
    handles(_function)(partial(_rearranged, _function))


@handles(np.searchsorted)
def _searchsorted(a: Any, v: Any, *arguments: Any, **options: Any) -> Any:
    found = np.searchsorted(_keys(a), _keys(v), *arguments, **options)
    return found[()] if isinstance(v, Value) else found


@handles(np.lexsort)
def _lexsort(keys: Any, axis: int = -1) -> Any:
    """Stable sorts, from the least significant key to the most."""
    first, *others = [_keys(key) for key in keys]
    order = np.argsort(first, axis, kind="stable")
    for key in others:
        again = np.argsort(np.take_along_axis(key, order, axis), axis, kind="stable")
        order = np.take_along_axis(order, again, axis)
    return order


@handles(np.unique)
def _unique(ar: Any, *arguments: Any, **options: Any) -> Any:
    """Floats would take all their nans for one, and put it last."""
    if _Beyond in map(type, _keys(ar).flat):
        raise ValueError("np.unique cannot order a nan among Values. Drop it: x[~np.isnan(x)].")
    return NotImplemented
