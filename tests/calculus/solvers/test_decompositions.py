"""`eigh`, `svd`, `qr`, `lstsq`, `pinv` and `expm`, against NumPy and SciPy."""

import math

import mpmath
import numpy as np
import pytest
import scipy.linalg
from numpy.testing import assert_allclose

from autograd_core import NonFiniteWarning, grad, hessian, jacobian, jit, linalg, value_and_grad

RANDOM = np.random.default_rng(0)


def rebuilt_from_svd(a):
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    return (u * s**1.5) @ vh


def through_vectors(a):
    w, v = np.linalg.eigh(a)
    return (v * np.exp(w / 4)) @ v.T


def exponential(a):
    return (scipy.linalg if a.dtype == float else linalg).expm(a)


CASES = [
    (np.linalg.eigvalsh, (1, 1)),
    (through_vectors, (3, 3)),
    (through_vectors, (7, 7)),
    (lambda a: np.linalg.eigvalsh(a, "U"), (2, 2, 2)),
    (rebuilt_from_svd, (2, 3)),
    (rebuilt_from_svd, (15, 2)),
    (lambda a: np.concatenate([x.T for x in np.linalg.qr(a)], axis=1), (4, 3)),
    (lambda a: np.linalg.qr(a, "complete").Q, (3, 2)),
    (lambda a: np.linalg.lstsq(a[:, :2], a[:, 2])[0], (5, 3)),
    (np.linalg.pinv, (2, 3)),
    (exponential, (3, 3)),
]


@pytest.mark.parametrize(("f", "shape"), CASES)
def test_values_and_two_derivatives(f, shape, wrap):
    a, direction = RANDOM.normal(size=(2, *shape))

    def along(t):
        return np.sum(np.sin(f(a + t * direction)))

    ours = wrap(
        lambda t: (
            (*value_and_grad(along)(t), grad(grad(along))(t))
            if wrap is not jit or a.size < 9
            else value_and_grad(along)(t)
        )
    )
    for t in (0.0, 0.3):
        before, here, after = (along(t + h) for h in (-1e-4, 0, 1e-4))
        expected = here, (after - before) / 2e-4, (after - 2 * here + before) / 1e-8
        assert_allclose(found := ours(t), expected[: len(found)], rtol=1e-4, atol=1e-5)
        assert found[0] == pytest.approx(here, rel=1e-11)
    if wrap is jit:
        assert [len(x.compiled) for x in ours._cache.signatures.values()] == [1]


def test_tied_eigenvalues(wrap):
    assert_allclose(wrap(grad(lambda a: linalg.eigvalsh(a).sum()))(np.eye(3)), np.eye(3))
    largest = wrap(grad(lambda a: linalg.eigvalsh(a)[-1]))
    assert_allclose(largest(np.diag([1.0, 3.0, 1.0])), np.diag([0, 1, 0]), atol=1e-15)
    assert np.trace(largest(np.eye(3))) == pytest.approx(1)
    with pytest.warns(NonFiniteWarning):
        assert np.isnan(wrap(grad(lambda a: through_vectors(a)[1, 0]))(np.eye(2))[1, 0])


def test_a_second_derivative_at_a_tie_is_nan_and_not_wrong():
    with pytest.warns(NonFiniteWarning):
        assert math.isnan(hessian(lambda t: np.sum(linalg.eigvalsh([[1, t], [t, 1]]) ** 2))(0.0))


@pytest.mark.parametrize("a", [np.outer([1.0, 2, 3], [1, -1]), np.zeros((3, 2)), np.eye(3, 2)])
def test_a_matrix_of_low_rank_or_with_ties(a):
    for wrap in (lambda f: f, lambda f: compiled.setdefault(f, jit(f))):
        u, s, vh = wrap(linalg.svd)(a)
        assert_allclose((u[:, :2] * s) @ vh, a, atol=1e-14)
        assert_allclose(u.T @ u, np.eye(3), atol=1e-14)
        assert_allclose(vh @ vh.T, np.eye(2), atol=1e-14)
        for ours, theirs in zip(
            wrap(linalg.lstsq)(a, np.ones(3)), np.linalg.lstsq(a, np.ones(3)), strict=True
        ):
            assert_allclose(ours, theirs, atol=1e-14)
    assert_allclose(
        jacobian(lambda b: np.linalg.lstsq(a, b)[0])(np.ones(3)), np.linalg.pinv(a), atol=1e-14
    )


compiled = {}


def test_least_squares_has_slopes_where_singular_values_tie():
    assert_allclose(grad(lambda a: linalg.pinv(a)[0, 1])(np.eye(2)), [[0, -1], [0, 0]])


def test_an_ill_conditioned_polynomial_fit(wrap):
    design = np.vander(np.linspace(0, 1, 30), 12)
    y = np.cos(4 * design[:, -2])
    with mpmath.workdps(80):
        a = mpmath.matrix(design)
        exact = np.array(list(mpmath.lu_solve(a.T * a, a.T * mpmath.matrix(y))), float)
    ours, theirs = (
        abs(f(design, y)[0] - exact).max() for f in (wrap(linalg.lstsq), np.linalg.lstsq)
    )
    assert ours < 3 * theirs


@pytest.mark.parametrize("rows", [200, 2000])
def test_a_tall_fit_stays_rolled(rows):
    x = RANDOM.normal(size=(rows, 3))
    slopes = jit(grad(lambda w, x: np.linalg.lstsq(x * w, x[:, 0] ** 2)[0].sum()))(np.ones(3), x)
    assert_allclose(slopes, -np.linalg.lstsq(x, x[:, 0] ** 2)[0], atol=1e-13)


def test_expm_is_as_accurate_as_scipys():
    compiled = jit(linalg.expm)
    for a in (
        [[-49, 24], [-64, 31]],
        [[1, 1e8], [0, -1]],
        [[0, 30], [-30, 0]],
        [[-80, 1], [2, -90]],
        [[0, 0], [0, 0]],
    ):
        with mpmath.workdps(60):
            exact = np.array(mpmath.expm(mpmath.matrix(a)).tolist(), float)
        functions = linalg.expm, compiled, scipy.linalg.expm
        *ours, theirs = (
            abs(f(np.array(a, float)) - exact).max() / abs(exact).max() for f in functions
        )
        assert max(ours) < max(3 * theirs, 2e-14)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linalg.eigh(np.ones((2, 3))), "square"),
        (lambda: linalg.svd([[1, math.nan]]), "inf or nan"),
        (lambda: linalg.eigh(np.eye(51)), "up to 50"),
        (lambda: linalg.lstsq(np.eye(2), [1, 2, 3]), "as many rows"),
        (lambda: linalg.qr(np.eye(2), "raw"), "mode"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(ValueError, match=message):
        call()
