"""A function whose traces are never reused runs eagerly, says why once, and recovers."""

import types

import numpy as np
import pandas as pd
import pytest

from autograd_core import EagerWarning, grad, jit
from tests.native.scalar.test_tiers import paths_of

settings = types.SimpleNamespace(rate=0.0)


def halved(x):
    while x > 1:
        x = x / 2
    return x


def with_rate(f, k):
    settings.rate = k
    return f(1.0)


CASES = {
    "`strike`.* an int .*Pass a float": (lambda x, strike: x * strike, lambda f, k: f(1.0, k)),
    "`scale`.* an int": (lambda x, *, scale: x * scale, lambda f, k: f(1.0, scale=k)),
    "`data`.* shape": (lambda x, data: x * len(data), lambda f, k: f(1.0, np.ones(k))),
    "`frame`.*to_numpy": (lambda x, frame: x * frame[0], lambda f, k: f(1.0, pd.Series([k]))),
    "`name`.*now '": (lambda x, name: x * int(name), lambda f, k: f(1.0, str(k))),
    "`settings.rate` keeps changing": (lambda x: x * settings.rate, with_rate),
    f"test_account.py:{halved.__code__.co_firstlineno + 1}.*where": (
        halved,
        lambda f, k: -np.log2(f(2.0**k)),
    ),
}


@pytest.mark.parametrize("words", CASES)
def test_one_warning_names_the_cause(words):
    function, call = CASES[words]
    f = jit(grad(function))
    with pytest.warns(EagerWarning, match=f"keeps retracing.*{words}") as caught:
        assert [call(f, k) for k in range(1, 61)] == list(range(1, 61))
    assert len(caught) == 1
    assert caught[0].filename == __file__


def test_signatures_that_are_reused_do_not_warn():
    f = jit(grad(lambda x, k: x * k))
    assert [f(1.0, k % 20) for k in range(200)] == [k % 20 for k in range(200)]
    assert {f(1.0, k) - k for k in range(20, 80) for _ in range(60)} == {0}


def test_tracing_backs_off_and_then_recovers():
    f = jit(grad(lambda x, k: x * k))

    def is_compiled(k):
        assert f(1.0, k) == k
        return bool([*f._cache.signatures.values()][-1].compiled)

    with pytest.warns(EagerWarning):
        assert 40 < sum(map(is_compiled, range(1000))) < 55
    assert {f(1.0, -1) for _ in range(2000)} == {-1}
    assert not paths_of(f)[-1].awaits_promotion
    assert is_compiled(-2)
