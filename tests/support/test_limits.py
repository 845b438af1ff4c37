"""Where 0 meets ∞, or a second derivative meets a tie: the limit, or else nan and a warning."""

import numpy as np
import pytest
from scipy import special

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
        (lambda x: np.cbrt(x**3), 0.0, "cbrt.*pow"),
        (lambda x: ag.dot([sqrt(x)], [x**0.5]), 0.0, "sqrt.*dot"),
        (lambda x: ag.cos(sqrt(1 - ag.exp(-x))), 0.0, "sqrt.*cos"),
        (lambda x: 5 * x + 1e-4 * ag.cos(sqrt(x)) + x * sqrt(x), 0.0, "sqrt"),
        (lambda x: ag.acos(x) ** 2, 1.0, "acos.*pow"),
        (lambda x: ag.exp(ag.log(x)), 0.0, "log.*exp"),
        (lambda x: ag.exp(ag.log1p(x)), -1.0, "log1p.*exp"),
        (lambda x: cbrt(x) ** 3, 0.0, "cbrt.*pow"),
        (lambda x: (r := sqrt(x)) * (r + 1) - r, 0.0, "sqrt"),
    ],
)
def test_a_limit_that_is_not_zero_is_nan_with_one_warning(slope_of, f, x, names, request):
    if request.node.callspec.params["slope_of"] in ("jit", "interpreted", "inner", "map"):
        names = names.partition(".")[0]  # a tape names the pole alone
    with pytest.warns(NonFiniteWarning, match=f"{names}.*limit") as caught:
        assert np.isnan(slope_of(f, x))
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
        (lambda x: sqrt(x * x), 0.0, 0),
        (lambda x: sqrt(ag.dot([x], [x])) + 3 * x, 0.0, 3),
        (lambda x: x * sqrt(x), 0.0, 0),
        (lambda x: x * x**0.25 + 2 * x, 0.0, 2),
        (lambda x: (1 - x) * sqrt(1 - x), 1.0, 0),
        (lambda x: ag.where(x == 0, 1.0, ag.expm1(x) / x), 0.0, 0),
        (lambda x: ag.where(sqrt(x * x) > 0, ag.sin(x) / x, 1.0), 0.0, 0),
    ],
)
def test_choices_constants_overflows_and_limits_of_zero_are_silent(slope_of, f, x, slope):
    assert slope_of(f, x) == slope


@pytest.mark.parametrize("norm", [lambda x: sqrt(ag.dot(x, x)), np.linalg.norm])
def test_the_hessian_of_a_squared_norm_at_zero(wrap, norm):
    curvature = wrap(hessian(lambda x: norm(x) ** 2))
    with pytest.warns(NonFiniteWarning, match="sqrt.*limit") as caught:
        curvature(np.zeros(2))
    assert len(caught) == 1
    assert curvature(np.ones(2)) == pytest.approx(2 * np.eye(2))


def softplus(z):
    return np.sum(np.maximum(z, 0) + np.log1p(np.exp(-abs(z))))


@pytest.mark.parametrize(
    ("f", "curvature"),
    [
        (lambda x: np.sum(abs(x) ** 2), 2.0),
        (softplus, 0.25),
        (lambda x: np.sum(ag.relu(x) ** 2 + ag.relu(-x) ** 2), 2.0),
        (lambda x: np.sum(ag.relu(x) ** 2), 0.0),  # the sides differ
        (lambda x: np.sum(abs(x) ** 3 + abs(x)), 0.0),
    ],
)
def test_a_second_derivative_at_a_tie_is_that_of_both_sides(wrap, f, curvature):
    expected = pytest.approx(curvature * np.eye(3), rel=1e-12, abs=0)
    assert wrap(hessian(f))(np.zeros(3)) == expected
    assert wrap(hessian(f, sparse=True))(np.zeros(3)).toarray() == expected
    assert jit(hessian(f)).map([[1.0, 2, 3], [0, 0, 0]])[1] == expected
    assert wrap(grad(grad(f)))(0.0) == pytest.approx(curvature, rel=1e-12, abs=0)
    for size in (3, 1000):
        along = wrap(ag.hvp(f))(np.zeros(size), np.ones(size))
        assert along == pytest.approx(np.full(size, curvature), rel=1e-12, abs=0)


@pytest.mark.parametrize("rows", [20, 2000])
def test_newtons_first_step_for_a_logistic_regression(wrap, rows):
    X = np.random.default_rng(0).normal(size=(rows, 3))
    found = wrap(hessian(lambda w, X: softplus(X @ w)))(np.zeros(3), X)
    assert found == pytest.approx(X.T @ X / 4, rel=1e-10)


@pytest.mark.parametrize("size", [3, 1000])
def test_only_the_doubtful_entries_are_nan(wrap, size):
    x = np.arange(float(size))
    assert not wrap(grad(lambda x: np.sqrt(x @ x)))(0 * x).any()
    with pytest.warns(NonFiniteWarning):
        slopes = wrap(grad(lambda x: np.cos(np.sqrt(x)).sum()))(x)
    assert np.isnan(slopes).tolist() == (x == 0).tolist()


def test_a_finite_wrong_entry_does_not_hide_beside_an_infinite_one(wrap):
    with pytest.warns(NonFiniteWarning):
        slopes = wrap(grad(lambda x: ag.cos(sqrt(x[0])) + sqrt(x[1]) + x[2]))(np.zeros(3))
    np.testing.assert_equal(slopes, [np.nan, np.inf, 1.0])


def test_the_views_do_not_take_a_limit_for_zero():
    y = ag.cos(ag.sqrt(x := ag.Value(0.0, "x")))
    assert np.isnan(ag.explain(y, x).value)
    assert "0 × inf = nan" in str(ag.explain(y, x))
    assert "not 0" in str(ag.diagnose(y))
    assert ag.explain(x * ag.sqrt(x), x).value == 0.0


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize(
    "beside",
    [
        ag.value_and_grad,
        lambda f: lambda x: ag.value_and_grad(f)(x),
        lambda f: lambda x: (f(x), grad(f)(x)),
        lambda f: lambda x: (grad(f)(x), f(x))[::-1],
    ],
)
def test_a_value_is_never_taken_for_a_limit(wrap, beside, size):
    def f(x):
        return (np.cos(np.sqrt(x)) + 0.0**x).sum()  # 2 for each 0, and 1 right beside it

    with pytest.warns(NonFiniteWarning):
        assert wrap(beside(f))(np.zeros(size))[0] == 2 * size


def test_nor_is_a_rows_value():
    with pytest.warns(NonFiniteWarning):
        values, _ = jit(ag.value_and_grad(lambda x: ag.cos(sqrt(x)) + 0.0**x)).map([0.0, 0.0])
    assert values.tolist() == [2.0, 2.0]


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("outer", [lambda g: g, lambda g: lambda x: 2 * g(x)])
@pytest.mark.parametrize(
    ("f", "x"),
    [
        (lambda x: np.exp(np.log1p(x)), -1.0),
        (lambda x: np.tanh(np.arctanh(x)), 1.0),
        (lambda x: special.expit(special.logit(x)), 1.0),
        (lambda x: special.ndtr(special.ndtri(x)), 1.0),
        (lambda x: special.erf(special.erfinv(x)), -1.0),
    ],
)
def test_a_pole_need_not_be_at_zero(wrap, outer, f, x, size):
    with pytest.warns(NonFiniteWarning):
        assert np.isnan(wrap(outer(grad(lambda x: f(x).sum())))(np.full(size, x))).all()


@pytest.mark.parametrize("size", [1, 1000])
def test_an_overflow_is_no_pole(wrap, size):
    slopes = wrap(lambda x: 2 * grad(lambda x: np.tanh(1 / x).sum())(x))(np.full(size, 1e-320))
    assert not slopes.any()
