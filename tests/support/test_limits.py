"""Where 0 × ∞ is taken for 0: a warning if the true slope is a limit, and otherwise none."""

import numpy as np
import pytest

import autograd_core as ag
from autograd_core import NonFiniteWarning, Value, grad, hessian, jit, sqrt
from autograd_core.backward import backward
from tests.tiers import use_tier

cbrt = ag.primitive(np.cbrt, lambda x, out: 1 / (3 * out * out))


@pytest.fixture(params=["backward", "plain", "grad", "graph", "jit", "interpreted", "inner", "map"])
def slope_of(request, monkeypatch):
    def by_backward(f, x):
        y = f(leaf := Value(x))
        (backward if request.param == "plain" else Value.backward)(y)
        return leaf.grad

    use_tier(monkeypatch, "first" if request.param == "interpreted" else "straight-line")
    return {
        "grad": lambda f, x: grad(f)(x),
        "graph": lambda f, x: grad(f)(Value(x)).data,
        "jit": lambda f, x: jit(grad(f))(x),
        "interpreted": lambda f, x: jit(grad(f))(x),
        "map": lambda f, x: jit(grad(f)).map([0.5, x])[1],
        "inner": lambda f, x: jit(lambda x: 2 * grad(f)(x))(x) / 2,
    }.get(request.param, by_backward)


@pytest.mark.parametrize(
    ("f", "x", "names"),
    [
        (lambda x: sqrt(x) * sqrt(x), 0.0, "sqrt.*mul"),
        (lambda x: ag.cos(sqrt(x)), 0.0, "sqrt.*cos"),
        (lambda x: sqrt(x * x), 0.0, "sqrt.*mul"),
        (lambda x: ag.dot([sqrt(x)], [x**0.5]), 0.0, "sqrt.*dot"),
        (lambda x: sqrt(ag.dot([x], [x])), 0.0, "sqrt.*dot"),
        (lambda x: ag.acos(x) ** 2, 1.0, "acos.*pow"),
        (lambda x: ag.exp(ag.log(x)), 0.0, "log.*exp"),
        (lambda x: cbrt(x) ** 3, 0.0, "cbrt.*pow"),
        (lambda x: (r := sqrt(x)) * (r + 1) - r, 0.0, "sqrt"),
    ],
)
def test_a_limit_gets_one_warning_that_names_both_operations(slope_of, f, x, names):
    with pytest.warns(NonFiniteWarning, match=f"{names}.*limit") as caught:
        assert slope_of(f, x) == 0
    assert len(caught) == 1


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: ag.where(x > 0, sqrt(x), x), 0.0, 1),
        (lambda x: ag.where(x > 0, sqrt(x) * sqrt(x), x), 0.0, 1),
        (lambda x: ag.where(x > 0, sqrt(x), x), -1.0, 1),
        (lambda x: sqrt(ag.relu(x)), 0.0, 0),
        (lambda x: sqrt(ag.relu(x) * x), -1.0, 0),
        (lambda x: ag.step(x) * sqrt(x), 0.0, 0),
        (lambda x: ag.maximum(sqrt(x), 1.0), 0.0, 0),
        (lambda x: ag.stop_gradient(x) * sqrt(x), 0.0, 0),
        (lambda x: 0.0 * sqrt(x) + sqrt(0.0 * x) + sqrt((x - x) ** 2), 0.0, 0),
        (lambda x: 1 / (1 + ag.exp(x)), 1000.0, 0),
    ],
)
def test_choices_constants_and_overflows_are_silent(slope_of, f, x, slope):
    assert slope_of(f, x) == slope


@pytest.mark.parametrize("norm", [lambda x: sqrt(ag.dot(x, x)), np.linalg.norm])
def test_the_hessian_of_a_squared_norm_at_zero(wrap, norm):
    curvature = wrap(hessian(lambda x: norm(x) ** 2))
    with pytest.warns(NonFiniteWarning, match="sqrt.*limit") as caught:
        curvature(np.zeros(2))
    assert len(caught) == 1
    assert curvature(np.ones(2)) == pytest.approx(2 * np.eye(2))
