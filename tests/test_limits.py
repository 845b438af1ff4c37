"""Load and faults: deep graphs, guard pages, Ctrl-C, memory caps, threads and fork."""

import copy
import gc
import io
import os
import pickle
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import autograd_core as ag
import nn
from autograd_core import Value, jacobian, jit
from autograd_core.native.codegen.machine import Code
from tests.guard_pages import guard_every_buffer
from tests.models import Custom, data, weights_of
from tests.native.training.test_random_models import models
from tests.tiers import TIERS, use_tier

on_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="uses Linux's memory and signal calls"
)


def run_script(script):
    result = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=120
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def test_a_million_node_chain():
    x = y = Value(1.0)
    for _ in range(1_000_000):
        y = y + 1
    y.backward()
    assert (x.grad, repr(y)) == (1, "Value(data=1000001.0, grad=1.0)")
    del y


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_a_graph_of_any_depth_is_copied(clone):
    chain = [Value(1.0)]
    for _ in range(5_000):
        chain.append(chain[-1] * 1.001 + 0.0)
    for held in ([chain[-1], chain[0]], chain[::-1]):
        y, *_, x = clone(held)
        y.backward()
        assert (y.data, x.grad, chain[0].grad) == (chain[-1].data, pytest.approx(y.data), 0.0)
    assert clone(chain)[-1].data == y.data  # oldest first, which must not take quadratic time


def test_one_pickler_does_not_mislead_the_next():
    y = Value(1.0)
    for _ in range(2_000):
        y = y + 1
    (first := pickle.Pickler(io.BytesIO())).dump(y)
    assert pickle.loads(pickle.dumps(y * 2)).data == 4002.0
    first.dump(y * 3)


@on_linux
def test_a_guard_page_does_catch_a_stray_read():
    script = "import sys; sys.path.insert(0, sys.argv[1]); from tests.guard_pages import *\n"
    script += "ctypes.string_at((cells := between_guard_pages(3, float, True)).ctypes.data, 25)"
    result = subprocess.run(
        [sys.executable, "-c", script, os.path.dirname(os.path.dirname(__file__))]
    )
    assert result.returncode == -signal.SIGSEGV


@on_linux
@pytest.mark.filterwarnings("ignore:no weight gets any gradient")
@settings(max_examples=settings.default.max_examples // 2)
@given(models(), st.integers(1, 300), st.sampled_from([1, 2, 7, 13, 50, 300]), st.booleans())
def test_generated_models_stay_inside_their_buffers(generated, rows, batch_size, at_end):
    model, n_in, n_out = generated
    with pytest.MonkeyPatch.context() as patch:
        X, y = map(guard_every_buffer(patch, at_end), data(rows, n_in, n_out))
        nn.fit(
            model,
            X,
            y,
            batch_size=batch_size,
            epochs=1,
            optimizer=nn.Adam(model.parameters(), 1e-9),
        )
        assert model.predict(X).shape == y.shape


@on_linux
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize(("n_in", "batch_size"), [(33, 1), (47, 11), (129, 3001), (40, 129)])
def test_wide_layers_stay_inside_their_buffers(monkeypatch, at_end, n_in, batch_size):
    X, y = map(guard_every_buffer(monkeypatch, at_end), data(3001, n_in, 3))
    model = nn.MLP(n_in, [59, 1, 3], "tanh", seed=0)
    history = nn.fit(model, X, y, batch_size=batch_size, epochs=2, lr=1e-3, validation=0.1)
    assert history.loss[1] < history.loss[0]


@on_linux
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("tier", TIERS)
def test_jit_stays_inside_its_buffers(monkeypatch, at_end, tier):
    guarded = guard_every_buffer(monkeypatch, at_end)
    use_tier(monkeypatch, tier)
    for width in (1, 3, 9):
        f = jit(jacobian(lambda x: x * x))
        for count in (1, 7, 9, 33):
            rows = guarded(data(count, width, 1)[0])
            assert np.array_equal(f.map(rows)[-1], np.diag(2 * rows[-1]))
            assert np.array_equal(f(rows[-1]), np.diag(2 * rows[-1]))


def interrupt_soon():
    threading.Timer(
        0.2, signal.pthread_kill, [threading.main_thread().ident, signal.SIGINT]
    ).start()


@on_linux
@pytest.mark.parametrize("method", ["batch", "stochastic"])
def test_ctrl_c_leaves_the_last_whole_epoch(method):
    model, (X, y) = nn.MLP(50, [100, 2], "tanh", seed=0), data(50_000, 50, 2)
    optimizer = nn.Adam(model.parameters())

    def callback(epoch, history):
        if epoch == 0:
            interrupt_soon()

    with pytest.raises(KeyboardInterrupt):
        nn.fit(
            model, X, y, method=method, optimizer=optimizer, epochs=10**6, callback=callback, seed=0
        )
    epochs, remainder = divmod(optimizer.steps, 1 if method == "batch" else len(X))
    twin = nn.MLP(50, [100, 2], "tanh", seed=0)
    nn.fit(twin, X, y, method=method, optimizer=nn.Adam(twin.parameters()), epochs=epochs, seed=0)
    assert (remainder, weights_of(model).tolist()) == (0, weights_of(twin).tolist())


def long_loop(x):
    for _ in range(20_000):
        x = ag.tan(ag.atan(x))
    return x


@on_linux
def test_ctrl_c_stops_a_map_that_would_take_an_hour():
    f = jit(long_loop)
    f.map([1.0])
    interrupt_soon()
    with pytest.raises(KeyboardInterrupt):
        f.map(np.ones(10_000_000))
    assert f.map([0.5]) == pytest.approx(0.5)


def test_compiled_code_is_freed_or_its_cache_bounded():
    def alive():
        gc.collect()
        return sum(type(thing) is Code for thing in gc.get_objects())

    def work(widths):
        for width in widths:
            nn.Neuron(width).predict(np.ones((1, width)))
            assert jit(lambda x, width=width: x * width)(1.0) == width

    work(range(1, 35))
    before = alive()
    work(range(35, 50))
    assert alive() <= before


@on_linux
@pytest.mark.slow
def test_endless_traces_are_refused_under_a_memory_cap():
    script = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (4 * 2**30,) * 2)
import nn
from autograd_core import dot, jit

def endless(x):
    while x > 0:
        x = x + 1

def wide(x):
    while True:
        x = dot([x] * 999, [0.0] * 999)

for attempt in (
    lambda: jit(endless)(1.0),
    lambda: nn.fit(nn.Neuron(1, wide), [[1]], [1]),
    lambda: nn.MLP(10**4, [10**4]),
):
    try:
        attempt()
    except ValueError as error:
        print("limit" in str(error))
"""
    assert run_script(script).split() == ["True"] * 3


def train(seed):
    model = nn.MLP(20, [30 + seed, 2], "tanh", seed=seed)
    nn.fit(model, *data(4000, 20, 2), method="batch", epochs=100, seed=seed)
    return weights_of(model).tolist()


def test_threads_train_at_once():
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(train, range(3))) == list(map(train, range(3)))


def test_tracing_does_not_disturb_another_thread():
    def eager_work():
        x = Value(2.0)
        (x * x).backward()
        return x.data, x.grad, x > 1, ag.grad(ag.sin)(0.0)

    def forward(m, x):
        with ThreadPoolExecutor(1) as pool:
            results = pool.submit(eager_work).result()
        assert (results, list(map(type, results))) == ((2, 4, True, 1), [float, float, bool, float])
        return 2 * x[0]

    assert Custom(forward).predict([[1], [2]]).tolist() == [2, 4]


@on_linux
def test_threads_survive_fork():
    script = """
import os, numpy as np, nn

def train():
    model, X = nn.MLP(20, [30, 20], seed=0), np.random.default_rng(0).random((9000, 20))
    return nn.fit(model, X, X, method="batch", epochs=5, threads=2).loss

expected = train()
if not os.fork():
    raise SystemExit(train() != expected)
print(os.wait()[1])
"""
    assert run_script(script) == "0\n"
