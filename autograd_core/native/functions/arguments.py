"""Which arguments are inputs to the machine code, and which are constants that key a trace."""

from __future__ import annotations

import copy
import datetime
import itertools
import math
import numbers
import pathlib
import pickle
from collections.abc import Container, Iterator
from dataclasses import dataclass
from functools import partial
from types import BuiltinMethodType, MethodType, NoneType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...arrays.rolled import Rolled, is_long
from ...calculus.forms import (
    Form,
    boxed,
    holds_values,
    in_order,
    is_record,
    items_of,
    new_record,
    order_of,
    reader,
)
from ...rule import REAL_TYPES
from ...support.labels import is_labelled
from ...support.origins import DOUBLE, NUMPY, SINGLE, current_origins
from ...support.sizes import TraceTooLarge
from ...support.value_array import ValueArray
from ...tracing.recorder import MAX_OPERATIONS
from ...tracing.rows.rolling import NEVER
from ...tracing.tape import Floats
from ...value import Value
from .integers import SMALL, Integers

_FLOAT64 = np.dtype(np.float64)
_NDARRAY = np.ndarray  # a look-up in NumPy is a twentieth of a short call
_FLOATS = (float, np.float32)
_READ_AS = {"f": _FLOAT64, "b": np.dtype(bool)} | dict.fromkeys("iu", np.dtype(np.int64))
_PLAIN_ARRAYS = (np.ndarray, np.memmap, ValueArray)
# Equal ones are interchangeable. A method is made afresh at each mention, and compares by identity.
_BY_VALUE = {int, bool, str, bytes, NoneType, range, frozenset, MethodType, BuiltinMethodType}
_BY_TEXT = (numbers.Number, np.generic, np.dtype, datetime.date, datetime.timedelta, pathlib.Path)
_LONG = 64  # a shorter sequence is not worth measuring before it is read
_FEW = 16
_DEEPEST_RECORD = 8


class GivenValues(Exception):
    """The arguments hold `Value`s, so the function should simply be called."""


@dataclass(frozen=True, eq=False)
class _Identity:
    thing: object

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.thing is self.thing

    def __hash__(self) -> int:
        return id(self.thing)


@dataclass(frozen=True)
class Variables:
    """A differentiated argument that would otherwise be taken for a constant."""

    form: Form
    numbers: Floats

    def __deepcopy__(self, memo: object) -> Any:
        """A copy is for calling the function on floats."""
        return reader(self.form)(self.numbers)


class Long:
    """An argument that compiled code reads where it lies."""

    __slots__ = ("flat",)

    def __init__(self, flat: NDArray[Any]) -> None:
        self.flat = flat

    @classmethod
    def of(cls, array: NDArray[Any]) -> Long:
        return cls(array.astype(_READ_AS[array.dtype.kind], "C", copy=False).ravel())


def split(thing: Any, inputs: list[Any], shortest: int = NEVER) -> Any:
    """The key for `thing`. Its floats and flattened arrays are appended to `inputs`.

    An array with `shortest` rows or more stays rolled, and is appended as a `Long`.
    """
    kind = type(thing)
    if kind is _NDARRAY and thing.dtype is _FLOAT64 and (layout := thing.shape):
        if (size := thing.size) >= shortest:
            if size > 1 and thing.strides == (8,):  # as below, but quickly
                inputs.append(Long(thing))
                return Long, (size,), _FLOAT64, False
            if _stays_rolled(thing, shortest):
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
    if isinstance(thing, _FLOATS):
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
    if _is_plain_record(thing):
        return kind, split(items_of(thing), inputs, shortest)
    if _stays_rolled(thing, shortest):
        return _split_long(np.asarray(thing), inputs)
    if _is_any_array(thing):
        refuse_if_too_large(thing)
        if kind in _PLAIN_ARRAYS:
            return _split_array(np.asarray(thing), inputs)
        # A frame or a masked array has an index, a mask or a std() of its own, which an array of
        # `Value`s would lose. So it is passed as it is, and all that it holds keys the trace.
        if holds_values(np.asarray(thing)):
            raise GivenValues
        return kind, pickle.dumps(thing)
    return kind, repr(thing) if _is_known_by_text(thing) else _Identity(thing)


def _stays_rolled(thing: Any, shortest: int) -> bool:
    if type(thing) not in _PLAIN_ARRAYS or thing.size < shortest:
        return False
    if 0 in thing.strides and thing.size > MAX_OPERATIONS:  # it would have to be written out
        return False
    is_readable = _holds_floats(thing) or np.can_cast(thing.dtype, np.int64)
    return is_readable and is_long(thing.shape, shortest)


def _is_by_columns(array: Any) -> bool:
    """As a frame's `to_numpy()` is. Its transpose is then read, and nothing is copied."""
    return bool(array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]))


def _split_long(array: Any, inputs: list[Any]) -> Any:
    by_columns = _is_by_columns(array)
    inputs.append(Long.of(array.T if by_columns else array))
    return Long, array.shape, array.dtype, by_columns


def _stand_in(array: Any, source: Value) -> Any:
    dtype = _FLOAT64 if array.dtype.kind == "f" else array.dtype
    _mark([source], array.dtype)
    if _is_by_columns(array):
        return Rolled.of(source, array.shape[::-1], dtype).T
    return Rolled.of(source, array.shape, dtype)


def _split_array(array: Any, inputs: list[Any]) -> Any:
    if _holds_floats(array):
        wide = array.astype(_FLOAT64).view(_FLOAT64) if array.ndim else array[()]
        key = split(wide, inputs)
        return (array.dtype, key) if array.ndim and array.itemsize < 8 else key
    if array.dtype == object:
        return np.ndarray, array.shape, split(array.ravel().tolist(), inputs)
    if _holds_small_integers(array):
        inputs.append(array.astype(np.float64).ravel())
        return np.ndarray, (array.shape, order_of(array)), array.dtype
    return np.ndarray, (array.shape, order_of(array)), array.dtype, array.tobytes()


def _holds_floats(array: Any) -> bool:
    """Those of another size round in ways of their own, and are constants."""
    return array.dtype.kind == "f" and array.itemsize in (4, 8)


def _mark(nodes: Any, dtype: Any) -> None:
    """Say which kind of number these stand in for. Python's float has no `dtype`."""
    if origins := current_origins.get():
        size = SINGLE if dtype is not None and dtype.kind == "f" and dtype.itemsize == 4 else DOUBLE
        origins.mark(nodes, 0 if dtype is None else NUMPY | size)


def substitute(thing: Any, inputs: Iterator[Value], shortest: int = NEVER) -> Any:
    """A copy of `thing` with the next of `inputs` for each number or `Long` that `split` took."""
    if isinstance(thing, _FLOATS):
        if thing != thing:
            return thing
        _mark([node := next(inputs)], getattr(thing, "dtype", None))
        return node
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
    if _is_plain_record(thing):
        return new_record(type(thing), substitute(items_of(thing), inputs, shortest))
    if _stays_rolled(thing, shortest):
        return _stand_in(thing, next(inputs))
    if type(thing) in _PLAIN_ARRAYS:
        array = np.asarray(thing)
        if array.dtype == object:
            held = boxed(substitute(array.ravel().tolist(), inputs)).reshape(array.shape)
            is_numeric = all(isinstance(x, (Value, *REAL_TYPES)) for x in held.flat)
            return (held if is_numeric else np.asarray(held))[()]
        if _holds_floats(array) and not has_nan(array.ravel()):
            return _take(inputs, array)[()]
        if _holds_small_integers(array):
            return Integers(array.copy("K"), _take(inputs, array))
    if isinstance(thing, np.ndarray):
        return thing.copy("K")
    return thing.copy() if type(thing) is set or is_labelled(thing) else thing


def shares_objects(things: Any, known: Container[int], met: set[int]) -> bool:
    """Whether an array, list or dict comes twice, or is `known`. Its stand-ins would be apart."""
    if isinstance(things, list | dict | np.ndarray):
        if id(things) in known or id(things) in met:
            return True
        met.add(id(things))
    parts = items_of(things).values() if isinstance(things, list | tuple | dict) else ()
    return any(shares_objects(x, known, met) for x in parts if type(x) is not float)


def is_unchanged(used: Any, fresh: Any) -> bool:
    """Whether two results of `substitute` still agree, after a function has had one of them."""
    if used is fresh:
        return True
    if type(used) is not type(fresh):
        return False
    if type(used) is Rolled:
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
        return is_unchanged(_attributes(used), _attributes(fresh))
    if isinstance(used, dict):
        return list(used) == list(fresh) and is_unchanged([*used.values()], [*fresh.values()])
    if isinstance(used, list | tuple):
        return len(used) == len(fresh) and all(map(is_unchanged, used, fresh))
    return type(used) is set and bool(used == fresh)


def holds_long(thing: Any, shortest: int) -> bool:
    if isinstance(thing, list | tuple | dict) or _is_plain_record(thing):
        items = [x for x in items_of(thing).values() if type(x) is not float]
        return any(holds_long(x, shortest) for x in items)
    return _stays_rolled(thing, shortest)


def has_nan(flat: Floats) -> bool:
    """`argmax` stops at the first nan, and is quicker than `isnan(flat).any()`."""
    return len(flat) > 0 and math.isnan(flat.item(flat.argmax()))


def holds_nan(thing: Any, counts_arrays: bool, shortest: int) -> bool:
    """Whether a list or tuple among the arguments has a nan in it; or, if asked, an array."""
    if _stays_rolled(thing, shortest):  # its stand-in knows about nan
        return False
    inside = partial(holds_nan, counts_arrays=counts_arrays, shortest=shortest)
    if type(thing) in _PLAIN_ARRAYS:
        if thing.dtype == object:
            return inside(thing.ravel().tolist())
        return counts_arrays and thing.dtype.kind == "f" and thing.ndim and has_nan(thing.ravel())
    if isinstance(thing, list | tuple):
        floats = (float, np.floating)
        return any(x != x if isinstance(x, floats) else inside(x) for x in thing)
    if isinstance(thing, dict) or _is_plain_record(thing):
        return any(map(inside, items_of(thing).values()))
    return False


def refuse_if_too_large(thing: Any, shortest: int = NEVER) -> None:
    if _count_numbers(thing, shortest) > MAX_OPERATIONS:
        shape = f"of shape {tuple(thing.shape)} " if hasattr(thing, "shape") else ""
        raise TraceTooLarge(
            f"an argument {shape}takes the trace past its limit of {MAX_OPERATIONS:,} numbers. "
            "Compile the work on one row and use .map, or pass the data in batches."
        )


def _count_numbers(thing: Any, shortest: int) -> int:
    """It stops counting once the limit is passed."""
    if _stays_rolled(thing, shortest):
        return 1
    if isinstance(thing, dict) or _is_plain_record(thing):
        thing = list(items_of(thing).values())
    if not isinstance(thing, list | tuple):
        return math.prod(getattr(thing, "shape", ())) if _is_any_array(thing) else 1
    if len(thing) > MAX_OPERATIONS or all(issubclass(x, REAL_TYPES) for x in set(map(type, thing))):
        return len(thing)
    count = 0
    for item in thing:
        if (count := count + _count_numbers(item, shortest)) > MAX_OPERATIONS:
            break
    return count


def _take(inputs: Iterator[Value], like: Any) -> Any:
    _mark(nodes := list(itertools.islice(inputs, like.size)), like.dtype)
    return in_order(boxed(nodes).reshape(like.shape), order_of(like))


def _is_any_array(thing: object) -> bool:
    return hasattr(thing, "__array__") and not isinstance(thing, np.generic | type)


def _is_known_by_text(thing: object) -> bool:
    """A user's own kind of number may be mutable, or print less than it holds."""
    library = type(thing).__module__.partition(".")[0]
    known = ("builtins", "numpy", "pandas", "fractions", "decimal", "datetime", "pathlib")
    return isinstance(thing, _BY_TEXT) and library in known


def _holds_small_integers(array: Any) -> bool:
    is_integer = array.dtype.kind in "iu" and array.ndim and array.size
    return bool(is_integer and int(array.min()) > -SMALL and int(array.max()) < SMALL)


def _attributes(record: Any) -> dict[str, Any]:
    return items_of(record) | getattr(record, "__dict__", {})


def _is_plain_record(thing: Any) -> bool:
    """A dataclass that is just its fields. One that holds weights, or itself, is an object."""
    return is_record(thing) and _is_plain(thing, ())


def _is_plain(thing: Any, outer: tuple[int, ...]) -> bool:
    if not (is_record(thing) or isinstance(thing, list | tuple | dict)):
        return not holds_values(thing)
    items = items_of(thing)
    if id(thing) in outer or len(outer) > _DEEPEST_RECORD:
        return False
    if is_record(thing) and len(_attributes(thing)) > len(items):
        return False
    return all(_is_plain(item, (*outer, id(thing))) for item in items.values())
