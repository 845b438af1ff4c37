"""Sums and matrix products of arrays, as `total` and `dot` nodes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple
from numpy.typing import NDArray

from ..speedups.products import dots
from ..support.sizes import refuse_huge_array
from ..support.value_array import adopted
from ..value import Value
from .protocol import handles, has_own_rules


def along(
    function: Callable[[list[Any]], Any], numbers: Any, axis: Any, keepdims: bool = False
) -> Any:
    """Reduce `numbers` by a `function` of a list, along one axis, several, or all (None)."""
    numbers = np.asarray(numbers, dtype=object)
    every = range(numbers.ndim)
    gone = normalize_axis_tuple(tuple(every) if axis is None else axis, numbers.ndim)
    kept = [i for i in every if i not in gone]
    shape = [numbers.shape[i] for i in kept]
    length = math.prod(numbers.shape[i] for i in gone)
    lanes = numbers.transpose(*kept, *sorted(gone)).reshape(math.prod(shape), length).tolist()
    results = np.fromiter(map(function, lanes), object, len(lanes)).reshape(shape)
    return adopted((np.expand_dims(results, gone) if keepdims else results)[()])


def matrices_of(*stacks: NDArray[Any]) -> tuple[tuple[int, ...], list[Sequence[Any]]]:
    """The shape to which stacks of matrices broadcast, and at each place their lists of rows."""
    if all(x.ndim == 2 for x in stacks):  # broadcasting takes longer than a small product
        return (), [[x.tolist() for x in stacks]]
    outer = np.broadcast_shapes(*[x.shape[:-2] for x in stacks])
    whole = [np.broadcast_to(x, outer + x.shape[-2:]) for x in stacks]
    return outer, [[x[index].tolist() for x in whole] for index in np.ndindex(outer)]


def matmul(a: Any, b: Any) -> Any:
    """`a @ b`, with one node for each entry."""
    a, b = np.asarray(a, dtype=object), np.asarray(b, dtype=object)
    if not (a.ndim and b.ndim and a.size and b.size) or a.shape[-1] != b.shape[-min(2, b.ndim)]:
        return adopted(np.matmul(a, b))  # NumPy's error, or its zeros
    left, right = a[None] if a.ndim == 1 else a, b[None] if b.ndim == 1 else b.mT
    refuse_huge_array((*left.shape[:-1], right.shape[-2]))
    stack, pairs = matrices_of(left, right)
    entries = [entry for rows, columns in pairs for entry in dots(rows, columns)]
    shape = stack + a.shape[-2:-1] + (b.shape[-1:] if b.ndim > 1 else ())
    return adopted(np.fromiter(entries, object, len(entries)).reshape(shape)[()])


@handles(np.dot)
def _dot(a: Any, b: Any, out: Any = None) -> Any:
    if out is not None or has_own_rules(a) or has_own_rules(b):
        return NotImplemented
    a, b = np.asarray(a, dtype=object), np.asarray(b, dtype=object)
    is_product = a.ndim and b.ndim in (1, 2) and a.shape[-1] == len(b)
    return matmul(a, b) if is_product else NotImplemented


def holds_a_value(numbers: Any) -> bool:
    kinds = set(map(type, np.asarray(numbers, dtype=object).flat))
    return any(issubclass(kind, Value) for kind in kinds)
