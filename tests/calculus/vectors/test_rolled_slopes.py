"""Derivatives of rolled graphs, run with NumPy, beside the same derivatives number by number."""

import math
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pytest

import autograd_core as ag
from autograd_core import Value, grad, gradients, hessian, hvp, jacobian, value_and_grad
from autograd_core.arrays.vectors import Rolled
from autograd_core.calculus.forms import boxed, holds_values, reader
from autograd_core.calculus.forms.results import flatten_result
from autograd_core.calculus.vectors import slopes as rolled_slopes
from autograd_core.support.observer import observed_by
from autograd_core.support.sizes import TraceTooLarge
from autograd_core.tracing.nodes import Traced
from autograd_core.tracing.vectors.moves import Move
from autograd_core.tracing.vectors.replay import contents
from autograd_core.tracing.vectors.rolling import NeedsNumbers, Rolling, Unroll

SHORTEST, N = 6, 9
RANDOM = np.random.default_rng(15)
X, Y, V, W = RANDOM.normal(size=(N, 3)), *RANDOM.uniform(0.5, 1.5, (3, N))
P, Q = np.array([0.3, -0.2, 0.5]), np.array([1.0, 2.0, -0.5])
GROUPS = RANDOM.integers(0, 3, N)
ORDER = RANDOM.integers(-N, N, N + 2)


@dataclass
class Model:
    effects: np.ndarray
    scale: float


def stand_in(rolling, thing):
    if isinstance(thing, Model):
        return Model(**stand_in(rolling, vars(thing)))
    if isinstance(thing, dict):
        return {key: stand_in(rolling, item) for key, item in thing.items()}
    if isinstance(thing, list | tuple):
        return type(thing)([stand_in(rolling, item) for item in thing])
    if isinstance(thing, float):
        return Traced(thing)
    if max(thing.shape) >= rolling.shortest:
        return Rolled.of(rolling.source(thing.ravel()), thing.shape, thing.dtype)
    return boxed(list(map(Traced, thing.ravel().tolist()))).reshape(thing.shape)


def traced(f, *arguments, shortest=SHORTEST, is_exact=False):
    with observed_by(rolling := Rolling(shortest, is_exact)):
        leaves, form = flatten_result(f(*stand_in(rolling, arguments)))
    assert rolling.has_rolled
    assert rolling.escape is None
    return rolling, [x if isinstance(x, Value) else Value(x) for x in leaves], form


def rolled(f, *arguments):
    try:
        rolling, leaves, form = traced(f, *arguments)
    except NeedsNumbers:
        rolling, leaves, form = traced(f, *arguments, is_exact=True)
    held = {node: x for node, _, x in contents(leaves, rolling.arrays, lambda _: False)}
    assert [np.size(held[x]) for x in leaves] == [rolling.length_of(x) or 1 for x in leaves]
    return reader(form)(np.concatenate([np.ravel(held[x]) for x in leaves]))


def operations(f, *arguments):
    """How often each rule or kind of move is in the graph of the result."""
    rolling, leaves, _ = traced(f, *arguments, shortest=50)
    rules = [node._rule for node, _, _ in contents(leaves, rolling.arrays, lambda _: False)]
    return Counter(x.kind if isinstance(x, Move) else x.name for x in rules if x)


def assert_same(found, expected):
    (numbers, form), (wanted, its_form) = flatten_result(found), flatten_result(expected)
    assert form == its_form
    np.testing.assert_allclose(numbers, wanted, rtol=1e-11, atol=1e-13)


def logistic(p, x=X, y=Y):
    z = x @ p
    return np.sum(np.logaddexp(0.0, z) - y * z)


def rosenbrock(x):
    return np.sum(100.0 * (x[1:] - x[:-1] ** 2) ** 2 + (1.0 - x[:-1]) ** 2)


def variance(p):
    z = np.exp(X @ p)
    return np.log(np.mean((z - np.mean(z)) ** 2))


def residuals(p):
    return p[0] * np.exp(p[1] * Y) - V


BY_SHORT = {
    "logistic": logistic,
    "two passes": variance,
    "groups": lambda p: np.sum((Y - p[GROUPS]) ** 4) + np.sum(p**2),
    "linear": lambda p: np.sum(p[0] + Y) + 2 * np.sum(X @ p),
    "unused branch": lambda p: np.sum(np.where(p[0] * Y > 0.3, ag.sqrt(p[0] * Y - 0.3), p[1])),
    "one row": lambda p: np.sin(X @ p)[2] * p[0],
    "two predictors": lambda p: np.sum(np.tanh(X @ p) * np.exp(p[0] * Y) ** p[2]),
}
BY_LONG = {
    "rosenbrock": rosenbrock,
    "sum": np.sum,
    "sum of part": lambda x: 3.0 * np.sum(x[1:]) + x[2],
    "sum of gathered": lambda x: np.sum(x[ORDER]),
    "gathered": lambda x: np.sum(np.sin(x[ORDER]) * x[0]),
    "reversed": lambda x: np.sum(x[::-1] * x**2),
    "normalised": lambda x: np.sum((x / np.sum(x)) ** 3 * Y),
    "squared sum": lambda x: np.sum(x) ** 2,
    "logsumexp": ag.logsumexp,
    "unused": lambda x: 1.0,
}


@pytest.mark.parametrize("name", BY_SHORT)
def test_slopes_by_a_few_variables(name):
    f = BY_SHORT[name]
    for derivative in (grad(f), value_and_grad(f), jacobian(f), hessian(f), jacobian(grad(f))):
        assert_same(rolled(derivative, P), derivative(P))
    assert_same(rolled(hvp(f), P, Q), hvp(f)(P, Q))


@pytest.mark.parametrize("name", BY_LONG)
def test_slopes_by_a_long_array(name):
    f = BY_LONG[name]
    for derivative in (grad(f), value_and_grad(f), jacobian(f)):
        assert_same(rolled(derivative, W), derivative(W))
    assert_same(rolled(hvp(f), W, V), hvp(f)(W, V))


def test_closed_forms():
    s = 1 / (1 + np.exp(-X @ P))
    assert_same(rolled(grad(logistic), P, X, Y), X.T @ (s - Y))
    assert_same(rolled(hessian(logistic), P, X, Y), X.T * (s * (1 - s)) @ X)
    growth = np.exp(P[1] * Y)
    assert_same(rolled(jacobian(residuals), P), np.c_[growth, P[0] * Y * growth, 0 * Y])


def descent(x):
    return x - 0.1 * grad(rosenbrock)(x)


cube_root = ag.primitive(math.cbrt, lambda x, out: 1 / (3 * out * out))
on_floats = ag.primitive(math.sinh, lambda x, out: math.cosh(x))

PROGRAMS = {
    "tall, of a matrix": (jacobian(lambda p: np.sin(X * p)), P),
    "tall, by one number": (jacobian(lambda a: a + Y), 2.0),
    "tall, stacked": (jacobian(lambda p: [residuals(p), Y, X @ p]), P),
    "tall, twice": (jacobian(jacobian(residuals)), P),
    "wide": (jacobian(lambda x: [np.sum(x), np.sum(x**2), x[1], 4.0]), W),
    "by a matrix": (grad(lambda x: np.sum(np.sin(x @ P)) + np.sum(x[:, 0] ** 2)), X),
    "by a stacked list": (grad(lambda x: np.sum(x[0] * x[1] ** 2)), [W, V]),
    "by a ragged list": (grad(lambda x: np.sum(x[0] ** 2) * x[1][2]), [W, P]),
    "by a dict": (grad(lambda d: logistic(d["p"], X, d["y"] ** 2)), {"p": P, "y": Y}),
    "by a dataclass": (grad(lambda m: np.sum((m.effects / m.scale) ** 2)), Model(W, 2.0)),
    "by three arguments": (value_and_grad(logistic, wrt=(2, 0, 1)), P, X, Y),
    "hvp by a dict": (
        hvp(lambda d: logistic(d["p"], X, d["y"] ** 2)),
        {"p": P, "y": Y},
        {"y": V, "p": Q},
    ),
    "hvp, cut otherwise": (hvp(lambda x: np.sum(x[0] * x[1] ** 2)), [W, V], np.array([Y, W])),
    "hvp at a fixed point": (lambda v: hvp(rosenbrock)(W, v), V),
    "hvp in a fixed direction": (lambda x: hvp(rosenbrock)(x, V), W),
    "hvp along itself": (lambda x: hvp(rosenbrock)(x, x), W),
    "newton": (lambda p: p - np.linalg.solve(hessian(logistic)(p), grad(logistic)(p)), P),
    "descent": (descent, W),
    "through descent": (grad(lambda x: rosenbrock(descent(x / 9))), W),
    "third order": (jacobian(hessian(variance)), P),
    "inner and outer": (grad(lambda x: np.sum(x * grad(lambda y: np.sum(x * y * y))(x))), W),
    "a user's primitive": (hessian(lambda p: np.sum(cube_root(Y * p[0] + p[2]))), P),
    "a partial on floats": (grad(lambda x: np.sum(on_floats(x))), W),
    "root of a sum": (grad(lambda x: (lambda c: ag.root(lambda r: r**3 - c, 1.0))(np.sum(x))), W),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs(name):
    f, *arguments = PROGRAMS[name]
    assert_same(rolled(f, *arguments), f(*arguments))


@pytest.mark.parametrize("name", PROGRAMS)
def test_programs_compiled(name, monkeypatch):
    monkeypatch.setattr("autograd_core.tracing.vectors.rolling.SHORTEST", SHORTEST)
    f, *arguments = PROGRAMS[name]
    assert_same(ag.jit(f)(*arguments), f(*arguments))


def test_gradients_of_a_graph():
    assert_same(rolled(lambda x: gradients(rosenbrock(x), x), W), grad(rosenbrock)(W))
    assert_same(rolled(lambda p: gradients(variance(p), p), P), grad(variance)(P))


UNROLLED = {
    "hessian by": hessian(rosenbrock),
    "jacobian of a long": jacobian(np.sin),
    "sparse=True": lambda x: jacobian(np.sum, sparse=True).build((x,), {}),
    "gradients by part": lambda x: gradients(rosenbrock(x), x[0]),
    "gradients by part of": lambda x: gradients(rosenbrock(x), x[1:]),
    "backward": lambda x: np.sum(x).backward(),
    "check_grad": lambda x: ag.check_grad(rosenbrock, x),
    "root": lambda x: ag.root(lambda r: np.sum(np.exp(r * x)) - 20.0, 1.0),
    "root at": lambda x: ag.root(lambda r: r - np.sum(x), 1.0),
}


@pytest.mark.parametrize("cause", UNROLLED)
def test_what_cannot_stay_rolled_says_so(cause):
    with pytest.raises(Unroll) as raised:
        rolled(UNROLLED[cause], W)
    assert raised.value.length >= N
    assert cause in raised.value.cause


def test_mistakes_are_still_named():
    with pytest.raises(TypeError, match=r"one number, got shape \(9,\)"):
        rolled(grad(np.sin), W)
    with pytest.raises(ValueError, match=r"shape of x, \(9,\), got \(8,\)"):
        rolled(hvp(rosenbrock), W, V[1:])
    with pytest.raises(TypeError, match="sinh has no second derivative"):
        rolled(hvp(lambda x: np.sum(on_floats(x))), W, V)


def test_a_hessian_too_large_to_compile(monkeypatch):
    monkeypatch.setattr(rolled_slopes, "MOST_ROW_OPERATIONS", 5)
    with pytest.raises(Unroll, match="hessian of 3 by 3"):
        rolled(hessian(logistic), P)
    with pytest.raises(TraceTooLarge, match="hessian of 3 by 3 slopes at .*grad or hvp"):
        rolled(hessian(logistic), P, np.ones((500_000, 3)), np.ones(500_000))


def test_a_hessian_costs_about_a_product_and_a_sum_for_each_entry_of_a_triangle():
    counts = operations(hessian(logistic), np.ones(20), np.ones((50, 20)), np.ones(50))
    assert counts["sum"] == 210
    assert counts["spread"] == 20
    assert counts["chain"] + counts["mul"] < 210 + 20 + 15


def test_rows_do_not_wait_for_a_sum_that_only_scales_their_cotangent():
    def f(p, x):
        return np.log(np.sum(np.exp(x @ p)))

    assert operations(grad(f), P, np.ones((50, 3)))["spread"] == len(P)
    assert_same(rolled(grad(f), P, X), np.exp(X @ P) @ X / np.sum(np.exp(X @ P)))


def test_hvp_of_a_chain_needs_no_sum():
    counts = operations(hvp(rosenbrock), np.ones(50), np.ones(50))
    assert not counts["sum"] + counts["spread"]
    assert counts.total() <= 40


def test_a_stand_in_holds_values():
    with observed_by(rolling := Rolling(SHORTEST)):
        assert holds_values({"a": [1.0, stand_in(rolling, W)]})
