"""`fit(..., dtype="float32")`: the same kernels, held to float64 and to PyTorch's float32."""

import copy
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, reject, settings
from hypothesis import strategies as st

import autograd_core as ag
import nn
from autograd_core import Value
from autograd_core.native.codegen import machine
from autograd_core.native.training import driver, runner
from nn.estimators import MLPRegressor
from tests.models import LAYOUTS, Custom, data, in_layout, weights_of
from tests.native.training.test_random_models import OPTIMIZERS, models

pytestmark = pytest.mark.filterwarnings("ignore:no weight gets any gradient")


def trained(model, X, y, make_optimizer=lambda p: nn.SGD(p, 0.01), **options):
    twin, options = copy.deepcopy(model), {"epochs": 2, "seed": 0} | options
    history = nn.fit(twin, X, y, optimizer=make_optimizer(twin.parameters()), **options)
    return np.concatenate([history.loss, history.val_loss, weights_of(twin)])


def assert_near_float64(*arguments, **options):
    single = trained(*arguments, dtype="float32", **options)
    np.testing.assert_allclose(single, trained(*arguments, **options), rtol=1e-4, atol=1e-5)
    return single


@settings(max_examples=settings.default.max_examples // 3)
@given(models(), st.integers(1, 45), st.sampled_from(OPTIMIZERS), st.sampled_from(LAYOUTS))
def test_generated_models(generated, batch_size, optimizer, layout):
    model, n_in, n_out = generated
    X, y = data(batch_size + 3, n_in, n_out)
    with in_layout(layout):
        try:
            if trained(model, X, y, optimizer, batch_size=batch_size)[0] > 100:
                reject()  # steps that large magnify any rounding
        except nn.DivergenceError:
            reject()
        assert_near_float64(model, X, y, optimizer, batch_size=batch_size)


@pytest.mark.parametrize(("layout", "batch"), [("rows", 1), ("rows", 16), ("across", 37)])
def test_each_width_of_vector(layout, batch, target):
    model, (X, y) = nn.MLP(70, [90, 9, 3], "tanh", seed=0), data(75, 70, 3)
    with in_layout(layout):
        single = assert_near_float64(model, X, y, batch_size=batch, validation=0.2, clip_norm=0.5)
    assert np.array_equal(single[4:], single[4:].astype(np.float32))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "other",
    [
        machine.Target("x86_64-unknown-linux-gnu", "x86-64-v4", "+avx512f", lanes=8, registers=32),
        machine.Target("aarch64-unknown-linux-gnu", "generic", "+neon", lanes=2, registers=32),
    ],
)
def test_other_machines_code_compiles_and_its_plan_runs_here(layout, other, monkeypatch):
    def on_this_machine(program):
        module = driver.emit_program(program)
        if program.layout.target.is_single:
            text = machine.assembly(module, other)
            assert ("zmm" if other.lanes == 8 else "FPCR") in text
        here = replace(program.layout.target, triple=machine.host().triple)
        monkeypatch.setattr(machine.Target, "has_avx512", False)
        module = driver.emit_program(replace(program, layout=replace(program.layout, target=here)))
        return machine.Code(module, machine.host())

    monkeypatch.setattr(runner, "compile_program", on_this_machine)
    model, (X, y) = nn.MLP(40, [20, 3], "tanh", seed=0), data(60, 40, 3)
    expected = trained(model, X, y, batch_size=50, engine="eager", epochs=1)
    monkeypatch.setattr(runner, "current_target", lambda: other)
    with in_layout(layout):
        found = trained(model, X, y, batch_size=50, dtype="float32", epochs=1)
    np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-6)


@pytest.mark.parametrize(
    "f",
    [ag.exp, ag.tanh, ag.sigmoid, ag.softplus, ag.cosh, ag.log_expit, ag.erf]
    + [lambda x: ag.log(abs(x)), lambda x: ag.log1p(x * x), lambda x: abs(x) ** 1.5],
)
def test_each_function_is_within_a_few_ulp(f):
    from autograd_core.tracing.checking.rehearsal import trace

    x = np.float32(
        [*np.linspace(-80, 80, 1002), *np.geomspace(1e-15, 1, 99), np.inf, -np.inf, np.nan]
    )
    tape = trace(lambda x: ([f(x[0])], None), [1.0]).tape
    found = runner.Evaluator(tape, [1], 1, dtype="float32").evaluate([x[:, None]])[:, 0]
    np.testing.assert_allclose(found, [f(float(number)) for number in x], rtol=4 * 2.0**-23)


@pytest.mark.parametrize("batch_size", [1, 20])
def test_it_matches_pytorch_in_float32(batch_size):
    torch = pytest.importorskip("torch")
    model, X = nn.MLP(6, [12, 3], "relu", seed=0), data(40, 6, 1)[0].astype(np.float32)
    y = np.arange(40) % 3
    weights = [
        torch.tensor(x, dtype=torch.float32, requires_grad=True)
        for x in model.state_dict().values()
    ]
    adam, (A, a, B, b) = torch.optim.Adam(weights, 0.01), weights
    for start in range(0, 40, batch_size):
        adam.zero_grad()
        logits = (torch.tensor(X[start : start + batch_size]) @ A.T + a).relu() @ B.T + b
        torch.nn.functional.cross_entropy(
            logits, torch.tensor(y[start : start + batch_size])
        ).backward()
        adam.step()
    options = {"batch_size": batch_size, "epochs": 1, "shuffle": False, "dtype": np.float32}
    nn.fit(
        model, X, y, loss=nn.cross_entropy, optimizer=nn.Adam(model.parameters(), 0.01), **options
    )
    for ours, theirs in zip(model.state_dict().values(), weights, strict=True):
        assert ours.dtype == np.float64
        np.testing.assert_allclose(ours, theirs.detach(), atol=2e-6)


@pytest.mark.parametrize(("layout", "batch_size"), [("rows", 16), ("rows", 600), ("across", 100)])
def test_the_bits_do_not_depend_on_the_threads_even_among_denormals(layout, batch_size):
    model, (X, y) = nn.MLP(150, [90, 2], "tanh", seed=0), data(600, 150, 2)
    X[:, ::2] *= 1e-20  # Adam squares these gradients
    options = {"batch_size": batch_size, "dtype": "float32", "seed": 0, "epochs": 2}
    memories = []
    for threads in (1, 2):
        adam = nn.Adam((twin := copy.deepcopy(model)).parameters())
        with in_layout(layout):
            nn.fit(twin, X, y, optimizer=adam, threads=threads, **options)
        memories.append(adam.memory)
    assert np.array_equal(*memories)
    sizes = abs(memories[0][memories[0] != 0])
    assert sizes.min() >= np.finfo(np.float32).tiny
    assert sys.float_info.min / len(memories) > 0  # this thread has its denormals back


def test_float32_data_is_read_where_it_lies(monkeypatch):
    seen, point_at = [], runner._Job.point_at
    monkeypatch.setattr(runner._Job, "point_at", lambda *x: seen.append(x[1][0]) or point_at(*x))
    X, y = data(9, 3, 1)
    nn.fit(nn.MLP(3, [1]), X := X.astype(np.float32), y, epochs=1, dtype="float32")
    assert seen and all(np.shares_memory(x, X) for x in seen)


def test_a_callbacks_edit_of_float64_data_is_seen():
    X, y = data(9, 3, 1)
    options = {"lr": 1e-12, "epochs": 2, "callback": lambda *_: y.fill(50.0), "dtype": "float32"}
    assert nn.fit(nn.MLP(3, [1], seed=0), X, y, **options).loss[1] > 1000


def test_noise_is_uniform_and_the_same_in_both_engines():
    model = Custom(lambda m, x: m.w * nn.uniform() + nn.normal() * x[0], w=Value(1.0))
    X, y, options = np.ones((300, 1)), np.zeros(300), {"dtype": "float32", "epochs": 1}
    found = trained(model, X, y, **options)
    np.testing.assert_allclose(found, trained(model, X, y, engine="eager", **options), rtol=1e-5)
    mean_square = nn.fit(model, np.ones((40_000, 1)), np.zeros(40_000), lr=1e-12, **options).loss[0]
    assert mean_square == pytest.approx(1 / 3 + 1, rel=0.04)


def test_steps_are_counted_past_float32s_whole_numbers():
    adam = nn.Adam((model := nn.MLP(1, [1])).parameters())
    adam.steps = 2**24
    nn.fit(model, *data(3, 1, 1), optimizer=adam, batch_size=1, epochs=1, dtype="float32")
    assert adam.steps == 2**24 + 3


def test_tokens_stay_exact_or_are_refused():
    model = Custom(lambda m, x: m.table(x[0] % 10)[0], table=nn.Embedding(10, 1, seed=0))
    assert_near_float64(model, [[3], [16_777_215]], [1.0, 2.0])
    with pytest.raises(ValueError, match="row 1 of X, float32 would look up another entry"):
        nn.fit(model, [[3], [16_777_217]], [1.0, 2.0], dtype="float32")
    with pytest.raises(ValueError, match="row 1"):
        nn.fit(nn.MLP(1, [3]), [[0], [1]], [0, 1 + 1e-9], loss=nn.cross_entropy, dtype="float32")


def test_what_is_past_its_range_is_refused():
    model = nn.MLP(2, [1], seed=0)
    with pytest.raises(ValueError, match=r"X holds -1e\+39 at row 1, column 0.*float32's range"):
        nn.fit(model, [[0, 1], [-1e39, 2]], [1, 2], dtype="float32")
    model.parameters()[0].data = 1e60
    with pytest.raises(ValueError, match="weight.*float32's range"):
        nn.fit(model, [[0, 1]], [1], dtype="float32")
    with pytest.raises(ValueError, match="dtype must be one of"):
        nn.fit(model, [[0, 1]], [1], dtype="float16")


def test_the_estimators_take_it():
    X, y = data(60, 3, 1)
    single, double = (
        MLPRegressor(8, epochs=3, random_state=0, dtype=dtype)
        .fit(X, y.ravel())
        .partial_fit(X, y.ravel())
        for dtype in ("float32", "float64")
    )
    assert 0 < abs(single.predict(X) - double.predict(X)).max() < 1e-4
