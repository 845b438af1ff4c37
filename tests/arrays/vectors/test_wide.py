"""Wide arrays stay rolled along every axis, and give what NumPy gives."""

import numpy as np
import pytest

from autograd_core import grad, hvp, jit, scan
from tests.calculus.test_loops import steps_of

RANDOM = np.random.default_rng(0)
X, W = RANDOM.normal(size=(36, 30)), RANDOM.normal(size=(30, 30)) / 6


def with_edges_kept(u):
    new = u.copy()
    new[1:-1, 1:-1] = u[2:, 1:-1] + u[:-2, 1:-1] * u[1:-1, 2:]
    return new


def without_self_pairs(x):
    squares = np.sum((x[:, None, :3] - x[:, :3]) ** 2, axis=-1)
    np.fill_diagonal(squares, 1.0)
    return 1 / np.sqrt(squares)


FUNCTIONS = [
    lambda x: np.sum((x[:, None, :2] - x[:, :2]) ** 2, axis=-1),
    lambda x: np.tanh(x @ W),
    lambda x: x.T @ X[:, :4],
    lambda x: np.einsum("ij,ij->i", x, X),
    lambda x: x - x.mean(axis=0),
    lambda x: x.std(axis=1, keepdims=True),
    lambda x: np.where(x > 0, x, X).T[::-1, ::2],
    lambda x: np.roll(x, 1, 0) * np.roll(x, -1, 1),
    lambda x: np.concatenate([x, X * x], axis=1).reshape(40, -1),
    lambda x: np.triu(np.diff(x, axis=1), 1),
    lambda x: x[np.array([3, 3, 0] * 12)],
    lambda x: scan(lambda h, row: (np.tanh(W @ h + row), h), np.zeros(30), x)[1],
    lambda x: scan(lambda u, _: (0.3 * with_edges_kept(u), None), x, length=3)[0],
    with_edges_kept,
    without_self_pairs,
]


@pytest.mark.parametrize("f", FUNCTIONS)
def test_values_and_gradients(f):
    x = RANDOM.normal(size=X.shape)
    np.testing.assert_allclose(jit(f)(x), f(x), rtol=1e-10, atol=1e-12)
    slopes = grad(lambda x: np.sum(np.sin(f(x))))
    compiled = jit(slopes)
    np.testing.assert_allclose(compiled(x), slopes(x), rtol=1e-9, atol=1e-11)
    assert steps_of(compiled)[0] < 1000


def test_a_second_derivative_of_a_pairwise_energy():
    product = hvp(lambda x: np.sum(1 / np.sqrt(np.sum((x[:, None] - x) ** 2, axis=-1) + 0.1)))
    x, v = RANDOM.normal(size=(2, 20, 3))
    np.testing.assert_allclose(jit(product)(x, v), product(x, v), rtol=1e-9, atol=1e-11)


def test_a_wide_row_beside_a_long_axis():
    points, means = RANDOM.normal(size=(1000, 12)), RANDOM.normal(size=(130, 12))
    compiled = jit(grad(lambda means: np.sum(np.exp(-np.sum((points[:, None] - means) ** 2, -1)))))
    gaps = points[:, None] - means
    expected = np.sum(2 * gaps * np.exp(-np.sum(gaps**2, -1, keepdims=True)), axis=0)
    np.testing.assert_allclose(compiled(means), expected, rtol=1e-9, atol=1e-14)
    assert steps_of(compiled)[0] < 100
