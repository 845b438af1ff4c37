"""Stand-ins for long arrays, held to NumPy on floats and to the same programs unrolled."""

import contextlib

import numpy as np
import pytest
from scipy import special

import autograd_core as ag
from autograd_core import Value, stats
from autograd_core.arrays.vectors import Rolled, check_sources
from autograd_core.support.observer import observed_by
from autograd_core.tracing.nodes import Traced
from autograd_core.tracing.vectors.replay import contents
from autograd_core.tracing.vectors.rolling import Rolling, Unroll

N = 300
rng = np.random.default_rng(0)
DATA = {
    "X": rng.normal(size=(N, 3)),
    "Z": rng.normal(size=(4, N)),
    "T": rng.normal(size=(2, N, 3)),
    "y": rng.normal(size=N),
    "k": rng.integers(-3, 3, N),
    "codes": rng.integers(1, 4, N, dtype=np.uint8),
    "mask": np.arange(N) % 3 > 0,
    "gaps": np.array([np.nan, np.inf, -np.inf, *range(N - 3)]),
}
P, V = np.array([0.3, -0.7, 1.1]), rng.normal(size=N)
NAMES = {"np": np, "ag": ag, "special": special, "stats": stats, "N": N, "fixed": DATA["mask"]}


def run(program, **names):
    *statements, last = program.split("; ")
    names = NAMES | names
    exec("\n".join(statements), names)
    return eval(last, names)


def stand_in(rolling, array):
    wide = array.astype(np.int64) if array.dtype == np.uint8 else array
    return Rolled.of(rolling.source(wide.ravel()), array.shape, array.dtype)


def numbers_in(result, rolling):
    if type(result) is Rolled:
        *_, (_, _, flat) = contents([result.flat_node()], rolling.arrays, lambda x: False)
        return np.reshape(flat, result.shape).astype(result._kind)
    singles = np.asarray(result, dtype=object)
    return np.reshape([getattr(x, "_number", x) for x in singles.flat], singles.shape)


def rolled(program, as_arguments):
    """What `program` gives with a short traced `p` and a long traced `v`."""
    with observed_by(rolling := Rolling(8, is_exact=True)):
        data = {k: stand_in(rolling, x) if as_arguments else x.copy() for k, x in DATA.items()}
        p = ag.array([Traced(x) for x in P])
        result = run(program, p=p, v=stand_in(rolling, V) * 1.0, **data)
        numbers = numbers_in(result, rolling)
        check_sources(rolling)
        assert len(rolling.made) < N  # so no step was taken row by row
    return numbers


STAYS_ROLLED = """
X @ p
np.logaddexp(0, X @ p) - y * (X @ p)
np.log1p(np.exp(np.dot(X, p))).mean()
special.expit(p[0] * y) + special.gammaln(abs(k) + p[2]) + special.xlogy(mask, p[2])
np.where(mask, p[0], y)
np.where(v > 0, 1, 0)
ag.where(v > p[0], ag.exp(v), y)
stats.norm.logpdf(y, p[0], p[2]) + stats.poisson.logpmf(abs(k), np.exp(v))
X.T @ v
v @ X
p @ X.T
X @ np.outer(p, p)
T @ p
np.outer(v, p)
np.einsum("ij,j->i", X, p) + np.einsum("ij,i", X, v)[0]
ag.dot(v, y, 2.0) + ag.total(v) + ag.logsumexp(v)
(X * p).sum(axis=0)
(T * p).sum(axis=(0, 2))
(T * p).mean(axis=0, keepdims=True)
(X * p).var(axis=0, ddof=1) + v.std()
(X * p).max(axis=1) + (X * p).min()
(X * p).max(axis=1) < 0.5
np.cumsum(Z * p[0], axis=0) + np.cumprod(Z * p[1], axis=0)
np.maximum.accumulate(X * p, axis=1)
np.logaddexp.reduce(X * p, axis=1) + np.prod(X * p, axis=1)
np.any(X * p > 0.3, axis=1) ^ np.all(X * p < 0.3, axis=1)
(v > 0).any() & (v > 0).all()
(X * p > 0).sum(axis=0) + np.count_nonzero(v)
~(v > 0) & mask | (v < -1)
(v > 0) + mask
(v > 0) + 1
(2 * k - 1) * v + (k == 0) + (1 - k) // 2 + k**2
np.average(v, weights=abs(y)) + np.average(X * p, axis=1, weights=[1, 2, 3])
np.linalg.norm(v) + np.linalg.norm(X * p, axis=1) + np.linalg.norm(v, 1)
m = v.max(); m + np.log(np.sum(np.exp(v - m)))
np.max(gaps * p[0])
np.max((gaps * p[0])[1:])
np.nansum((gaps * p[0])[::-1][:-2]) + np.isnan(gaps * v)
np.nan_to_num(gaps * p[0], posinf=9.0, neginf=-9.0)
np.clip(v, -0.5, p[0]) + np.clip(y, p[1], p[0]) + v.round(1)
np.interp(v, [-1, 0, 1], p, right=p[0]) + np.interp(y, [-1, 0, 1], p) + np.sinc(v)
v[1:] - v[:-1] ** 2
v[::-2] * y[::2]
v[-1] * v[:3]
(X * p)[2]
(X * p)[:, [2, 0]][:, None, 1]
Z[1] * p[0] + X[:, 2] * p[1] + X[::-1, 0] * p[2]
y - p[k]
np.outer(p, p)[k] * X
np.outer(p, p)[k, 1] * y
np.outer(p[:2], p)[k % 2, k] * y
(X * p)[np.arange(N), k]
v[k] + ag.take(p, k) + np.take(v, k - 1)
v[fixed]
v[[0, -1]]
np.diff(v, 2)
np.diff(X * p, axis=1, prepend=0.0)
np.roll(v, 1) + np.roll(v, -5)
np.concatenate([[0.0], v, [p[0], 2.0], y])
np.pad(v, 1) + np.pad(v, 1, "edge") + np.pad(v, (2, 0), "wrap")
np.pad(X * p, ((1, 0), (0, 2)), constant_values=3.0)
np.column_stack([v, y, X])
np.stack([v, y]).T + np.vstack([y, v]).T
np.hstack([p[0], v]) + np.append(v, 1.0)
(X * p).ravel()
v.reshape(-1, 2)
np.moveaxis(T * p, 1, 0).swapaxes(1, 2)[:, :1].squeeze()
np.zeros_like(v) + np.ones_like(v) + np.full_like(v, p[0]) + mask.astype(float)
np.full(N, p[0]) * v
a, b, c = (X * p).T; a * b + c
w = v; w += 1; w *= y; v
w = v.copy(); w[1:-1] = v[2:] - v[:-2]; w[0] = p[0]; w[-1] = 0; w
w = v[2:]; u = v[::-1]; w[1:] += y[3:]; u * 1
w = X * p; c = w[:, 1]; w *= 2; c -= v; w
w = X * p; w[0] = p; w[:2, 1] = 5.0; w
v[1:] = v[:-1]; v[v < 0] = 0; v
w = np.ones(N, bool); w &= v < 1; w &= v > -1; w
w = np.full(N, p[0]); w *= v; w
w = p[k]; w += y; w *= w; w
p[codes - 1] * (codes / 255.0) + v * (codes == 2) + codes.astype(int) * 200
np.nanmean(np.where(mask, v, np.nan)) + np.select([v > 1, y > 0], [v, p[0]], 2.0)
np.trapezoid(v, y) + np.trapezoid(X * p, dx=0.5) + np.trapezoid(X * p, y, axis=0)[0]
np.gradient(v, 0.1) + np.gradient(X * p, axis=1)[:, 1]
np.convolve(v, p)[1:-1] + np.convolve(p[:2], y, "same") + np.convolve(v, [1, 2, 3], "same")
np.convolve(v, [1.0, -2.0, 3.0, 5.0], "valid")
np.cross(X * p, X) + np.cross(p, X * p)
np.take_along_axis(X * p, k[:, None], 1)
np.cov(X * p, rowvar=False) + np.corrcoef(v, y)[0, 1]
np.float32(2) * v + y.astype(float) * np.arange(N, dtype=np.int8) * p[0]
""".strip().splitlines()


@pytest.mark.parametrize("as_arguments", [False, True])
@pytest.mark.parametrize("program", STAYS_ROLLED)
def test_a_rolled_program_gives_what_numpy_gives(program, as_arguments):
    with np.errstate(all="ignore"):
        expected = np.asarray(run(program, p=P, v=V.copy(), **DATA))
    found = rolled(program, as_arguments)
    assert found.shape == expected.shape
    assert found.dtype == expected.dtype or max(found.shape, default=0) < 5
    np.testing.assert_allclose(found.astype(float), expected.astype(float), rtol=1e-12, atol=1e-14)


@pytest.mark.parametrize("program", [x for x in STAYS_ROLLED if "gaps" not in x])
def test_a_rolled_gradient_is_the_unrolled_one(program):
    def f(p, v):
        result = run(program, p=p, v=v * 1.0, **DATA)
        weights = np.cos(np.arange(np.size(result))).reshape(np.shape(result))
        return np.sum(weights * result) + 0.0 * v.sum()

    with observed_by(rolling := Rolling(8, is_exact=True)):
        gradient = ag.grad(f, (0, 1))(ag.array([Traced(x) for x in P]), stand_in(rolling, V))
        found = [numbers_in(x, rolling) for x in gradient]
    for one, expected in zip(found, ag.grad(f, (0, 1))(P, V), strict=True):
        np.testing.assert_allclose(one, expected, rtol=1e-11, atol=1e-13)


@pytest.mark.parametrize(
    ("program", "cause"),
    [
        ("np.sort(v)", "np.sort"),
        ("np.cumsum(v[1:])", "np.cumsum"),
        ("np.asarray(v)", "np.asarray"),
        ("sum(v)", "a loop"),
        ("[v[i % N] for i in range(400)]", "a loop"),
        ("v.tolist()", ".tolist"),
        ("np.interp(v, np.sort(p), [1, 2, 3])", "np.interp"),
        ("w = u = np.ones(N, bool); w &= v < 1; u = ~u; u", "another name"),
        ("w = np.full(N, p[0]); u = w[1:]; w *= v; u", "another name"),
        ("w = np.full(N, p[0]); w[:] *= v; w", "np.asarray"),
        ("v[v > 0]", "indexing"),
        ("v[N]", "indexing"),
        ("v + y[1:]", "np.add"),
        ("(v > 0) - mask", "np.subtract"),
        ("v * np.ma.array(y)", "np.multiply"),
        ("(v > 0) * 2**40 * 2**40", "refused"),
        ("w = v * y; y += 1; w", "a write"),
        ("w = v * y; y *= -1; w = w * y; y *= -1; w", "a write"),
        ("w = v * X[:, 0]; np.random.default_rng(0).shuffle(X); w", "a write"),
        ("w = v[:2]; w *= 2; v", "a write"),
        ("w = v[:2]; v *= 2; w", "np.multiply"),
        ("w = v.reshape(-1, 2); w += 1; v", "np.add"),
        ("np.array_equal(v, y) or v", "np.array_equal"),
    ],
)
def test_anything_else_unrolls_and_names_the_call(program, cause):
    with pytest.raises(Unroll) as caught:
        rolled(program, as_arguments=False)
    assert cause in caught.value.cause
    assert caught.value.length == N


@pytest.mark.parametrize("program", ["codes - 2", "codes * 100", "-codes"])
def test_narrow_integers_that_would_wrap_round_unroll(program):
    with pytest.raises(Unroll, match="refused"):
        rolled(program, as_arguments=True)


def test_views_of_one_array_are_read_where_they_lie():
    with observed_by(rolling := Rolling(8)):
        for view in (DATA["X"][:, 1], DATA["X"].T, DATA["X"][::-1]):
            assert type(Traced(2.0) * view) is Rolled
    (source,) = rolling.arrays
    assert np.shares_memory(source, DATA["X"])


def test_a_stand_in_that_outlives_its_trace_says_so():
    with observed_by(Rolling(8)):
        kept = Traced(2.0) * V
    assert str(kept) == "<traced array of shape (300,) and dtype float64>"
    for use in (np.sum, np.asarray, list, lambda x: x + 1, lambda x: Value(1.0) * x):
        with pytest.raises(TypeError, match="stored while jit traced"):
            use(kept)


def test_a_trace_leaves_the_class_of_arrays_as_it_was():
    before = dict(vars(type(ag.array([1.0]))))
    rolled("p[k]", as_arguments=True)
    assert dict(vars(type(ag.array([1.0])))) == before


@pytest.mark.parametrize("function", [np.max, np.min])
def test_three_ties_share_the_gradient_evenly(function):
    x = np.array([2.0, 0.0, 2.0, 2.0]) * (1 if function is np.max else -1)
    for gradient in (ag.grad(function), ag.jit(ag.grad(function))):
        np.testing.assert_allclose(gradient(x), [1 / 3, 0, 1 / 3, 1 / 3], rtol=1e-15)


def test_a_request_to_unroll_outlives_code_that_swallows_it():
    with observed_by(rolling := Rolling(8)), pytest.raises(Unroll, match=r"np\.sort"):
        with contextlib.suppress(BaseException):
            np.sort(Traced(2.0) * V)
        check_sources(rolling)
