"""`norm`, for vectors and for matrices."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from ... import ops
from ...functions import dot, total
from ..extremes import extreme
from ..protocol import handles
from .algorithms import Matrix, Vector, transposed
from .arguments import entries_of, result_of


@handles(np.linalg.norm)
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    """The size of a vector or a matrix, as in `numpy.linalg`.

    At 0 a norm has a kink. The gradient there is taken to be 0, as in PyTorch.

    Args:
        x: An array of any size.
        ord: Which norm. A vector takes any order, and a matrix takes "fro", 1, -1, inf or -inf. The
            default is the square root of the sum of squares.
        axis: The axis along which the vectors lie, or the two axes of the matrices.
        keepdims: Whether to keep those axes in the result, with length 1.

    >>> from autograd_core import linalg
    >>> print(linalg.norm([3, 4]), linalg.norm([[1, -2], [3, 4]], 1))
    5.0 6.0
    """
    x = entries_of(x, "norm")
    axes = normalize_axis_tuple(range(x.ndim) if axis is None else axis, x.ndim)
    if len(axes) not in (1, 2) and (ord is not None or axis is not None):
        raise ValueError(f"norm needs one axis for vectors or two for matrices, got {len(axes)}")
    moved = np.moveaxis(x, axes, range(-len(axes), 0))
    norms = np.empty(moved.shape[: x.ndim - len(axes)], dtype=object)
    for index in np.ndindex(norms.shape):
        part = moved[(*index, ...)]
        if len(axes) == 2 and ord not in (None, "fro", "f"):
            norms[index] = _matrix_norm(part.tolist(), ord)
        else:
            norms[index] = _vector_norm(list(part.flat), ord if len(axes) == 1 else None)
    return result_of(np.expand_dims(norms, axes) if keepdims else norms)


def _vector_norm(xs: Vector, p: Any) -> Any:
    if isinstance(p, str):
        raise ValueError(f"the norm of a vector needs ord to be a number, got {p!r}")
    if p is None or p == 2:
        return ops.sqrt(dot(xs, xs))
    if p == 0:
        return total([ops.not_equal(x, 0.0) for x in xs])
    sizes = [abs(x) for x in xs]
    if p == 1:
        return total(sizes)
    if p in (math.inf, -math.inf):
        return extreme(ops.maximum if p > 0 else ops.minimum, sizes) if sizes else 0.0
    return ops.power(total([ops.power(size, p) for size in sizes]), 1.0 / p)


def _matrix_norm(rows: Matrix, p: Any) -> Any:
    if p not in (1, -1, math.inf, -math.inf):
        raise ValueError(
            f"the norm of a matrix needs ord to be 'fro', 1, -1, inf or -inf, got {p!r}. Those "
            "that need singular values (2, -2 and 'nuc') come from svd(a, compute_uv=False)."
        )
    sums = [_vector_norm(line, 1) for line in (transposed(rows) if abs(p) == 1 else rows)]
    return _vector_norm(sums, p * math.inf)
