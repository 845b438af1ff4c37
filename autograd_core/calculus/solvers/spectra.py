"""Eigenvalues of a symmetric matrix, and the singular values that follow from them.

Jacobi's rotations find them, with no slope. The slopes come from the equations that define them,
XᵀX = I and XᵀAX = diag(w). Newton's method on those does not move a solution, but each of its steps
doubles the order to which the derivatives are right (Ogita and Aishima, 2018).
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ... import ops
from ..loops import scan, while_loop
from .factors import EPSILON, NO_SECOND_SLOPE, NO_SLOPE, frozen, largest_in, qr

_MOST_SWEEPS, _NEWTON_STEPS = 30, 3
_TIED = 1e-11  # of the matrix's size. Two eigenvalues this close have no vectors of their own.


def eigh(a: Any) -> tuple[Any, Any]:
    """The eigenvalues in rising order, and a column for each. `a` is symmetric."""
    n, scale = len(a), largest_in(frozen(a))
    a, eye = a / scale, np.eye(n)
    still = frozen(a)
    w, x = np.linalg.eigh(still) if still.dtype == float else _in_order(*_jacobi(still))
    # Weights that no symmetry of a vector can cancel, so that every method finds the same sign.
    x = x * np.where(1.0 / (np.arange(n) + math.pi) @ x < 0.0, -1.0, 1.0)
    if a.dtype == float:
        return w * scale, x
    is_near = np.where(abs(w - w[:, None]) <= _TIED, 1.0, 0.0)

    def misses(x: Any) -> tuple[Any, Any, Any]:
        r, s = eye - x.T @ x, x.T @ (a @ x)
        return r, s, np.diagonal(s) / (1.0 - np.diagonal(r))

    def refine(x: Any, _: None) -> tuple[Any, None]:
        r, s, w = misses(x)
        gaps = np.where(is_near == 1.0, 1.0, w - w[:, None])
        return x + x @ np.where(is_near == 1.0, 0.5 * r, (s + w * r) / gaps), None

    x, _ = scan(refine, x, length=_NEWTON_STEPS)
    (_, s, w), is_tied = misses(x), is_near - eye
    return (w + NO_SECOND_SLOPE(s, is_tied).sum(axis=0)) * scale, x + x @ NO_SLOPE(s, is_tied)


def _jacobi(a: Any) -> tuple[Any, Any]:
    """Each turn rotates column k against column k + half, and then all but the first move round."""
    n, half = len(a), (len(a) + 1) // 2
    if n == 1:
        return a[0], np.eye(1)
    a = np.pad(a, (0, n % 2))  # a spare column, which nothing is ever mixed with
    ring = np.r_[1:half, 2 * half - 1 : half - 1 : -1]
    order, is_off = np.arange(2 * half), 1.0 - np.eye(2 * half)
    order[ring] = np.roll(ring, 1)

    def turn(state: Any, _: None) -> tuple[Any, None]:
        a, x = state
        diagonal, across = np.diagonal(a), np.diagonal(a[:half, half:])
        gap = 0.5 * (diagonal[half:] - diagonal[:half])
        run = gap + np.where(gap < 0.0, -1.0, 1.0) * np.sqrt(gap * gap + across * across + 1e-300)
        tangent = np.where(abs(across) > EPSILON / 4, across / run, 0.0)
        sine = (cosine := 1.0 / np.sqrt(1.0 + tangent * tangent)) * tangent

        def rotated(m: Any) -> Any:
            left, right = m[:, :half], m[:, half:]
            both = [left * cosine - right * sine, left * sine + right * cosine]
            return np.concatenate(both, axis=1)[:, order]

        return (rotated(rotated(a).T), rotated(x)), None

    def is_rough(state: Any) -> Any:
        return (state[0] < _MOST_SWEEPS) & (
            np.sum((state[1][0] * is_off) ** 2) > (n * n * EPSILON) ** 2
        )

    def sweep(state: Any) -> Any:
        return state[0] + 1.0, scan(turn, state[1], length=2 * half - 1)[0]

    _, (a, x) = while_loop(is_rough, sweep, (0.0, (a, np.eye(2 * half))), _MOST_SWEEPS + 1)
    return np.diagonal(a)[:n], x[:n, :n]


def _in_order(w: Any, x: Any) -> tuple[Any, Any]:
    """Sorted by a product, since a comparison must not steer Python."""
    is_before = np.where(np.tri(len(w), k=-1) == 1.0, w <= w[:, None], w < w[:, None])
    ranks = np.where(is_before, 1.0, 0.0).sum(axis=1)
    moves = np.where(ranks[:, None] == np.arange(float(len(w))), 1.0, 0.0)
    return w @ moves, x @ moves


def svd(a: Any, is_full: bool = False) -> tuple[Any, Any, Any]:
    """`u`, `s` and `v`, with `a = (u * s) @ v.T`. The eigenvalues of [[0, a], [aᵀ, 0]] are ±s."""
    m, n = a.shape
    if m < n:
        return svd(a.T, is_full)[::-1]
    if m > 2 * n + 10:
        q, r = qr(a, is_full)
        u, s, v = svd(r[:n])
        return np.concatenate([q[:, :n] @ u, q[:, n:]], axis=1) if is_full else q @ u, s, v
    lower = np.pad(a.T, ((m, 0), (0, n)))
    w, x = eigh(lower + lower.T)
    x = x[:, ::-1][:, :n]
    return _orthonormal(x[:m], is_full), abs(w[::-1][:n]), _orthonormal(x[m:], False)


def _orthonormal(columns: Any, is_full: bool) -> Any:
    """The same directions. Those of a singular value of 0 may be none, and so need making up."""
    q, r = qr(columns, is_full)
    signs = np.where(np.diagonal(r) < 0.0, -1.0, 1.0)
    return q * np.concatenate([signs, np.ones(q.shape[1] - len(signs))])


def expm(a: Any) -> Any:
    """Taylor's series for a / 2ᵏ, squared k times. Al-Mohy and Higham (2009) give the least k."""
    still, eye = frozen(a), np.eye(len(a))
    fourth = (square := still @ still) @ square
    sizes = [np.max(abs(x).sum(axis=0)) ** (1 / k) for k, x in ((4, fourth), (5, fourth @ still))]
    halvings = np.ceil(np.log2(ops.minimum(ops.maximum(ops.maximum(*sizes), 1.0), 1e300)))
    small = a * ops.power(0.5, halvings)
    series, _ = scan(lambda x, k: (eye + small @ x / k, None), eye, np.arange(19.0, 0.0, -1.0))
    squared = while_loop(
        lambda x: x[0] < halvings, lambda x: (x[0] + 1.0, x[1] @ x[1]), (0.0, series), 1000
    )
    return squared[1]
