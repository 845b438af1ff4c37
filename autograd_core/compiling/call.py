"""`Call` holds the arguments of one call, and runs the function on stand-ins for them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

import numpy as np

from ..calculus.derivatives import Derivative, Differentiation
from ..calculus.forms import NUMBER, Array, Container, Form, Wrapped, gather, reader
from ..calculus.forms.results import flatten_result, strangers_in
from ..calculus.forms.structures import flatten_variables, refuse_shadowed_names
from ..calculus.graphs import as_value
from ..functions import dot
from ..native.vectors.path import Long
from ..support.observer import report_escape
from ..tape.structure import Floats
from ..tracing.vectors.rolling import NEVER, current_rolling
from ..value import Value
from .integers import holds_integers, with_labels
from .kinds import Variables, has_nan, holds_long, holds_nan, refuse_if_too_large
from .signature import GivenValues
from .stand_ins import is_unchanged, substitute


def with_float_variables(
    function: object, arguments: tuple[Any, ...], shortest: int = NEVER, trains: bool = False
) -> tuple[Any, ...] | None:
    """A differentiated argument is an input even if it holds integers. So is any, in a step."""
    refuse_if_too_large(arguments, shortest)
    if not isinstance(function, Derivative):
        return with_labels(arguments) if trains and holds_integers(arguments) else None
    plain = list(arguments)
    for position in function.positions(len(arguments)):
        plain[position] = _as_variables(function, arguments[position], shortest)
    return tuple(plain)


def _as_variables(function: Derivative, x: Any, shortest: int) -> Any:
    if holds_long(x, shortest):
        if isinstance(x, np.ndarray):
            return np.asarray(x, np.float64)
        parts, form = gather(x, lambda item: ([_as_part(function, item, shortest)], NUMBER))
        return form.holding(parts)
    if type(x) is np.ndarray and x.dtype == float and x.ndim:
        if has_nan(x.ravel()):  # as below, but quickly: a sampler may come here often
            return Variables(Array(x.shape), x.ravel())
    numbers, whole = flatten_variables(x)
    if any(isinstance(number, Value) for number in numbers):
        raise GivenValues
    refuse_shadowed_names(function.__wrapped__, x)
    flat = np.array(numbers, dtype=np.float64)
    if isinstance(x, np.float64) and x == x:
        return x
    if isinstance(x, list | tuple) and not has_nan(flat) and {*map(type, x)} <= {float, int}:
        if len(x) < shortest:
            return flat.tolist()  # Python's floats, which compare and round in their own way
    is_special = has_nan(flat) or _has_wrapped_part(whole)
    return Variables(whole, flat) if is_special else reader(whole)(flat)


def _as_part(function: Derivative, item: Any, shortest: int) -> Any:
    is_setting = item is None or isinstance(item, str | bool) or callable(item)
    return item if is_setting else _as_variables(function, item, shortest)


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
    shortest: int = NEVER  # an array of this many rows stays rolled
    trains: bool = False

    def numbers(self, start: int = 0) -> Floats:
        """The inputs that are traced one by one."""
        refuse_if_too_large(short := [x for x in self.inputs[start:] if type(x) is not Long])
        return np.concatenate([np.empty(0), *map(np.ravel, short)], dtype=np.float64)

    def _with_sources(self, numbers: list[Value]) -> list[Value]:
        """A node for each input in turn, where a long array is one."""
        if not (rolling := current_rolling()):
            return numbers
        nodes: list[Value] = []
        rest = iter(numbers)
        for x in self.inputs:
            nodes += [rolling.source(x.flat)] if type(x) is Long else islice(rest, np.size(x))
        return nodes

    def differentiation(self, inputs: list[Value]) -> Differentiation:
        plain = with_float_variables(self.function, self.arguments, self.shortest, self.trains)
        self._guard_against_nan(inputs)
        given, nodes = (plain or self.arguments, self.keywords), self._with_sources(inputs)
        arguments, keywords = copies = substitute(given, iter(nodes), self.shortest)
        if isinstance(self.function, Derivative):
            built = self.function.build(arguments, keywords)
        else:
            values, form = flatten_result(self.function(*arguments, **keywords))
            built = Differentiation(list(map(as_value, values)), [], [], form, 0)
            for stranger in strangers_in(form):
                report_escape(f"returns a {type(stranger).__name__}, in the call", spoils=True)
        if not is_unchanged(copies, substitute(given, iter(nodes), self.shortest)):
            report_escape("writes to an argument, in the call", spoils=True)
        return built

    def holds_nan(self) -> bool:
        """`median`, `isna` and their kin overlook a nan among objects."""
        plain = with_float_variables(self.function, self.arguments, self.shortest)
        named = dict(enumerate(plain or self.arguments)), self.keywords
        if plain is None and self.inputs:  # beside a traced number, a bare nan is overlooked too
            return holds_nan([self.arguments, *self.keywords.values()], True, self.shortest)
        # A derivative gets an array of data with a nan as floats, just as it does without `jit`.
        return holds_nan(named, plain is None, self.shortest)

    def _guard_against_nan(self, inputs: list[Value]) -> None:
        """The shortcut takes a lone vector without showing it to `split`."""
        if inputs and len(self.arguments) == 1 and not isinstance(self.function, Derivative):
            (x,) = self.arguments
            if type(x) is np.ndarray and x.ndim == 1 and x.dtype == float and not self.keywords:
                bool(dot(inputs, inputs) >= 0.0)  # only a nan makes this sum nan
