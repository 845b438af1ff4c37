"""Checks a gradient function that the user wrote by hand. Our own slopes are not used."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from ...rule import as_real
from ...support.elementwise import is_array
from ...support.nonfinite import one_warning
from ...value import Value, numbers_of
from ..forms import Array, Container, Form, Wrapped, boxed, is_record, items_of, names_of, reader
from ..forms.structures import flatten_variables
from .comparison import GradientCheck, InputCheck, compare
from .differences import ROUNDING, Curve

_MOST_ROUNDING = 1e-10  # of the function's size. Larger steps in it are its shape.


def check_handwritten(
    f: Callable[[Any], Any], x: Any, gradient: Callable[[Any], Any]
) -> GradientCheck:
    for role, function in {"f": f, "gradient": gradient}.items():
        if not callable(function):
            raise TypeError(
                f"check_grad's {role} must be a function of x, got {reprlib.repr(function)}. "
                "Pass the function itself, without calling it."
            )
    leaves, form = flatten_variables(x)
    point, f_at = np.array(numbers_of(leaves), float), _on_numbers(f, form)
    value = _one_number(f_at(point), "f's result")
    slopes = _slopes(_on_numbers(gradient, form)(point), form, "x")
    names = list(names_of(form, "x"))
    if not names:
        return GradientCheck((), "x holds no numbers")
    if blanks := [name for name, slope in zip(names, slopes, strict=True) if slope is None]:
        return GradientCheck((), f"not answered yet: no slope is given for {', '.join(blanks)}")
    if not math.isfinite(value):
        return GradientCheck((), f"f is {value} at x, so it has no slope. Try another point.")
    if abs(_one_number(f_at(point), "f's result") - value) > _MOST_ROUNDING * abs(value):
        return GradientCheck((), "f gives another number each time. It must not be random.")

    def check_input(index: int, slope: Any) -> InputCheck:
        @cache
        def value_at(number: float) -> float:
            moved = point.copy()
            moved[index] = number
            try:
                with np.errstate(all="ignore"):
                    result = f_at(moved)
            except (ArithmeticError, ValueError):  # how `math` says that this is outside its domain
                return math.nan
            return math.nan if isinstance(result, complex) else _one_number(result, "f's result")

        # With no graph to tell how f rounds, measure it.
        curve = Curve(value_at, point.item(index), value)
        noise = ROUNDING * abs(value) + curve.roughness(_MOST_ROUNDING * max(1.0, abs(value)))
        check = compare(names[index], slope, 0.0, curve, lambda _: noise)
        return replace(check, source="your gradient")

    checks = tuple(check_input(*pair) for pair in enumerate(slopes))
    if any(isinstance(leaf, Value) for leaf in leaves) and not any(c.numeric for c in checks):
        return GradientCheck(
            checks,
            "f does not change with its argument. With gradient=, f gets the numbers of x, and "
            "the Values themselves are not moved: compute f from its argument.",
        )
    return GradientCheck(checks)


def _on_numbers(function: Callable[[Any], Any], form: Form) -> Callable[[Any], Any]:
    """`function` of a flat array. It gets floats, or `Value`s if it uses their methods."""
    rebuild = reader(form)

    def call(numbers: Any) -> Any:
        try:
            return function(rebuild(numbers))
        except AttributeError as error:
            if not hasattr(Value, error.name or ""):
                raise
        with one_warning(silent=True):  # a nudge may leave the function's domain
            return function(rebuild(boxed(list(map(Value, numbers.tolist())))))

    return call


def _one_number(thing: Any, role: str) -> float:
    if is_array(thing) and np.size(thing) == 1:
        thing = np.asarray(thing, dtype=object).item()
    return as_real(thing.data if isinstance(thing, Value) else thing, role)


def _slopes(given: Any, form: Form, name: str) -> list[float | None]:
    """The numbers of `given`, in the order of `form`'s. A blank is None."""
    if given is None or given is ...:
        return [None for _ in names_of(form, name)]
    if isinstance(form, Wrapped):
        return _slopes(np.ma.filled(given, 0.0), form.parts[0], name)
    if isinstance(form, Container):
        has_parts = isinstance(given, Mapping) or is_record(given) or is_array(given)
        items = items_of(given) if has_parts else {}
        if items.keys() != set(form.keys):
            raise ValueError(
                f"gradient must return one entry for each of {name}'s, {list(form.keys)}, got "
                f"{reprlib.repr(given)}"
            )
        pairs = zip(form.keys, form.parts, strict=True)
        return [x for key, part in pairs for x in _slopes(items[key], part, f"{name}[{key!r}]")]
    if not isinstance(form, Array):
        return []
    array = np.asarray(given, dtype=object)
    if array.shape != form.shape:
        raise ValueError(
            f"gradient must return a slope for each number of {name}, which is "
            f"{_described(form.shape)}, but it returned {_described(array.shape)}: "
            f"{reprlib.repr(given)}"
        )
    return [
        None if slope is None or slope is ... else _one_number(slope, f"the slope for {path}")
        for path, slope in zip(names_of(form, name), array.flat, strict=True)
    ]


def _described(shape: tuple[int, ...]) -> str:
    return f"an array of shape {shape}" if shape else "one number"
