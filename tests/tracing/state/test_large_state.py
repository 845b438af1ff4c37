"""Large arrays and frames are compared whole."""

import numpy as np
import pandas as pd
import pytest

from autograd_core import grad, jit
from autograd_core.tracing.state import places
from autograd_core.tracing.state.watch import Watch


def test_an_outlier_in_closed_over_data():
    F = np.ones(100_000)
    slope = jit(grad(lambda p: np.sum(p * np.log(F))))
    assert slope(1.0) == slope(1.0) == 0
    F[7] = 1e10
    assert slope(1.0) == pytest.approx(np.log(1e10))


def test_a_few_flipped_labels():
    y = 1.0 * (np.random.default_rng(0).random(100_000) < 0.5)

    def f(q):
        return np.sum(y * np.log(q) + (1 - y) * np.log(1 - q))

    compiled = jit(f)
    for _ in range(2):
        assert compiled(0.3) == compiled(0.3) == pytest.approx(f(0.3), rel=1e-12)
        y[100:139] = 1 - y[100:139]


@pytest.mark.parametrize(
    "table",
    [
        np.ones((120, 120)),
        np.ones((120, 120), order="F"),
        np.ones((240, 120), np.float32)[::2],
        pd.DataFrame(np.ones((12_000, 4))),
    ],
)
def test_one_edited_cell(table):
    f = jit(lambda x: x * np.asarray(table).max())
    assert f(1.0) == f(1.0) == 1
    getattr(table, "iloc", table)[77, 3] = 5.0
    assert f(1.0) == 5


def test_an_array_too_large_to_copy_is_compared_by_its_digest(monkeypatch):
    monkeypatch.setattr(places, "_MOST_COPIED", 100)
    data = np.ones(1000)
    holds = (watch := Watch([lambda: data])).test()
    assert holds()
    data[999] = 2.0
    assert (holds(), watch.what_changed()) == (False, "`data`")


def test_a_write_to_a_narrow_column_that_is_put_back():
    Z = np.ones((4000, 9))

    def put(c, number):
        c[1001:1003] = number

    def f(a):
        before = np.sum(a * Z[:, 1])
        put(Z[:, 1], 9.0)
        during = np.sum(a * Z[:, 1])
        put(Z[:, 1], 1.0)
        return during - before

    assert jit(grad(f))(1.0) == 16


def test_the_place_that_changed_is_named():
    class Model:
        rate = 1.0

    model = Model()
    model.rate = 2.0
    watch = Watch([lambda x: model.rate * x])
    assert watch.what_changed() is None
    model.rate = 3.0
    assert watch.what_changed() == "`model.rate`"
