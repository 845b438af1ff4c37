"""NumPy's functions on arrays of Values, against the same calls on floats."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
from autograd_core import Value, grad, jacobian, jit
from autograd_core.tracing.checking.rehearsal import trace

POINTS = np.array([[0.3, -1.2, 2.1, 0.8], [1.7, 0.4, -0.6, -2.2], [-0.9, -0.2, -1.4, -0.35]])
t = np.array([0.0, 1.0, 2.5, 3.0])
X = np.arange(12.0).reshape(3, 4) / 7


def filled(p):
    y = np.zeros_like(p)
    y[1:] += p[:-1]
    np.multiply(p, 3.0, out=y, where=t > 2)
    return np.exp(y) + np.divide(1.0, p, out=np.ones_like(p), where=t < 2)


ONE_PATH = [
    filled,
    lambda p: np.log(np.clip(p, 0.1, 1.0)) + p.clip(-1, 1) + p.clip(min=0) + np.clip(p[0], 0, 1),
    lambda p: np.clip(t, p.min(), np.max(p)) + np.ptp(p) + np.maximum(p, 0) + np.sign(p),
    lambda p: np.outer(p, t).max(axis=0, keepdims=True) + p.max(initial=1.0),
    lambda p: p.real * np.conj(p).real + p.imag,
    lambda p: np.maximum.accumulate(p) + np.minimum.outer(p, t).sum(1) + p.cumsum(),
    lambda p: p.sum(where=t > 0.5) + np.prod(p) + np.hypot.reduce(p) + p.std() + np.var(p, ddof=1),
    lambda p: (
        np.where(p > 0, p**2, -p) + np.where((p > -1) & ~(p > 1), t, 0) + ag.where(p < t, p, t)
    ),
    lambda p: np.where(p[0] > 0, p, t) + np.where(t > p[1], 1, -1) * np.where(p[2] > 0, p[0], 2),
    lambda p: (p > 0) * p + (p > 0).sum() * p + np.mean(p < 0) + (p > 0).astype(float),
    lambda p: np.where((p > 2).any() | ~np.all(p < 0), p, 0) * np.count_nonzero(p > 0),
    lambda p: np.where(np.logical_or(p > 1, np.isclose(p, -0.2)), p, 1.0),
    lambda p: np.interp(p, t - 1, t**2) + np.interp(t - 0.5, t, p) + np.interp(p[0], t, p, 5, 6),
    lambda p: np.interp([0.5, 2.0], t + 0.1 * p, p),
    lambda p: np.nan_to_num(p) + np.sinc(p) + np.sinc(p[0]) + p.round(3),
    lambda p: np.gradient(p) + np.gradient(p, t, edge_order=2) + np.gradient(t, p[0]),
    lambda p: np.stack(np.gradient(np.outer(p, p[:2]), 0.5)),
    lambda p: np.cov(p, t) + np.corrcoef(p, p**2) + np.cov(p) + np.cov(p, t, aweights=t + 1),
    lambda p: np.cov(X.T * p[:, None] ** 2, rowvar=False, bias=True, fweights=[1, 2, 1, 3]),
    lambda p: X @ p + np.dot(X, p) + p @ X.T + p.dot(t) + (np.stack([X, X]) @ p[:, None])[1, :, 0],
    lambda p: np.exp(np.concatenate([p, [1, 2.0]])) + np.sqrt(np.append(p * p, [0.5, 4])),
]
BRANCHING = [
    lambda p: p[p > -0.5].sum() + t[p > 0].sum() + t[~(p > 0)].sum() * p[0],
    lambda p: p[: (p > -1).sum() - 1].sum() + p[np.argmax(p)] + p[p.argsort()][1],
    lambda p: p * 2 if (p > 0).any() else p[np.where(p < -0.5)[0][0]] * p,
    lambda p: np.median(p) + np.percentile(p, [10, 75]) + np.quantile(p, 0.4, method="higher"),
    lambda p: np.percentile(np.outer(p, t + 1), [20, 50], axis=0, keepdims=True),
    lambda p: np.median(np.outer(p, t + 1), axis=1) + np.sort(p) + np.nanmean(p),
    lambda p: np.select([p > 1, p < 0], [p, p * p], 0.5) + (p > 0).T * p + np.cumsum(p > 0),
    lambda p: (np.ma.array(t, mask=[0, 1, 0, 0]) * p).sum() + (p / np.ma.array(t + 1)).sum(),
    lambda p: (pd.Series(t) * p)[pd.Series(p) > -1].sum() + pd.Series(t)[p > 0].sum(),
]


@pytest.mark.parametrize("f", ONE_PATH + BRANCHING)
def test_values_and_slopes_are_those_of_floats(f):

    compiled, slopes = jit(f), jit(jacobian(f))
    for p in POINTS:
        steps = [(f(p + h) - f(p - h)) / 2e-6 for h in 1e-6 * np.eye(4)]
        assert compiled(p) == approx(f(p), rel=1e-12)
        assert jacobian(f)(p) == approx(np.stack(steps, axis=-1), rel=1e-6, abs=1e-7)
        assert slopes(p) == approx(jacobian(f)(p), rel=1e-12)


@pytest.mark.parametrize("f", ONE_PATH)
def test_there_is_no_branch(f):
    def run(inputs):
        return np.ravel(f(ag.array(inputs))).tolist(), None

    assert not trace(run, POINTS[0]).branch_lines


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore::autograd_core.NonFiniteWarning")
@pytest.mark.parametrize(
    "f",
    [
        *(np.max, np.min, np.sign, np.nan_to_num, np.median, np.sinc, np.maximum.accumulate),
        lambda x: x.clip(0, 1),
        lambda x: np.maximum(0, x),
        lambda x: np.percentile(x, 10),
        lambda x: np.where(x >= 0, 1.0, 2.0) + np.where(x, 10.0, 20.0) + (x != x),
        lambda x: np.interp(x, t, 0 * t),
        lambda x: np.interp(t, t, x),
        lambda x: np.nan_to_num(1 / (x - x[0]), nan=7, posinf=8),
    ],
)
def test_nan_is_treated_as_on_floats(f):
    compiled = jit(lambda p: f(np.sqrt(p)))
    for p in np.array([[1.0, 2, 3, 4], [0.25, -1, 4, 0], [-1, 4, 1, 2]]):
        expected = approx(f(np.sqrt(p)), nan_ok=True)
        found = f(np.sqrt(ag.array(list(map(Value, p)))))
        numbers = [getattr(x, "data", x) if isinstance(x, Value) else x for x in np.ravel(found)]
        assert np.reshape(numbers, np.shape(found))[()] == expected
        assert compiled(p) == expected


def test_known_slopes(wrap):
    entropy = wrap(grad(lambda p: -np.log(np.clip(p, 1e-9, 1 - 1e-9)).sum()))
    assert entropy([0.5, 1]).tolist() == [-2, 0]
    value, slopes = wrap(ag.value_and_grad(lambda h: np.interp(0.25, [0, 1, 2], h)))([1, 4, 2])
    assert (value, slopes.tolist()) == (1.75, [0.75, 0.25, 0])
    assert wrap(ag.value_and_grad(lambda x: np.sinc(x)))(0.0) == (1, 0)
    for x in (0.0, 1e-9):
        assert wrap(grad(grad(lambda x: np.sinc(x))))(x) == approx(-(math.pi**2) / 3, rel=1e-15)


def test_products_and_sums_are_single_nodes():
    p = ag.array([Value(x) for x in t])
    assert {(X @ p)[0].op, np.dot(t, p).op, p.dot(p).op} == {"dot"}
    assert {p.sum().op, np.sum(t * p[0]).op, np.outer(p, t).sum(axis=0)[0].op} == {"total"}


def test_a_write_to_a_comparison_is_seen_through_its_views(wrap):
    def f(p):
        mask = p > 0
        mask[:2][0] = False
        mask &= p < 2
        return np.where(mask, p, 0).sum()

    slopes = wrap(grad(f))
    assert [slopes(p).tolist() for p in POINTS[:2]] == [[0, 0, 0, 1], [0, 1, 0, 0]]


def test_pandas_still_sees_what_is_missing(wrap):
    y, x = pd.Series([1.0, np.nan, 3.0]), pd.Series([1.0, 2.0, 4.0])
    for f, expected in [
        (lambda w: (w * y).count() * w, (4, 2)),
        (lambda w: pd.isna(y * w).sum() * w, (2, 1)),
        (lambda w: ((y - w * x - w) ** 2).sum(), (58, 82)),
        (lambda w: (w + w * x - y).dropna().sum(), (10, 7)),
        (lambda w: np.multiply(w, y).count() * w, (4, 2)),
        (lambda w: np.log(w * y).sum(), (math.log(12), 1)),
        (lambda w: (pd.DataFrame({"y": y, "x": x}) * w).sum().sum(), (22, 11)),
    ]:
        assert wrap(ag.value_and_grad(f))(2.0) == approx(expected)
    mean = wrap(ag.value_and_grad(lambda w: (w * y).mean()))
    if tuple(map(int, pd.__version__.split(".")[:2])) >= (3, 1):
        assert mean(2.0) == (4, 2)
    else:  # it turns the sum into a float
        with pytest.raises(TypeError, match=r"np\.mean\(array\(column"):
            mean(2.0)


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda: ag.array([[1, 2], [3]]), "ragged"),
        (lambda: ag.array(["a"]), "real number"),
        (lambda: np.interp(Value(1.0), [2, 1], [0, 1]), "at least the one before"),
        (lambda: np.interp(Value(1.0), [1, 2], [0]), "one length"),
        (lambda: X @ ag.array([Value(1.0)]), "mismatch"),
    ],
)
def test_bad_input(use, message):
    with pytest.raises((TypeError, ValueError), match=message):
        use()
