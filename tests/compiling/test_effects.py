"""A compiled call leaves Python's state as the plain call does."""

import contextlib
import copy
import functools
import io
import logging
import logging.handlers
import math
import multiprocessing
import os
import queue
import random
import sys
import threading
import types
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.integrate
import scipy.optimize
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import EagerWarning, Value, grad, jit, value_and_grad
from tests.models import Custom, data, weights_of

may_run_eagerly = pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")

PRELUDE = """
class Box:
    def __init__(self):
        self.rate, self.mean, self.calls, self.done, self.seen = 0.5, 0.0, 0, False, []

box, w, k, calls = Box(), ag.Value(0.25), 2.0, 0
log, stack, memo, d = [], [1.0] * 60, {}, {"n": 0, "scale": 3.0, "xs": [], "theirs": 0}
table, rng, coin = np.ones(6), np.random.default_rng(0), random.Random(0)
"""
STEPS = {
    "read": [
        "y = y * k",
        "y = y + box.rate",
        "y = y * table[0]",
        "y = y / d['scale']",
        "y = y + w",
    ],
    "write": [
        *("log.append(y)", "log.append((x, 'a'))", "log.append(1)", "box.seen += [x]"),
        *("box.last = 2 * y", "d['last'] = [x, y]", "d['xs'].append(x)", "box.done = True"),
        *("calls += 1", "box.calls -= 2", "d['n'] += 1", "box.done = x > 1"),
        "box.h = y * y; y = y + box.h",
    ],
    "remember": [
        *("box.mean = (box.mean + x) / 2; y = y + box.mean", "y = y + len(log)", "y = y * calls"),
        *(
            "table[1] += 1",
            "y = y * stack.pop()",
            "w.data *= 0.5",
            "np.add(table[:2], 1, table[:2])",
        ),
    ],
    "cache": [
        "y = y * memo.setdefault('a', 1.5)",
        "if 'b' not in memo: memo['b'] = k\ny += memo['b']",
    ],
    "draw": ["y = y + rng.normal()", "y = y * (1 + (coin.random() < 0.5))"],
    "untraceable": [
        *("y = y + math.sin(t)", "y = y + w.data", "y = y + {1.0: 5}.get(t, 0)", "f'{t:.2f}'"),
        *("y = y + np.isnan(np.array([t]))[0]", "y = y + len(str(t))", "y = y + t.is_integer()"),
        "if t > 2.5: raise KeyError(7)",
    ],
    "branch": ["if x > 0: y = -y", "if x < 1: log.append(x)", "if x > 1: box.done = False"],
}
EDITS = [
    "",
    "k += 1",
    "box.rate *= 2",
    "table[0] += 1",
    "d['scale'] += 1",
    "w.data += 1",
    "log = []",
]
EDITS += [
    "log.clear()",
    "memo.clear()",
    "box.done = False",
    "calls = 7",
    "d['xs'] = []",
    "rng.random()",
]


def world(steps):
    lines = ["global calls", "y = x", *"\n".join(steps).splitlines(), "return y"]
    names = {"__name__": "__main__", "np": np, "ag": ag, "math": math, "random": random}
    exec(PRELUDE + "def f(x, t):\n" + "".join(f"    {line}\n" for line in lines), names)
    return names


def numbers(thing):
    if isinstance(thing, dict):
        return {key: numbers(item) for key, item in thing.items()}
    if isinstance(thing, list | tuple | np.ndarray):
        return list(map(numbers, thing))
    assert type(thing).__name__ not in ("Traced", "Condition")
    return thing.data if isinstance(thing, Value) else thing


def state_of(names):
    state = {x: names[x] for x in ("w", "calls", "log", "stack", "memo")}
    state |= {"box": vars(names["box"]), "d": names["d"] | {"theirs": 0}, "t": names["table"][:5]}
    return numbers(state), names["rng"].bit_generator.state, names["coin"].getstate()


def outcome(call):
    try:
        return numbers(call())
    except KeyError as error:
        return repr(error)


@contextlib.contextmanager
def another_thread(names):
    """It writes beside what `f` uses. None of its work may be undone."""
    stop, count = threading.Event(), [0]

    def work():
        while not stop.wait(1e-4):
            names["d"]["theirs"] += 1
            names["table"][5] += 1
            count[0] += 1

    interval, thread = sys.getswitchinterval(), threading.Thread(target=work)
    sys.setswitchinterval(1e-5)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert names["d"]["theirs"] == names["table"][5] - 1 == count[0]


points = st.sampled_from([-1.0, 0.5, 1.0, 2.0, 3.0])


@may_run_eagerly
@pytest.mark.parametrize("is_shared", [False, True])
@given(
    st.lists(st.one_of(*map(st.sampled_from, [*STEPS.values(), STEPS["write"]])), max_size=5),
    st.lists(
        st.tuples(
            st.sampled_from(EDITS), points | st.lists(points, min_size=1, max_size=3), points
        ),
        min_size=4,
        max_size=8,
    ),
    st.sampled_from([lambda f: f, value_and_grad]),
)
def test_generated_functions_leave_what_the_plain_calls_leave(is_shared, steps, calls, derive):
    ours, theirs = world(steps), world(steps)
    compiled, plain = jit(derive(ours["f"])), derive(theirs["f"])
    with another_thread(ours) if is_shared else contextlib.nullcontext():
        for edit, x, t in calls:
            exec(edit, ours)
            exec(edit, theirs)
            if isinstance(x, list):
                found = outcome(lambda: np.transpose(compiled.map(x, t)))  # noqa: B023
                assert found == outcome(lambda: [plain(row, t) for row in x])  # noqa: B023
            else:
                assert outcome(lambda: compiled(x, t)) == outcome(lambda: plain(x, t))  # noqa: B023
            assert state_of(ours) == state_of(theirs)


@pytest.mark.parametrize("step", STEPS["write"] + STEPS["cache"] + STEPS["branch"])
@pytest.mark.parametrize("derive", [lambda f: f, grad, ag.hessian])
def test_stores_appends_counts_and_caches_compile(step, derive, capsys):
    ours, theirs = world(["print('ran')", step]), world([step])
    compiled = jit(derive(ours["f"]))
    for x in (2.0, 0.5, -1.0) * 4:
        capsys.readouterr()
        assert compiled(x, 1.0) == derive(theirs["f"])(x, 1.0)
        assert state_of(ours) == state_of(theirs)
    assert not capsys.readouterr().out


@may_run_eagerly
def test_a_step_by_hand_is_taken_once():
    w = Value(1.0)

    @jit
    def step(x):
        ((w * x - 3) ** 2).backward()
        w.data -= 0.1 * w.grad
        w.grad = 0.0

    step(1.0)
    assert w.data == 1.4


@may_run_eagerly
def test_a_step_that_cannot_finish_its_trace_is_taken_once():
    model, twin = nn.MLP(1, [2, 1], "tanh", seed=0), nn.MLP(1, [2, 1], "tanh", seed=0)

    def step(model, optimizer, x):
        (model([x]) ** 2).backward()
        optimizer.step()
        optimizer.zero_grad()
        return x.is_integer()

    assert jit(step)(model, ours := nn.Adam(model.parameters()), 1.0) is True
    step(twin, nn.Adam(twin.parameters()), 1.0)
    assert (weights_of(model).tolist(), ours.steps) == (weights_of(twin).tolist(), 1)


def test_grad_still_refuses_a_float_after_a_write():
    log = []
    with pytest.raises(TypeError, match="cannot become a float"):
        jit(grad(lambda x: log.append(1) or x * math.exp(x)))(1.0)
    assert log == [1]


@pytest.mark.parametrize("rows", [5, 2000])
@pytest.mark.parametrize("is_read", [False, True])
@may_run_eagerly
def test_a_history_gets_a_float_for_each_call(rows, is_read):
    history, t = [], np.linspace(0, 1, rows)

    def f(p):
        history.append(loss := np.mean((p[0] * t - 2 * t) ** 2))
        return loss

    def reading(p):
        return f(p) + 0 * len(history)

    found = scipy.optimize.minimize(jit(value_and_grad(reading if is_read else f)), [0.0], jac=True)
    assert (len(history), history[-1]) == (found.nfev, approx(found.fun))
    assert all(isinstance(loss, float) for loss in history)


@pytest.mark.parametrize("size", [3, 1000])
def test_a_stored_array_is_the_calls_own(size):
    box = types.SimpleNamespace()

    @jit
    def f(x):
        box.last, box.mask = 2 * x, x > 2
        return x.sum()

    for number in (1.0, 5.0):
        f(np.full(size, number))
        assert (box.last.dtype, box.mask.dtype) == (float, bool)
        assert (set(box.last), set(box.mask)) == ({2 * number}, {number > 2})


def test_a_long_functions_hessian_repeats_its_writes():
    log = []

    def f(x):
        y = x
        for _ in range(150):
            y = np.sin(y) + 0.1 * y[::-1]
        log.append(y.sum())
        return y.sum()

    compiled, points = jit(ag.hessian(f)), np.random.default_rng(0).normal(size=(2, 30))
    found = [compiled(points[0]), compiled.map(points)[0]]
    assert found[0] == approx(found[1])
    assert log[:3] == approx([f(points[i]) for i in (0, 0, 1)])


@may_run_eagerly
def test_threads_keep_their_results():
    table = np.c_[np.arange(160.0), np.full(160, np.nan)]
    j = jit(lambda x, i: x + table[i, 0])

    def work(i):
        table[i, 1] = j(1.0, i)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(160)))
    assert table[:, 1].tolist() == list(range(1, 161))


def test_other_threads_random_numbers_are_not_rewound():
    def work(_):
        sample = np.random.choice(10**9)
        jit(lambda x: sum(ag.sin(x * k) for k in range(2000)))(1.0)
        return sample

    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, range(40)))) == 40


@may_run_eagerly
@pytest.mark.parametrize("step", ["pass", "math.sin(t)", "t.is_integer()"])
@pytest.mark.parametrize("count", ["pass", "calls += 1"])
def test_threads_that_share_a_log(step, count):
    names = world(["log.append(y)", count, "y = sum(ag.sin(y * k) for k in range(300))", step])
    f, xs = jit(names["f"]), np.arange(100.0).tolist()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(f, xs, xs))
    assert (sorted(names["log"]), names["calls"]) == (xs, 100 * (count != "pass"))
    assert {type(x) for x in names["log"]} == {float}


@may_run_eagerly
@pytest.mark.parametrize("interval", [1e-3, 1e-4, 1e-5] * 3)
def test_threads_that_trace_at_once_keep_their_log_whole(interval, request):
    request.addfinalizer(functools.partial(sys.setswitchinterval, sys.getswitchinterval()))
    sys.setswitchinterval(interval)
    names = world(["log.append(y)", "y = sum(ag.sin(y * k) for k in range(30))"])
    xs = np.arange(60.0).tolist()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(jit(names["f"]), xs, xs))
    assert (sorted(names["log"]), set(map(type, names["log"]))) == (xs, {float})


@may_run_eagerly
def test_what_cannot_be_seen_into_is_read_at_each_call(tmp_path, monkeypatch):
    items, shared, file = queue.SimpleQueue(), multiprocessing.Value("d"), tmp_path / "k.txt"
    partial, name = functools.partial(lambda x, k: x * k, k=0.0), str(file)
    functions = [
        lambda x: x * items.get_nowait(),
        lambda x: x * shared.value,
        lambda x: x * float(os.environ["K"]),
        lambda x: x * float(os.getenv("K")),
        lambda x: x * np.loadtxt(name),
        lambda x: x * float(file.read_text()),
        lambda x: x * float(open(name).read()),  # noqa: SIM115
        partial,
    ]
    compiled = list(map(jit, functions))
    for k in (2.0, 5.0, 3.0):
        items.put(k)
        shared.value = partial.keywords["k"] = k
        monkeypatch.setenv("K", str(k))
        file.write_text(str(k))
        assert [f(1.0) for f in compiled] == [k] * len(functions)


@may_run_eagerly
def test_writes_to_files_and_to_logging_are_made_once_for_each_call(caplog):
    file, logger = io.StringIO(), logging.getLogger("effects")
    f, g = jit(lambda x: file.write("a") * x), jit(lambda x: logger.info("at %s", x) or x)
    assert [f(1.0), f(2.0), g(1.0), g(1.0)] == [1, 2, 1, 1]
    with caplog.at_level(logging.INFO, "effects"):
        assert [g(2.0), g(3.0)] == [2, 3]
    assert (file.getvalue(), caplog.messages) == ("aa", ["at 2.0", "at 3.0"])


@may_run_eagerly
def test_generators_with_no_name():
    rng, seed = np.random.default_rng(0), None
    f, g = (
        jit(lambda x: x + rng.spawn(1)[0].random()),
        jit(lambda: random.Random(seed).random() < 0.5),
    )
    assert len({f(0.0) for _ in range(3)}) == 3
    assert {g() for _ in range(60)} == {False, True}


def test_a_function_that_seeds_the_generator_leaves_it_seeded():
    f = jit(lambda x: np.random.seed(0) or x * np.random.rand())
    with warnings.catch_warnings(action="ignore"):
        assert len({(f(1.0), f(1.0), np.random.rand()) for _ in range(4)}) == 1


def test_names_that_are_put_together_and_fields_that_only_eq_reads():
    names = {"__name__": "__main__", "k1": 2.0}
    exec(
        "from dataclasses import dataclass\n@dataclass\nclass C: k: float\na, b = C(1.0), C(1.0)\n"
        "f = lambda x: x * eval('k1'); g = lambda x: x * globals()['k' + str(1)] * (a == b)",
        names,
    )
    f, g = jit(names["f"]), jit(names["g"])
    assert (f(1.0), g(1.0)) == (2, 2)
    names["k1"] = 3.0
    assert (f(1.0), g(1.0)) == (3, 3)
    names["a"].k = 2.0
    assert g(1.0) == 0


def test_an_event_keeps_its_attributes():
    def ground(t, y):
        return y[0]

    event, ground.terminal = jit(ground), True
    fall = scipy.integrate.solve_ivp(lambda t, y: [y[1], -2], (0, 9), [1, 0], events=event)
    assert fall.t[-1] == approx(1)


def test_a_map_of_no_rows_writes_nothing():
    log = []
    assert jit(lambda x: log.append(x) or [x, x]).map([]).shape == (0, 2)
    assert not log


def decays(m, x):
    m.w.data *= 0.9
    return m.w * x[0]


def logs(m, x):
    m.log.append(y := m.w * x[0])
    return y


def counts(m, x):
    m.calls += 1
    return m.w * x[0]


def stores(m, x):
    m.last = (x[0], y := m.w * x[0])
    return y


def keeps_for_a_helper(m, x):
    m.last = m.w * x[0]
    return (lambda model: model.last * 2)(m)


@pytest.mark.parametrize("options", [{}, {"validation": 0.3}, {"callback": lambda *_: None}])
@pytest.mark.parametrize("forward", [decays, logs, counts, stores, keeps_for_a_helper])
def test_fit_and_predict_leave_what_the_eager_engine_leaves(forward, options):
    native = Custom(forward, w=Value(0.5), log=[], calls=0)
    eager, (X, y) = copy.deepcopy(native), data(10, 1, 1)
    options = options | {"epochs": 2, "batch_size": 4, "seed": 0}
    is_compiled = forward in (stores, keeps_for_a_helper)
    nn.fit(eager, X, y, engine="eager", **options)
    assert len(eager.log) + eager.calls == 20 * (forward in (logs, counts))
    for use in (lambda: nn.fit(native, X, y, **options), lambda: native.predict(X)):
        with contextlib.nullcontext() if is_compiled else pytest.warns(EagerWarning):
            use()
        for name in ("w", "log", "calls", "last"):
            assert numbers(vars(native).get(name, 0)) == approx(numbers(vars(eager).get(name, 0)))
        assert not any(isinstance(x, Value) for x in native.log)
        list(map(eager, X.tolist()))


def test_a_cache_by_type_settles():
    @functools.singledispatch
    def doubled(x):
        return 2 * x

    compiled = jit(lambda x: doubled(x) + 1)
    assert [compiled(1.0) for _ in range(5)] == [3.0] * 5  # and there is no warning
    slope = jit(grad(functools.singledispatch(lambda x: 2 * x)))
    assert [slope(1.0) for _ in range(5)] == [2.0] * 5


def test_a_logger_made_by_hand_gets_every_message():
    logger, handler = logging.Logger("own"), logging.handlers.BufferingHandler(10)
    logger.addHandler(handler)
    compiled = jit(lambda x: logger.warning("called") or x)
    with pytest.warns(EagerWarning, match="logger"):
        assert [compiled(1.0) for _ in range(5)] == [1.0] * 5
    assert len(handler.buffer) == 5
