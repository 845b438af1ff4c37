"""Solves the linear systems of Newton's and Rosenbrock's methods.

A singular matrix gives nan and no error, since a search may pass by one on its way.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from ...arrays.matrices.algorithms import factor_lu, solve_factored
from ...arrays.protocol import array
from ...arrays.vectors import Rolled
from ...arrays.vectors.lifting import entries
from ...functions import where
from ..loops import scan

MOST_SPELLED_OUT = 5  # unknowns
_EPSILON = 2.0**-52


def as_array(numbers: Any) -> Any:
    made = np.array(numbers)
    return array(numbers) if made.dtype == object else made


def solver_for(matrix: Any) -> Callable[[Any], Any]:
    """The function that gives `matrix⁻¹ b`."""
    if len(matrix) > MOST_SPELLED_OUT or matrix.dtype != object:
        return solver_by_loop(matrix)[0]
    factors = factor_lu(matrix.tolist())
    return lambda b: array(solve_factored(factors, list(b)))


def solver_by_loop(matrix: Any) -> tuple[Callable[[Any], Any], Any]:
    """With `log |det matrix|`. This is Gauss and Jordan's method, with partial pivoting.

    No row is moved or indexed. A row or column is chosen by a vector with one 1, so that every turn
    is the same whole-array work.
    """
    n = len(matrix)
    places = np.arange(1.0, n + 1)

    def eliminate(state: Any, in_column: Any) -> tuple[Any, Any]:
        left, right, is_free = state
        column = left @ in_column
        sizes = np.where(is_free > 0.0, abs(column), -1.0)
        in_row = 1.0 * (places == np.max(np.where(sizes == np.max(sizes), places, 0.0)))
        is_rounding = np.max(sizes) <= n * _EPSILON * np.max(abs(scaled @ in_column))
        pivot = where(is_rounding, np.nan, column @ in_row)
        multiples = ((column - in_row) / pivot)[:, None]
        left, right = left - multiples * (in_row @ left), right - multiples * (in_row @ right)
        return (left, right, is_free - in_row), (in_row, pivot)

    def times_inverse(b: Any) -> Any:
        x = inverse @ (b / scales)
        is_short = isinstance(x, Rolled) and not isinstance(b, Rolled)
        return array(entries(x, range(n))) if is_short else x

    with np.errstate(all="ignore"):
        scales = np.max(abs(matrix), axis=1)
        first = (scaled := matrix / scales[:, None]), np.eye(n), np.ones(n)
        (_, right, _), (rows, pivots) = scan(eliminate, first, np.eye(n))
        inverse = rows @ right
        return times_inverse, np.sum(np.log(abs(pivots))) + np.sum(np.log(scales))
