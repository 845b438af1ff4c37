"""Applying a function of numbers to each element of arrays, keeping their masks and labels."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .advice import COMPLEX
from .labels import aligned, is_labelled, keeping_missing, labelled_like
from .masks import mask_invalid, masked
from .observer import OBSERVERS
from .sizes import refuse_huge_broadcast
from .value_array import adopted
from .vectors import offer


def is_array(thing: object) -> bool:
    return isinstance(thing, list | tuple) or (
        hasattr(thing, "__array__") and not isinstance(thing, np.generic)
    )


def elementwise(function: Callable[..., Any], operands: Sequence[Any]) -> Any:
    """Map `function` over broadcast arrays. The result is float64 unless it holds `Value`s."""
    if OBSERVERS and (rolled := offer(elementwise, function, operands)) is not NotImplemented:
        return rolled
    refuse_huge_broadcast(operands := aligned(operands))
    arrays = np.broadcast_arrays(*[np.asarray(operand, dtype=object) for operand in operands])
    shape = arrays[0].shape
    if masks := [np.ma.getmaskarray(x) for x in operands if np.ma.isMaskedArray(x)]:
        hidden = np.any([np.broadcast_to(mask, shape) for mask in masks], axis=0)
        shown = np.array(list(map(function, *[array[~hidden] for array in arrays])))
        result = np.empty(shape, shown.dtype)
        result[~hidden] = shown
        result = masked(result, hidden)
    else:
        results = list(map(function, *[array.flat for array in arrays]))
        if not shape:
            return results[0]
        result = np.array(results).reshape(shape)
    for operand in operands:
        if is_labelled(operand):
            return labelled_like(operand, adopted(keeping_missing(result, operands)))
        if isinstance(operand, np.matrix) and not masks:
            return result.view(np.matrix)
    return adopted(result) if shape else result[()]


def operate_on_array(rule: Any, number: Any, array: Any, reflected: bool) -> Any:
    """`number * array` and its kin, for the arrays whose own operators mishandle objects."""
    if isinstance(array, complex | np.complexfloating):
        raise TypeError(COMPLEX)
    is_scaled_matrix = isinstance(array, np.matrix) and rule.ufunc is np.multiply
    if not (np.ma.isMaskedArray(array) or is_scaled_matrix):
        return NotImplemented
    result = elementwise(rule, (array, number) if reflected else (number, array))
    return mask_invalid(result) if rule.ufunc in (np.divide, np.power) else result
