"""Splits the arguments into inputs to the machine code, and constants that select a trace."""

from __future__ import annotations

import datetime
import math
import numbers
import pathlib
import pickle
from dataclasses import dataclass
from types import BuiltinMethodType, MethodType, NoneType
from typing import Any

import numpy as np

from ..calculus.forms import holds_values, items_of, order_of
from ..native.vectors.path import Long
from ..tracing.recorder import MAX_OPERATIONS
from ..tracing.vectors.rolling import NEVER
from ..value import Value
from .kinds import (
    FLOAT64,
    FLOATS,
    PLAIN_ARRAYS,
    Variables,
    has_nan,
    holds_floats,
    holds_small_integers,
    is_any_array,
    is_by_columns,
    is_plain_record,
    refuse_if_too_large,
    stays_rolled,
)

_NDARRAY = np.ndarray  # a look-up in NumPy is a twentieth of a short call
# Equal ones are interchangeable. A method is made afresh at each mention, and compares by identity.
_BY_VALUE = {int, bool, str, bytes, NoneType, range, frozenset, MethodType, BuiltinMethodType}
_BY_TEXT = (numbers.Number, np.generic, np.dtype, datetime.date, datetime.timedelta, pathlib.Path)
_LONG = 64  # a shorter sequence is not worth measuring before it is read
_FEW = 16


class GivenValues(Exception):
    """The arguments hold `Value`s, so the function should simply be called."""


@dataclass(frozen=True, eq=False)
class _Identity:
    thing: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing

    def __hash__(self) -> int:
        return id(self.thing)


def split(thing: Any, inputs: list[Any], shortest: int = NEVER) -> Any:
    """The key for `thing`. Its floats and flattened arrays are appended to `inputs`.

    An array with `shortest` rows or more stays rolled, and is appended as a `Long`.
    """
    kind = type(thing)
    if kind is _NDARRAY and thing.dtype is FLOAT64 and (layout := thing.shape):
        if (size := thing.size) >= shortest:
            if size > 1 and thing.strides == (8,):  # as below, but quickly
                inputs.append(Long(thing))
                return Long, (size,), FLOAT64, False
            if stays_rolled(thing, shortest):
                return _split_long(thing, inputs)
        if size > MAX_OPERATIONS:
            refuse_if_too_large(thing)
        flat = thing
        if len(layout) > 1:
            flat = thing.ravel()
            layout = layout if thing.flags.c_contiguous else (*layout, order_of(thing))
        # A few numbers are summed sooner than NumPy can be called, and a nan spoils their sum.
        if (size > _FEW or math.isnan(sum(flat.tolist()))) and has_nan(flat):
            return np.ndarray, layout, thing.dtype, flat.tobytes()
        inputs.append(flat)
        return layout
    if isinstance(thing, FLOATS):
        if thing != thing:  # a constant, so that `isna` and its kin can see it
            return kind, "nan"
        inputs.append(thing)
        return kind
    if kind in _BY_VALUE:
        return kind, thing
    if isinstance(thing, Value):
        raise GivenValues
    if isinstance(thing, list | tuple):
        if len(thing) > _LONG and type(thing[0]) is not float or len(thing) > MAX_OPERATIONS:
            refuse_if_too_large(thing, shortest)
        if len(inputs) > MAX_OPERATIONS:
            refuse_if_too_large(inputs)
        return kind, *[split(entry, inputs, shortest) for entry in thing]
    if isinstance(thing, dict):
        return kind, *[(key, split(entry, inputs, shortest)) for key, entry in thing.items()]
    if kind is set:
        return kind, frozenset(thing)
    if kind is slice:
        return kind, repr(thing)
    if kind is Variables:
        inputs.append(thing.numbers)
        return kind, thing.form
    if is_plain_record(thing):
        return kind, split(items_of(thing), inputs, shortest)
    if stays_rolled(thing, shortest):
        return _split_long(np.asarray(thing), inputs)
    if is_any_array(thing):
        refuse_if_too_large(thing)
        if kind in PLAIN_ARRAYS:
            return _split_array(np.asarray(thing), inputs)
        # A frame or a masked array has an index, a mask or a std() of its own, which an array of
        # `Value`s would lose. So it is passed as it is, and all that it holds keys the trace.
        if holds_values(np.asarray(thing)):
            raise GivenValues
        return kind, pickle.dumps(thing)
    return kind, repr(thing) if _is_known_by_text(thing) else _Identity(thing)


def _split_long(array: Any, inputs: list[Any]) -> Any:
    by_columns = is_by_columns(array)
    inputs.append(Long.of(array.T if by_columns else array))
    return Long, array.shape, array.dtype, by_columns


def _split_array(array: Any, inputs: list[Any]) -> Any:
    if holds_floats(array):
        wide = array.astype(FLOAT64).view(FLOAT64) if array.ndim else array[()]
        key = split(wide, inputs)
        return (array.dtype, key) if array.ndim and array.itemsize < 8 else key
    if array.dtype == object:
        return np.ndarray, array.shape, split(array.ravel().tolist(), inputs)
    if holds_small_integers(array):
        inputs.append(array.astype(np.float64).ravel())
        return np.ndarray, (array.shape, order_of(array)), array.dtype
    return np.ndarray, (array.shape, order_of(array)), array.dtype, array.tobytes()


def _is_known_by_text(thing: object) -> bool:
    """A user's own kind of number may be mutable, or print less than it holds."""
    library = type(thing).__module__.partition(".")[0]
    known = ("builtins", "numpy", "pandas", "fractions", "decimal", "datetime", "pathlib")
    return isinstance(thing, _BY_TEXT) and library in known
