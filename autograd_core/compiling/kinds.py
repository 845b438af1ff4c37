"""Questions about an argument: does it hold floats, a nan, a long array, or too much?"""

from __future__ import annotations

import math
from collections.abc import Container
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..arrays.vectors import is_long, is_wide
from ..calculus.forms import Form, holds_values, is_record, items_of, reader
from ..rule import REAL_TYPES
from ..support.sizes import TraceTooLarge
from ..support.value_array import ValueArray
from ..tape.structure import Floats
from ..tracing.recorder import MAX_OPERATIONS
from ..tracing.vectors.rolling import NEVER
from .integers import SMALL

FLOAT64 = np.dtype(np.float64)
FLOATS = (float, np.float32)
PLAIN_ARRAYS = (np.ndarray, np.memmap, ValueArray)
_DEEPEST_RECORD = 8


@dataclass(frozen=True)
class Variables:
    """A differentiated argument that would otherwise be taken for a constant."""

    form: Form
    numbers: Floats

    def __deepcopy__(self, memo: object) -> Any:
        """A copy is for calling the function on floats."""
        return reader(self.form)(self.numbers)


def stays_rolled(thing: Any, shortest: int) -> bool:
    if type(thing) not in PLAIN_ARRAYS or thing.size < shortest:
        return False
    if 0 in thing.strides and thing.size > MAX_OPERATIONS:  # it would have to be written out
        return False
    is_readable = holds_floats(thing) or np.can_cast(thing.dtype, np.int64)
    return is_readable and (is_long(thing.shape, shortest) or is_wide(thing.shape, shortest))


def is_by_columns(array: Any) -> bool:
    """As a frame's `to_numpy()` is. Its transpose is then read, and nothing is copied."""
    return bool(array.ndim > 1 and abs(array.strides[0]) < abs(array.strides[-1]))


def holds_floats(array: Any) -> bool:
    """Those of another size round in ways of their own, and are constants."""
    return array.dtype.kind == "f" and array.itemsize in (4, 8)


def shares_objects(things: Any, known: Container[int], met: set[int]) -> bool:
    """Whether an array, list or dict comes twice, or is `known`. Its stand-ins would be apart."""
    if isinstance(things, list | dict | np.ndarray):
        if id(things) in known or id(things) in met:
            return True
        met.add(id(things))
    parts = items_of(things).values() if isinstance(things, list | tuple | dict) else ()
    return any(shares_objects(x, known, met) for x in parts if type(x) is not float)


def holds_long(thing: Any, shortest: int) -> bool:
    if isinstance(thing, list | tuple | dict) or is_plain_record(thing):
        items = [x for x in items_of(thing).values() if type(x) is not float]
        return any(holds_long(x, shortest) for x in items)
    return stays_rolled(thing, shortest)


def has_nan(flat: Floats) -> bool:
    """`argmax` stops at the first nan, and is quicker than `isnan(flat).any()`."""
    return len(flat) > 0 and math.isnan(flat.item(flat.argmax()))


def holds_nan(thing: Any, counts_arrays: bool, shortest: int) -> bool:
    """Whether a list or tuple among the arguments has a nan in it; or, if asked, an array."""
    if stays_rolled(thing, shortest):  # its stand-in knows about nan
        return False
    inside = partial(holds_nan, counts_arrays=counts_arrays, shortest=shortest)
    if type(thing) in PLAIN_ARRAYS:
        if thing.dtype == object:
            return inside(thing.ravel().tolist())
        return counts_arrays and thing.dtype.kind == "f" and thing.ndim and has_nan(thing.ravel())
    if isinstance(thing, list | tuple):
        floats = (float, np.floating)
        return any(x != x if isinstance(x, floats) else inside(x) for x in thing)
    if isinstance(thing, dict) or is_plain_record(thing):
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
    if stays_rolled(thing, shortest):
        return 1
    if isinstance(thing, dict) or is_plain_record(thing):
        thing = list(items_of(thing).values())
    if not isinstance(thing, list | tuple):
        return math.prod(getattr(thing, "shape", ())) if is_any_array(thing) else 1
    if len(thing) > MAX_OPERATIONS or all(issubclass(x, REAL_TYPES) for x in set(map(type, thing))):
        return len(thing)
    count = 0
    for item in thing:
        if (count := count + _count_numbers(item, shortest)) > MAX_OPERATIONS:
            break
    return count


def is_any_array(thing: object) -> bool:
    return hasattr(thing, "__array__") and not isinstance(thing, np.generic | type)


def holds_small_integers(array: Any) -> bool:
    is_integer = array.dtype.kind in "iu" and array.ndim and array.size
    return bool(is_integer and int(array.min()) > -SMALL and int(array.max()) < SMALL)


def attributes_of(record: Any) -> dict[str, Any]:
    return items_of(record) | getattr(record, "__dict__", {})


def is_plain_record(thing: Any) -> bool:
    """A dataclass that is just its fields. One that holds weights, or itself, is an object."""
    return is_record(thing) and _is_plain(thing, ())


def _is_plain(thing: Any, outer: tuple[int, ...]) -> bool:
    if not (is_record(thing) or isinstance(thing, list | tuple | dict)):
        return not holds_values(thing)
    items = items_of(thing)
    if id(thing) in outer or len(outer) > _DEEPEST_RECORD:
        return False
    if is_record(thing) and len(attributes_of(thing)) > len(items):
        return False
    return all(_is_plain(item, (*outer, id(thing))) for item in items.values())
