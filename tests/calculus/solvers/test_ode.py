"""`solve_ivp` against closed forms and SciPy, in value and in slope."""

import math
import pickle

import numpy as np
import pytest
import scipy.integrate
import scipy.linalg
from pytest import approx

from autograd_core import grad, hessian, jacobian, jit, value_and_grad
from autograd_core.calculus.solvers.steps import explicit_step, stiff_step
from autograd_core.integrate import solve_ivp

both_methods = pytest.mark.parametrize("method", ["RK45", "stiff"])


@both_methods
def test_the_slope_is_right_where_the_value_stands_still(method, wrap):
    def end(y0):
        return solve_ivp(lambda t, y: -5 * (y - 1), (0, 3), [y0], method, atol=1e-14).y[0, -1]

    def by_level(level):
        return solve_ivp(lambda t, y: -5 * (y - level), (0, 0.3), [1.0], method).y[0, -1]

    assert wrap(value_and_grad(end))(1.0) == approx((1, math.exp(-15)), rel=3e-5, abs=0)
    assert wrap(grad(by_level))(1.0) == approx(1 - math.exp(-1.5), rel=1e-5)


@both_methods
def test_an_oscillator_at_the_times_asked_for(method, wrap):
    times = np.linspace(0, 4, 9)

    def positions(w):
        spring = lambda t, y, w: [y[1], -w * w * y[0]]  # noqa: E731
        return solve_ivp(spring, (0, 4), [1, 0], method, times, args=(w,)).y[0]

    values, slopes = wrap(positions), wrap(jacobian(positions))
    for w in (1.3, 2.0):
        assert values(w) == approx(np.cos(w * times), abs=2e-5)
        assert slopes(w) == approx(-times * np.sin(w * times), abs=5e-5)


def test_second_derivatives_by_the_rate_the_start_and_the_end(wrap):
    def end(p):
        return solve_ivp(lambda t, y: -p[0] * t * y, (0, p[2]), [p[1]], rtol=1e-9).y[0, -1]

    p, closed = [0.8, 1.5, 1.2], lambda p: p[1] * np.exp(-p[0] * p[2] ** 2 / 2)
    assert wrap(hessian(end))(p) == approx(hessian(closed)(p), abs=1e-5)


def test_backwards_in_time_and_the_shape_of_the_result():
    solution = solve_ivp(lambda t, y: y, (1, 0), [math.e, 2 * math.e])
    assert solution.t.tolist() == [1, 0]
    assert solution.y[:, -1] == approx([1, 2], rel=1e-5)
    assert pickle.loads(pickle.dumps(solution)).y.tolist() == solution.y.tolist()


def test_robertsons_stiff_system():
    def slope(t, y, k):
        slow, quick, back = k * y[0], 3e7 * y[1] ** 2, 1e4 * y[1] * y[2]
        return [back - slow, slow - back - quick, quick]

    def theirs(k):
        options = {"args": (k,), "rtol": 1e-11, "atol": 1e-14}
        return scipy.integrate.solve_ivp(slope, (0, 100), [1, 0, 0], "LSODA", **options).y[0, -1]

    ours = value_and_grad(
        lambda k: solve_ivp(slope, (0, 100), [1, 0, 0], "stiff", args=(k,)).y[0, -1]
    )
    expected = theirs(0.04), (theirs(0.04001) - theirs(0.03999)) / 2e-5
    assert jit(ours)(0.04) == approx(expected, rel=1e-5)


@pytest.mark.parametrize(("method", "n"), [("stiff", 8), ("RK45", 200)])
def test_the_heat_equation_on_a_ring(method, n):
    wave = np.cos(2 * np.pi * np.arange(n) / n)

    def height(k):
        spread = lambda t, u: k * (np.roll(u, 1) - 2 * u + np.roll(u, -1))  # noqa: E731
        return solve_ivp(spread, (0, 1), wave, method).y[0, -1]

    rate = 2 * math.cos(2 * math.pi / n) - 2
    expected = math.exp(3 * rate), rate * math.exp(3 * rate)
    assert jit(value_and_grad(height))(3.0) == approx(expected, rel=1e-4)


@pytest.mark.parametrize(("step", "order", "h"), [(explicit_step, 5, 0.04), (stiff_step, 4, 0.01)])
def test_each_method_has_its_order(step, order, h):
    def error(h):  # y = 1 / (1 + t²)
        y, _ = step(lambda t, y: -2 * t * y * y, 1.0, np.array([0.5]), h)
        return abs(y[0] - 1 / (1 + (1 + h) ** 2))

    assert math.log2(error(h) / error(h / 2)) == approx(order + 1, abs=0.35)


def test_a_failure_gives_the_time_reached(wrap):
    f = wrap(lambda y0: solve_ivp(lambda t, y: y * y, (0, 1), [y0]).y[0, -1])
    assert f(0.5) == approx(1, rel=1e-5)
    with pytest.raises(ValueError, match=r"failed at t = 0\.(25|2499)"):
        f(4.0)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "BDF"}, 'use "stiff"'),
        ({"y0": 1.0}, "must be a vector"),
        ({"y0": [math.nan]}, "finite"),
        ({"t_span": (0, 1, 2)}, "two numbers"),
        ({"t_eval": [0.5, 2]}, "within t_span"),
        ({"t_eval": [0.5, 0.2]}, "in order"),
        ({"rtol": -1}, "at least 0"),
        ({"fun": lambda t, y: [1, 2]}, "a slope for each"),
    ],
)
def test_bad_arguments(options, message):
    with pytest.raises(ValueError, match=message):
        solve_ivp(**{"fun": lambda t, y: -y, "t_span": (0, 1), "y0": [1.0]} | options)


def test_slopes_may_be_written_into_zeros_like_y(wrap):
    def spring(t, y, k):
        slopes = np.zeros_like(y)
        slopes[0], slopes[1] = y[1], -k * y[0]
        return slopes

    f = wrap(grad(lambda k: solve_ivp(spring, (0, 1), [1.0, 0.0], args=(k,)).y[0, -1]))
    assert f(4.0) == approx(-math.sin(2) / 4, rel=1e-5)


def test_a_branch_on_the_time_gives_the_plain_calls_answer():
    f = grad(lambda k: solve_ivp(lambda t, y: -k * y if t < 1 else 0 * y, (0, 2), [1.0]).y[0, -1])
    with pytest.warns(UserWarning, match="branches"):
        assert jit(f)(1.0) == approx(f(1.0)) == approx(-1 / math.e, rel=1e-3)


@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_a_stiff_start_where_the_jacobian_is_infinite(wrap):
    def level(inflow):  # a tank that fills from empty
        return solve_ivp(lambda t, y: inflow - np.sqrt(y), (0, 1), [0.0], "stiff").y[0, -1]

    root = math.sqrt(wrap(level)(1.0))
    assert -2 * (root + math.log(1 - root)) == approx(1, rel=1e-5)
