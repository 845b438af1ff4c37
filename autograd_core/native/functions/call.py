"""One call of a compiled function, and the graph that it builds on `Value`s."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...calculus.derivatives import Derivative, Differentiation
from ...calculus.forms import (
    Array,
    Container,
    Form,
    Wrapped,
    flatten_result,
    reader,
)
from ...calculus.graphs import as_value
from ...calculus.structures import flatten_variables, refuse_shadowed_names
from ...functions import dot
from ...support.observer import report_escape
from ...tracing.tape import Floats
from ...tracing.trace import Traceable
from ...value import Value
from .arguments import (
    GivenValues,
    Variables,
    has_nan,
    holds_nan,
    is_unchanged,
    refuse_if_too_large,
    substitute,
)
from .layout import lay_out
from .path import ResultLayout


def with_float_variables(function: object, arguments: tuple[Any, ...]) -> tuple[Any, ...] | None:
    """A differentiated argument is an input even if it holds integers."""
    refuse_if_too_large(arguments)
    if not isinstance(function, Derivative):
        return None
    plain = list(arguments)
    for position in function.positions(len(arguments)):
        if type(x := arguments[position]) is np.ndarray and x.dtype == float and x.ndim:
            if has_nan(x.ravel()):  # as below, but quickly: a sampler may come here often
                plain[position] = Variables(Array(x.shape), x.ravel())
                continue
        numbers, form = flatten_variables(arguments[position])
        if any(isinstance(x, Value) for x in numbers):
            raise GivenValues
        refuse_shadowed_names(function.__wrapped__, arguments[position])
        flat = np.array(numbers, dtype=np.float64)
        is_special = has_nan(flat) or _has_wrapped_part(form)
        plain[position] = Variables(form, flat) if is_special else reader(form)(flat)
    return tuple(plain)


def _has_wrapped_part(form: Form) -> bool:
    return isinstance(form, Wrapped) or (
        isinstance(form, Container) and any(map(_has_wrapped_part, form.parts))
    )


@dataclass(frozen=True)
class Call:
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    keywords: dict[str, Any]
    inputs: list[Any] = field(default_factory=list)

    def numbers(self, start: int = 0) -> Floats:
        refuse_if_too_large(self.inputs)
        return np.concatenate([np.empty(0), *map(np.ravel, self.inputs[start:])], dtype=np.float64)

    def differentiation(self, inputs: list[Value]) -> Differentiation:
        plain = with_float_variables(self.function, self.arguments) or self.arguments
        arguments, keywords = copies = substitute((plain, self.keywords), iter(inputs))
        if isinstance(self.function, Derivative):
            built = self.function.build(arguments, keywords)
        else:
            values, form = flatten_result(self.function(*arguments, **keywords))
            built = Differentiation(list(map(as_value, values)), [], [], form, 0)
        if not is_unchanged(copies, substitute((plain, self.keywords), iter(inputs))):
            report_escape("writes to an argument, in the call")
        return built

    def _holds_nan(self) -> bool:
        """`median`, `isna` and their kin overlook a nan among objects."""
        plain = with_float_variables(self.function, self.arguments)
        named = dict(enumerate(plain or self.arguments)), self.keywords
        if plain is None and self.inputs:  # beside a traced number, a bare nan is overlooked too
            return holds_nan([self.arguments, *self.keywords.values()], counts_arrays=True)
        # A derivative gets an array of data with a nan as floats, just as it does without `jit`.
        return holds_nan(named, counts_arrays=plain is None)

    def _guard_against_nan(self, inputs: list[Value]) -> None:
        """The shortcut takes a lone vector without showing it to `split`."""
        if len(self.arguments) == 1 and not isinstance(self.function, Derivative):
            (x,) = self.arguments
            if type(x) is np.ndarray and x.ndim == 1 and x.dtype == float and not self.keywords:
                bool(dot(inputs, inputs) >= 0.0)  # only a nan makes this sum nan

    def traceable(self) -> Traceable:
        def run(inputs: list[Value]) -> tuple[list[Value], ResultLayout | None]:
            if self._holds_nan():
                report_escape("is given an argument that is or holds nan, in the call")
                return [], None
            self._guard_against_nan(inputs)
            return lay_out(self.differentiation(inputs))

        return run
