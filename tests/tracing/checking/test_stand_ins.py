"""Idioms on which a stand-in could differ from a float: each is held to the plain call."""

import decimal
import numbers

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import EagerWarning, Value, grad, jit, value_and_grad
from tests.models import Custom

pytestmark = pytest.mark.filterwarnings(
    "ignore::autograd_core.NonFiniteWarning", "ignore:invalid value:RuntimeWarning"
)
may_run_eagerly = pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")


def assert_same(found, expected):
    assert np.asarray(found).dtype.kind == np.asarray(expected).dtype.kind
    np.testing.assert_allclose(np.asarray(found, float), np.asarray(expected, float), rtol=1e-6)


@pytest.mark.parametrize("size", [3, 3000])
@pytest.mark.parametrize(
    "missing",
    [
        lambda d: d == -999.9,
        lambda d: abs(d) >= 999.9,
        lambda d: d + 999.9 == 0,
        lambda d: d * 0.1 <= -99.99,
        lambda d: np.less_equal(d, -999.9),
    ],
)
def test_float32_data_compares_as_float32(size, missing):
    def f(a, d):
        return np.sum(np.where(missing(d), 0, (a - d) ** 2))

    slope, d = jit(grad(f)), np.resize(np.float32([5, 1, 2]), size)
    for d[0] in (5.0, -999.9):  # the traced point does not show it
        assert slope(0.0, d) == approx(grad(f)(0.0, d))
    assert slope.map([0.0], d[:3]) == approx([grad(f)(0.0, d[:3])])


def test_float32_rows_in_map_predict_and_fit(engine):
    X = np.float32([[1, 2], [-999.9, 2]])
    model = Custom(lambda m, x: m.w * ag.where(x[0] == -999.9, 0.0, x[0]) + x[1], w=Value(1.0))
    assert model.predict(X).tolist() == jit(model).map(X).tolist() == [3, 2]
    assert jit(lambda x, gap: ag.where(x == gap, 0.0, x)).map(X[:, 0], -999.9).tolist() == [1, 0]
    with pytest.warns(UserWarning, match="typical size"):
        assert nn.fit(model, X, [3, 2], epochs=1, engine=engine).loss == [0]


@may_run_eagerly
def test_a_float32_product_is_floored_as_numpy_floors_it():
    f = jit(lambda d: np.floor(d * 10))
    assert [f(np.float32([x]))[0] for x in (0.25, 0.7)] == [2, 7]


def matched(x):
    match x > 0:
        case True:
            return x
    return 0.0


@pytest.mark.parametrize(
    "f",
    [
        lambda x: sum(v * v for v in (x, "n") if isinstance(v, float)),
        lambda x: x if isinstance(x, numbers.Real) and x > 0 else 0.0,
        lambda x: x * np.isscalar(x),
        matched,
        lambda x: x if (x > 0) is True else 0.0,
        lambda x: x * isinstance(x > 0, bool),
        lambda x: x * ((x > 1) + (x > 2)),
        lambda x: x * ((np.sin(x) > 0) + (x > 2)),
        lambda x: np.where(~(np.tanh(x) > 0), x, x * x),
        lambda x: round(x - 0.325, 2) + round(x * 50, -2) + round(x / 24, 2),
    ],
)
@pytest.mark.parametrize("kind", [float, np.float64])
def test_types_and_bools_compile_and_are_right_beyond_the_traced_point(f, kind):
    compiled = jit(f)
    for x in map(kind, (0.0, -1.0, 3.0, 5.0)):
        assert compiled(x) == f(x)


def test_rounding_follows_the_kind_of_float(wrap):
    f = wrap(value_and_grad(lambda x: round(x, 2)))
    assert [f(1.0)[0], f(2.675)[0], f(np.float64(2.675))[0]] == [1, 2.67, 2.68]
    points = (np.arange(-3000, 3000) / 1000 + 0.0005).round(4).tolist()
    assert jit(lambda x: round(x, 3)).map(points).tolist() == [round(x, 3) for x in points]


@pytest.mark.parametrize(
    ("f", "x", "slope"),
    [
        (lambda x: 2 * x if np.isscalar(x) else np.sum(x), 3.0, 2),
        (lambda x: np.where(~(x.sum() > 0), x, x * x).sum(), np.array([1.0, 2, 3]), [2, 4, 6]),
        (lambda x: ((x[0] > 0) + (x[1] > 0)) * x[1], np.array([2.0, 5]), [0, 1]),
        (lambda x: ((x[0] > 0) + (x[1] > 0)) * x[1], [2.0, 5], [0, 2]),
        (lambda x: ((x > 0) + (x > 1)) * x, 2.0, 2),
        (lambda x: ((x * np.ones(1)[0] > 0) + (x > 1)) * x, 2.0, 1),
        (lambda x: np.sum([x[0] > 0, x[1] > 0]) * x[1], np.array([2.0, 5]), [0, 2]),
        (lambda x: np.dot(x > 0, x > 1) * x[0], np.array([2.0, 3, 4]), [1, 0, 0]),
        (lambda x: {1: 2.0, -1: 3.0}.get(np.sign(x), 0.0) * x, 5.0, 2),
        (
            lambda x: {(2, 3): 7.0}.get((np.floor(x)[0], x[1] // 1 + 1), 0.0) * x[0],
            [2.5, 2.5],
            [7, 0],
        ),
        (lambda x: (0.5 in {round(x, 1)}) * x, 0.52, 1),
        (lambda F: F.ravel("K")[1], np.ones((2, 2), order="F"), [[0, 0], [1, 0]]),
    ],
)
@may_run_eagerly
def test_derivatives(wrap, f, x, slope):
    assert np.array(wrap(grad(f))(x)).tolist() == slope


@may_run_eagerly
@pytest.mark.parametrize("size", [4, 1000])
@pytest.mark.parametrize(
    "order",
    [
        lambda x: np.sort(x)[:4],
        lambda x: x[np.argsort(x)[:3]],
        lambda x: x[x.argsort()[:3]],
        lambda x: x[[x.argmax(), x.argmin(), np.argmax(x)]],
        lambda x: np.partition(x, 1)[1],
        lambda x: np.searchsorted(np.sort(x[:4]), x[:4]) * x[0],
        lambda x: np.maximum.reduceat(x, [0, 2]),
        lambda x: x[np.lexsort((x[:4], x[:4] * 0))],
        lambda x: np.sort(np.array(list(x[:4]))),  # which NumPy keeps from us
    ],
)
def test_nan_in_orderings(order, size):
    def f(x):
        return order(np.log(x))

    compiled, x = jit(f), np.r_[3.0, 4.0, 1.0, 2.0, np.arange(5, size + 1)]
    for x[1] in (4.0, -1.0):
        np.testing.assert_allclose(compiled(x), f(x))
        if "list" not in order.__code__.co_names:
            found = np.ravel(f(ag.array(list(map(Value, x[:4])))))
            np.testing.assert_allclose([v.data for v in found], np.ravel(f(x[:4])))


@may_run_eagerly
def test_narrow_integers_wrap_round():
    f, a = jit(lambda a: a - a.max()), np.full(1000, 200, np.uint8)
    for a[0] in (200, 10):
        assert (f(a).dtype, f(a)[0]) == (np.uint8, a[0] and (a - a.max())[0])


@may_run_eagerly
@pytest.mark.parametrize("size", [3, 1000])
@pytest.mark.parametrize(
    "f",
    [
        lambda x, t: x > 1,
        lambda x, t: x[0] > 1,
        lambda x, t: (x > 1).sum(),
        lambda x, t: np.where(x > 1, 1, 0),
        lambda x, t: x[:3].argmax(),
        lambda x, t: t[1:],
        lambda x, t: t[1] + 1,
        lambda x, t: t[:2].view("M8[ns]"),
        lambda x, t: len(x),
    ],
)
def test_a_result_keeps_its_type(f, size):
    compiled, t = jit(f), 1_700_000_000_000_000_001 + np.arange(size)
    for x in (np.arange(float(size)), -np.arange(float(size))):
        found, expected = compiled(x, t), f(x, t)
        assert (type(found), np.asarray(found).dtype) == (
            type(expected),
            np.asarray(expected).dtype,
        )
        assert np.array_equal(found, expected)


def test_map_stacks_results_of_the_type_that_they_have():
    rows = np.array([[1.0, 2.0], [4.0, 3.0]])
    mask, best, mixed = jit(lambda x: (x > 2, x.argmax(), 0 if x[0] < 2 else x[0] / 8)).map(rows)
    assert (mask.dtype, best.dtype, best.tolist(), mixed.tolist()) == (bool, int, [1, 0], [0, 0.5])


def test_memory_order_is_part_of_a_signature():
    f, C = jit(lambda F: F.ravel("K")), np.arange(6.0).reshape(2, 3)
    for F in (C, np.asfortranarray(C), C, C.astype(int, "F")):
        assert f(F).tolist() == F.ravel("K").tolist()


def test_one_array_that_is_passed_twice():
    f, a = jit(lambda a, b: a.sum() * (2 if a is b else 1)), np.ones(2)
    assert f(a, a.copy()) == 2
    with pytest.warns(EagerWarning, match="which object"):
        assert [f(a, a), f(a, a.copy())] == [4, 2]


@may_run_eagerly
@pytest.mark.parametrize("p", [2.0, np.array([2.0, 3.0])])
def test_a_missing_cell_in_a_frame_is_skipped(wrap, p):
    frame = pd.DataFrame({"a": [1.0, np.nan], "b": [3.0, 4.0]})
    value, slope = wrap(value_and_grad(lambda p: (frame * p).sum().sum()))(p)
    assert (value, np.sum(slope)) == ((frame * p).sum().sum(), 8)


@pytest.mark.parametrize(
    "f", [lambda x: x if type(x) is float else -x, lambda x: float(decimal.Decimal(str(x)))]
)
def test_the_plain_call_wins_even_if_the_function_writes(f):
    log = []
    compiled = jit(lambda x: log.append(y := f(x)) or y)
    with pytest.warns(EagerWarning):
        assert [compiled(1.0), compiled(2.0)] == log == [1, 2]


def test_the_plain_call_wins_in_predict_and_on_long_arrays():
    def f(x):
        return 2 * x[0] if type(x[0]) in (float, np.float64) else x[0]

    with pytest.warns(EagerWarning, match="another answer"):
        assert Custom(lambda m, x: f(x)).predict([[1.0]]).tolist() == [2]
    with pytest.warns(EagerWarning, match="another answer"):
        assert jit(lambda x: f(x) + ag.exp(0 * x).sum())(np.ones(20_000)) == 20_002


def test_a_derivative_of_another_function_than_the_one_on_floats_is_refused():
    with pytest.raises(ValueError, match="9 on floats, but 0 on the Values"):
        jit(grad(lambda x: x * x if type(x) is float else 0 * x))(3.0)


@pytest.mark.parametrize("size", [50, 5000])
def test_a_residual_near_zero_and_a_chaotic_loop_compile(size):
    data = np.random.default_rng(0).normal(size=size)

    def chaos(x):
        y = np.mean(np.sin(x * data) ** 2)
        for _ in range(200):
            y = 3.99 * y * (1 - y)
        return y

    total = np.sum(np.exp(data))
    assert jit(lambda x: np.sum(np.exp(x + data)) - total)(0.0) == approx(0, abs=1e-9)
    assert jit(value_and_grad(lambda x: np.sum(np.exp(x + data)) - total))(0.0)[1] == approx(total)
    assert 0 <= jit(value_and_grad(chaos))(0.3)[0] <= 1


@pytest.mark.parametrize("f", [lambda x: 1 / x, lambda x: (x - 8) ** (1 / 3), lambda x: x.log()])
def test_our_ieee_results_stand_where_python_would_raise_or_go_complex(f):
    assert not np.isfinite(jit(f)(0.0))
