"""`stats`, held to scipy.stats."""

import math
from itertools import product

import numpy as np
import pytest
import scipy.stats
from numpy.testing import assert_allclose

import autograd_core as ag
from autograd_core import Value, grad, jit, stats, value_and_grad

pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")

# A usual point for each method: x, the shapes, loc, and scale if there is one.
NEW = dict.fromkeys(
    ["cauchy", "halfcauchy", "halfnorm", "laplace", "logistic", "uniform", "expon"], ()
)
NEW |= {"weibull_min": (1.5,), "lognorm": (0.8,)}
USUAL = {
    **{
        f"norm.{method}": (0.3, -1.0, 2.0)
        for method in ("pdf", "logpdf", "cdf", "logcdf", "sf", "logsf", "ppf")
    },
    "t.logpdf": (0.3, 4.5, -1.0, 2.0),
    "gamma.logpdf": (0.3, 2.5, -1.0, 2.0),
    "beta.logpdf": (0.3, 2.5, 0.7, -1.0, 2.0),
    "expon.logpdf": (0.3, -1.0, 2.0),
    "lognorm.logpdf": (0.3, 0.8, -1.0, 2.0),
    **{
        f"{family}.{method}": (0.3, *shapes, -1.0, 2.0)
        for family, shapes in NEW.items()
        for method in ("logpdf", "cdf", "logsf")
        if (family, method) not in [("expon", "logpdf"), ("lognorm", "logpdf")]
    },
    "chi2.logpdf": (0.3, 2.5, -1.0, 2.0),
    "t.pdf": (0.3, 4.5, -1.0, 2.0),
    "poisson.logpmf": (3.0, 2.5, 1.0),
    "binom.logpmf": (3.0, 7.0, 0.3, 1.0),
    "nbinom.logpmf": (3.0, 2.5, 0.3, 1.0),
}
WHOLE = {"poisson.logpmf": (0, 2), "binom.logpmf": (0, 1, 3), "nbinom.logpmf": (0, 3)}


def both(name):
    family, method = name.split(".")
    return [getattr(getattr(module, family), method) for module in (stats, scipy.stats)]


@pytest.mark.parametrize("name", USUAL)
def test_values_in_and_out_of_the_support_and_with_bad_parameters(name):
    ours, theirs = both(name)
    usual = USUAL[name]
    xs = [-3.0, -1.0, 0.0, 0.3, 1.0, 2.5, 3.0, 8.0, 60.0, -math.inf, math.nan]
    others = [[usual[i], -1.0, 0.0, 1.0, math.nan] for i in range(1, len(usual))]
    points = np.array(list(product(xs, *others)))
    with np.errstate(all="ignore"):
        expected = theirs(*points.T)
        if name == "halfnorm.logsf":  # SciPy's underflows far out in the tail
            far = np.isneginf(expected)
            expected[far] = math.log(2) + scipy.stats.norm.logsf(*points[far].T)
    assert_allclose(ours(*points.T), expected, rtol=1e-12, atol=1e-15)
    some = slice(None, None, 13)
    assert_allclose(
        [ours(*map(Value, x)).data for x in points[some]], expected[some], rtol=1e-12, atol=1e-15
    )
    assert_allclose(jit(lambda x: ours(*x)).map(points), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize("name", USUAL)
def test_slopes_are_those_of_scipys_function(name):
    ours, theirs = both(name)
    point = np.array(USUAL[name])
    slopes = grad(lambda x: ours(*x))(point)
    for i, step in enumerate(1e-5 * np.eye(len(point))):
        if i not in WHOLE.get(name, ()):
            difference = (theirs(*point + step) - theirs(*point - step)) / 2e-5
            assert slopes[i] == pytest.approx(difference, rel=1e-7)


def test_keywords_broadcasting_and_fixed_parameters():
    x, scale = [[0.5], [2.0]], np.array([1.0, 2.0, 3.0])
    expected = scipy.stats.gamma.logpdf(x, a=2, scale=scale)
    assert_allclose(stats.gamma.logpdf(x, a=2, scale=scale), expected)
    assert_allclose(stats.gamma(2, scale=scale).logpdf(x), expected)
    slope = grad(lambda s: stats.expon.logpdf(x, scale=s).sum())(scale)
    assert_allclose(slope, 2.5 / scale**2 - 2 / scale)


def test_limits_keep_their_digits():
    normal = scipy.stats.norm.logpdf(1.5)
    assert_allclose(stats.t.logpdf(1.5, [1e15, math.inf]), normal, rtol=1e-14)
    n = 2.0**50
    poisson = scipy.stats.poisson.logpmf(3, 2)
    assert stats.nbinom.logpmf(3, n, 1 - 2 / n) == pytest.approx(poisson, rel=1e-13)


def test_slopes_at_the_edge_of_the_support():
    assert value_and_grad(lambda mu: stats.poisson.logpmf(0, mu))(0.0) == (0, -1)
    assert grad(lambda p: stats.binom.logpmf(4, 4, p))(1.0) == 4
    assert_allclose(grad(lambda x: stats.nbinom.logpmf(0, *x))([2, 0.5]), [math.log(0.5), 4])


def test_mistakes_are_named():
    with pytest.raises(TypeError, match=r"stats.t.logpdf takes \(x, df, loc, scale\).*'df'"):
        stats.t.logpdf(1.0)
    with pytest.raises(TypeError, match=r"stats.norm.cdf needs a real number, got 'a'"):
        stats.norm.cdf(["a"])
    with pytest.raises(AttributeError, match=r"stats.gamma has logpdf, pdf, and no cdf"):
        ag.stats.gamma.cdf(1.0, 2.0)


COV = np.array([[2.0, 0.6, 0.1], [0.6, 1.0, -0.3], [0.1, -0.3, 0.5]])
POINTS = np.random.default_rng(0).normal(size=(2, 4, 3))


@pytest.mark.parametrize(
    ("x", "mean", "cov"),
    [
        *[(x, [1, 2, 3], COV) for x in (POINTS, POINTS[0], POINTS[0, :1], POINTS[0, 0])],
        *[(POINTS, [1, 2, 3], cov) for cov in (2, [1, 2, 3], np.tril(COV))],
        *[(POINTS, None, COV), (0.5, None, 1), ([0.5, 2], 1, 3)],
    ],
)
def test_the_multivariate_normal_takes_scipys_shapes(x, mean, cov):
    expected = scipy.stats.multivariate_normal.logpdf(x, mean, cov)
    found = stats.multivariate_normal.logpdf(x, mean, cov)
    assert_allclose(found, expected, rtol=1e-13, strict=True)


@pytest.mark.parametrize("wrap", [lambda f: f, jit])
def test_the_multivariate_normals_slopes(wrap):
    def f(p):
        return stats.multivariate_normal(p[:3], cov=p[3] * COV).logpdf(POINTS[0]).sum()

    offsets = POINTS[0] - [1, 2, 3]
    pulls = np.linalg.solve(2 * COV, offsets.T).T
    expected = [*pulls.sum(axis=0), ((pulls * offsets).sum() - offsets.size) / 4]
    slopes = wrap(grad(f))
    assert_allclose(slopes(np.array([1.0, 2, 3, 2])), expected, rtol=1e-13)
    with pytest.raises(np.linalg.LinAlgError, match="positive definite"):
        slopes(np.array([1.0, 2, 3, -2]))


def test_the_multivariate_normal_names_mistakes():
    with pytest.raises(ValueError, match=r"got \(2,\), \(3,\) and \(3, 3\)"):
        stats.multivariate_normal.logpdf([1, 2], cov=COV)
    with pytest.raises(ValueError, match="allow_singular"):
        stats.multivariate_normal.logpdf(0, allow_singular=True)


def test_dirichlet_and_the_densities_that_come_from_logarithms(wrap):
    x, alpha = np.array([[0.2, 0.1], [0.5, 0.3], [0.3, 0.6]]), np.array([0.7, 2.0, 3.5])
    for given in (x, x[:2], x[:, 0]):
        assert_allclose(
            wrap(stats.dirichlet.pdf)(given, alpha), scipy.stats.dirichlet.pdf(given, alpha)
        )
    slopes = wrap(grad(lambda alpha: stats.dirichlet.logpdf(x[:, 0], alpha)))(alpha)
    assert_allclose(slopes, np.log(x[:, 0]) + ag.digamma(alpha.sum()) - ag.digamma(alpha))
    assert stats.dirichlet.logpdf([0.5, 0.6, 0.1], alpha) == -math.inf
    assert_allclose(stats.binom(7, 0.3).pmf([3, 9]), scipy.stats.binom(7, 0.3).pmf([3, 9]))
    assert_allclose(stats.multivariate_normal.pdf([1, 0], [0, 0]), math.exp(-0.5) / math.tau)
