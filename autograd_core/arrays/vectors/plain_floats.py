"""Runs our own functions on whole arrays of floats, while a rolled trace is being checked.

Usually they take such an array one number at a time. Here that would outlast the compiling.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np

from ... import ops
from ...functions import dot, logsumexp, total, where
from ...support.elementwise import elementwise
from ...support.observer import OBSERVERS
from ...support.per_thread import PerThread
from ...tape.on_arrays import by_columns
from ...tracing.recorder import Retrace
from ...tracing.vectors.rolling import SLOW_ROWS
from ...value import Value

is_on: PerThread[bool] = PerThread("plain_floats", default=False)
_WHOLE: dict[Any, Callable[..., Any]] = {
    elementwise: lambda f, operands: by_columns(ops.select if f is where else f, operands),
    dot: lambda ws, xs, bias: float(np.vdot(ws, xs) + bias),
    total: lambda xs: float(np.sum(xs, axis=0)),
    logsumexp: lambda xs: float(np.max(xs) + np.log(np.sum(np.exp(xs - np.max(xs))))),
}


class NeedsAGraph(Retrace):
    """The plain call would make a node for each row, as for weights or an inner `grad`."""


@contextmanager
def by_whole_arrays() -> Iterator[None]:
    token, listening = is_on.set(True), object()
    OBSERVERS.append(listening)  # type: ignore[arg-type]  # so that each call is offered
    try:
        yield
    finally:
        is_on.reset(token)
        OBSERVERS.remove(listening)  # type: ignore[arg-type]


def answer_on_floats(function: Any, arguments: Any, given: list[Any]) -> Any:
    """`given` are the arrays and `Value`s among the arguments."""
    arrays = [x for x in given if isinstance(x, np.ndarray)]
    if max([x.size for x in arrays], default=0) < SLOW_ROWS:
        return NotImplemented
    if any(isinstance(x, Value) or x.dtype == object for x in given):
        raise NeedsAGraph
    if function in _WHOLE and all(type(x) is np.ndarray for x in arrays):
        with suppress(TypeError):  # it compares numbers, or refuses these
            return _WHOLE[function](*arguments)
    return NotImplemented
