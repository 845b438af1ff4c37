"""`quad` against closed forms, in value and in slope."""

import math

import numpy as np
import pytest
from pytest import approx

from autograd_core import grad, jit, value_and_grad
from autograd_core.integrate import quad

INF = math.inf


@pytest.mark.parametrize(
    ("integral", "closed"),
    [
        (lambda k: quad(lambda x: np.sin(k * x), 0, 3), lambda k: (1 - np.cos(3 * k)) / k),
        (lambda k: quad(lambda x: x * x, k, 2 * k), lambda k: 7 * k**3 / 3),
        (lambda k: quad(np.exp, k, 0), lambda k: 1 - np.exp(k)),
        (
            lambda k: quad(lambda x, k: np.exp(-k * x * x), -INF, INF, k),
            lambda k: (np.pi / k) ** 0.5,
        ),
        (lambda k: quad(lambda x: 1 / (x * x), k, INF), lambda k: 1 / k),
        (lambda k: quad(lambda x: x ** (k - 2), 0, 1), lambda k: 1 / (k - 1)),
    ],
)
def test_values_and_slopes(integral, closed, wrap):
    f = wrap(value_and_grad(lambda k: integral(k)[0]))
    for k in (1.5, 2.25):
        assert f(k) == approx(value_and_grad(closed)(k), rel=1e-7)


def test_the_slope_is_right_where_the_integrand_is_zero(wrap):
    f = wrap(value_and_grad(lambda k: quad(lambda x: k * np.cos(90 * x), 0, 5)[0]))
    assert f(0.0) == approx((0, math.sin(450) / 90), abs=1e-8)


def test_a_second_derivative_and_map():
    curvature = jit(grad(grad(lambda k: quad(lambda x: np.exp(-k * x), 0, INF)[0])))
    assert curvature.map([0.5, 2.0]) == approx([16, 0.25], rel=1e-6)


def test_a_double_integral():
    f = jit(value_and_grad(lambda k: quad(lambda x: quad(lambda y: x * y, 0, k * x)[0], 0, 1)[0]))
    assert f(1.5) == approx((1.5**2 / 8, 1.5 / 4), rel=1e-9)


def test_the_estimate_covers_the_error():
    value, error = quad(lambda x: 1 / (1e-4 + x * x), -1, 1)
    assert type(value) is float
    assert abs(value - 200 * math.atan(100)) <= error < 1e-5


def test_an_integral_that_is_infinite_is_refused(wrap):
    f = wrap(lambda k: quad(lambda x: x**k, 0, 1)[0])
    assert f(1.0) == approx(0.5)
    with pytest.raises(ValueError, match="cannot reach its tolerance near x"):
        f(-1.5)
