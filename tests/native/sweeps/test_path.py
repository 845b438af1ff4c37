"""Swept derivatives are held to eager ones. Most tests sweep even the shortest tape."""

import math
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import autograd_core as ag
from autograd_core import NonFiniteWarning, Value, hessian, hvp, jacobian, jit, primitive
from autograd_core.compiling import layout
from autograd_core.native.sweeps import plan, sums
from autograd_core.native.sweeps.path import SweptPath
from autograd_core.testing import expressions
from tests.test_random_programs import Tally, is_well_conditioned, ordinary


@pytest.fixture
def always(monkeypatch):
    monkeypatch.setattr(layout, "LONGEST_REVERSE", -1)
    monkeypatch.setattr(layout, "_is_better_swept", lambda _, targets, n: len(targets) > 0)
    monkeypatch.setattr(plan, "_RING", 3)


def is_swept(compiled):
    paths = [x for paths in compiled._cache.signatures.values() for x in paths.compiled]
    return bool(paths) and all(isinstance(path, SweptPath) for path in paths)


def assert_swept_as_eager(derivative, *arguments):
    compiled = jit(derivative)
    assert_allclose(compiled(*arguments), derivative(*arguments), rtol=1e-10, atol=1e-12)
    assert is_swept(compiled)


def trajectory(p, steps):
    x, y, states = 1.0, p[4], []
    for _ in range(steps):
        x, y = x + 0.01 * (p[0] * x - p[1] * x * y), y + 0.01 * (p[2] * x * y - p[3] * ag.sin(y))
        states.append([x, y])
    return states


def rosenbrock(x):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


def filtered(p, observations):
    A, Q = p[:4].reshape(2, 2), np.diag(np.exp(p[4:]))
    mean, P, loss = np.zeros(2), np.eye(2), 0.0
    for seen in observations:
        mean, P = A @ mean, A @ P @ A.T + Q
        miss, inverse = seen - mean, np.linalg.inv(P + np.eye(2))
        loss += miss @ inverse @ miss - np.log(np.linalg.det(inverse))
        mean, P = mean + P @ inverse @ miss, P - P @ inverse @ P
    return loss


@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
def test_generated_programs_agree_with_eager(always):
    programs = expressions(n_inputs=2, max_steps=8, branches=True)
    v = np.array([0.5, -2.0])
    ways = [
        lambda f: (hessian(lambda x: f(x) * x[1] + f(x) ** 2),),
        lambda f: (hvp(lambda x: f(x) * x[1] + f(x) ** 2), v),
        lambda f: (jacobian(lambda x: [(y := f(x)), y * x[1], x[0], 2.0, y]),),
        lambda f: (jacobian(lambda x: f(x) * x[1]),),
    ]

    @settings(max_examples=80)
    @given(
        programs,
        st.sampled_from(ways),
        st.lists(st.tuples(ordinary, ordinary), min_size=4, max_size=6),
    )
    def agree(program, way, points):
        derivative, *rest = way(program)
        compiled = jit(derivative)
        for point in points:
            if tally.keeps(is_well_conditioned(program, point)):
                x = np.array(point)
                assert_allclose(compiled(x, *rest), derivative(x, *rest), 1e-8, 1e-8)

    tally = Tally()
    agree()
    tally.assert_kept(0.25)


def test_long_tapes_are_swept_unasked():
    rng = np.random.default_rng(0)
    assert_swept_as_eager(jacobian(trajectory), np.array([1, 0.5, 0.3, 0.8, 1]), 120)
    assert_swept_as_eager(hessian(filtered), rng.normal(size=6) / 2, rng.normal(size=(50, 2)))


def test_short_tapes_and_independent_rows_keep_their_own_code(monkeypatch):
    monkeypatch.setattr(layout, "LONGEST_REVERSE", 500)
    t = np.linspace(0, 1, 40)
    for derivative in hessian(rosenbrock), jacobian(lambda p: p[0] * np.exp(p[1] * t) + p[2]):
        (compiled := jit(derivative))(np.ones(3))
        assert not is_swept(compiled)


def test_bits_depend_on_neither_threads_nor_pieces(always, monkeypatch, target):
    x, results = np.linspace(-1, 1, 37), []
    monkeypatch.setattr(sums, "_WORTH_SHARING", 0)
    for threads, piece in (1, 10**9), (2, 1):
        monkeypatch.setattr(sums, "available_threads", lambda threads=threads: threads)
        monkeypatch.setattr(sums, "_LONGEST_PIECE", piece)
        results.append(jit(hessian(rosenbrock))(x))
    assert_array_equal(*results)
    assert_allclose(results[0], hessian(rosenbrock)(x), rtol=1e-13)


def test_branches_live_values_and_map(always):
    weight = Value(2.0)

    def f(x, scale):
        return weight * scale * (x[0] ** 3 * x[1] if x[0] > 0 else ag.exp(x[0] * x[1]))

    rows, compiled = np.random.default_rng(0).normal(size=(11, 2)), jit(hessian(f))
    for weight.data in 2.0, -3.0:
        expected = [hessian(f)(row, 0.5).astype(float) for row in rows]
        assert_allclose(compiled.map(rows, 0.5), expected, rtol=1e-12)
        assert_allclose([compiled(row, 0.5) for row in rows], expected, rtol=1e-12)
    assert is_swept(compiled)
    v = np.array([1.0, 2.0])
    assert_allclose(jit(hvp(f)).map(rows, v, 0.5), np.array(expected) @ v, rtol=1e-12)


def test_hvp_of_a_structure_along_whole_numbers(always):
    compiled = jit(hvp(lambda p: p["a"] ** 2 * p["b"]))
    assert compiled({"a": 2, "b": 3}, {"b": 10, "a": 1}) == {"a": 46.0, "b": 4.0}
    assert is_swept(compiled)


@pytest.mark.parametrize("f", [lambda x: 2.0, lambda x: x[0], lambda x: ag.step(x[0]) * x[1]])
def test_no_curvature(always, f):
    assert_swept_as_eager(hessian(f), np.ones(2))


def test_an_unused_branch_spoils_nothing(always):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        found = jit(hessian(lambda x: ag.where(x[0] > 0, ag.sqrt(x[0]), x[0] ** 3) * x[1]))([-1, 2])
    assert found.tolist() == [[-12.0, 3.0], [3.0, 0.0]]


@pytest.mark.parametrize("derive", [hessian, jacobian])
@pytest.mark.parametrize("f", [lambda x: ag.sqrt(x[0]) * x[1], lambda x: ag.sqrt(x @ x) ** 2])
def test_poles_are_named(always, derive, f):
    for x in np.array([[0.0, 1.0], [0.0, 0.0]]):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            expected, count = derive(f)(x), len(caught)
            found = jit(derive(f))(x)
        assert len(caught) == 2 * count
        assert all(w.category is NonFiniteWarning for w in caught)
        assert all("sqrt(0.0)" in str(w.message) for w in caught[count:])
        assert_allclose(found, expected)


def test_a_value_that_is_not_finite_is_reported(always):
    with pytest.warns(NonFiniteWarning, match="log"):
        assert jit(hessian(ag.log))(-1.0) == -1.0


def test_roots(always):
    def f(p):
        x = ag.root(lambda x: [x[0] ** 3 + x[1] - p[0], x[1] * p[1] - x[0]], [1.0, 1.0])
        return x[0] * ag.exp(x[1])

    for derive in hessian, jacobian:
        assert_swept_as_eager(derive(f), np.array([2.0, 1.5]))


def test_a_users_primitives(always):
    cube = primitive(lambda x: x**3, lambda x, out: 3 * x * x)
    opaque = primitive(math.sin, lambda x, out: math.cos(x), name="opaque")
    assert_swept_as_eager(jacobian(lambda x: [cube(x), opaque(x) * x]), 2.0)
    assert jit(hessian(cube))(2.0) == 12.0
    with pytest.raises(TypeError, match="opaque has no second derivative"):
        jit(hessian(opaque))(2.0)
