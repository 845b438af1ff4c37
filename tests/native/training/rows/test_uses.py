"""With a row for each sample, a shared weight has one cell and trains as it does eagerly."""

import numpy as np
import pytest

import autograd_core as ag
import nn
from autograd_core import Value, dot
from autograd_core.native.training.choice import chosen_layout
from tests.models import Custom, assert_engines_agree, data
from tests.native.descents import descent_for

N_IN = 12


@pytest.fixture(autouse=True)
def rows_layout():
    token = chosen_layout.set("rows")
    yield
    chosen_layout.reset(token)


def weights(*shape):
    numbers = np.random.default_rng(shape).normal(0, 0.4, shape)
    return np.vectorize(Value, otypes=[object])(numbers).tolist()


def linear(rows, x):
    return [dot(row, x) for row in rows]


def recurrent(m, x):
    state = [0.0] * 5
    for entry in x:
        state = [ag.tanh(dot(w, [entry, *state], b)) for w, b in zip(m.w, m.b, strict=True)]
    return [sum(state)]


def convolution(m, x):
    x = [0.0, *[ag.tanh(entry * m.gain) for entry in x], 0.0]
    found = [[ag.tanh(dot(w, x[i : i + 3])) for i in range(N_IN)] for w in m.w]
    return linear(m.out, [ag.maximum(*row[i : i + 2]) for row in found for i in range(0, N_IN, 2)])


def attention(m, x):
    keys, outputs = [], []
    for entry in x[:7]:
        token = ag.take(m.table, np.floor(abs(entry) * 7) % 5)
        scale = (dot(token, token) + 0.1) ** -0.5
        normed = [t * scale * gain for t, gain in zip(token, m.gain, strict=True)]
        keys.append(linear(m.key, normed))
        shares = nn.softmax([dot(normed, key) for key in keys])
        logits = linear(m.table, [dot(shares, column) for column in zip(*keys, strict=True)])
        outputs.append(ag.take(logits, np.floor(abs(entry) * 11) % 5))
    return [sum(outputs)]


def autoencoder(m, x):
    code = list(map(ag.tanh, linear(m.w, x)))
    return [sum(map(ag.tanh, linear(zip(*m.w, strict=True), code)))]


def penalised(m, x):
    hidden = [ag.tanh(u) for half in (x[:6], x[6:]) for u in linear(m.w, half)]
    return [sum(hidden) + 0.1 * sum(ag.sin(w) for row in m.w for w in row)]


MODELS = {
    recurrent: {"w": (5, 6), "b": (5,)},
    convolution: {"w": (5, 3), "gain": (), "out": (1, 30)},
    attention: {"table": (5, 9), "gain": (9,), "key": (9, 9)},
    autoencoder: {"w": (5, N_IN)},
    penalised: {"w": (5, 6)},
}


def build(forward):
    return Custom(forward, **{name: weights(*shape) for name, shape in MODELS[forward].items()})


@pytest.mark.parametrize("forward", MODELS)
@pytest.mark.parametrize("batch_size", [1, 3])
def test_shared_weights_train_as_they_do_eagerly(forward, batch_size):
    assert_engines_agree(build(forward), *data(4, N_IN, 1), batch_size=batch_size, epochs=1)


def test_a_tile_with_more_samples_than_the_matrix_has_uses():
    assert_engines_agree(build(recurrent), *data(15, N_IN, 1), batch_size=14, epochs=1)


@pytest.mark.parametrize("forward", [recurrent, convolution, attention, autoencoder])
def test_a_weight_has_one_cell(forward):
    plan = descent_for(build(forward), N_IN, 1, batch_size=1).plan
    assert np.isin(plan.leaves, plan.leaves[plan.homes]).sum() == len(plan.homes)


def test_a_recurrent_matrix_gets_its_gradient_over_the_steps_at_once():
    assert str(descent_for(build(recurrent), N_IN, 1, batch_size=1).plan).count("Outer") <= 2
