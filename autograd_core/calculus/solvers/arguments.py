"""Reads the arguments that the solvers have in common."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ...arrays.protocol import array
from ...arrays.reductions import holds_a_value
from ...rule import as_operand
from ...support.elementwise import is_array
from ...support.observer import require
from ...support.vectors import StandIn


def as_numbers(thing: Any, role: str) -> Any:
    """A number as it is, and anything else as an array of floats or of `Value`s."""
    if not is_array(thing):
        return as_operand(thing, role)
    if isinstance(thing, StandIn) or hasattr(thing, "_traced"):
        return thing.astype(float, copy=False)
    if type(thing) is np.ndarray and thing.dtype == float:
        return thing[()]
    try:
        numbers = array(thing)
    except (TypeError, ValueError) as error:
        raise type(error)(f"{role} must hold real numbers: {error}") from None
    return (numbers if holds_a_value(numbers) else np.array(numbers, float))[()]


def refuse_bad_tolerances(solver: str, **tolerances: Any) -> None:
    least = {name: np.min(as_numbers(x, f"{solver}'s {name}")) for name, x in tolerances.items()}
    for name, x in least.items():
        require((x >= 0.0) & (x < math.inf), x, f"{solver}'s {name} must be finite and at least 0")
    require(
        (both := sum(least.values())) > 0.0, both, f"{solver} needs {' or '.join(least)} above 0"
    )
