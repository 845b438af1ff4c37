import math
import pickle

import numpy as np
import pytest
import scipy.optimize
import scipy.special
from pytest import approx

import autograd_core as ag
from autograd_core import Value, grad, hessian, jacobian, value_and_grad


def test_argument_forms(wrap):
    def f(a, b, scale=1):
        return scale * a["k"] * np.sum(a["v"] ** 2) * b

    value, (by_a, by_b) = wrap(value_and_grad(f, wrt=(0, 1)))({"k": 2, "v": [[1, 3]]}, 5, scale=2)
    assert (value, by_a["k"], by_a["v"].tolist(), by_b) == (200, 100, [[40, 120]], 40)
    assert type(value) is type(by_b) is float
    assert by_a["v"].dtype == np.float64
    assert wrap(grad(lambda a, b: a * b * b, wrt=-1))(2.0, 3.0) == 12


def test_shapes_of_jacobians_and_hessians(wrap):
    assert wrap(jacobian(lambda x: x * x))(3.0) == 6
    assert wrap(jacobian(lambda x: [x, 2, x * x]))(3.0).tolist() == [1, 0, 6]
    assert wrap(jacobian(lambda x: np.outer(x, x[:2])))(np.ones(3)).shape == (3, 2, 3)
    assert wrap(hessian(lambda x: x**3))(2.0) == 12
    assert wrap(hessian(lambda x: np.sum(x * x)))(np.ones((2, 3))).shape == (2, 3, 2, 3)


def test_an_independent_output_has_derivative_zero(wrap):
    assert wrap(grad(lambda x: 3))(1.0) == wrap(grad(grad(lambda x: x)))(1.0) == 0
    assert wrap(hessian(lambda x: x[0]))([1.0, 2.0]).tolist() == [[0, 0], [0, 0]]


def test_no_grad_is_touched_and_values_give_values():
    w, t = Value(2.0), Value(3.0)
    assert grad(lambda x: w * x * x)(3.0) == 12
    slope = grad(lambda x: w * x * x)(t)
    assert (slope.data, w.grad, t.grad) == (12, 0, 0)
    slope.backward()
    assert (w.grad, t.grad) == (6, 4)
    assert grad(lambda x, k: k * x)(1.0, w).inputs
    assert [s.data for s in grad(lambda x: x[0] * x[1] ** 2)([t, t])] == [9, 18]


def test_mistakes_are_named(wrap):
    with pytest.raises(TypeError, match=r"shape \(2,\).*jacobian"):
        wrap(grad(lambda x: [x, x]))(1.0)
    with pytest.raises(TypeError, match="real number, got None"):
        wrap(grad(lambda x: None))(1.0)
    with pytest.raises(TypeError, match="real number, got '1'"):
        wrap(grad(lambda x: x))("1")
    with pytest.raises(TypeError, match="wrt=1"):
        wrap(grad(lambda x: x, wrt=1))(1.0)
    with pytest.raises(ValueError, match="twice"):
        wrap(grad(lambda x: x, wrt=(0, 0)))(1.0)
    with pytest.raises(TypeError, match=r"autograd_core\.exp"):
        wrap(grad(math.exp))(1.0)
    with pytest.raises(TypeError, match="gradients"):
        grad(Value(1.0))


@pytest.mark.parametrize(
    "derivative", [grad, value_and_grad, jacobian, hessian, lambda f: grad(grad(f))]
)
def test_a_non_finite_result_warns_once(wrap, derivative):
    with pytest.warns(ag.NonFiniteWarning, match=r"sqrt\(-1.0\)") as caught:
        wrap(derivative(ag.sqrt))(-1.0)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_finite_derivative_of_a_non_finite_value_warns(wrap):
    for derivative in (grad, hessian):
        with pytest.warns(ag.NonFiniteWarning, match="logarithm"):
            assert wrap(derivative(ag.log))(-1.0) == -1


def rosenbrock(x):
    return [10 * (x[1] - x[0] ** 2), 1 - x[0]]


def beale(x):
    return [c - x[0] * (1 - x[1] ** n) for n, c in enumerate([1.5, 2.25, 2.625], 1)]


def wood(x):
    return [
        *rosenbrock(x[:2]),
        90**0.5 * (x[3] - x[2] ** 2),
        1 - x[2],
        10**0.5 * (x[1] + x[3] - 2),
        (x[1] - x[3]) / 10**0.5,
    ]


def helical_valley(x):
    angle = np.arctan(x[1] / x[0]) / (2 * np.pi) + (0.5 if x[0] < 0 else 0.0)
    return [10 * (x[2] - 10 * angle), 10 * (np.sqrt(x[0] ** 2 + x[1] ** 2) - 1), x[2]]


@pytest.mark.parametrize(
    ("residuals", "start", "solution"),
    [
        (rosenbrock, [-1.2, 1], [1, 1]),
        (beale, [1, 1], [3, 0.5]),
        (wood, [-3, -1, -3, -1], [1, 1, 1, 1]),
        (helical_valley, [-1, 0, 0], [1, 0, 0]),
    ],
)
def test_scipy_takes_our_functions(wrap, residuals, start, solution):
    def f(x):
        return sum(r * r for r in residuals(x))

    results = [
        scipy.optimize.minimize(wrap(value_and_grad(f)), start, jac=True, method="BFGS"),
        scipy.optimize.minimize(
            wrap(f), start, jac=wrap(grad(f)), hess=wrap(hessian(f)), method="trust-exact"
        ),
        scipy.optimize.least_squares(wrap(residuals), start, jac=wrap(jacobian(residuals))),
    ]
    for result in results:
        assert result.x == approx(solution, abs=1e-4)


def test_derivatives_pickle():
    assert pickle.loads(pickle.dumps(jacobian(rosenbrock)))([1, 1]).tolist() == [[-20, 10], [-1, 0]]


def test_a_call_that_needs_floats_says_what_to_write_instead():
    with pytest.raises(TypeError) as caught:
        grad(lambda x: np.spacing(np.array([x])))(1.0)
    assert "autograd_core.array" in str(caught.value)
