"""Runs a call in plain Python when it cannot be compiled, and warns the user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..calculus.derivatives import Derivative
from ..calculus.forms import Form, reader
from ..calculus.forms.results import flatten_result
from ..calculus.forms.sparse import Sparse
from ..support.callers import warn
from ..support.nonfinite import one_warning, origin_in_words, warn_once
from ..tape.structure import Floats
from ..tracing.leftovers import storing_numbers
from ..tracing.recorder import EagerWarning
from ..tracing.state.logs import Log
from ..value import Value, numbers_of
from .call import Call


class Answer(NamedTuple):
    """The result of a call that Python made, as plain numbers."""

    numbers: Floats
    form: Form

    @classmethod
    def of(cls, result: Any) -> Answer:
        if type(result).__name__ == "csr_array":  # by name, so as not to import SciPy
            return cls(result.data, Sparse.of(result.shape, result.indices, result.indptr))
        leaves, form = flatten_result(result)
        return cls(np.array(numbers_of(leaves), dtype=np.float64), form)

    def result(self) -> Any:
        return reader(self.form)(self.numbers)


@one_warning()
def run_eagerly(call: Call, logs: Sequence[Log]) -> Answer:
    with storing_numbers(logs) as variables:
        if isinstance(call.function, Derivative):
            built = call.function.build(call.arguments, call.keywords)
            variables += built.inputs
            return Answer.of(built.first_order().evaluate(as_graph=False))
        result = call.function(*call.arguments, **call.keywords)
    if not np.isfinite((answer := Answer.of(result)).numbers).all():
        first = flatten_result(result)[0][np.isfinite(answer.numbers).argmin()]
        cause = f": {origin_in_words(first)}" if isinstance(first, Value) else f", but {first}"
        warn_once(f"the result is not finite{cause}")
    return answer


def warn_of_fallback(function: object, reason: str) -> None:
    name = getattr(function, "__name__", "the function")
    warn(f"jit is running {name} eagerly, which is slow: it {reason}", EagerWarning)


def warn_of_retracing(function: object, cause: str) -> None:
    name = getattr(function, "__name__", "the function")
    consequence = "Until its calls settle down, jit may run them eagerly, which is slow."
    warn(f"jit keeps retracing {name}: {cause}. {consequence}", EagerWarning)
