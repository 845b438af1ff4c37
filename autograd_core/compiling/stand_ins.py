"""The arguments that a function gets while it is traced: copies, with nodes for their numbers."""

from __future__ import annotations

import copy
import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from ..arrays.vectors import Rolled, stand_in_of_flat
from ..calculus.forms import boxed, in_order, is_record, items_of, new_record, order_of, reader
from ..rule import REAL_TYPES
from ..support.labels import is_labelled
from ..support.origins import DOUBLE, NUMPY, SINGLE, current_origins
from ..tracing.vectors.rolling import NEVER
from ..value import Value
from .integers import Integers, Label, as_whole
from .kinds import (
    FLOAT64,
    FLOATS,
    PLAIN_ARRAYS,
    Variables,
    attributes_of,
    has_nan,
    holds_floats,
    holds_small_integers,
    is_by_columns,
    is_plain_record,
    stays_rolled,
)


def _stand_in(array: Any, source: Value) -> Any:
    dtype = FLOAT64 if array.dtype.kind == "f" else array.dtype
    _mark([source], array.dtype)
    if is_by_columns(array):
        return stand_in_of_flat(source, array.shape[::-1], dtype).T
    return stand_in_of_flat(source, array.shape, dtype)


def _mark(nodes: Any, dtype: Any) -> None:
    """Say which kind of number these stand in for. Python's float has no `dtype`."""
    if origins := current_origins.get():
        size = SINGLE if dtype is not None and dtype.kind == "f" and dtype.itemsize == 4 else DOUBLE
        origins.mark(nodes, 0 if dtype is None else NUMPY | size)


def substitute(thing: Any, inputs: Iterator[Value], shortest: int = NEVER) -> Any:
    """A copy of `thing` with the next of `inputs` for each number or `Long` that `split` took."""
    if isinstance(thing, FLOATS):
        if thing != thing:
            return thing
        _mark([node := next(inputs)], getattr(thing, "dtype", None))
        return as_whole(node) if type(thing) is Label else node
    if isinstance(thing, list | tuple):
        entries = [substitute(entry, inputs, shortest) for entry in thing]
        return type(thing)(*entries) if hasattr(thing, "_fields") else type(thing)(entries)
    if isinstance(thing, dict):
        twin = copy.copy(thing)
        for key, entry in thing.items():
            twin[key] = substitute(entry, inputs, shortest)
        return twin
    if type(thing) is Variables:
        return reader(thing.form)(_take(inputs, thing.numbers))
    if is_plain_record(thing):
        return new_record(type(thing), substitute(items_of(thing), inputs, shortest))
    if stays_rolled(thing, shortest):
        return _stand_in(thing, next(inputs))
    if type(thing) in PLAIN_ARRAYS:
        array = np.asarray(thing)
        if array.dtype == object:
            held = boxed(substitute(array.ravel().tolist(), inputs)).reshape(array.shape)
            is_numeric = all(isinstance(x, (Value, *REAL_TYPES)) for x in held.flat)
            return (held if is_numeric else np.asarray(held))[()]
        if holds_floats(array) and not has_nan(array.ravel()):
            return _take(inputs, array)[()]
        if holds_small_integers(array):
            return Integers(array.copy("K"), _take(inputs, array))
    if isinstance(thing, np.ndarray):
        return thing.copy("K")
    return thing.copy() if type(thing) is set or is_labelled(thing) else thing


def is_unchanged(used: Any, fresh: Any) -> bool:
    """Whether two results of `substitute` still agree, after a function has had one of them."""
    if used is fresh:
        return True
    if type(used) is not type(fresh):
        return False
    if isinstance(used, Rolled):
        return used.shape == fresh.shape and not used.was_written
    if isinstance(used, float):  # under a mask
        return used.hex() == float(fresh).hex()
    if type(used) is Integers:
        return is_unchanged(used._exact, fresh._exact)
    if is_labelled(used):
        return bool(used.equals(fresh))
    if isinstance(used, np.ndarray):
        if used.shape != fresh.shape or np.any(np.ma.getmask(used) != np.ma.getmask(fresh)):
            return False
        a, b = np.asarray(used), np.asarray(fresh)
        return a.tobytes() == b.tobytes() or (
            a.dtype == object and all(map(is_unchanged, a.flat, b.flat))
        )
    if is_record(used):
        return is_unchanged(attributes_of(used), attributes_of(fresh))
    if isinstance(used, dict):
        return list(used) == list(fresh) and is_unchanged([*used.values()], [*fresh.values()])
    if isinstance(used, list | tuple):
        return len(used) == len(fresh) and all(map(is_unchanged, used, fresh))
    return type(used) is set and bool(used == fresh)


def _take(inputs: Iterator[Value], like: Any) -> Any:
    _mark(nodes := list(itertools.islice(inputs, like.size)), like.dtype)
    return in_order(boxed(nodes).reshape(like.shape), order_of(like))
