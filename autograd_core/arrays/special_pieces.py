"""What the special functions are built from.

Each is written once, with rows of the table and no `if`. So the same lines give its value on
floats, in machine code and in JavaScript.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

from .. import ops
from ..rule import Partial, Primitive, define


def row(name: str, form: Callable[..., Any], *partials: Partial, **forms: Any) -> Primitive:
    """A row of the table whose value is `form` on every kind of number."""
    return define(name, form, *partials, form=form, **forms)


def either(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """`then()` where `condition` is 1, else `otherwise()`. A float works out only one of them."""
    if isinstance(condition, float):
        return then() if condition else otherwise()
    return choose(condition, then, otherwise)


@singledispatch
def choose(condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Both sides are worked out, except in machine code, which skips one that no lane takes."""
    return ops.select(condition, then(), otherwise())


def polynomial(coefficients: Sequence[float], x: Any) -> Any:
    """c₀ + c₁x + c₂x² + …"""
    return (horner if isinstance(x, float) else polynomial_at)(x, coefficients)


def horner(x: Any, coefficients: Sequence[float]) -> Any:
    result: Any = coefficients[-1]
    for coefficient in coefficients[-2::-1]:
        result = result * x + coefficient
    return result


# Machine code that need not round as floats do has a quicker scheme.
polynomial_at = singledispatch(horner)
