"""What programs written for JAX use: `jvp`, `vjp`, `has_aux`, structures, `over` and `axis`."""

import pickle

import numpy as np
import pytest
import scipy.special
from numpy.testing import assert_allclose

from autograd_core import Value, grad, hessian, jacobian, jit, jvp, logsumexp, value_and_grad, vjp

RANDOM = np.random.default_rng(0)


def two_results(x, p):
    return {"scaled": np.sin(x) * p["k"], "sum": np.sum(x * x)}


@pytest.mark.parametrize("n", [3, 1200])
def test_jvp_and_vjp(n, wrap):
    x, v = RANDOM.normal(size=(2, n))
    result, rates = wrap(lambda x, v: jvp(two_results, (x, {"k": 2.0}), (v, {"k": 0.5})))(x, v)
    assert_allclose(result["scaled"], 2 * np.sin(x))
    assert_allclose(rates["scaled"], 2 * np.cos(x) * v + 0.5 * np.sin(x))
    assert rates["sum"] == pytest.approx(2 * x @ v)
    by_x, by_p = wrap(lambda x, v: vjp(two_results, x, {"k": 2.0})[1]({"sum": 3.0, "scaled": v}))(
        x, v
    )
    assert_allclose(by_x, 2 * np.cos(x) * v + 6 * x)
    assert by_p == {"k": pytest.approx(np.sin(x) @ v)}


def test_they_nest_either_way(wrap):
    def cube(x):
        return x**3

    assert wrap(grad(lambda x: jvp(cube, (x,), (x,))[1]))(2.0) == 36
    assert wrap(lambda x: jvp(grad(cube), (x,), (1.0,)))(2.0) == (12, 12)
    assert wrap(grad(lambda x: vjp(cube, x)[1](x)[0]))(2.0) == 36


def test_a_rate_that_depends_on_a_weight_trains_it():
    w = Value(3.0)
    jvp(lambda x: w * x * x, (2.0,), (1.0,))[1].backward()
    assert w.grad == 4


def with_aux(x, y):
    return np.sum(x * y), {"products": x * y, "name": "fit", "count": 2}


def test_has_aux(wrap):
    x, y = np.array([1.0, 2.0]), np.array([3.0, 4.0])
    slopes, aux = wrap(pickle.loads(pickle.dumps(grad(with_aux, has_aux=True))))(x, y)
    assert (slopes.tolist(), aux["products"].tolist(), aux["name"]) == ([3, 4], [3, 8], "fit")
    assert (aux["products"].dtype, type(aux["count"])) == (float, int)
    (value, _), both = wrap(value_and_grad(with_aux, (0, 1), has_aux=True))(x, y)
    assert (value, both[1].tolist()) == (11, [1, 2])
    inner = grad(lambda x: (x**3, x * x), has_aux=True)
    assert wrap(grad(lambda x: sum(inner(x))))(2.0) == 16
    with pytest.raises(TypeError, match=r"\(value, aux\)"):
        wrap(grad(np.sin, has_aux=True))(1.0)


def test_jacobians_and_hessians_of_structures(wrap):
    x = np.array([1.0, 2.0])
    by_x, by_k = wrap(jacobian(lambda x, k: k * x * x, (0, 1)))(x, 3.0)
    assert (by_x.tolist(), by_k.tolist()) == ([[6, 0], [0, 12]], [1, 4])
    found = wrap(jacobian(two_results, 1))(x, {"k": 2.0})
    assert_allclose(found["scaled"]["k"], np.sin(x))
    found = wrap(hessian(lambda p: p["k"] ** 2 * p["x"] @ p["x"]))({"k": 3.0, "x": x})
    assert (found["k"]["k"], found["k"]["x"].tolist()) == (10, [12, 24])
    assert found["x"]["x"].tolist() == [[18, 0], [0, 18]]


def test_map_over_other_arguments():
    w, X, y = RANDOM.normal(size=3), RANDOM.normal(size=(9, 3)), np.arange(9)
    each = jit(grad(lambda w, x, y: (w @ x - y) ** 2))
    assert_allclose(each.map(w, X, y, over=(1, 2)), 2 * (X @ w - y)[:, None] * X)
    assert_allclose(each.map(w, X[0], y, over=-1), 2 * (X[0] @ w - y)[:, None] * X[0])
    with pytest.raises(ValueError, match=r"as many rows, got \[3, 9\]"):
        each.map(w, X, y, over=(0, 1))


def test_map_over_sees_a_change_of_state():
    rate = {"k": 1.0}
    scaled = jit(lambda a, b: rate["k"] * a * b)
    assert scaled.map(2.0, [1.0, 2.0], over=1).tolist() == [2, 4]
    rate["k"] = 10.0
    assert scaled.map(2.0, [1.0, 2.0], over=1).tolist() == [20, 40]


@pytest.mark.parametrize("shape", [(2, 3), (1000, 3), (40, 30)])
@pytest.mark.parametrize(
    ("axis", "keepdims"), [(None, False), (0, False), (-1, True), ((0, 1), True)]
)
def test_logsumexp_along_an_axis(shape, axis, keepdims, wrap):
    x = 500 * RANDOM.normal(size=shape)
    found = wrap(lambda x: logsumexp(x, axis, keepdims))(x)
    assert_allclose(found, expected := scipy.special.logsumexp(x, axis, keepdims=keepdims))
    assert np.shape(found) == expected.shape
    slopes = wrap(grad(lambda x: np.sum(logsumexp(x, axis, keepdims))))(x)
    assert_allclose(slopes, scipy.special.softmax(x, axis), atol=1e-12)


def test_a_jacobian_of_unlike_results_is_a_tuple(wrap):
    of_squares, of_sum = wrap(jacobian(lambda x: (x * x, x.sum())))(np.array([1.0, 2.0]))
    assert (of_squares.tolist(), of_sum.tolist()) == ([[2, 0], [0, 4]], [1, 1])
