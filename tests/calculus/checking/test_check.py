import math
from dataclasses import dataclass

import numpy as np
import pytest
from pytest import approx

import autograd_core as ag
from autograd_core import check_grad, primitive
from autograd_core.testing import assert_gradients


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (ag.log, 1e-12),
        (ag.sin, 1e8),
        (ag.exp, 600.0),
        (ag.exp, -600.0),
        (ag.tanh, 20.0),
        (lambda x: (1e8 + x) - 1e8, 0.3),
        (ag.relu, 1e-7),
        (ag.sqrt, 0.0),
        (lambda x: x**3, 0.0),
        (lambda x: ag.sin(1000 * x), 0.3),
        (ag.cos, 1e-300),
        (lambda x: 5, 1),
        (lambda x: ag.dot([6.904182641377435e-06, -1], [x, -1], -1), 1.9),
        (lambda x: ag.total([1e6, x, -1e6]), 0.3),
        (lambda x: x - 49 * x / 49, 0.0),
    ],
)
def test_check_grad_accepts_right_slopes_at_any_scale(f, x):
    (check,) = check_grad(f, x).inputs
    assert check.ok
    assert not check.is_kink


@pytest.mark.parametrize("x", [1e-9, 0.3, 1e5])
def test_check_grad_catches_a_small_error(x):
    assert not check_grad(primitive(math.log, lambda x, out: 1.00001 / x), x).ok


def gelu_slope(x):
    return math.erfc(-x / 2**0.5) / 2 + x * math.exp(-x * x / 2) / math.sqrt(2 * math.pi)


@pytest.mark.parametrize(
    ("forward", "slope", "points"),
    [
        (lambda x: x * (1 + math.erf(x / 2**0.5)) / 2, gelu_slope, np.linspace(-5.6, -3, 40)),
        (lambda x: math.exp(x) - 1, math.exp, [0.0, 1e-30, -1e-9, 1e-3]),
        (lambda x: math.log(1 + math.exp(x)), ag.sigmoid, np.linspace(-15, -5, 40)),
        (lambda x: math.log(math.cosh(x)), math.tanh, np.geomspace(1e-4, 0.1, 40)),
        (lambda x: 1e-20 * math.sin(x), lambda x: 1e-20 * math.cos(x), [0.0, 3.133, 6.289]),
        (lambda x: 1e-20 * abs(x), lambda x: math.copysign(1e-20, x), [1e-3, -0.02]),
    ],
)
def test_check_grad_tells_rounding_inside_a_primitive_from_a_wrong_slope(forward, slope, points):
    right = primitive(forward, lambda x, out: slope(x))
    wrong = primitive(forward, lambda x, out: 1.05 * slope(x))
    for x in points:
        (check,) = check_grad(right, x).inputs
        assert check.ok
        assert not check.is_kink
        assert not check_grad(wrong, x).ok


def test_check_grad_allows_for_rounding_that_its_own_steps_cause():
    def absorbs(scale):  # Every step from 0 is so much larger than 1e-53 that the sum loses it.
        return lambda x: ((x + 1e-53) - x) * scale(x)

    assert check_grad(absorbs(lambda x: x), 0.0).ok
    assert not check_grad(absorbs(primitive(float, lambda x, out: 1e40)), 0.0).ok


def test_check_grad_stays_strict_where_many_paths_cancel():
    def rotated(operation):
        def f(x):
            a, b = operation(x), x
            for _ in range(200):
                a, b = 0.6 * a - 0.8 * b, 0.8 * a + 0.6 * b
            return a

        return f

    assert check_grad(rotated(ag.sin), 0.3).ok
    assert not check_grad(rotated(primitive(math.sin, lambda x, out: 1.0001 * ag.cos(x))), 0.3).ok


def test_check_grad_does_not_take_real_stairs_for_rounding():
    assert not check_grad(primitive(lambda x: round(x, 6), lambda x, out: 1.0), 0.3).ok


def test_check_grad_at_kinks_and_hidden_infinities():
    report = check_grad(lambda p: ag.relu(p["a"]) + 3 * p["b"][0], {"a": 0, "b": [1]})
    kink, smooth = report.inputs
    assert report.ok
    assert (kink.is_kink, kink.left, kink.right) == (True, approx(0), approx(1))
    assert (smooth.name, smooth.numeric) == ("x['b'][0]", approx(3))
    assert "kink" in str(report)
    assert check_grad(ag.step, 0.0).inputs[0].right == math.inf
    assert not check_grad(primitive(abs, lambda x, out: 2.0), 0.0).ok
    assert not check_grad(lambda x: ag.sqrt(x) * ag.sqrt(x), 0.0).ok
    assert not check_grad(lambda x: ag.cos(ag.sqrt(x)), 0.0).ok


def square_root(x, tolerance=1e-12):
    root = x
    while abs(root * root - x) > tolerance * x:
        root = (root + x / root) / 2
    return root


def kepler(p):
    mean, e = p
    anomaly = mean
    while abs(miss := anomaly - e * ag.sin(anomaly) - mean) > 1e-10:
        anomaly = anomaly - miss / (1 - e * ag.cos(anomaly))
    return anomaly


def bisected_root(x):
    low, high = 0.0, 4.0
    for _ in range(30):
        middle = (low + high) / 2
        low, high = (middle, high) if middle * middle < x else (low, middle)
    return low


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (square_root, 1.0, 0.5),
        (square_root, 1 + 1e-13, 0.5),
        (lambda x: square_root(x, 1e-4), 1.0, 0.5),
        (kepler, [1.0, 0.0], math.sin(1)),
        (bisected_root, 2.0, 0.5 / math.sqrt(2)),
        (lambda x: 0.0 if abs(x) < 1e-8 else ag.expm1(x), 0.0, 1.0),
    ],
)
def test_check_grad_looks_beyond_a_branch_that_holds_on_a_sliver(f, x, slope):
    report = check_grad(f, x)
    assert not report.ok
    assert all(check.ok for check in report.inputs[:-1])
    assert report.inputs[-1].numeric == approx(slope, rel=1e-3)
    assert "holds only within" in str(report)


@pytest.mark.parametrize(
    ("f", "x"),
    [
        (square_root, 4.0),
        (square_root, 1e-8),
        (kepler, [1.0, 0.3]),
        (lambda x: ((root := square_root(x)) + x / root) / 2, 1.0),
        (lambda x: 1 - x * x / 6 if abs(x) < 1e-4 else ag.sin(x) / x, 0.0),
        (lambda x: x * x / 2e-4 if abs(x) < 1e-4 else abs(x) - 5e-5, 0.0),
        (lambda x: sum(max(0.0, x - t) for t in np.linspace(0.99, 1.01, 50)), 1.0),
    ],
)
def test_check_grad_accepts_narrow_branches_whose_slope_is_right(f, x):
    assert check_grad(f, x).ok


def test_check_grad_says_when_f_means_something_else_on_the_plain_argument():
    report = check_grad(lambda p: sum(v * v for v in p + [1.0]), [2.0, 3.0])
    assert not report.ok
    assert "gives 14 on the list that was passed, but 25 as differentiated" in str(report)
    assert check_grad(lambda p: (p**2).sum(), [2.0, 3.0]).ok


def test_check_grad_moves_the_leaves_that_f_reaches_by_itself():
    w, b = ag.Value(0.5), ag.Value(-1.0)
    report = check_grad(lambda p: ag.sin(3 * w + b) + p[0] ** 2, [w, b])
    assert report.ok
    assert [x.numeric for x in report.inputs] == approx([3 * math.cos(0.5) + 1, math.cos(0.5)])
    assert (w.data, b.data, w.grad) == (0.5, -1.0, 0.0)
    assert not check_grad(lambda _: primitive(math.sin, lambda x, out: 1.0)(w), [w]).ok
    blind_to_curvature = primitive(math.sin, lambda x, out: ag.stop_gradient(ag.cos(x)))
    with pytest.raises(AssertionError, match="order 2"):
        assert_gradients(lambda _: blind_to_curvature(w), [w], order=2)


def test_check_grad_says_when_there_was_nothing_to_check():
    w = ag.Value(0.5)
    for x, reason in [([0.5], "ignores its argument"), ([], "no numbers")]:
        report = check_grad(lambda _: w * w, x)
        assert not report.ok
        assert reason in str(report)


def test_check_grad_takes_ragged_lists_and_dataclasses():
    @dataclass
    class Line:
        slope: float
        shifts: list

    ragged = check_grad(lambda p: (p[0] @ p[1]).sum(), [np.eye(2), np.ones(2)])
    assert ragged.ok
    assert [x.name for x in ragged.inputs[-3:]] == ["x[0][1, 1]", "x[1][0]", "x[1][1]"]
    fields = check_grad(lambda p: p.slope * p.shifts[0], Line(2.0, [3.0]))
    assert fields.ok
    assert [(x.name, x.analytic) for x in fields.inputs] == [("x.slope", 3), ("x.shifts[0]", 2)]
