"""Sends each NumPy call on a long array to its handler. A call that has none unrolls the array."""

from __future__ import annotations

from collections.abc import Callable
from itertools import islice
from typing import Any, TypeVar

import numpy as np

from ...support.callers import is_called_by
from ...support.sizes import TraceTooLarge
from ...support.vectors import LISTENERS, StandIn
from ...tracing.vectors.rolling import current_rolling
from ...value import Value
from . import plain_floats
from .single import is_long, memory

Handler = TypeVar("Handler", bound=Callable[..., Any])
_HANDLERS: dict[Any, Callable[..., Any]] = {}
# These start rolling, given a traced number and a long plain array. The others only go on with it.
_STARTERS: set[Any] = set()
_OF_INTEREST = (np.ndarray, Value, StandIn)
_MOST_PIECES = 1000  # a longer list is one of numbers, and is not searched for arrays


def rolls(*functions: Any, starts: bool = False) -> Callable[[Handler], Handler]:
    """Answer these functions. Any error leaves the call to unrolled code, which words it."""

    def register(handler: Handler) -> Handler:
        _HANDLERS.update(dict.fromkeys(functions, handler))
        _STARTERS.update(functions if starts else ())
        return handler

    return register


def answer(function: Any, arguments: Any, options: dict[str, Any], name: str = "") -> Any:
    """`function(*arguments, **options)` rolled. With no stand-in, it may be `NotImplemented`."""
    given = _operands((*arguments, *options.values()))
    stand_ins: list[Any] = [x for x in given if isinstance(x, StandIn)]
    if plain_floats.is_on.get() and not current_rolling():
        return plain_floats.answer_on_floats(function, arguments, given)
    for stand_in in stand_ins:
        stand_in._require_its_trace()
    if not stand_ins and not (function in _STARTERS and _should_start(given)):
        return NotImplemented
    if handler := _HANDLERS.get(function):
        kept = memory()
        was_busy, kept.is_busy = kept.is_busy, True
        try:
            with np.errstate(all="ignore"):  # a vector's own number has no meaning
                return handler(*arguments, **options)
        except TraceTooLarge:
            raise
        except Exception:
            if was_busy:  # the outer call is the one that the user wrote
                raise
        finally:
            kept.is_busy = was_busy
    if stand_ins:
        min(stand_ins, key=lambda x: x._length)._unroll(name or _name_of(function, arguments))
    return NotImplemented


def _operands(things: Any) -> list[Any]:
    """The arrays and traced numbers among `things` and in their lists, as far as they matter."""
    if all(issubclass(kind, Value | float) for kind in set(map(type, things))):
        # One says as much as all, and a neuron has an input for each weight.
        return list(islice((x for x in things if isinstance(x, Value)), 1))
    found = []
    for thing in things:
        if isinstance(thing, _OF_INTEREST):
            found.append(thing)
        elif type(thing) in (list, tuple) and len(thing) <= _MOST_PIECES:
            found += _operands(thing)
    return found


def _should_start(given: list[Any]) -> bool:
    if not (rolling := current_rolling()):
        return False
    arrays = [x for x in given if isinstance(x, np.ndarray)]
    shortest = rolling.shortest
    if not [x for x in arrays if x.size >= shortest and is_long(x.shape, shortest)]:
        return False
    if memory().is_busy or is_called_by("pandas"):  # whose columns cannot hold a stand-in
        return False
    is_traced = any(x.dtype == object or "_traced" in getattr(x, "__dict__", ()) for x in arrays)
    return is_traced or any(isinstance(x, Value) for x in given)


def _name_of(function: Any, arguments: Any) -> str:
    if function is np.ufunc:
        ufunc, method = arguments[:2]
        prefix = "np." if hasattr(np, ufunc.__name__) else ""
        return f"{prefix}{ufunc.__name__}.{method}".removesuffix(".__call__")
    module = getattr(function, "__module__", None) or ""
    prefix = module.replace("numpy", "np") + "." if module.startswith("numpy") else ""
    return prefix + getattr(function, "__name__", str(function))


LISTENERS.append(answer)
