"""Running a call eagerly, where no machine code can serve it."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ...calculus.derivatives import Derivative
from ...calculus.forms import (
    Form,
    flatten_result,
)
from ...calculus.sparse import Sparse
from ...support.callers import warn
from ...tracing.recorder import EagerWarning
from ...tracing.tape import Floats, Untraceable
from ...value import numbers_of
from .call import Call


def run_eagerly(call: Call, diagnose: Callable[[Call], None]) -> tuple[Floats, Form]:
    """`diagnose` is called if the result is not finite and nothing else will have said so."""
    result = call.function(*call.arguments, **call.keywords)
    if type(result).__name__ == "csr_array":  # by name, so as not to import SciPy
        return result.data, Sparse.of(result.shape, result.indices, result.indptr)
    leaves, form = flatten_result(result)
    numbers = np.array(numbers_of(leaves), dtype=np.float64)
    if not isinstance(call.function, Derivative) and not np.isfinite(numbers).all():
        with np.errstate(all="ignore"):  # NumPy has had its say, on the floats
            diagnose(call)
    return numbers, form


def warn_of_fallback(function: object, reason: Untraceable) -> None:
    name = getattr(function, "__name__", "the function")
    warn(f"jit is running {name} eagerly, which is slow: it {reason}", EagerWarning)


def warn_of_retracing(function: object, cause: str) -> None:
    name = getattr(function, "__name__", "the function")
    consequence = "Until its calls settle down, jit may run them eagerly, which is slow."
    warn(f"jit keeps retracing {name}: {cause}. {consequence}", EagerWarning)
