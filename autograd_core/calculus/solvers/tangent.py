"""One tangent, which a solver carries so that its steps suit the slopes as well as the values.

At a steady state the values need no steps at all, while their slopes may change quickly. The
tangent is the rate at which the solution moves when all its variables move at once, each at a pace
of its own. It only steers the steps: the derivatives themselves come from the sweep afterwards.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, cast

import numpy as np

from ... import ops
from ...backward import topological_order
from ...support.observer import current_observer
from ...support.origins import VALUE
from ...tracing.recorder import Recorder
from ...value import Value, next_serial
from ..forms import flatten_long
from ..graphs import as_new_node
from ..products import tangents_of
from ..vectors.leaves import cut_like, rebuilt, rolled_trace
from ..vectors.slopes import as_long_as

_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, so that two paces seldom cancel


def _is_variable(number: Any) -> bool:
    """Under `jit` every number is a node, but only some would be `Value`s in the plain call."""
    recorder: Any = current_observer.get()
    return isinstance(number, Value) and (
        not recorder or bool(recorder.origins.of([number]) & VALUE)
    )


def _paces(numbers: Sequence[Any], first: float) -> list[Any]:
    return [
        (0.5 + (first + i * _GOLDEN) % 0.5) * (1.0 + abs(without_slope(x)))
        if _is_variable(x)
        else 0.0
        for i, x in enumerate(numbers)
    ]


def first_tangent(y0: Any) -> Any:
    leaves, form = flatten_long(y0, "y0")
    return _as_array(form, _paces(leaves, 0.25), leaves)


def with_tangents(
    step: Callable[[Any], Sequence[Any]], y: Any, tangent: Any, since: int
) -> tuple[Sequence[Any], list[Any] | None]:
    """The arrays that `step(y)` gives, and their tangents; or None, if nothing is a variable.

    The variables are the `Value`s from before the serial number `since`, when the solver began.
    """
    start, (given, form) = next_serial(), flatten_long(y, "y")
    if has_values := any(isinstance(x, Value) for x in given):
        y = rebuilt(form, given := list(map(as_new_node, given)))
    results, rolling = step(y), rolled_trace()
    parts = [flatten_long(x, "the result of fun") for x in results]
    outputs = [x for leaves, _ in parts for x in leaves if isinstance(x, Value)]
    older = [x for x in topological_order(outputs, start) if x._serial < start and _is_variable(x)]
    # In a rolled loop, a step may reuse what an earlier call made from the variables.
    variables = [
        x for x in older if x._serial < since or (rolling and x._serial not in rolling.turn_of)
    ]
    if not (variables or any(map(_is_variable, given))):
        return results, None
    if (recorder := current_observer.get()) and not (rolling and rolling.open_turns):
        cast(Recorder, recorder).differs_from_floats = True
    seeds = dict(zip(variables, _paces(variables, 0.0), strict=True))
    if has_values:
        rates = flatten_long(tangent, "y")[0]
        seeds |= dict(
            zip(given, cut_like(rolling, rates, given) if rolling else rates, strict=True)
        )
    found = iter(map(without_slope, tangents_of(outputs, seeds, start, bool(recorder))))
    return results, [
        _as_array(form, [next(found) if isinstance(x, Value) else 0.0 for x in leaves], leaves)
        for leaves, form in parts
    ]


def without_slope(number: Any) -> Any:
    """The same, with no slope. Outside a trace that is a plain float."""
    if not isinstance(number, Value):
        return number
    return ops.stop_gradient(number) if current_observer.get() else number._number


def _as_array(form: Any, numbers: list[Any], models: list[Any]) -> Any:
    """A float among `numbers` may stand for a vector, if its model is one."""
    if not any(isinstance(x, Value) for x in numbers) and len(numbers) == np.prod(form.shape):
        return np.array(numbers).reshape(form.shape)[()]
    rolling = rolled_trace()
    return rebuilt(form, as_long_as(rolling, numbers, models) if rolling else numbers)
