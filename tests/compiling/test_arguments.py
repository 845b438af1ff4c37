import copy
import tracemalloc
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
from autograd_core import EagerWarning, Value, grad, jit
from autograd_core.compiling import vectors as unrolling
from autograd_core.support.sizes import TraceTooLarge


@dataclass
class Box:
    k: object


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], unrolling.attempt
    monkeypatch.setattr(unrolling, "attempt", lambda *given: made.append(None) or trace(*given))
    return made


def test_large_integers_are_exact():
    times, gap = np.array([0, 100]) + 1_700_000_000_000_000_001, jit(lambda t: t[1] - t[0])
    assert (gap(times), gap(times + [0, 1])) == (100, 101)
    with pytest.raises(ValueError, match=r"2\*\*53"):
        gap.map([times])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.int64, np.int32, np.uint8])
@pytest.mark.parametrize(
    "f",
    [
        lambda p, n: (p[n] ** 2).sum(),
        lambda p, n: p[n[1:] * 0 + n[0]].sum() + p[n[2]],
        lambda p, n: (p * (n - 1) + n // 2 + n % 2 + (n & 1)).sum(),
        lambda p, n: p @ np.bincount(n, minlength=3) + n @ p,
        lambda p, n: (p * np.full_like(n, 1.5) + p * (n * 2**7)).sum(),
        lambda p, n: sum(p[i] for i in n) + [1, 2, 3][n[0]],
        lambda p, n: p[n == 1].sum() + (n * p).sum() * isinstance(n, np.ndarray),
        lambda p, n: ag.dot(p, n) + ag.exp(n) @ p + p[copy.deepcopy(n)][0] + p[n.copy()][1],
        lambda p, n: (pd.Series(p) * n).sum() + pd.Series(n).nunique(),
    ],
)
def test_integers_stay_integers(f, dtype):
    p, value, slope = np.array([0.5, 2.0, -3.0]), jit(f), jit(grad(f))
    for n in np.array([[0, 2, 2], [1, 0, 1], [0, 2, 2]], dtype):
        assert value(p, n) == approx(f(p, n))
        assert slope(p, n) == approx(grad(f)(p, n))
        assert value.map([p, p], n) == approx([f(p, n)] * 2)


def test_new_counts_and_new_dataclasses_need_no_new_trace(traces):
    def f(p, n, box):
        return (n * p + (1 - n) * p**2 + (2 * n[::-1] - 1) / p + n.astype(float) * box.k).sum()

    compiled, p = jit(f), np.array([0.5, 2.0])
    for i in range(4):
        arguments = p, np.array([i, 7 * i]), Box(i / 2)
        assert compiled(*arguments) == approx(f(*arguments))
    assert len(traces) == 1


@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
@pytest.mark.parametrize("make", [np.array, list])
@pytest.mark.parametrize(
    "f", [lambda x: pd.isna(x).sum(), np.median, lambda x: np.nan_to_num(x).sum(), np.max]
)
def test_nan_means_what_it_does_to_numpy(f, make):
    compiled, clean, spoiled = jit(f), make([1.0, 2.0, 3.0]), make([np.nan, 1.0, 3.0])
    assert compiled(clean) == compiled(clean) == f(clean)
    with pytest.warns(EagerWarning, match="holds nan"):
        np.testing.assert_equal(compiled(spoiled), f(spoiled))
    np.testing.assert_equal(compiled.map([spoiled, clean]), [f(spoiled), f(clean)])


@pytest.mark.filterwarnings("ignore::autograd_core.NonFiniteWarning")
@pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")
@pytest.mark.parametrize("shared", [(), (5.0,)])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, y=1.0: y * pd.isna(x),
        lambda x, y=1.0: y + np.nan_to_num(x),
        lambda x, y=1.0: np.median([x, y, 2.0]),
        lambda x, y=1.0: np.argmax([y, x, 7.0]),
    ],
)
def test_a_bare_nan_means_what_it_does_to_numpy(f, shared):
    compiled, xs = jit(f), [2.0, np.nan, 3.0, -np.nan, np.array(np.nan), 4.0]
    expected = [f(x, *shared) for x in xs]
    np.testing.assert_equal([compiled(x, *shared) for x in xs], expected)
    np.testing.assert_equal(compiled.map(xs, *shared), expected)
    np.testing.assert_equal(jit(f).map([np.nan] * 2, *shared), [expected[1]] * 2)


@pytest.mark.filterwarnings("error")
def test_a_derivative_compiles_with_a_bare_missing_number():
    slope = jit(grad(lambda w, x: w * (7.0 if pd.isna(x) else x)))
    assert [slope(1.0, x) for x in (2.0, np.nan, 3.0)] == [2, 7, 3]


@pytest.mark.filterwarnings("error")
def test_a_derivative_compiles_with_missing_data():
    slope = jit(grad(lambda w, x: w * (np.nan_to_num(x).sum() + pd.isna(x).sum())))
    assert [slope(1.0, np.array(x)) for x in ([1.0, 5.0], [np.nan, 5.0], [np.nan, 2])] == [6, 6, 3]


@pytest.mark.parametrize(
    ("make", "write", "read"),
    [
        (lambda: [1.0], lambda x: x.append(2.0), sum),
        (lambda: {"n": 0}, lambda x: x.update(n=x["n"] + 1), lambda x: x["n"]),
        (lambda: Box(1.0), lambda x: setattr(x, "k", 2 * x.k), lambda x: x.k),
        (lambda: np.ones(2), lambda x: x.__imul__(2), np.sum),
        (lambda: np.ones(2, int), lambda x: x.__iadd__(2), np.sum),
        (lambda: np.ones(2, int), lambda x: x[1:].__iadd__(2), np.sum),
        (lambda: pd.Series([1.0]), lambda x: x.__imul__(2), np.sum),
        (lambda: np.ma.array([1.0]), lambda x: x.__imul__(2), np.sum),
        (set, lambda x: x.add(len(x)), len),
    ],
)
def test_a_write_to_an_argument_reaches_the_caller(make, write, read):
    def f(w, x):
        write(x)
        return w * read(x)

    compiled, ours, plain = jit(f), make(), make()
    with pytest.warns(EagerWarning, match="writes to an argument"):
        assert [compiled(2.0, ours) for _ in range(3)] == [f(2.0, plain) for _ in range(3)]
    assert read(ours) == read(plain)


def test_an_objects_own_equality_does_not_matter():
    class Agreeable:
        def __init__(self, k):
            self.k = k

        def __eq__(self, other):
            return True

        def __hash__(self):
            return 0

    f = jit(lambda x, c: x * c.k)
    assert [f(1.0, Agreeable(k)) for k in (2, 3)] == [2, 3]
    assert f(2.0, Box(Value(4.0))) == 8


@pytest.mark.parametrize(
    "make",
    [
        lambda: np.broadcast_to(1.0, (60_000, 784)),
        lambda: np.broadcast_to(np.uint8(1), (60_000, 784)),
        lambda: [[1.0] * 784] * 60_000,
        lambda: {"rows": [np.ones(784)] * 60_000},
    ],
)
def test_a_huge_argument_is_refused_before_it_is_copied(make):
    huge = make()
    tracemalloc.start()
    for call in [
        lambda: jit(np.sum)(huge),
        lambda: jit(grad(np.sum))(huge),
        lambda: jit(grad(lambda w, x: w))(1.0, x=huge),
        lambda: jit(lambda w, x: w).map([1.0], huge),
    ]:
        with pytest.raises(TraceTooLarge, match="argument"):
            call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20e6
