import math
import random

import numpy as np
import pytest

from autograd_core import Value, check_grad


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


CURVES = [
    (math.sin, math.cos),
    (sigmoid, lambda x: sigmoid(x) * (1 - sigmoid(x))),
    (lambda x: math.log(1 + math.exp(x)), sigmoid),
    (lambda x: x**3 - 2 * x + 1, lambda x: 3 * x * x - 2),
    (lambda x: (x + 30) ** 2 - 900, lambda x: 2 * x + 60),
    (lambda x: 1 - math.cos(x), math.sin),
    (
        lambda x: 0.5 * (math.tanh(x) - 0.76) ** 2,
        lambda x: (math.tanh(x) - 0.76) / math.cosh(x) ** 2,
    ),
    (lambda x: 1e-12 * math.exp(x), lambda x: 1e-12 * math.exp(x)),
    (lambda x: 1e12 * math.exp(x), lambda x: 1e12 * math.exp(x)),
]


@pytest.mark.parametrize(("f", "slope"), CURVES)
def test_right_slopes_pass_and_slightly_wrong_ones_fail(f, slope):
    for x in [0, 1, 0.01, *np.random.default_rng(0).uniform(-5, 5, 25)]:
        assert check_grad(f, x, slope).ok, x
        if slope(x):
            assert not check_grad(f, x, lambda x: 1.001 * slope(x)).ok, x


def test_the_report_calls_the_slope_the_users():
    report = check_grad(lambda p: p[0] * math.exp(p[1]), [3, 0], lambda p: (1, 1))
    assert [check.ok for check in report.inputs] == [True, False]
    assert "x[1]: WRONG, your gradient 1," in repr(report) and "autograd" not in repr(report)


def test_kinks_and_the_edges_of_domains():
    assert check_grad(lambda x: max(x, 0), 0, lambda x: 0).ok
    assert not check_grad(lambda x: max(x, 0), 0, lambda x: 2).ok
    assert check_grad(lambda x: x + x**2.5, 0, lambda x: 1).ok
    assert check_grad(math.log, 1e-3, lambda x: 1 / x).ok


def test_slopes_go_by_key():
    def f(p):
        return p["a"] * p["b"] ** 2

    def slopes(p):
        return {"b": 2 * p["a"] * p["b"], "a": p["b"] ** 2}

    point = {"a": 2.0, "b": 3.0}
    assert check_grad(f, point, slopes).ok
    with pytest.raises(ValueError, match=r"one entry for each of x's, \['a', 'b'\]"):
        check_grad(f, point, lambda p: {"a": 9})


def test_what_cannot_be_checked_is_not_approved():
    weight = Value(2.0)
    for f, x, gradient, words in [
        (lambda _: weight * weight, [weight], lambda x: [0], "compute f from its argument"),
        (math.sin, 1.0, lambda x: None, "not answered yet"),
        (sum, [1.0, 2.0], lambda x: [1, ...], "no slope is given for x[1]"),
        (lambda x: math.inf, 1.0, lambda x: 0, "f is inf"),
        (lambda x: random.random(), 1.0, lambda x: 0, "must not be random"),
    ]:
        report = check_grad(f, x, gradient)
        assert not report.ok and words in repr(report)


def test_wrong_shapes_and_types_are_explained():
    with pytest.raises(ValueError, match=r"shape \(2,\), but it returned one number"):
        check_grad(sum, [1, 2], lambda x: 1)
    with pytest.raises(ValueError, match=r"shape \(2, 3\), but .* shape \(3, 2\)"):
        check_grad(np.sum, np.ones((2, 3)), lambda x: x.T)
    with pytest.raises(TypeError, match="without calling it"):
        check_grad(math.sin, 1.0, math.cos(1.0))
    with pytest.raises(TypeError, match="f's result needs a real number"):
        check_grad(np.sin, [1, 2], np.cos)


@pytest.mark.filterwarnings("error")
def test_either_function_may_call_the_methods_of_a_value():
    assert check_grad(lambda x: x.tanh(), 0.7, gradient=lambda x: math.cosh(x) ** -2).ok
    assert check_grad(math.tanh, 0.7, gradient=lambda x: 1 - x.tanh() ** 2).ok
    assert not check_grad(lambda x: x.tanh(), 0.7, gradient=lambda x: 1 - x.tanh()).ok
    assert check_grad(lambda x: x.log(), 1e-4, gradient=lambda x: 1 / x).ok
    assert check_grad(lambda p: p[0].exp() * p[1], [0.0, 3.0], gradient=lambda p: [3, 1]).ok
    assert check_grad(lambda p: p["w"].exp(), {"w": 0.0}, gradient=lambda p: {"w": 1}).ok
    with pytest.raises(AttributeError, match="tahn"):
        check_grad(lambda x: x.tahn(), 0.7, gradient=math.cos)
