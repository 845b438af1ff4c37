"""Reads the arrays that are passed to `linalg`, and makes those that it returns."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...rule import as_operand
from ...support.value_array import adopted


def entries_of(nested: Any, name: str) -> NDArray[Any]:
    """A plain array of floats and `Value`s."""
    if np.ma.is_masked(nested):
        raise TypeError(f"{name} cannot use masked entries. Give them a value with .filled(value).")
    given = np.asarray(nested, dtype=object)
    entries = [as_operand(x, name) for x in given.flat]
    return np.fromiter(entries, object, given.size).reshape(given.shape)


def result_of(entries: NDArray[Any]) -> Any:
    """One number, a float array, or an array whose `Value`s NumPy's functions can reach."""
    if all(isinstance(x, float) for x in entries.flat):
        return entries.astype(float)[()]
    return adopted(entries) if entries.ndim else entries.item()
