"""A training step that the user wrote, compiled, does what the plain loop does."""

import _thread
import copy
import math
import random
import threading
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import autograd_core as ag
import nn
from autograd_core import EagerWarning, Value, jit

RANDOM = np.random.default_rng(0)
PRELUDE = """
model, critic = nn.MLP(2, [3, 2], "tanh", seed=0), nn.Layer(2, 1, "sigmoid", seed=1)
adam, sgd = nn.AdamW(model.parameters(), 0.05), nn.SGD(critic.parameters(), 0.1, momentum=0.9)
mean, history, dropout, norm = ag.Value(0.0), [], nn.Dropout(0.3), nn.LayerNorm(2, eps=0.1)
v = [0.0] * 3
critic(norm(dropout([1, 2])))  # a module labels its parts at its first call
"""
LINES = [
    "loss = sum(nn.cross_entropy(model(x), t) for x, t in zip(X, y)) / len(y); loss.backward()",
    "loss = sum((critic(model(x))[0] - t) ** 2 for x, t in zip(X, y)); loss.backward()",
    "loss = ag.total(norm(dropout(model(X[0])))) * nn.normal() + loss; loss.backward()",
    "loss = model(list(map(ag.Value, X[1])))[0] * loss.data * y[k % 2]; loss.backward()",
    "loss.backward()",
    *("model.zero_grad()", "sgd.zero_grad()", "adam.step()", "sgd.step()", "adam.lr = lr"),
    *("sgd.lr *= 0.9", "nn.clip_grad_norm(model.parameters(), 0.1)", "history.append(loss.data)"),
    "for p in model.parameters(): p.data -= lr * p.grad",
    "for p in critic.parameters(): p.grad = 0.5 * p.grad",
    "for p in norm.parameters(): p.data = 0.5",
    "mean.data = 0.9 * mean.data + 0.1 * loss.data",
    "if loss.data > 0.7: sgd.step()",
    "if k % 2 == 0: adam.zero_grad()",
    "for i, p in enumerate(critic.parameters()): v[i] = 0.9 * v[i] + p.grad; p.data -= lr * v[i]",
    "v[0] = (v[0] + loss.data) / 2",
    "math.sqrt(abs(loss.data))",  # which cannot be traced
]
EDITS = ["", "model.layers[0].neurons[0].w[0] = 0.3", "adam.lr = 0.02", "mean.data = 1.0"]
EDITS += ["model([1, 2])[0].backward()", "dropout.eval()", "sgd.momentum = 0.5", "sgd.step()"]


def world(lines):
    names = {"__name__": "__main__", "ag": ag, "nn": nn, "math": math}
    body = ["loss = model(X[0])[0]", *lines, "return loss, nn.accuracy(y, [model(x) for x in X])"]
    exec(PRELUDE + "def step(X, y, lr, k):\n" + "".join(f"    {x}\n" for x in body), names)
    return names


def state_of(names):
    weights = [p for x in ("model", "critic", "norm") for p in names[x].parameters()]
    state = [x for p in [*weights, names["mean"]] for x in (p.data, p.grad)] + names["history"]
    state += names["v"]
    assert {*map(type, state)} == {float}
    for optimizer in (names["adam"], names["sgd"]):
        assert (type(optimizer.steps), type(optimizer.lr)) == (int, float)
        state += [optimizer.steps, optimizer.lr, *optimizer.memory.ravel()]
    return state


MOVE = "for p in model.parameters(): p.data -= lr * p.grad"


@pytest.mark.parametrize("before", [[], [LINES[0], MOVE]], ids=["first", "second"])
@pytest.mark.parametrize("escape", [[], [LINES[-1]]], ids=["traced", "escaped"])
def test_backward_after_an_update_uses_the_graphs_own_numbers(before, escape):
    with pytest.warns(EagerWarning):
        run_both([*before, LINES[0], MOVE, *escape, "loss.backward()"], ["", "", ""])


def test_momentum_in_a_plain_list_stays_plain():
    with pytest.warns(EagerWarning, match="v"):
        run_both([LINES[1], LINES[-3]], [""] * 4)


def run_both(lines, edits, as_lists=False):
    ours, theirs = world(lines), world(lines)
    compiled, data = jit(ours["step"]), np.random.default_rng(0)
    for k, edit in enumerate(edits):
        batch = [data.normal(size=(3, 2)), data.integers(2, size=3)]
        batch = [x.tolist() for x in batch] if as_lists else batch
        results = []
        for names, step in ((ours, compiled), (theirs, theirs["step"])):
            exec(edit, names)
            random.seed(k)
            loss, accuracy = step(*batch, 0.1 / (1 + k), k)
            results.append([getattr(loss, "data", loss), accuracy, *state_of(names)])
        assert results[0] == approx(results[1], rel=1e-6, abs=1e-7)


@pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")
@given(
    st.lists(st.sampled_from(LINES), max_size=7),
    st.lists(st.sampled_from(EDITS), min_size=3, max_size=5),
    st.booleans(),
)
def test_generated_steps_leave_what_the_plain_loop_leaves(lines, edits, as_lists):
    run_both(lines, edits, as_lists)


@pytest.mark.parametrize("as_lists", [False, True])
def test_a_step_is_traced_once(as_lists, capsys):
    lines = [x for x in LINES if not x.startswith(("if", "math", "v", "for i")) and "y[k" not in x]
    run_both(["print(end='.')", *lines], ["", "adam.lr = 0.02", EDITS[1], EDITS[4], ""], as_lists)
    assert len(capsys.readouterr().out) == 5 + 2  # the plain loop's, the trace, and its check


def test_gradients_accumulate_over_calls_and_another_function_applies_them():
    w = Value(1.0)

    @jit
    def accumulate(x):
        (w * x).backward()

    @jit
    def apply(lr):
        w.data -= lr * w.grad
        w.grad = 0.0

    accumulate(1.0), accumulate.map([2.0, 3.0])
    assert w.grad == 6.0
    apply(0.5), accumulate(1.0), apply(1.0)
    assert (w.data, w.grad) == (-3.0, 0.0)


def test_data_is_stop_gradient():
    assert jit(ag.grad(lambda x: x * x.data))(3.0) == 3.0


def test_each_call_draws_afresh_from_pythons_random():
    noisy = jit(lambda x: (x + nn.normal() if x > 0 else x, nn.uniform()))
    random.seed(1)
    found = [noisy(x) for x in (1.0, 1.0, -1.0, 1.0)]
    random.seed(1)
    assert np.array(found) == approx(np.array([noisy.__wrapped__(x) for x in (1, 1, -1, 1)]))


def test_a_nan_or_a_limit_is_left_to_the_plain_call():
    w = Value(1.0)

    @jit
    def step():
        w.grad = 0.0
        ag.cos(ag.sqrt(w)).backward()

    step(), step()
    for w.data in (0.0, -1.0):
        with pytest.warns(ag.NonFiniteWarning, match="sqrt"):
            step()
        assert math.isnan(w.grad)
    w.data = 4.0
    step()
    assert w.grad == approx(-math.sin(2) / 4)


def test_a_bad_label_raises_and_moves_nothing():
    names = world(LINES[:1] + ["adam.step()"])
    step = jit(names["step"])
    step(np.ones((3, 2)), np.array([0, 1, 1]), 0.1, 0)
    before = state_of(names)
    with pytest.raises(ValueError, match="class numbers"):
        step(np.ones((3, 2)), np.array([0, 1, 2]), 0.1, 0)
    assert state_of(names) == before


def test_an_optimiser_that_the_step_makes_is_not_carried_over():
    w = Value(1.0)

    @jit
    def step():
        w.grad = 1.0
        nn.SGD([w], 0.25, momentum=0.9).step()

    with pytest.warns(EagerWarning):
        step(), step()
    assert w.data == 0.5


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("delay", [0.001, 0.01, 0.03, 0.1, 0.3])
def test_after_ctrl_c_a_step_is_whole_or_not_at_all(delay):
    model = nn.Layer(60, 20, seed=0)
    twin, optimizer = copy.deepcopy(model), nn.SGD(model.parameters(), 1.0)

    @jit
    def step():
        optimizer.zero_grad()
        ag.total(model.parameters()).backward()
        optimizer.step()

    def press(wait):  # again if need be, since Python drops an interrupt that meets a finaliser
        while not is_caught.wait(wait):
            _thread.interrupt_main()
            wait = 5.0

    is_caught, presser = threading.Event(), threading.Thread(target=press, args=[delay])
    try:
        with pytest.raises(KeyboardInterrupt):
            presser.start()
            deadline = time.monotonic() + 60
            while time.monotonic() < deadline:
                step()
    finally:
        is_caught.set()
        presser.join()
    assert model.to_vector() == approx(twin.to_vector() - optimizer.steps)
    assert {(type(p.grad), p.grad) for p in model.parameters()} == {
        (float, min(optimizer.steps, 1))
    }


def test_backward_on_a_compiled_loss_shows_the_form_that_works():
    model = nn.Neuron(1, seed=0)
    for loss in (jit(lambda x: model([x]))(1.0), jit(lambda x: (model([x]), x))(1.0)[0]):
        with pytest.raises(TypeError, match=r"(?s)@jit.*def step.*loss\.backward\(\)"):
            loss.backward()


def test_micrograds_demo_compiles_as_it_is_written(capsys):
    class Net(nn.Module):
        def __init__(self):
            self.inner = nn.MLP(2, [4, 1], seed=0)

        def forward(self, x):
            return self.inner(x)

    def step_of(model):
        def step(X, y, k):
            scores = list(map(model, [list(map(Value, row)) for row in X]))
            losses = [(1 + -yi * score).relu() for yi, score in zip(y, scores, strict=True)]
            total = sum(losses) * (1.0 / len(y)) + 1e-4 * sum(p * p for p in model.parameters())
            right = [(yi > 0) == (score.data > 0) for yi, score in zip(y, scores, strict=True)]
            model.zero_grad()
            total.backward()
            for p in model.parameters():
                p.data -= (1.0 - 0.9 * k / 100) * p.grad
            print(end=".")
            return total.data, sum(right) / len(right)

        return step

    compiled, plain = jit(step_of(ours := Net())), step_of(theirs := Net())
    batches = [(RANDOM.normal(size=(9, 2)), RANDOM.choice([-1, 1], 9), k) for k in range(20)]
    found = [compiled(*batch) for batch in batches]
    assert len(capsys.readouterr().out) <= 3
    assert np.array(found) == approx(np.array([plain(*batch) for batch in batches]))
    assert ours.to_vector() == approx(theirs.to_vector())
    assert "<svg" in ag.draw(ours([1.0, 2.0])).svg
