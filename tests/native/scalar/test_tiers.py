"""A path earns its code, and every tier gives the same bits."""

import numpy as np
import pytest

import autograd_core as ag
from autograd_core import grad, jacobian, jit, value_and_grad
from autograd_core.compiling import cache
from autograd_core.native.scalar.interpreter import compile_interpreter
from tests.tiers import TIERS, use_tier


def paths_of(compiled):
    return [path for paths in compiled._cache.signatures.values() for path in paths.compiled]


def looping(seed):
    """Random turns that reach back, gather, share parameters, and are not all alike."""
    random = np.random.default_rng(seed)
    rules = [np.add, np.subtract, np.multiply, np.maximum, lambda a, b: a / (2 + b * b)]
    rules += [lambda a, b: a * a, lambda a, b: ag.where(a < b, a, -b), lambda a, b: np.sin(a) * b]
    body = random.integers(0, [len(rules), 12, 12], (8, 3)).tolist()
    picks, odd = random.integers(0, 3, 30), random.integers(30)

    def f(p):
        seen, total = [p[i % 3] * (i + 1) / 9 for i in range(12)], 0.0
        for turn, pick in enumerate(picks):
            for rule, a, b in body:
                seen.append(rules[rule](seen[-1 - a], seen[-1 - b]))
            seen.append(np.tanh(seen[-1] + p[pick] * seen[-3 if turn == odd else -2]))
            total = total + seen[-1] * p[0] + seen[-4]
        return [total, seen[len(seen) // 2], seen[-1]]

    return f


@pytest.mark.parametrize("seed", range(3))
def test_every_tier_gives_the_same_bits_on_loops(seed):
    f, points = jacobian(looping(seed)), np.array([[0.3, -0.2, 0.5], [0.0, 0.7, 0.1]])
    calls, maps = [], []
    for tier in ("first", "pieces", "phrases"):
        with pytest.MonkeyPatch.context() as patch:
            use_tier(patch, tier)
            compiled = jit(f)
            calls.append(np.array([compiled(point) for point in points]))
            if tier != "pieces":
                maps.append(compiled.map(points))
    assert len({x.tobytes() for x in calls}) == len({x.tobytes() for x in maps}) == 1
    for found in (calls[0], maps[0]):
        np.testing.assert_allclose(found, [f(point) for point in points], rtol=1e-11, atol=1e-14)
    path = paths_of(compiled)[0]
    assert path._scalar.variant.interpreter.header[-1] < path.bytecode.instructions.size / 2


@pytest.mark.parametrize("tier", TIERS)
def test_a_zero_beats_an_infinity_in_every_tier(monkeypatch, tier):
    use_tier(monkeypatch, tier)
    f = jit(value_and_grad(lambda x: ag.where(x > 0, ag.sqrt(x), 2 * x)))
    assert [f(-1.0), f(4.0), f(-2.0)] == [(-2, 2), (2, 0.25), (-4, 2)]


def test_a_first_call_compiles_nothing_of_its_own():
    f = jit(grad(lambda x, strike: ag.gammaln(x) * strike))
    f(2.0, 2)
    before = compile_interpreter.cache_info().misses
    assert [f(2.0, k) for k in range(3, 9)] == [grad(ag.gammaln)(2.0) * k for k in range(3, 9)]
    assert compile_interpreter.cache_info().misses == before
    assert all(path.awaits_promotion for path in paths_of(f))


def test_the_first_paths_are_promoted_when_called_again_and_the_rest_must_earn_it():
    f = jit(grad(lambda x, n: x**n))
    for n in range(2, 7):
        assert f(1.0, n) == f(1.0, n) == n
    assert [path.awaits_promotion for path in paths_of(f)] == [False] * 3 + [True] * 2
    assert {f(1.0, 6) for _ in range(1000)} == {6}
    assert [path.awaits_promotion for path in paths_of(f)][-2:] == [True, False]


def test_map_promotes_only_the_paths_that_many_rows_take(monkeypatch):
    monkeypatch.setattr(cache, "_EARLY_COMPILES", 0)
    f, rows = jit(lambda x: x * x if x > 0 else -x), np.arange(-2.0, 5000)
    assert np.array_equal(f.map(rows), np.where(rows > 0, rows * rows, -rows))
    assert [path._vector.awaits_promotion for path in paths_of(f)] == [False, True]
