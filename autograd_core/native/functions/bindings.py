"""The global and closure names that a function mentions, so that rebinding one is noticed."""

from __future__ import annotations

import contextlib
import dis
import functools
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType

Binding = tuple[Callable[[], object], object]  # how to look a name up, and what it was


def bindings_of(function: object) -> list[Binding]:
    found: list[Binding] = []
    for inner in _python_functions(function, set()):
        names = set(_global_names(inner.__code__)) & inner.__globals__.keys()
        lookups = [functools.partial(inner.__globals__.get, name) for name in names]
        lookups += [functools.partial(getattr, c, "cell_contents") for c in inner.__closure__ or ()]
        for lookup in lookups:
            with contextlib.suppress(ValueError):  # a closure name that is not bound yet
                found.append((lookup, lookup()))
    return found


def _python_functions(function: object, seen: set[int]) -> Iterator[FunctionType]:
    """The function itself, seen through decorators, partials, methods and callable objects."""
    if function is None or id(function) in seen:
        return
    seen.add(id(function))
    if isinstance(function, FunctionType):
        yield function
    inside = [getattr(function, "__wrapped__", None)]
    if isinstance(function, MethodType):
        inside.append(function.__func__)
    elif isinstance(function, functools.partial):
        inside.append(function.func)
    elif not isinstance(function, FunctionType) and inside[0] is None:
        inside += [getattr(type(function), name, None) for name in ("__call__", "forward")]
    for inner in inside:
        yield from _python_functions(inner, seen)


@functools.lru_cache(maxsize=256)
def _global_names(code: CodeType) -> tuple[str, ...]:
    names = [x.argval for x in dis.get_instructions(code) if x.opname == "LOAD_GLOBAL"]
    for constant in code.co_consts:
        if isinstance(constant, CodeType):  # a lambda or a comprehension
            names += _global_names(constant)
    return tuple(names)
