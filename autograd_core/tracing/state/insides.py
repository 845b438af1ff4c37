"""Looking inside a library's object, without running any of its code."""

from __future__ import annotations

import functools
import gc
import weakref
from types import MemberDescriptorType, MethodType
from typing import Any

import numpy as np


def held_by_wrapper(thing: Any) -> list[Any] | None:
    """What a library's object holds, if nobody edits such an object; else None."""
    kind: Any = type(thing)
    if isinstance(thing, functools.partial):
        return [thing.func, *thing.args, thing.keywords]
    if kind.__name__.endswith("cython_function_or_method") or kind.__name__.startswith("fused_"):
        return []  # it holds its whole module
    if isinstance(thing, weakref.ref):
        return [thing()]
    if kind.__dictoffset__ and not isinstance(thing, MethodType):
        if (inner := vars(thing).get("__wrapped__")) is not None:
            return [inner]  # the rest is its own cache
    is_frozen = getattr(getattr(kind, "__dataclass_params__", None), "frozen", False)
    if is_frozen:
        return [getattr(thing, name) for name in kind.__dataclass_fields__]
    if kind is np.ufunc or not (kind.__dictoffset__ or slots_of(kind)):
        return held_in_fields(thing)  # a method, a property, a view
    return None


def held_in_fields(thing: Any) -> list[Any]:
    """The collector knows what even an object written in C holds, and runs no code to say so."""
    kind = type(thing)
    own = {id(kind), id(vars(thing)) if kind.__dictoffset__ else 0}
    return [x for x in gc.get_referents(thing) if id(x) not in own]


@functools.lru_cache(maxsize=256)
def slots_of(kind: Any) -> tuple[str, ...]:
    fields = [vars(base).items() for base in kind.__mro__ if "__slots__" in vars(base)]
    return tuple(name for items in fields for name, x in items if type(x) is MemberDescriptorType)
