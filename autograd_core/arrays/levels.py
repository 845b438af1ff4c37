"""Results such as `np.sign(x)` and `x // 1`, which people look up in dicts."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from ..rule import flat
from ..support.callers import is_library
from ..support.observer import is_nested
from ..value import Value


def _keeping_level(name: str) -> Callable[..., Any]:
    def method(self: Value, *others: Any) -> Any:
        result = getattr(Value, name)(self, *others)
        is_flat = all(type(x) is Level or not isinstance(x, Value) for x in others)
        return as_level(result, is_flat) if is_flat else result

    return method


class Level(Value):
    """A node with no slope, inside `grad`. To the user's code it hashes by value, as a float does.

    Any other `Value` hashes by identity, so `{1: a, -1: b}.get(np.sign(x))` would find nothing.
    """

    __slots__ = ()

    def __hash__(self) -> int:
        is_ours = is_library(sys._getframe(1), ("autograd_core", "nn"))
        return object.__hash__(self) if is_ours else hash(self._number)


for _name in ("add", "radd", "sub", "rsub", "mul", "rmul", "truediv", "mod", "neg", "abs"):
    setattr(Level, f"__{_name}__", _keeping_level(f"__{_name}__"))


def as_level(node: Any, is_flat: bool = False) -> Any:
    """`node`, as a `Level` if its rule is a staircase, or if it is known to be flat."""
    if type(node) is Value and is_nested.get() and (is_flat or _is_staircase(node._rule)):
        node.__class__ = Level
    return node


def with_levels(function: Callable[..., Any]) -> Callable[..., Any]:
    return (lambda *xs: as_level(function(*xs))) if _is_staircase(function) else function


def _is_staircase(rule: Any) -> bool:
    return getattr(rule, "partials", ())[:1] == (flat,) and rule.name not in _CHOICES


_CHOICES = ("where", "stop_gradient")
