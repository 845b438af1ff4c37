"""Sends each NumPy call on a long array to its handler. A call that has none unrolls the array."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from itertools import islice
from operator import attrgetter
from typing import Any, TypeVar

import numpy as np

from ...support.callers import is_called_by
from ...support.sizes import TraceTooLarge
from ...support.vectors import LISTENERS, StandIn
from ...tracing.vectors.rolling import current_rolling
from ...value import Value
from . import plain_floats
from .single import FEW, is_long, memory

Handler = TypeVar("Handler", bound=Callable[..., Any])
HANDLERS: dict[Any, Callable[..., Any]] = {}
# These start rolling, given a traced number and a long plain array. The others only go on with it.
_STARTERS: set[Any] = set()
_FIRST: dict[Any, list[Callable[..., Any]]] = {}
_FIRST_STARTERS: set[Any] = set()
WRITTEN_IN_NUMPY: dict[Any, Any] = {}  # our own versions that take stand-ins as they are
_OF_INTEREST = (np.ndarray, Value, StandIn)
_MOST_PIECES = 1000  # a longer list is one of numbers, and is not searched for arrays


def rolls(*functions: Any, starts: bool = False) -> Callable[[Handler], Handler]:
    """Answer these functions. Any error leaves the call to unrolled code, which words it."""

    def register(handler: Handler) -> Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        _STARTERS.update(functions if starts else ())
        return handler

    return register


def rolls_first(function: Any, starts: bool = False) -> Callable[[Handler], Handler]:
    """For a handler that takes only some calls, such as those on wide arrays."""

    def register(handler: Handler) -> Handler:
        _FIRST.setdefault(function, []).append(handler)
        _FIRST_STARTERS.update([function] * starts)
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
    if stand_ins and function in WRITTEN_IN_NUMPY:
        return WRITTEN_IN_NUMPY[function](*arguments, **options)
    handlers: list[Callable[..., Any]] = []
    if stand_ins or (function in _FIRST_STARTERS and _may_grow(given)):
        handlers += _FIRST.get(function, ())
    if function in HANDLERS and (stand_ins or (function in _STARTERS and _should_start(given))):
        has_slabs = any(x._is_slab for x in stand_ins)
        handlers.append(
            partial(_on_narrowed, HANDLERS[function]) if has_slabs else HANDLERS[function]
        )
    for handler in handlers:
        kept = memory()
        was_busy, kept.is_busy = kept.is_busy, True
        try:
            with np.errstate(all="ignore"):  # a vector's own number has no meaning
                return handler(*arguments, **options)
        except TraceTooLarge:
            raise
        except Exception:
            # The outer call is the one that the user wrote.
            if was_busy and handler is handlers[-1]:
                raise
        finally:
            kept.is_busy = was_busy
    if stand_ins:
        call, shortest = (
            name or _name_of(function, arguments),
            min(stand_ins, key=attrgetter("_length")),
        )
        if not (
            shortest._rolling.rolled_loops and getattr(function, "__module__", "") == "numpy.linalg"
        ):
            shortest._unroll(call)
        plain = [x._spelled_out(call) if hasattr(x, "_spelled_out") else x for x in arguments]
        return function(*plain, **options)
    return NotImplemented


def _on_narrowed(handler: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    def narrowed(thing: Any) -> Any:
        if type(thing) in (list, tuple):
            return type(thing)(map(narrowed, thing))
        return thing._narrowed() if getattr(type(thing), "_is_slab", False) else thing

    return handler(*narrowed(arguments), **{name: narrowed(x) for name, x in options.items()})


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
    arrays, shortest = [x for x in given if isinstance(x, np.ndarray)], rolling.shortest
    return any(x.size >= shortest and is_long(x.shape, shortest) for x in arrays) and _is_traced(
        given
    )


def _may_grow(given: list[Any]) -> bool:
    """Whether short arrays may make a wide one between them, or be looked up in a loop."""
    if not (rolling := current_rolling()):
        return False
    sizes = [x.size for x in given if isinstance(x, np.ndarray)]
    is_look_up = bool(rolling.open_turns) and len(sizes) < len(given)
    return (is_look_up or math.prod(sizes) > FEW) and _is_traced(given)


def _is_traced(given: list[Any]) -> bool:
    if memory().is_busy or is_called_by("pandas"):  # whose columns cannot hold a stand-in
        return False
    return any(
        isinstance(x, Value) or x.dtype == object or "_traced" in getattr(x, "__dict__", ())
        for x in given
    )


def _name_of(function: Any, arguments: Any) -> str:
    if function is np.ufunc:
        ufunc, method = arguments[:2]
        prefix = "np." if hasattr(np, ufunc.__name__) else ""
        return f"{prefix}{ufunc.__name__}.{method}".removesuffix(".__call__")
    module = getattr(function, "__module__", None) or ""
    prefix = module.replace("numpy", "np") + "." if module.startswith("numpy") else ""
    return prefix + getattr(function, "__name__", str(function))


LISTENERS.append(answer)
