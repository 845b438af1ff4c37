"""Inputs that once gave a wrong number, a bare error or a stall."""

import math
import warnings

import numpy as np
import pytest
from scipy import linalg, optimize, special

import nn
from autograd_core import Value, array, grad, hessian, jacobian, jit, value_and_grad

NAN, INF = math.nan, math.inf


@pytest.mark.parametrize(
    "search",
    [
        lambda a: optimize.golden(lambda s: np.exp(s) - a * s),
        lambda a: optimize.brent(lambda s: np.exp(s) - a * s),
        lambda a: optimize.fminbound(lambda s: np.exp(s) - a * s, -1, 1),
        lambda a: optimize.minimize_scalar(lambda s: np.exp(s) - a * s).x,
        lambda a: optimize.newton(lambda s: s - a, 1.5),
        lambda a: optimize.newton(lambda s: s - a, 1.5, fprime=lambda s: 1.0),
    ],
)
def test_scipys_searches_are_refused(search, wrap):
    with pytest.raises(TypeError, match=r"scipy\.optimize\..*autograd_core\.root"):
        wrap(grad(search))(1.5)


@pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")
def test_a_search_that_is_not_differentiated_still_runs():
    lowest = jit(lambda a: optimize.golden(lambda s: np.exp(s) - a * s))
    assert lowest(1.5) == pytest.approx(math.log(1.5))


def test_correlations_stay_within_one(wrap):
    def distances(a):
        return np.sqrt(2 * (1 - np.corrcoef(a)))

    a = np.array([[7.0, 2, 0], [2, 3, 7]])
    assert jit(distances)(a) == pytest.approx(distances(a), abs=1e-7)
    slopes = wrap(grad(lambda a: distances(a).sum()))(a)
    assert slopes == pytest.approx(grad(lambda a: 2 * distances(a)[0, 1])(a))
    step = np.array([[1e-6, 0, 0], [0, 0, 0]])
    assert slopes[0, 0] == pytest.approx((distances(a + step) - distances(a - step))[0, 1] / 1e-6)


@pytest.mark.parametrize("order", [INF, -INF])
def test_ties_share_the_gradient_of_a_norm(order, wrap):
    slopes = wrap(grad(lambda x: np.linalg.norm(x, order)))([1.0, -1.0, 1.0])
    assert slopes == pytest.approx([1 / 3, -1 / 3, 1 / 3])


@pytest.mark.parametrize("x", [-2.0, 0.5, 7.0])
def test_interp_takes_infinite_knots(x, wrap):
    knots, heights = [-INF, 0, 1, INF], [1.0, 1, 2, 2]
    f = wrap(value_and_grad(lambda x, fp: np.interp(x, knots, fp), (0, 1)))
    value, (slope, shares) = f(x, heights)
    assert (value, slope, shares.sum()) == (np.interp(x, knots, heights), x == 0.5, 1.0)


def test_a_ufunc_is_not_known_by_its_name_alone():
    from numpy._core._umath_tests import always_error

    from autograd_core.arrays.ufuncs import UFUNCS_WITH_RULES

    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(UFUNCS_WITH_RULES, always_error.__name__, lambda a, b: a + b)
        with pytest.raises(TypeError, match="always_error"):
            always_error(Value(1.0), 2.0)


GAPS = np.array([[1.0, NAN, 4.0], [NAN, NAN, NAN], [2.0, 3.0, 7.0]])


@pytest.mark.parametrize(
    "f",
    [
        lambda x: np.nanmean(x * GAPS, axis=1),
        lambda x: np.nanmean(x * GAPS),
        lambda x: np.nanstd(x * GAPS, axis=1, ddof=1, keepdims=True),
        lambda x: np.nanvar(x * GAPS, 0),
        lambda x: np.nansum(x * GAPS, where=[True, True, False]),
        lambda x: np.average(x, returned=True),
        lambda x: np.average(x * GAPS[2, :, None], 0, weights=x, returned=True),
        lambda x: np.average([1, 2, 4], weights=x),
        lambda x: np.bincount([0, 2, 0], weights=x, minlength=4),
    ],
)
def test_averages_are_as_on_floats(f):
    x = np.array([1.0, 2.0, 3.0])
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        expected, compiled = np.array(f(x)), jit(f)(x)
    eager = np.vectorize(lambda v: getattr(v, "data", v) if isinstance(v, Value) else v, "d")(
        np.array(f(array([Value(v) for v in x])), dtype=object)
    )
    np.testing.assert_allclose(eager, expected)
    np.testing.assert_allclose(np.array(compiled), expected)


def test_an_all_nan_row_spoils_no_other_slope(wrap):
    slopes = wrap(grad(lambda x: np.nansum(np.nanmean(x * GAPS, axis=1))))([1.0, 2.0, 3.0])
    assert slopes == pytest.approx([1 / 2 + 2 / 3, 1, 2 + 7 / 3])


@pytest.mark.parametrize("n", [999, 1000])
def test_a_traced_index_works_at_any_length(n):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        f = jit(lambda x: np.array([1.0, 2.0])[np.where(x[:2] > 0, 1, 0)] * x[0])
        assert f(np.full(n, 3.0)).tolist() == [6.0, 6.0]


def test_tanh_is_silent_where_numpy_is(wrap):
    assert wrap(grad(lambda x: np.tanh(x).sum()))([800.0, 0.0]).tolist() == [0.0, 1.0]


@pytest.mark.parametrize(
    ("f", "n"),
    [
        (jacobian(lambda x: x**3), 20_000),
        (hessian(lambda x: (x**3).sum()), 20_000),
        (grad(lambda x: (x[:, None] - x).sum()), 20_000),
        (grad(lambda x: np.outer(x, x).sum()), 20_000),
        (grad(lambda x: np.diag(x).sum()), 20_000),
        (grad(lambda x: np.tile(x, (20_000, 1)).sum()), 20_000),
        (grad(lambda x: (x[:, None] @ x[None]).sum()), 20_000),
    ],
)
def test_huge_results_are_refused(f, n, wrap):
    with pytest.raises(ValueError, match="limit"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        wrap(f)(np.ones(n))


@pytest.mark.filterwarnings("ignore:.*number by number")
def test_a_huge_result_is_not_left_to_the_plain_call():
    with pytest.raises(ValueError, match="50,000 x 50,000"):
        jit(lambda x: x[:, None] - x)(np.ones(50_000))


@pytest.mark.parametrize(
    ("f", "advice"),
    [
        (lambda x: np.add.at(np.zeros(2), [0, 0, 1], x), "array of floats cannot store"),
        (lambda x: np.add.at(np.zeros(2), [0], x[0]), "array of floats cannot store"),
        (lambda x: np.array([x[0], x[1]], dtype=float), "Drop dtype=float"),
        (lambda x: special.j0(x), "^j0 has no derivative rule.*primitive"),
        (lambda x: special.j0(x[0]), "^j0 has no derivative rule.*primitive"),
        (lambda x: special.j0(np.array([x[0]])), "^j0 has no derivative rule.*primitive"),
        (lambda x: np.exp(1j * x), "complex number"),
        (lambda x: x[0] * 1j, "complex number"),
        (lambda x: (1 + 2j) - x[0], "complex number"),
        (lambda x: np.linalg.eigvals(np.diag(x)), "use eigh"),
        (lambda x: linalg.lstsq(np.eye(3), x), "autograd_core.linalg.*lstsq"),
    ],
)
def test_refusals_lead_the_right_way(f, advice, wrap):
    with pytest.raises((TypeError, ValueError), match=advice):
        wrap(jacobian(f))([1.0, 2.0, 3.0])


def test_a_search_in_forward_is_refused(engine):
    class Lowest(nn.Module):
        def __init__(self):
            self.a = Value(1.5)

        def forward(self, x):
            return self.a * x[0] + optimize.golden(lambda s: np.exp(s) - self.a * s)

    with pytest.raises(TypeError, match=r"autograd_core\.root"):
        nn.fit(Lowest(), [[1.0]], [1.0], epochs=1, engine=engine)


def test_a_swallowed_refusal_is_not_a_zero_slope(wrap):
    def guarded(w):
        try:
            return math.log(w)
        except Exception:
            return 1e10

    def either(w):
        try:
            return math.log(w)
        except TypeError:
            return w.log()

    with pytest.raises(TypeError, match="caught"):
        wrap(grad(guarded))(2.0)
    assert grad(either)(2.0) == 0.5
