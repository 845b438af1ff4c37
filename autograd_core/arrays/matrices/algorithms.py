"""Elimination, Cholesky's method and substitution, for matrices held as lists of rows.

Nothing here has a derivative rule of its own: the engine differentiates the arithmetic. Nor does
anything branch on a traced number, so one compiled path serves every matrix.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any, cast

import numpy as np
from numpy.linalg import LinAlgError

from ... import ops
from ...functions import dot, total
from ...support.observer import current_observer, require

Vector = list[Any]
Matrix = list[Vector]
_LONGEST_SPELLED_OUT = 3  # products; so few are quicker one by one than as a `dot`


def transposed(rows: Sequence[Sequence[Any]]) -> Matrix:
    return [list(column) for column in zip(*rows, strict=True)]


def _is_known_false(condition: Any) -> bool:
    return condition is False or condition is np.False_


def _choose(condition: Any, a: Any, b: Any) -> Any:
    """`where`, but with no node if the answer is known, as it always is outside a trace."""
    if isinstance(condition, bool | np.bool_):
        return a if condition else b
    return a if a is b else condition._apply(ops.select, (condition, a, b))


def _bring_largest_first(rows: Matrix, sizes: Vector) -> tuple[Matrix, Vector]:
    """The rows, with that of the largest size first, and the conditions of the swaps."""
    (first, *rest), largest, made = rows, sizes[0], []
    for i, size in enumerate(sizes[1:]):
        swaps = size > largest
        if not _is_known_false(swaps):
            pairs = list(zip(first, rest[i], strict=True))
            first = [_choose(swaps, b, a) for a, b in pairs]
            rest[i] = [_choose(swaps, a, b) for a, b in pairs]
            largest = _choose(swaps, size, largest) if i + 1 < len(rest) else None
            made.append(swaps)
    return [first, *rest], made


def _sign_after(swaps: Vector) -> Any:
    """The determinant of a permutation, from the conditions on which it swapped two rows."""
    is_odd: Any = False
    for swap in swaps:
        is_odd = swap ^ is_odd
    return _choose(is_odd, -1.0, 1.0)


def _plus_products(start: Any, ws: Vector, xs: Vector) -> Any:
    # With `start` added first, and not last as a bias is, two equal rows cancel exactly.
    if len(ws) > _LONGEST_SPELLED_OUT:
        return dot([1.0, *ws], [start, *xs])
    for w, x in zip(ws, xs, strict=True):
        start = start + w * x
    return start


def _products(ws: Vector, xs: Vector) -> Any:
    is_short = len(ws) <= _LONGEST_SPELLED_OUT
    return _plus_products(ws[0] * xs[0], ws[1:], xs[1:]) if is_short else dot(ws, xs)


def _divisor(pivot: Any) -> Any:
    """Below a pivot of 0 there are only zeros, and nothing to eliminate."""
    return _choose(pivot == 0.0, 1.0, pivot)


@dataclass(frozen=True)
class Factors:
    """PA = LU."""

    triangles: Matrix  # U, with -L below its diagonal
    origins: Vector  # the row of A that each row came from
    swaps: Vector

    @cached_property
    def permutation(self) -> list[int | Vector]:
        """For `solve`. A traced origin cannot be an index, and so becomes its row of P."""
        every = range(len(self.origins))
        return [
            int(x) if type(x) is float else [ops.equal(x, float(i)) for i in every]
            for x in self.origins
        ]


def factor_lu(matrix: Matrix) -> Factors:
    """A trace factors a matrix once, though a likelihood asks for its `slogdet` and `solve`s."""
    if (known := getattr(current_observer.get(), "factored", None)) is None:
        return _doolittle(matrix)
    key = tuple([x.hex() if type(x) is float else id(x) for row in matrix for x in row])
    if key not in known:
        known[key] = _doolittle(matrix), matrix  # kept, so that no other node gets these ids
    return cast(Factors, known[key][0])


def _doolittle(matrix: Matrix) -> Factors:
    """With partial pivoting."""
    n, swaps = len(matrix), []
    rows = [[*row, float(i)] for i, row in enumerate(matrix)]  # each carries its own number
    for k in range(n):
        column: Vector = []
        for row in rows:
            known = min(k, len(column))
            row[k] = _plus_products(row[k], row[:known], column[:known])
            column.append(row[k])
        if k + 1 == n:
            break
        rows[k:], made = _bring_largest_first(rows[k:], [abs(x) for x in column[k:]])
        swaps += made
        divisor = -_divisor(rows[k][k])
        for row in rows[k + 1 :]:
            row[k] /= divisor
    return Factors([row[:n] for row in rows], [row[n] for row in rows], swaps)


def substitute(triangle: Matrix, b: Vector, lower: bool, unit_diagonal: bool = False) -> Vector:
    """The x for which `triangle @ x` is `b`. The other triangle is not read."""
    n, x = len(b), list(b)
    for i in range(n) if lower else reversed(range(n)):
        known = slice(i) if lower else slice(i + 1, n)
        if x[known]:
            x[i] -= _products(triangle[i][known], x[known])
        if not unit_diagonal:
            x[i] /= triangle[i][i]
    return x


def require_invertible(triangle: Matrix) -> None:
    for i, row in enumerate(triangle):
        require(row[i] != 0.0, row[i], f"Singular matrix: pivot {i} must not be 0", LinAlgError)


def _picked(row_of_p: Vector, b: Vector) -> Any:
    """Their product, for which a column of the identity, as `inv` has, needs no node."""
    used = [i for i, x in enumerate(b) if type(x) is not float or x != 0.0]
    if len(used) == 1 and type(b[used[0]]) is float and b[used[0]] == 1.0:
        return row_of_p[used[0]]
    return dot(row_of_p, b)


def solve(matrix: Matrix, columns: Matrix) -> Matrix:
    """For each of `columns`, the x for which `matrix @ x` is that column."""
    require_invertible((factors := factor_lu(matrix)).triangles)
    return [solve_factored(factors, b) for b in columns]


def solve_factored(factors: Factors, b: Vector) -> Vector:
    y: Vector = []
    for row, origin in zip(factors.triangles, factors.permutation, strict=True):
        start = b[origin] if isinstance(origin, int) else _picked(origin, b)
        y.append(_plus_products(start, row[: len(y)], y))
    return substitute(factors.triangles, y, lower=False)


def slogdet(matrix: Matrix) -> tuple[Any, Any]:
    factors = factor_lu(matrix)
    sign = _sign_after(factors.swaps)
    pivots = [row[i] for i, row in enumerate(factors.triangles)]
    for pivot in pivots:
        sign *= ops.step(pivot) - ops.step(-pivot)
    return sign + 0.0, total([ops.log(abs(pivot)) for pivot in pivots])  # -0.0 + 0.0 is 0.0


def det(matrix: Matrix) -> Any:
    """The product of the pivots.

    A singular matrix has derivatives too, and dividing by a pivot of 0, or nearly 0, would lose
    them. So columns are swapped as well as rows, which leaves such pivots for `_small_det`.
    """
    factors = []
    while len(matrix) > 4:
        pivot, matrix = _eliminate_largest(matrix)
        factors.append(pivot)
    factors.append(_small_det(matrix))
    while len(factors) > 1:  # large times small, lest a part overflow where the whole does not
        half = len(factors) // 2
        factors = [factors[i] * factors[-1 - i] for i in range(half)] + factors[half:-half]
    return factors[0]


def _eliminate_largest(matrix: Matrix) -> tuple[Any, Matrix]:
    """A number and a matrix one size smaller, such that `det(matrix)` is `number * det(rest)`."""
    rows, row_swaps = _bring_largest_first(matrix, [dot(row, row) for row in matrix])
    columns, column_swaps = _bring_largest_first(transposed(rows), [abs(x) for x in rows[0]])
    (pivot, *top), *below = transposed(columns)
    divisor, rest = -_divisor(pivot), []
    for first, *row in below:
        multiple = [first / divisor]
        rest.append([dot(multiple, [above], x) for above, x in zip(top, row, strict=True)])
    return _sign_after(row_swaps + column_swaps) * pivot, rest


def _small_det(matrix: Matrix) -> Any:
    """Expansion never divides, but past 2 x 2 it loses digits. So it serves only where it must."""
    if len(matrix) <= 2:
        return _expand(matrix)
    pivot, rest = _eliminate_largest(matrix)
    if _is_known_false(all_are_zero := pivot == 0.0):
        return pivot * _small_det(rest)
    return _choose(all_are_zero, _expand(matrix), pivot * _small_det(rest))


def _expand(matrix: Matrix) -> Any:
    """Laplace's expansion of the determinant, from the last row up, with each minor made once."""
    if not matrix:
        return 1.0
    minors: dict[tuple[int, ...], Any] = {(j,): x for j, x in enumerate(matrix[-1])}
    for size, row in enumerate(reversed(matrix[:-1]), 2):
        signed = dict(enumerate(row)), {j: -row[j] for j in range(1, len(row))}
        minors = {
            columns: dot(
                [signed[i % 2][j] for i, j in enumerate(columns)],
                [minors[columns[:i] + columns[i + 1 :]] for i in range(size)],
            )
            for columns in combinations(range(len(row)), size)
        }
    return minors.popitem()[1]


def cholesky(matrix: Matrix) -> Matrix:
    """The lower triangular L for which `L @ L.T` is `matrix`, whose upper triangle is not read."""
    factor: Matrix = []
    for i, given in enumerate(matrix):
        row = substitute(factor, given[:i], lower=True)
        pivot = given[i] - dot(row, row) if row else given[i]
        expected = f"Matrix is not positive definite: pivot {i} must be above 0"
        require((pivot > 0.0) | (pivot != pivot), pivot, expected, LinAlgError)  # nan is passed on
        factor.append([*row, ops.sqrt(pivot), *[0.0] * (len(matrix) - i - 1)])
    return factor
