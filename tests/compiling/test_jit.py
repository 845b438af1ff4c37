import copy
import functools
import math
import pickle
import random
from collections import OrderedDict
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import EagerWarning, Value, grad, jacobian, jit, value_and_grad
from autograd_core.compiling import cache
from tests.tiers import use_tier

k = 1.0


@pytest.fixture(autouse=True, params=["first", "straight-line", "pieces"])
def backend(request, monkeypatch):
    use_tier(monkeypatch, request.param)


@pytest.fixture
def runs(monkeypatch):
    """One entry for each call that is traced or run eagerly, and not just by compiled code."""
    made = []
    for name in ("trace_call", "run_eagerly"):
        inner = getattr(cache, name)
        monkeypatch.setattr(cache, name, lambda *given, f=inner: made.append(None) or f(*given))
    return made


def wrapped(f):
    return lambda *arguments: f(*arguments)


def newton_root(x):
    r = x
    while abs(r * r - x) > 1e-12 * x:
        r = (r + x / r) / 2
    return r


@jit
def decorated(x):
    return 2 * x


def test_each_branch_gets_its_own_path():
    slope = jit(grad(lambda x: 0 if x < 0 else x))
    assert [slope(-1.3), slope(1.34), slope(-2.0)] == [0, 1, 0]
    root = jit(grad(newton_root))
    assert [root(2.0), root(1e6)] == approx([0.3535533906, 0.0005])
    points = np.geomspace(0.1, 1e4, 50)
    assert root.map(points) == approx(0.5 / np.sqrt(points))


def test_where_and_conditions_need_one_path(runs):
    def f(x):
        return ag.where((x > 0) & (x < 2) | (x == 5) ^ False, x * x, -x) + (x >= 1) * x

    points = [-1.0, 0.5, 1.0, 3.0, 5.0]
    assert jit(f).map(points).tolist() == list(map(f, points))
    assert len(runs) == 1


def test_a_condition_does_not_combine_with_a_number():
    with pytest.warns(EagerWarning):
        assert jit(lambda x: (x > 0) & 2)(1.0) == 0
    with pytest.raises(TypeError):
        jit(lambda x: (x > 0) & x)(1.0)


def test_printing_a_traced_number_still_compiles(capsys):
    assert jit(lambda x: print(f"{x}") or x)(2.0) == 2
    assert "data=2.0" in capsys.readouterr().out


def test_python_that_asks_for_truth_is_guarded():
    def f(x, y):
        return max(x, y) + [10, 20][x > 1] + (y or 7) + sorted([x, y, 0.5])[1]

    compiled = jit(f)
    for point in [(0.0, 1.0), (2.0, 0.0), (0.2, 0.1), (3.0, 4.0)]:
        assert compiled(*point) == f(*point)


def test_rebinding_a_name_retraces():
    global k
    scale = 1.0
    by_global = jit(grad(lambda x: sum(k * x for _ in range(1))))
    by_closure = jit(functools.partial(lambda unused, x: scale * x, None))
    k = 1.0
    assert (by_global(1.0), by_closure(1.0)) == (1, 1)
    k, scale = 2.0, 3.0
    assert (by_global(1.0), by_closure(1.0)) == (2, 3)


def times_k(x):
    return k * x


def test_rebinding_a_name_that_a_helper_mentions_retraces():
    global k
    by_helper, by_decorator = jit(lambda x: times_k(x)), jit(wrapped(times_k))
    for k in (1.0, 2.0):
        assert by_helper(1.0) == by_decorator(1.0) == k


def test_values_are_live_and_other_state_is_watched():
    a, settings = Value(2.0), {"shift": 0.0}
    f = jit(lambda x: (a * x if a > 0 else x) + settings["shift"])
    assert f(1.0) == 2
    a.data, settings["shift"] = 5.0, 100.0
    assert (f(1.0), f.map([1.0]).item()) == (105, 105)
    f.reset()
    assert f(1.0) == 105
    a.data = -1.0
    assert f(1.0) == 101


def test_a_model_under_jit_follows_its_weights():
    model, X = nn.MLP(3, [4, 2], seed=0), np.random.default_rng(0).normal(size=(5, 3))
    f = jit(model)
    for _ in range(2):
        assert f.map(X) == approx(model.predict(X))
        nn.fit(model, X, X[:, :2], epochs=1)


def test_floats_and_arrays_are_inputs_and_the_rest_key_the_trace(runs):
    f = jit(lambda x, t, n, mode: np.sum(t * x[0] ** n) * (-1 if mode == "neg" else 1))
    assert f([2.0], np.array([1.0, 2.0]), 2, None) == 12
    assert f([3.0], np.array([1.0, 0, 1.0])[::2], 2, None) == 18
    assert len(runs) == 1
    assert f([2.0], np.array([1, 2]), 3, "neg") == -24
    assert jit(lambda x, mask: x[mask].sum())(np.arange(3.0), np.array([True, False, True])) == 2
    assert jit(lambda x, *, by: x * by)(2.0, by=4.0) == 8


@pytest.mark.parametrize(
    "use",
    [
        lambda k: math.log(math.exp(k)),
        lambda k: np.asarray(k, dtype=float).item(),
        lambda k: float(f"{k:.1f}"),
        lambda k: {3.0: 2, 4.0: 3, 5.0: 4}.get(k + 1, 0),
        lambda k: k * {True: 1}.get(k > 0, 0),
    ],
)
def test_needing_a_plain_number_runs_eagerly_with_one_warning(use):
    f = jit(grad(lambda x, k: x * use(k)))
    with pytest.warns(EagerWarning, match=f"test_jit.py:{use.__code__.co_firstlineno}") as caught:
        assert [f(1.0, 2.0), f(1.0, 3.0), *f.map([1.0], 4.0)] == approx([2, 3, 4])
    assert len(caught) == 1


def test_reading_a_weights_data_or_calling_backward_is_not_frozen():
    def by_backward(x):
        leaf = Value(0.0)
        (leaf * x).backward()
        return leaf.grad

    w = Value(2.0)
    f, g = jit(lambda x: w.data * x), jit(by_backward)
    assert (f(1.0), g(1.0)) == (2, 1)
    w.data = 3.0
    assert (f(1.0), g(5.0)) == (3, 5)


@pytest.mark.parametrize(
    "draw", [random.random, np.random.default_rng(0).random, lambda: np.random.rand() < 1e-9]
)
def test_randomness_is_not_frozen(draw, runs):
    f = jit(lambda x: x + draw())
    with pytest.warns(EagerWarning, match="random"):
        f(0.0)
    runs.clear()
    f.map([0.0, 0.0, 0.0])
    assert len(runs) == 3


own_generator = np.random.default_rng(0)


class Coin:
    def __init__(self):
        self.sources = {"flips": random.Random(0)}

    def __call__(self, x):
        return x + self.flip()

    def flip(self):
        return self.sources["flips"].random() < 1e-9


@pytest.mark.parametrize(
    "f",
    [
        Coin(),
        Coin().__call__,
        lambda x: x + (own_generator.random() < 1e-9),
        lambda x, draw=np.random.RandomState(0).rand: x + (draw() < 1e-9),  # noqa: B008
        functools.partial(lambda rng, x: x + (rng.random() < 1e-9), own_generator),
    ],
)
def test_a_coin_that_comes_up_the_same_twice_is_not_frozen(f):
    with pytest.warns(EagerWarning, match="random"):
        jit(grad(f))(0.0)


def test_a_generator_that_is_not_used_does_no_harm():
    coin = Coin()
    assert jit(lambda x: x * len(coin.sources))(2.0) == 2


def test_predict_and_older_graphs_are_not_frozen():
    model, x = nn.Neuron(1, "identity"), Value(3.0)
    y = x * x * x
    by_predict = jit(lambda t: t * model.predict([[0]])[0])
    by_old_graph = jit(lambda t: t * ag.gradients(y, x))
    with pytest.warns(EagerWarning, match="calls predict|built before the call"):
        assert (by_predict(1.0), by_old_graph(1.0)) == (0, 27)
    model.b, x.data = 5.0, 10.0
    assert (by_predict(1.0), by_old_graph(1.0)) == (5, 27)


@pytest.mark.parametrize(
    ("make", "use"),
    [
        (pd.Series, lambda d: d.std()),
        (lambda numbers: pd.Series(numbers, index=[2, 1, 0]), lambda d: d[0]),
        (lambda numbers: pd.DataFrame({"a": numbers, "b": 1.0}), lambda d: d.mean()["a"]),
        (lambda numbers: np.ma.array(numbers, mask=[0, 1, 0]), lambda d: d.sum()),
        (lambda numbers: OrderedDict(enumerate(numbers)), lambda d: d[2]),
    ],
)
def test_an_argument_keeps_the_meaning_that_its_class_gives_it(make, use):
    slope = jit(grad(lambda p, data: p * use(data)))
    for numbers in ([1.0, 2.0, 4.0], [1.0, 2.0, 9.0]):
        assert slope(1.0, make(numbers)) == approx(use(make(numbers)))


def test_an_argument_edited_in_place_is_read_again():
    f = jit(lambda x, column, chosen: x * column.sum() * len(chosen))
    column, chosen = pd.Series([1.0, 2.0]), {"a"}
    assert f(1.0, column, chosen) == 3
    column[0] = 8.0
    chosen.add("b")
    assert f(1.0, column, chosen) == 20


def test_map_does_not_read_under_a_mask():
    with pytest.warns(ag.NonFiniteWarning):
        assert np.isnan(decorated.map(np.ma.array([1, 2], mask=[0, 1]))).tolist() == [False, True]


def test_a_method_is_compiled_for_each_instance():
    class Line:
        def __init__(self, slope):
            self.slope = slope

        @jit
        def at(self, x=1.0):
            return self.slope * x

    assert (Line(2).at(3.0), *Line(5).at.map([1.0, 2.0])) == (6, 5, 10)


def test_past_the_path_limit_the_rest_run_eagerly(monkeypatch):
    monkeypatch.setattr(cache, "MAX_PATHS", 3)
    points = np.geomspace(1, 1e9, 12)
    line = newton_root.__code__.co_firstlineno + 2
    with pytest.warns(EagerWarning, match=f"test_jit.py:{line}.*where") as caught:
        assert jit(newton_root).map(points) == approx(np.sqrt(points))
    assert len(caught) == 1


def test_the_functions_own_error_passes_and_spoils_nothing(runs):
    def f(x):
        if x < 0:
            raise KeyError("negative")
        return x

    compiled = jit(f)
    with pytest.raises(KeyError):
        compiled(-1.0)
    assert compiled(1.0) == 1
    runs.clear()
    assert (compiled(2.0), runs) == (2, [])


def test_copying_an_argument_keeps_it_an_input():
    def f(x):
        return copy.deepcopy(x)[0] * copy.copy(x[1])

    assert jit(f).map([[1, 2], [3, 4]]).tolist() == [2, 12]
    assert grad(f)([3, 4]).tolist() == [4, 3]
    with pytest.raises(TypeError, match="lose its gradient"):
        grad(lambda x: pickle.loads(pickle.dumps(x)))(1.0)


def test_work_in_another_thread_is_not_frozen():
    with ThreadPoolExecutor(1) as pool, pytest.warns(EagerWarning, match="another thread"):
        f = jit(lambda x: 1 + pool.submit(lambda: x * x).result())
        assert [f(2.0), f(3.0)] == [5, 10]


def test_jit_and_grad_commute():
    assert grad(jit(newton_root))(2.0) == approx(jit(grad(jit(newton_root)))(2.0), rel=1e-15)
    assert decorated(Value(1.0)).op == "mul"
    assert grad(lambda a: jit(lambda x: a * x)(2.0))(1.0) == 2
    assert grad(lambda x: decorated.map(x).sum())([1.0, 2.0]).tolist() == [2, 2]


def test_results_are_fresh_and_keep_their_arrangement():
    f = jit(lambda x: ([x, 2 * x], {"square": x * x, "one": 1}, None))
    first, _ = f(1.0), f(5.0)
    assert (first[0].tolist(), *first[1:]) == ([1, 2], {"square": 1, "one": 1}, None)
    pairs, named, _ = f.map([1, 2, 3])
    assert (pairs.shape, named["square"].tolist()) == ((3, 2), [1, 4, 9])


@pytest.mark.parametrize("count", [0, 1, 7, 8, 9, 100_001])
def test_map_takes_any_number_of_rows(count):
    rows = np.asfortranarray(np.random.default_rng(0).normal(size=(count, 2)))
    found = jit(jacobian(lambda x, c: [x[0] * x[1], c[1] * x[0]])).map(rows, np.array([0.0, 3.0]))
    assert found.shape == (count, 2, 2)
    assert np.array_equal(found[:, 0], rows[:, ::-1])
    assert (found[:, 1] == [3, 0]).all()


def test_map_refuses_bad_rows_and_uneven_results():
    with pytest.raises(TypeError, match="real number, got 'a'"):
        decorated.map([1.0, "a"])
    with pytest.raises(TypeError, match="sequence of rows"):
        decorated.map(1.0)
    with pytest.raises(ValueError, match="one shape"):
        jit(lambda x: [x] if x > 0 else [x, x]).map([1.0, -1.0])


def test_map_warns_once_of_non_finite_rows():
    with pytest.warns(ag.NonFiniteWarning, match=r"log\(-1.0\)") as caught:
        found = jit(lambda x: ag.log(x) if x > -5 else ag.sqrt(x)).map([1.0, -1.0, -2.0, -9.0])
    assert np.isnan(found).tolist() == [False, True, True, True]
    assert len(caught) == 1


def test_branches_after_exp_agree_with_eager_to_the_bit():
    def f(x):
        return ag.where(ag.log(ag.exp(x)) > x, 1.0, 0.0) + (2 if ag.tanh(x) ** 3 < 0.1 else 4)

    points = np.linspace(-2, 2, 500)
    assert jit(f).map(points).tolist() == list(map(f, points.tolist()))


@pytest.mark.parametrize(
    "terms, expected", [([-0.0] * 3, -0.0), ([0.0, -0.0, -0.0], 0.0), ([1e16, 1.0, -1e16], 0.0)]
)
@pytest.mark.parametrize("add_up", [ag.total, lambda x: ag.dot(x[:2], [1.0, 1.0], x[2])])
def test_sums_agree_with_eager_to_the_bit(add_up, terms, expected):
    eager = add_up([Value(x) for x in terms]).data
    results = [add_up(terms), eager, jit(add_up)(terms), *jit(add_up).map([terms] * 9)]
    assert {float(result).hex() for result in results} == {expected.hex()}


def test_a_long_loop_matches_eager():
    def f(x):
        a, b = x
        for step in range(150):
            a, b = a + 0.01 * ag.sin(b * a), b - 0.01 * a * a if a > -9 else b
            if step % 37 == 0:
                a = a * x[1]
        return [a, b * b]

    points = np.array([[0.3, 0.9], [0.5, 1.1]])
    compiled, expected = jit(jacobian(f)), np.array([jacobian(f)(point) for point in points])
    for found in (compiled.map(points), [compiled(point) for point in points]):
        np.testing.assert_allclose(found, expected, rtol=1e-13)


def test_a_repeated_call_notices_a_different_argument():
    f = jit(lambda x: (np.sum(x) * 2, np.asarray(x) + 0.0))
    base = np.arange(6.0)
    for x in [
        base[:3],
        base[3:],
        base[::2],
        base[:2],
        base[:3].astype(">f8"),
        np.arange(3),
        base[:3].reshape(3, 1),
        1.5,
        base[:3],
        2.5,
        3.5,
    ]:
        assert [np.ravel(part).tolist() for part in f(x)] == [[np.sum(x) * 2], np.ravel(x).tolist()]
        assert np.shape(f(x)[1]) == np.shape(x)


def test_calls_from_several_threads():
    f = jit(value_and_grad(lambda x: np.sum(x * x) if x[0] > 500 else np.sum(x)))

    def check(start):
        for i in range(start, 1000, 4):
            assert f(np.full(3, float(i)))[0] == (3 * i * i if i > 500 else 3 * i)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(check, range(4)))


def test_compiled_functions_pickle():
    f = jit(grad(newton_root))
    assert f(4.0) == pickle.loads(pickle.dumps(f))(4.0)
    assert pickle.loads(pickle.dumps(decorated))(1.0) == 2
