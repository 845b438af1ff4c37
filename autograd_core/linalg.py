"""Linear algebra that has derivatives, with the signatures and errors of `numpy.linalg`.

A matrix may be a nested list or an array, and may mix `Value` objects with plain numbers.

>>> from autograd_core import grad, linalg
>>> grad(lambda k: linalg.solve([[k, 1], [1, 1]], [3, 1])[0])(2.0)
-2.0
"""

# This file reads the arguments. The mathematics is in arrays/matrices/ and calculus/solvers/.

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

from .arrays.matrices import algorithms
from .arrays.matrices.algorithms import Matrix
from .arrays.matrices.arguments import entries_of, result_of
from .arrays.matrices.norms import norm
from .arrays.protocol import handles
from .arrays.reductions import matrices_of
from .calculus.solvers.decompositions import eigh, eigvalsh, expm, lstsq, pinv, qr, svd
from .functions import dot
from .support.observer import require

__all__ = [
    "cholesky", "det", "eigh", "eigvalsh", "expm", "inv", "lstsq", "norm", "pinv", "qr", "slogdet",
    "solve", "solve_triangular", "svd",
]  # fmt: skip

MAX_SIZE = 100  # traced pivoting takes n³ operations, and a trace may have two million
_MISSING = {
    "eig eigvals": "For a symmetric matrix, use eigh or eigvalsh.",
    "svdvals cond matrix_rank": "Write it with np.linalg.svd(a, compute_uv=False).",
}


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


@handles(np.linalg.solve)
def solve(a: Any, b: Any) -> Any:
    """Solve the linear system `a @ x = b` for `x`, by LU with partial pivoting.

    If a pivot is exactly 0, the matrix is singular and `LinAlgError` is raised.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them.
        b: A vector, or a matrix with a right-hand side in each column.

    >>> from autograd_core import linalg
    >>> linalg.solve([[0, 2], [4, 0]], [1, 1]).tolist()
    [0.25, 0.5]
    """
    return _solve_each(algorithms.solve, _square(a, "solve"), b, "solve")


@handles(np.linalg.inv)
def inv(a: Any) -> Any:
    """The inverse of a matrix, by LU with partial pivoting.

    If a pivot is exactly 0, `LinAlgError` is raised. In place of `inv(a) @ b`, use `solve(a, b)`,
    which is quicker and more accurate.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them.

    >>> from autograd_core import linalg
    >>> linalg.inv([[2, 1], [1, 1]]).tolist()
    [[1.0, -1.0], [-1.0, 2.0]]
    """
    a = _square(a, "inv")
    return _solve_each(algorithms.solve, a, np.eye(a.shape[-1]), "inv")


@handles(np.linalg.det)
def det(a: Any) -> Any:
    """The determinant of a matrix, by elimination that swaps both rows and columns.

    It has derivatives at a singular matrix too. The first three are right at every rank, and all
    are right if an n × n matrix has rank n - 2 or more. For a large matrix prefer `slogdet`, which
    is quicker and does not overflow.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them.

    >>> from autograd_core import grad, linalg
    >>> grad(linalg.det)([[1.0, 2.0], [2.0, 4.0]]).tolist()
    [[4.0, -2.0], [-2.0, 1.0]]
    """
    return result_of(_each(algorithms.det, (), _square(a, "det")))


@handles(np.linalg.slogdet)
def slogdet(a: Any) -> SlogdetResult:
    """The sign of the determinant, and the logarithm of its absolute value.

    The method is LU with partial pivoting. A singular matrix gives `(0, -inf)`, and has no
    derivative.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them.

    >>> from autograd_core import linalg
    >>> sign, logabsdet = linalg.slogdet([[0, 1], [1, 0]])
    >>> print(sign, logabsdet)
    -1.0 0.0
    """
    pairs = _each(algorithms.slogdet, (2,), _square(a, "slogdet"))
    return SlogdetResult(result_of(pairs[..., 0]), result_of(pairs[..., 1]))


@handles(np.linalg.cholesky)
def cholesky(a: Any, /, *, upper: bool = False) -> Any:
    """The Cholesky factor: the lower triangular `L` for which `L @ L.T` is `a`.

    It is worked out row by row. If `a` is not positive definite, `LinAlgError` is raised.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them. As in NumPy, only its lower
            triangle is read, so the gradient for the other one is 0.
        upper: If true, read the upper triangle instead, and give `L.T`.

    >>> from autograd_core import linalg
    >>> linalg.cholesky([[4, 2], [2, 10]]).tolist()
    [[2.0, 0.0], [1.0, 3.0]]
    """
    a = _square(a, "cholesky")
    factor = _each(algorithms.cholesky, a.shape[-2:], a.mT if upper else a)
    return result_of(factor.mT if upper else factor)


def solve_triangular(
    a: Any,
    b: Any,
    trans: int | str = 0,
    lower: bool = False,
    unit_diagonal: bool = False,
    overwrite_b: bool = False,
    check_finite: bool = True,
) -> Any:
    """Solve `a @ x = b` for a triangular matrix, by substitution, as in `scipy.linalg`.

    Args:
        a: A square matrix of at most 100 × 100, or a stack of them. A 0 on its diagonal raises
            `LinAlgError`.
        b: A vector, or a matrix with a right-hand side in each column.
        trans: 0 or "N" uses `a` as it is. 1, 2, "T" or "C" uses its transpose.
        lower: Whether to read the lower triangle of `a`, in place of the upper one.
        unit_diagonal: Whether to take the diagonal as all ones, without reading it.
        overwrite_b: Accepted to match SciPy, and ignored. `b` is never overwritten.
        check_finite: Whether to raise `ValueError` if `a` or `b` holds inf or nan.

    >>> from autograd_core import linalg
    >>> linalg.solve_triangular([[2, 0], [1, 1]], [2, 4], lower=True).tolist()
    [1.0, 3.0]
    """
    a, b = _square(a, "solve_triangular"), entries_of(b, "solve_triangular")
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"solve_triangular needs trans to be 0, 1, 2, N, T or C, got {trans!r}")
    if trans not in (0, "N"):
        a, lower = a.mT, not lower
    if check_finite:
        zeros = dot([*a.flat, *b.flat], [0.0] * (a.size + b.size))  # 0 * inf is nan
        require(zeros == 0.0, zeros, "array must not contain infs or NaNs")

    def substitute(triangle: Matrix, columns: Matrix) -> Matrix:
        if not unit_diagonal:
            algorithms.require_invertible(triangle)
        return [algorithms.substitute(triangle, x, lower, unit_diagonal) for x in columns]

    return _solve_each(substitute, a, b, "solve_triangular")


@handles(np.linalg.matrix_power)
def _matrix_power(a: Any, n: int) -> Any:
    """NumPy's own code can multiply `Value`s, but not invert them."""
    return np.linalg.matrix_power(inv(a), -n) if n < 0 else NotImplemented


def _refuse(name: str, advice: str, *_: Any, **__: Any) -> NoReturn:
    raise TypeError(f"np.linalg.{name} cannot be differentiated. {advice}")


for _names, _advice in _MISSING.items():
    for _name in _names.split():
        handles(getattr(np.linalg, _name))(partial(_refuse, _name, _advice))


def _square(a: Any, name: str) -> NDArray[Any]:
    shape = np.shape(a)  # before the entries are read, so that a huge matrix is refused at once
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise np.linalg.LinAlgError(
            f"{name} needs a square matrix, or a stack of them, got shape {shape}"
        )
    if shape[-1] > MAX_SIZE:
        raise ValueError(
            f"{name} takes matrices up to {MAX_SIZE} x {MAX_SIZE}, got {shape[-1]} x {shape[-1]}. "
            "If the matrix is constant, invert or factor it with NumPy, and multiply by the result."
        )
    return entries_of(a, name)


def _solve_each(
    method: Callable[[Matrix, Matrix], Matrix], a: NDArray[Any], b: Any, name: str
) -> Any:
    b = entries_of(b, name)
    columns = b[np.newaxis] if b.ndim < 2 else b.mT
    if b.ndim == 0 or columns.shape[-1] != a.shape[-1]:
        raise ValueError(
            f"{name} needs b to be a vector or a matrix with {a.shape[-1]} rows, as a has, got "
            f"shape {b.shape}"
        )
    solutions = _each(method, columns.shape[-2:], a, columns)
    return result_of(solutions[..., 0, :] if b.ndim == 1 else solutions.mT)


def _each(
    algorithm: Callable[..., Any], shape: tuple[int, ...], *stacks: NDArray[Any]
) -> NDArray[Any]:
    """Run an algorithm, whose result has this `shape`, on each matrix of the broadcast `stacks`."""
    outer, matrices = matrices_of(*stacks)
    results = [algorithm(*each) for each in matrices]
    for _ in shape:  # np.array would ask each entry whether it is an array
        results = [part for result in results for part in result]
    return np.fromiter(results, object, len(results)).reshape(outer + shape)
