"""`scan` and `while_loop` do what the Python loops do, and stay rolled under `jit`."""

import math
import os
import random
import signal
import threading
from collections import namedtuple

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import NonFiniteWarning, Value, grad, hessian, jit, root, scan, while_loop

RANDOM = np.random.default_rng(0)


def steps_of(compiled):
    """The length of each tape that it has kept."""
    paths = [x for paths in compiled._cache.signatures.values() for x in paths.compiled]
    return [len(path.tape.structure.rules) for path in paths]


def garch(p, returns):
    def step(state, r):
        variance, loss = state
        loss += np.log(variance) + r * r / variance
        return (p[0] + p[1] * r * r + p[2] * variance, loss), None

    return scan(step, (1.0, 0.0), returns)[0][1]


def garch_by_hand(p, returns):
    variance, loss = 1.0, 0.0
    for r in returns:
        loss += np.log(variance) + r * r / variance
        variance = p[0] + p[1] * r * r + p[2] * variance
    return loss


P = np.array([0.1, 0.15, 0.7])


@pytest.mark.parametrize("n", [0, 1, 2, 15, 16, 17, 37, 1003])
@pytest.mark.parametrize("derive", [lambda f: f, grad, hessian])
def test_a_likelihood_and_its_derivatives(n, derive, wrap):
    returns = RANDOM.normal(size=n)
    assert wrap(derive(garch))(P, returns) == approx(derive(garch_by_hand)(P, returns), rel=1e-11)


def test_the_tape_does_not_grow_with_the_turns():
    compiled = jit(grad(garch))
    for n in (2000, 1_000_000):
        slopes = compiled(P, np.ones(n))
    first, second = steps_of(compiled)
    assert first == second < 50
    # The variance settles at 5/6, where each turn adds 1/v - 1/v², by 1 / (1 - 0.7) for p[0].
    assert slopes[0] == approx(1e6 * (1.2 - 1.44) / 0.3, rel=1e-4)


@pytest.mark.parametrize("form", [list, tuple, pd.Series, np.float32, lambda x: x.astype(int)])
@pytest.mark.parametrize("n", [20, 1200])
def test_rows_in_the_forms_that_people_have(form, n, wrap):
    rows = form(np.arange(n) % 5 - 2.0)
    found = wrap(grad(lambda p: garch(p, rows)))(P)
    assert found == approx(grad(garch_by_hand)(P, np.arange(n) % 5 - 2.0), rel=1e-6)


def test_states_rows_and_outputs_are_trees(wrap):
    Point = namedtuple("Point", "x v")

    def f(k):
        def step(state, row):
            v = state["at"].v - k * state["at"].x * row["dt"] + row["kick"][0]
            at = Point(state["at"].x + v * row["dt"], v)
            return {"at": at, "count": state["count"] + 1}, [at.x, None, np.array([v, 2 * v])]

        rows = {"dt": np.full(30, 0.1), "kick": np.zeros((30, 2))}
        last, (xs, nothing, vs) = scan(step, {"at": Point(1.0, 0.0), "count": 0}, rows)
        assert (nothing, xs.shape, vs.shape) == (None, (30,), (30, 2))
        return last["count"], last["at"].x, xs[-1], vs[0, 1]

    x, v = 1.0, 0.0
    for _ in range(30):
        v -= 0.2 * x
        x += 0.1 * v
    assert wrap(f)(2.0) == approx((30, x, x, -0.4))


def test_a_chaotic_loop_keeps_pythons_bits():
    def f(r):
        return scan(lambda x, _: (r * x * (1 - x) + 0.01 * np.sin(x), None), 0.3, length=5000)[0]

    assert jit(f)(3.9) == f(3.9)


def square_root(c):
    return while_loop(lambda x: abs(x * x - c) > 1e-13 * c, lambda x: (x + c / x) / 2, c)


def test_a_while_loop_has_reverse_derivatives_on_one_path():
    f, compiled = square_root, []
    for expected in (lambda c: c**0.5, lambda c: 0.5 * c**-0.5, lambda c: -0.25 * c**-1.5):
        compiled.append(jit(f))
        for c in (2.0, 1e6, 0.01):
            assert compiled[-1](c) == approx(expected(c), rel=1e-9)
        assert compiled[-1].map(np.array([4.0, 9.0])) == approx(expected(np.array([4.0, 9.0])))
        f = grad(f)
    assert [len(set(steps_of(x))) for x in compiled] == [1, 1, 1]


def test_a_while_loop_that_makes_no_turn(wrap):
    assert wrap(ag.value_and_grad(square_root))(1.0) == (1.0, 1.0)


def test_a_long_while_loop_gets_room_for_its_history():
    def f(k):
        return while_loop(lambda s: s[0] < 900_000, lambda s: (s[0] + 1, s[1] * k), (0.0, 1.0))[1]

    assert jit(grad(f))(1.0) == approx(900_000)


def test_too_many_steps(wrap):
    f = wrap(lambda x: while_loop(lambda x: x < 100, lambda x: x + 1, x, max_steps=50))
    assert f(50.0) == 100
    with pytest.raises(ValueError, match="max_steps=50 "):
        f(49.0)
    assert f(99.5) == 100.5


def test_map_with_a_long_shared_argument():
    returns, points = RANDOM.normal(size=1500), P * np.array([[1.0], [0.9], [1.1]])
    found = jit(grad(lambda p: garch(p, returns))).map(points)
    assert found == approx(np.array([grad(garch_by_hand)(p, returns) for p in points]))
    assert jit(grad(garch)).map(points, returns) == approx(found)


def test_a_branch_unrolls_and_a_warning_offers_where():
    def f(x):
        return scan(lambda x, _: (x / 2 if x > 1 else 3 * x, None), x, length=6)[0]

    compiled = jit(f)
    with pytest.warns(UserWarning, match=r"branches.*test_loops\.py.*where\("):
        assert compiled(5.0) == f(5.0)
    assert compiled(0.1) == f(0.1)


def test_a_body_that_writes_runs_as_the_python_loop():
    log = []

    def f(x):
        return scan(lambda x, _: (log.append(x) or 2 * x, None), x, length=5)[0]

    compiled = jit(f)
    assert (compiled(1.0), compiled(3.0)) == (32, 96)
    assert log == [1, 2, 4, 8, 16, 3, 6, 12, 24, 48]


@pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")
@pytest.mark.parametrize("make", [random.Random, np.random.default_rng])
def test_a_body_that_draws_gets_a_new_number_each_turn(make):
    def twice(wrap):
        source = make(1)
        f = wrap(lambda x: scan(lambda x, _: (x + source.random(), x), x, length=5)[1])
        return [f(0.0).tolist(), f(0.0).tolist()]

    assert twice(jit) == twice(lambda f: f)


def test_a_body_calls_grad_root_linalg_and_a_compiled_function():
    cube = jit(lambda x: x**3)

    def f(k):
        def step(x, t):
            implicit = root(lambda y: y - x + 0.1 * k * cube(y), x)
            solved = ag.linalg.solve(ag.array([[2 + x * x, k], [k, 3.0]]), [1.0, t])
            return implicit + 0.01 * solved[0] - 0.01 * grad(lambda z: ag.sin(k * z))(x), None

        return scan(step, 1.0, np.linspace(0, 1, 40))[0]

    compiled = jit(ag.value_and_grad(f))
    for k in (0.7, 1.1):
        assert compiled(k) == approx(ag.value_and_grad(f)(k), rel=1e-11)
    assert steps_of(compiled)[0] < 100


def test_a_check_that_fails_in_a_late_turn_raises_as_the_plain_call_does():
    def f(c):
        return scan(lambda s, t: (s + root(lambda x: x * x - (c - t), 5.0), None), 0.0, range(20))[
            0
        ]

    compiled = jit(f)
    assert compiled(30.0) == approx(f(30.0))
    with pytest.raises(ValueError, match="root"):
        compiled(10.5)


def test_missing_rows_are_skipped_by_where(wrap):
    seen = np.where(np.arange(1200) % 7 == 5, np.nan, 1.0)

    def f(k):
        return scan(lambda x, y: (np.where(np.isnan(y), x, x + k * y), None), 0.0, seen)[0]

    assert wrap(ag.value_and_grad(f))(0.5) == approx((0.5 * np.nansum(seen), np.nansum(seen)))


@pytest.mark.parametrize("derive", [lambda f: f, grad])
def test_a_nan_is_reported_with_its_turn(derive):
    def f(start):
        return scan(
            lambda s, _: ((s[0] - 1, s[1] + np.sqrt(s[0])), None), (start, 0.0), length=9000
        )

    compiled = jit(derive(lambda start: f(start)[0][1]))
    assert math.isfinite(compiled(10_000.0))
    with pytest.warns(NonFiniteWarning, match=r"sqrt\(-0.5\).*turn 4,322"):
        assert math.isnan(compiled(4321.5))


def test_a_logarithm_that_only_the_value_needs_is_still_watched():
    compiled, returns = jit(grad(garch)), np.ones(2000)
    compiled(P, returns)
    with pytest.warns(NonFiniteWarning, match="log.*turn"):
        compiled(np.array([-0.5, 0.15, 0.7]), returns)
    assert compiled(P, returns) == approx(grad(garch_by_hand)(P, returns))


def test_states_that_would_not_fit_are_refused_before_the_loop_runs():
    def f(u):
        return np.sum(scan(lambda u, _: (np.sin(u), None), u, length=10**7)[0])

    with pytest.raises(ValueError, match="would keep .* numbers.*loop of loops"):
        jit(grad(f))(np.ones(10_000))


@pytest.mark.skipif(os.name == "nt", reason="signals")
def test_ctrl_c_stops_a_long_loop():
    def f(x):
        return while_loop(lambda x: x > 0, lambda x: x - 1, x, max_steps=10**12)

    compiled = jit(f)
    assert compiled(5.0) == 0
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        compiled(2e10)
    assert compiled(7.5) == -0.5


def test_a_python_loop_that_is_refused_is_shown_scan(monkeypatch):
    monkeypatch.setattr("autograd_core.compiling.vectors._SLOW_TRACE", 1000)
    with pytest.warns(UserWarning, match=r"scan\("):
        jit(garch_by_hand)(P, np.ones(500))


def test_in_a_training_step_and_in_fit():
    def steps(wrap):
        w = Value(0.5)

        @wrap
        def step(xs):
            w.grad = 0.0
            loss = scan(lambda h, x: (ag.tanh(w * h + x), None), 0.0, xs)[0] ** 2
            loss.backward()
            w.data -= 0.1 * w.grad

        for k in range(3):
            step(np.linspace(0, 1, 6) + k / 9)
        return w.data

    assert steps(jit) == approx(steps(lambda f: f), rel=1e-13)

    class Recurrent(nn.Module):
        def __init__(self):
            self.w = Value(0.5)

        def forward(self, xs):
            return scan(lambda h, x: (ag.tanh(self.w * h + x), None), 0.0, xs)[0]

    X = RANDOM.normal(size=(8, 5))
    history = nn.fit(Recurrent(), X, np.tanh(X[:, -1]), epochs=20)
    assert history.loss[-1] < history.loss[0]


def test_outside_jit_it_is_drawn_turn_by_turn():
    x = Value(2.0, "x")
    y, _ = scan(lambda s, _: (s * x, None), x, length=3)
    assert ag.draw(y).svg.count('class="node"') == 4


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: scan(lambda s, _: s, x, length=3), r"pair, \(state, output\)"),
        (lambda x: scan(lambda s, _: (s, s), x), "or else a length"),
        (lambda x: scan(lambda s, _: (s, s), x, (np.ones(3), np.ones(4))), r"agree.*\[3, 4\]"),
        (lambda x: scan(lambda s, _: (s, s), x, length=2.5), "whole number"),
        (lambda x: scan(lambda s, _: (s, s), x, length=-1), "at least 0"),
        (lambda x: while_loop(True, abs, x), "must be a function"),
    ],
)
def test_bad_arguments(call, message, wrap):
    with pytest.raises((TypeError, ValueError), match=message):
        wrap(call)(1.0)


def test_a_small_matrix_goes_to_linalg_while_a_large_one_stays_rolled():
    F, H = RANDOM.normal(size=(12, 12)) / 12, RANDOM.normal(size=(2, 12))

    def f(q):
        def step(P, _):
            P = F @ P @ F.T + q * np.eye(12)
            S = H @ P @ H.T + np.eye(2)
            first, _ = S @ np.ones(2)
            return P - P @ H.T @ np.linalg.inv(S) @ H @ P, ag.linalg.det(S) + first

        return scan(step, np.eye(12), length=4)[1].sum()

    compiled = jit(grad(f))
    assert compiled.map([0.5, 2.0]) == approx([grad(f)(0.5), grad(f)(2.0)], rel=1e-10)
    (paths,) = [x for x in compiled._cache.signatures.values() if x.compiled]
    loops = [x for x in paths.compiled[0].tape.structure.rules if hasattr(x, "body")]
    assert 0 < max(len(x.body.rules) for x in loops) < 500
