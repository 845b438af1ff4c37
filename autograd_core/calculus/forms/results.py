"""Takes apart what a compiled function returns or stores, keeping the type of each piece."""

from __future__ import annotations

from collections.abc import Container as Collection
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ...arrays.vectors import Rolled
from ...arrays.vectors.lifting import kind_of
from ...arrays.vectors.single import EXACT, exact
from ...rule import REAL_TYPES
from ...support.elementwise import is_array
from ...support.labels import is_labelled
from ...tracing.state.places import ATOMS
from ...value import Value
from . import (
    Array,
    Constant,
    Container,
    Form,
    flatten_long,
    flatten_wrapped,
    gather,
    is_record,
    items_of,
)

_ROLE = "a compiled function's result"


def flatten_result(thing: Any) -> tuple[list[Any], Form]:
    """A rectangular list counts as an array."""
    if isinstance(thing, Mapping | tuple | list) or is_record(thing):
        leaves, form = gather(thing, flatten_result)
        return leaves, form.stacked() if isinstance(thing, list) else form
    return _flatten_numbers(thing)


def flatten_stored(thing: Any, old: Collection[int]) -> tuple[list[Any], Form]:
    """Every container keeps its type. What was there before the call, by its id, stays itself."""
    if id(thing) in old and type(thing) is not tuple:
        return [], Same(thing)
    is_whole = is_record(thing) and len(getattr(thing, "__dict__", ())) <= len(items_of(thing))
    if type(thing) in (dict, list) or isinstance(thing, tuple) or is_whole:
        return gather(thing, lambda item: flatten_stored(item, old))
    return _flatten_numbers(thing)


class Same(Constant):
    """An object that is not to be copied."""

    def fresh(self) -> Any:
        return self.thing


def _flatten_numbers(thing: Any) -> tuple[list[Any], Form]:
    if not _is_numeric(thing):
        return [], Constant(thing.copy() if type(thing) is np.ndarray else thing)
    kind = _kind_of(thing)
    if is_labelled(thing) or (isinstance(thing, np.ma.MaskedArray | np.matrix) and thing.ndim):
        leaves, wrapped = flatten_wrapped(thing, _ROLE)
        block: Any = wrapped.parts[0]
        return leaves, replace(wrapped, parts=(Array(block.shape, kind),))
    leaves, block = flatten_long(thing, _ROLE)
    if isinstance(thing, Rolled) and kind in (np.int64, np.uint64):
        exact(leaves[0])
    return leaves, Array(block.shape, kind)


def _is_numeric(thing: Any) -> bool:
    """Whether it holds only numbers, and floats hold those exactly."""
    if isinstance(thing, Value | Rolled | float):
        return True
    if isinstance(thing, np.timedelta64) or not (is_array(thing) or isinstance(thing, REAL_TYPES)):
        return False
    if not is_array(thing):
        return not isinstance(thing, int | np.integer) or abs(int(thing)) < EXACT
    kind = getattr(thing, "dtype", np.asarray(thing).dtype if is_labelled(thing) else None)
    if getattr(kind, "kind", "O") in "iu" and not hasattr(thing, "_traced"):
        return not thing.size or max(int(np.max(thing)), -int(np.min(thing))) < EXACT
    if getattr(kind, "kind", "O") == "O" and not np.ma.isMaskedArray(thing):
        return all(map(_is_numeric, np.asarray(thing, dtype=object).flat))
    return getattr(kind, "kind", "O") in "biufO"


def _kind_of(thing: Any) -> type[Any]:
    if isinstance(thing, Value):
        return getattr(thing, "_plain_type", float)
    if isinstance(thing, int):
        return bool if isinstance(thing, bool) else int
    dtype = kind_of(thing) if isinstance(thing, np.ndarray) else getattr(thing, "dtype", None)
    return dtype.type if isinstance(dtype, np.dtype) and dtype.kind in "biu" else float


def strangers_in(form: Form) -> list[Any]:
    """The objects that compiled code could not make again, as each plain call may."""
    if isinstance(form, Container):
        return [x for part in form.parts for x in strangers_in(part)]
    if type(form) is not Constant:
        return []
    is_array = type(form.thing) is np.ndarray and not form.thing.dtype.hasobject
    is_plain = type(form.thing) in ATOMS or isinstance(form.thing, str | np.generic)
    return [] if is_array or is_plain else [form.thing]
