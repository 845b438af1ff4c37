"""The Jacobian times a vector, from either side, without making the Jacobian."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ..backward import topological_order
from ..functions import dot, total
from ..support.nonfinite import one_warning
from ..support.observer import is_nested
from ..tape.sweep import forward_sweep
from ..tracing.edges import edges_between
from ..tracing.vectors.moves import move
from ..value import Value, next_serial, numbers_of
from .derivatives import Derivative, Differentiation, answer_of
from .direction import direction_of
from .forms import Container, Form, holds_values, reader
from .graphs import as_value
from .tied import is_for_floats
from .vectors.leaves import rebuilt, rolled_trace
from .vectors.linearisation import Linearisation
from .vectors.slopes import as_long_as


def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """Give the result of `f`, and how fast it changes when the arguments change at given rates.

    That rate is the Jacobian times a vector. It is found in forward mode, which takes one pass
    however many results there are.

    Args:
        f: The function.
        primals: A tuple of the arguments to call it with.
        tangents: A tuple with the rate of change of each argument, in the shape of that argument.

    >>> from autograd_core import jvp
    >>> jvp(lambda x, y: x * y, (2.0, 3.0), (1.0, 10.0))
    (6.0, 23.0)
    """
    if not all(isinstance(x, tuple | list) for x in (primals, tangents)):
        raise TypeError("jvp needs tuples, with an item for each argument: jvp(f, (x,), (v,))")
    if len(primals) != len(tangents):
        raise TypeError(f"jvp got {len(primals)} primal(s), but {len(tangents)} tangent(s)")
    call = _Linearised("jvp", f, tuple(primals))
    as_graph, values = call.as_graph or holds_values(tangents), call.built.values
    rates = direction_of(call.built.variables, call.arguments, tuple(tangents), "jvp", "tangents")
    seeds = dict(zip(call.built.variables, rates, strict=True))
    found = tangents_of(values, seeds, call.begun, as_graph)
    found = as_long_as(rolling, found, values) if (rolling := rolled_trace()) else found
    return call.result(), _arranged(call.results, found, as_graph)


def vjp(f: Callable[..., Any], *primals: Any) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """Give the result of `f`, and a function that multiplies a vector by its Jacobian.

    That function is called the pullback. Give it a weight for each number of the result. It returns
    a tuple with the gradient of the weighted sum for each argument.

    Args:
        f: The function.
        primals: The arguments to call it with.

    >>> from autograd_core import vjp
    >>> result, pullback = vjp(lambda x, y: x * y, 2.0, 3.0)
    >>> result, pullback(10.0)
    (6.0, (30.0, 20.0))
    """
    call = _Linearised("vjp", f, primals)

    def pullback(cotangent: Any) -> Any:
        values, name = call.built.values, "cotangent"
        weights = direction_of(values, call.results, cotangent, "a pullback", name)
        if rolling := rolled_trace():
            terms = [
                rolling.moved(move("sum", rows, None), x * w)
                if (rows := rolling.length_of(x))
                else x * w
                for x, w in zip(values, weights, strict=True)
            ]
        output = [as_value(total(terms) if rolling else dot(values, weights))]
        built = Differentiation(output, output, call.built.variables, call.arguments, 1)
        with one_warning():
            return answer_of(built, call.as_graph or holds_values(cotangent), -1)

    return call.result(), pullback


class _Linearised:
    """One call of `f` on new nodes."""

    def __init__(self, kind: Any, f: Callable[..., Any], primals: tuple[Any, ...]) -> None:
        if not primals:
            raise TypeError(f"{kind} needs at least one argument for its function")
        self.begun = next_serial()
        self.built = Derivative(kind, f, tuple(range(len(primals)))).build(primals, {})
        self.results, self.arguments = cast(Container, self.built.form).parts
        self.as_graph = is_nested.get() or holds_values(primals)
        if not (self.as_graph or is_for_floats()):  # then it may have met a model's weights
            oldest = topological_order(self.built.values, self.begun)[:1]
            self.as_graph = any(x._serial < self.begun for x in oldest)

    def result(self) -> Any:
        return _arranged(self.results, self.built.values, self.as_graph)


def _arranged(form: Form, leaves: Sequence[Any], as_graph: bool) -> Any:
    return rebuilt(form, leaves) if as_graph else reader(form)(np.array(numbers_of([*leaves])))


def tangents_of(
    outputs: list[Value], seeds: dict[Value, Any], start: int, as_graph: bool
) -> list[Any]:
    """The sweep goes only through the nodes made since the serial number `start`."""
    if rolling := rolled_trace():
        return Linearisation(rolling, outputs, list(seeds)).tangents(seeds)
    edges = edges_between(outputs, list(seeds), as_graph, start)
    found = forward_sweep(seeds, filter(edges.get, edges), edges.__getitem__)
    return [found.get(x, 0.0) for x in outputs]
