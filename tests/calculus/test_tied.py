"""Derivatives that depend on Values from outside their function."""

import math
import pickle

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import integrate, optimize

import nn
from autograd_core import Value, check_grad, grad, hessian, hvp, jacobian, jit, value_and_grad


def test_a_physics_informed_loss_reaches_its_weight():
    k = Value(2.0)
    (grad(lambda x: k * x * x)(3.0) ** 2 + k).backward()
    assert k.grad == 145.0


@pytest.mark.parametrize(
    ("derivative", "slope"),
    [
        (lambda f, x: grad(f)(x).sum(), 15.0),
        (lambda f, x: value_and_grad(f)(x)[0], 9.0),
        (lambda f, x: value_and_grad(f)(x)[1][1], 12.0),
        (lambda f, x: jacobian(lambda x: [x[0], f(x)])(x)[1, 0], 3.0),
        (lambda f, x: np.trace(hessian(f)(x)), 18.0),
        (lambda f, x: hvp(f)(x, [1.0, 2.0])[1], 24.0),
        (lambda f, x: grad(lambda p: f(p["x"]))({"x": x})["x"][0], 3.0),
        (lambda f, x: grad(grad(lambda t: f(t * x)))(1.0), 54.0),
    ],
)
def test_every_kind_of_derivative_stays_tied(derivative, slope):
    k = Value(2.0)
    derivative(lambda x: k * (x**3).sum(), np.array([1.0, 2.0])).backward()
    assert k.grad == slope


def test_check_grad_sees_the_whole_slope():
    model = nn.MLP(1, [3, 1], "tanh", seed=0)

    def loss(_):
        return (grad(lambda t: model([t]))(0.3) - 1.0) ** 2

    assert check_grad(loss, model.parameters()).ok
    loss(None).backward()
    assert sum(p.grad != 0.0 for p in model.parameters()) == 9  # all but the last bias


def test_what_does_not_depend_on_them_is_plain():
    k = Value(2.0)
    assert type(grad(lambda x: x * x + k)(3.0)) is float
    assert type(grad(lambda x: x * Value(2.0))(3.0)) is float
    assert type(jit(grad(lambda x: k * x * x))(3.0)) is float
    assert jit(lambda t: grad(lambda x: k * x * x)(t))(3.0) == 12.0


def test_only_the_result_itself_converts_to_a_float():
    k = Value(2.0)
    slope = grad(lambda x: k * x * x)(3.0)
    assert float(slope) == 12.0 == Value(slope).data
    np.testing.assert_allclose([slope, -slope], [12.0, -12.0])
    assert grad(lambda x: k * x @ x)([1.0, 2.0]).astype(float).tolist() == [4.0, 8.0]
    assert type(pickle.loads(pickle.dumps(slope))) is Value
    for derived in (slope * 2, slope * k):
        with pytest.raises(TypeError, match="gradient would be lost"):
            math.exp(derived)
    with pytest.raises(TypeError, match="gradient would be lost"):
        grad(lambda x: x * math.exp(slope))(1.0)


def bowl(x, centre=Value(1.5)):  # noqa: B008
    return ((x - centre) ** 2).sum() + 0.1 * x[0] ** 4


@pytest.mark.parametrize(
    "method", ["BFGS", "L-BFGS-B", "CG", "SLSQP", "TNC", "Newton-CG", "trust-exact", "trust-constr"]
)
def test_scipys_optimisers_take_it(method):
    second = {"hess": hessian(bowl)} if "trust" in method or "Newton" in method else {}
    found = optimize.minimize(value_and_grad(bowl), [0.0, 0.0], jac=True, method=method, **second)
    assert found.x.dtype == float
    assert found.x == pytest.approx([1.1759, 1.5], abs=2e-3)


def test_scipy_and_plots_take_what_is_made_of_it_and_plain_numbers():
    k = Value(2.0)
    slope = grad(lambda x: k * x**3)
    upside_down = grad(lambda x: -bowl(x))
    found = optimize.minimize(lambda x: bowl(x).data, [0.0, 0.0], jac=lambda x: -upside_down(x))
    assert found.x == pytest.approx([1.1759, 1.5], abs=2e-3)
    at = optimize.newton(lambda x: slope(x) - 24.0, 1.0, fprime=grad(slope))
    assert isinstance(at, float)
    assert at == pytest.approx(2.0) == optimize.brentq(lambda x: slope(x) - 24.0, 0.0, 5.0)
    assert optimize.least_squares(
        lambda x: x**2 - 4, [1.0], jacobian(lambda x: k / 2 * x**2)
    ).success
    assert integrate.solve_ivp(lambda t, y: [-slope(y[0])], (0, 1), [1.0]).y[0, -1] < 0.15
    (line,) = plt.plot([1.0, 2.0], [-slope(x) for x in (1.0, 2.0)])
    assert line.get_xydata()[:, 1].tolist() == [-6.0, -24.0]
    plt.close()


def test_a_sum_by_scipy_keeps_its_gradient():
    k = Value(2.0)
    slopes = grad(lambda x: k * x @ x)([1.0, 2.0])
    integrate.trapezoid(slopes**2).backward()
    assert k.grad == 40.0
