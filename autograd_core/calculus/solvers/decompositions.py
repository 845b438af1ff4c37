"""`linalg`'s functions that need a loop. This file reads their arguments, as NumPy does."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from ...arrays.matrices import algorithms
from ...arrays.matrices.arguments import entries_of, result_of
from ...arrays.protocol import handles
from ...arrays.vectors.dispatch import WRITTEN_IN_NUMPY
from ...arrays.vectors.single import FEW, trace
from ...arrays.vectors.slabs import as_slab
from ...arrays.vectors.standin import MOST_SPELLED_OUT
from ...arrays.vectors.wide import rolls_by_size
from ...support.observer import current_observer, require, unobserved
from ...support.pickles import stored
from ...support.vectors import StandIn
from ...tracing.vectors.rolling import current_rolling
from . import factors, spectra
from .factors import EPSILON, NO_SLOPE, frozen

MAX_SIDE = 50  # the shorter


@stored
class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


@stored
class QRResult(NamedTuple):
    Q: Any
    R: Any


@stored
class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


@handles(np.linalg.eigh)
def eigh(a: Any, UPLO: str = "L") -> EighResult:
    """The `eigenvalues` of a symmetric matrix in rising order, and its `eigenvectors` as columns.

    The method is Jacobi's rotations, or LAPACK outside `jit`. The sign of a vector may differ from
    NumPy's. Derivatives are right up to the seventh. Where two eigenvalues are equal, derivatives
    through their vectors are nan.

    Args:
        a: A symmetric matrix of at most 50 × 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.
        UPLO: The triangle of `a` to read: "L" for the lower, or "U" for the upper. The gradient for
            the other one is 0.

    >>> from autograd_core import linalg
    >>> linalg.eigh([[2, 1], [1, 2]]).eigenvalues.round(12).tolist()
    [1.0, 3.0]
    """
    if str(UPLO).upper() not in ("L", "U"):
        raise ValueError(f"eigh's UPLO must be 'L' or 'U', got {UPLO!r}")
    a = _matrices(a, "eigh", is_square=True)
    a = a.mT if UPLO.upper() == "U" else a
    return EighResult(*_each(spectra.eigh, np.where(np.tri(a.shape[-1]) == 1.0, a, a.mT)))


@handles(np.linalg.eigvalsh)
def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    """The eigenvalues of a symmetric matrix, in rising order. `eigh` gives the vectors too.

    Args:
        a: A symmetric matrix of at most 50 × 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.
        UPLO: The triangle of `a` to read: "L" for the lower, or "U" for the upper. The gradient for
            the other one is 0.

    >>> from autograd_core import linalg
    >>> linalg.eigvalsh([[2, 1], [1, 2]]).round(12).tolist()
    [1.0, 3.0]
    """
    return eigh(a, UPLO).eigenvalues


@handles(np.linalg.svd)
def svd(
    a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False
) -> Any:
    """The singular value decomposition: `U`, `S` and `Vh`, with `S` in falling order.

    It comes from `eigh` of a larger matrix, and has the same limits on signs and derivatives.

    Args:
        a: A matrix whose shorter side is at most 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.
        full_matrices: If true, `U` and `Vh` are square. If false, they have one vector for each
            singular value, so that `a = (U * S) @ Vh`.
        compute_uv: If false, give `S` alone.
        hermitian: Accepted to match NumPy, and ignored.

    >>> from autograd_core import linalg
    >>> linalg.svd([[3, 0], [0, -4]]).S.round(12).tolist()
    [4.0, 3.0]
    """
    a = _matrices(a, "svd")
    u, s, v = _each(lambda x: spectra.svd(x, bool(full_matrices and compute_uv)), a)
    return SVDResult(u, s, np.swapaxes(v, -1, -2)) if compute_uv else s


@handles(np.linalg.qr)
def qr(a: Any, mode: str = "reduced") -> Any:
    """Factor a matrix as `Q @ R`, where `Q` has orthonormal columns and `R` is upper triangular.

    The method is Householder's reflections.

    Args:
        a: A matrix whose shorter side is at most 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.
        mode: "reduced" gives `Q` as many columns as the shorter side of `a`. "complete" makes `Q`
            square. "r" gives `R` alone.

    >>> from autograd_core import linalg
    >>> Q, R = linalg.qr([[3], [4]])
    >>> (Q @ R).round(12).tolist()
    [[3.0], [4.0]]
    """
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"qr's mode must be 'reduced', 'complete' or 'r', got {mode!r}")
    both = QRResult(*_each(lambda x: factors.qr(x, mode == "complete"), _matrices(a, "qr")))
    return both.R if mode == "r" else both


def expm(A: Any) -> Any:
    """The matrix exponential, as in `scipy.linalg`, by Taylor's series with scaling and squaring.

    Args:
        A: A square matrix of at most 50 × 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.

    >>> from autograd_core import linalg
    >>> linalg.expm([[0, 2], [0, 0]]).tolist()
    [[1.0, 2.0], [0.0, 1.0]]
    """
    return _each(lambda x: [spectra.expm(x)], _matrices(A, "expm", is_square=True))[0]


@handles(np.linalg.lstsq)
def lstsq(a: Any, b: Any, rcond: float | None = None) -> tuple[Any, Any, Any, Any]:
    """Least squares: find the shortest `x` that brings `a @ x` as near as possible to `b`.

    It gives `x`, the sum of the squared residuals, the rank of `a`, and its singular values. The
    method is `qr`, or `svd` if the rank is not full. In that case the derivative with respect to
    `a` is nan, and the one with respect to `b` is still right.

    Args:
        a: One matrix, whose shorter side is at most 50. Stacks are not taken.
        b: A vector, or a matrix with a right-hand side in each column.
        rcond: Singular values up to this fraction of the largest count as 0. The default is the
            machine epsilon times the longer side of `a`.

    >>> from autograd_core import linalg
    >>> linalg.lstsq([[1, 0], [1, 1], [1, 2]], [1, 3, 5])[0].round(12).tolist()
    [1.0, 2.0]
    """
    a, b = _matrices(a, "lstsq"), _numbers(b, "lstsq")
    if a.ndim != 2 or np.ndim(b) not in (1, 2) or len(b) != len(a):
        raise np.linalg.LinAlgError(
            f"lstsq needs a matrix, and a b with as many rows, got {a.shape} and {np.shape(b)}"
        )
    rcond = EPSILON * max(a.shape) if rcond is None else EPSILON / 2 if rcond < 0 else rcond
    x, rank, s = _least_squares(a, columns := b.reshape(len(b), -1), rcond)
    has_misses = type(rank) is int and rank == a.shape[1] < len(a)
    misses = np.sum((a @ x - columns) ** 2, axis=0) if has_misses else np.empty(0)
    return _plain(x if b.ndim == 2 else x[:, 0]), _plain(misses), rank, s


@handles(np.linalg.pinv)
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = 1e-15) -> Any:
    """The pseudo-inverse of a matrix: `pinv(a) @ b` is the solution that `lstsq` finds.

    The method is that of `lstsq`. If the rank is not full, the derivative is nan.

    Args:
        a: A matrix whose shorter side is at most 50, or a stack of them. If it holds inf or nan,
            `LinAlgError` is raised.
        rcond: Singular values up to this fraction of the largest count as 0.
        hermitian: Accepted to match NumPy, and ignored.
        rtol: The fraction to use if `rcond` is not given.

    >>> from autograd_core import linalg
    >>> linalg.pinv([[3], [4]]).round(12).tolist()
    [[0.12, 0.16]]
    """

    def inverse(x: Any) -> Any:
        if len(x) > x.shape[1]:
            return inverse(x.T).T
        cut = next(x for x in (rcond, rtol, EPSILON * x.shape[1]) if x is not None)
        return _least_squares(x, np.eye(len(x)), cut)[0]

    return _each(lambda x: [inverse(x)], _matrices(a, "pinv"))[0]


WRITTEN_IN_NUMPY.update({getattr(np.linalg, f.__name__): f for f in (lstsq, qr, svd)})


def _least_squares(a: Any, b: Any, rcond: float) -> tuple[Any, Any, Any]:
    """At full rank, by QR: unlike singular vectors, that has slopes where singular values tie."""
    is_tall, count = len(a) >= a.shape[1], min(a.shape)
    q, r = _each(factors.qr, a if is_tall else a.T, is_final=False)
    r = _plain(r)
    (s,) = _each(lambda x: spectra.svd(x)[1:2], r)
    is_kept = frozen(s) > rcond * frozen(s)[0]
    if is_kept[-1]:
        triangle, right = (r.tolist(), _plain(q.T @ b)) if is_tall else (r.T.tolist(), b)
        solved = [algorithms.substitute(triangle, x, not is_tall, False) for x in right.T.tolist()]
        x = result_of(np.array(solved, dtype=object).T)
        return x if is_tall else q @ x, count, s
    u, sizes, v = map(frozen, _each(spectra.svd, frozen(a)))
    x = v @ (np.where(is_kept, 1.0 / np.where(is_kept, sizes, 1.0), 0.0)[:, None] * (u.T @ b))
    rank = np.sum(np.where(is_kept, 1.0, 0.0))
    return x + np.sum(NO_SLOPE(a, 1.0)), int(rank) if isinstance(rank, float) else rank, s


def _matrices(a: Any, name: str, is_square: bool = False) -> Any:
    shape = np.shape(a)
    if len(shape) < 2 or 0 in shape or (is_square and shape[-1] != shape[-2]):
        kind = "square matrix" if is_square else "matrix"
        raise np.linalg.LinAlgError(f"{name} needs a {kind}, or a stack of them, got shape {shape}")
    if min(shape[-2:]) > MAX_SIDE:
        raise ValueError(
            f"{name} takes a matrix with up to {MAX_SIDE} rows or columns, got shape {shape}. If "
            "it is constant, use NumPy's function on plain floats."
        )
    return _numbers(a, name)


def _numbers(a: Any, name: str) -> Any:
    return a if isinstance(a, StandIn) else result_of(entries_of(a, name))


def _each(algorithm: Callable[[Any], Any], stack: Any, is_final: bool = True) -> list[Any]:
    """Each result of `algorithm`, for each matrix."""
    if stack.ndim > 2:
        results = zip(*[_each(algorithm, matrix) for matrix in stack], strict=True)
        return [_plain(np.stack(parts)) for parts in results]
    stack = _rolled(stack)
    with np.errstate(all="ignore"):
        zero = np.sum(frozen(stack) * 0.0)
    require(zero == 0.0, zero, "the matrix must not hold inf or nan", np.linalg.LinAlgError)
    with np.errstate(all="ignore"):
        if stack.dtype == float:
            return list(unobserved()(algorithm)(stack))
        recorder: Any = current_observer.get()
        if recorder:  # on floats it may be LAPACK's, with other signs and no loop to cut short
            recorder.differs_from_floats = True
        with _rolling_sooner():
            return [_plain(x) if is_final else x for x in algorithm(stack)]


@contextmanager
def _rolling_sooner() -> Iterator[None]:
    """Products of 6 × 6 matrices, written out for each derivative, take seconds to compile."""
    rolling: Any = current_rolling() or SimpleNamespace(most_unrolled=0)
    before, rolling.most_unrolled = rolling.most_unrolled, 9
    try:
        yield
    finally:
        rolling.most_unrolled = before


def _rolled(matrix: Any) -> Any:
    if math.prod(matrix.shape) <= FEW or not (current_rolling() and rolls_by_size()):
        return _plain(matrix)
    if not isinstance(matrix, StandIn) and (matrix := _plain(matrix)).dtype == float:
        return matrix
    trace().has_wide_arrays = True
    return as_slab(matrix)


def _plain(array: Any) -> Any:
    """An array of its own, with an object for each entry unless it is large."""
    is_large = math.prod(np.shape(array)) > MOST_SPELLED_OUT and isinstance(array, StandIn)
    return array if is_large else result_of(entries_of(array, "linalg"))
