"""Native `fit` and `predict` against the eager engine, on generated models."""

import copy

import numpy as np
import pytest
from hypothesis import given, reject
from hypothesis import strategies as st

import autograd_core as ag
import nn
from autograd_core import Value, dot, total
from autograd_core.native.training.runner import Descent
from autograd_core.testing import expressions
from tests.models import LAYOUTS, Custom, assert_engines_agree, data, in_layout, weights_of

pytestmark = pytest.mark.filterwarnings("ignore:no weight gets any gradient")
ACTIVATIONS = [ag.tanh, ag.sigmoid, ag.relu, ag.softplus, ag.sin, lambda u: u * ag.sigmoid(u)]

# Each takes a square matrix of weights and the signal, and gives the next signal.
BLOCKS = {
    "dot": lambda W, h: [dot(row, h, row[0]) for row in W],
    "swapped": lambda W, h: [dot(h, row) for row in W],
    "transposed": lambda W, h: [dot(column, h, 0.5) for column in zip(*W, strict=True)],
    "sum": lambda W, h: [sum(w * x for w, x in zip(row, h, strict=True)) for row in W],
    "constant input": lambda W, h: [dot(row, [*h[1:], 1]) for row in W],
    "computed weights": lambda W, h: [dot([w * w for w in row], h, h[0]) for row in W],
    "convolution": lambda W, h: [
        dot(W[0][:2], (h + h)[i : i + 2][: len(h)]) for i in range(len(h))
    ],
    "scale": lambda W, h: [w * x + W[0][0] for w, x in zip(W[-1], h, strict=True)],
    "centre": lambda W, h: [x - mean for mean in [total(h) / len(h)] for x in h],
    "softmax": lambda W, h: nn.softmax(h),
    "attention": lambda W, h: [dot(h, h[i:] + h[:i]) for i in range(len(h))],
    "slices": lambda W, h: h[1:] + [W[0][0]],
    "penalty": lambda W, h: [h[0] + 0.1 * total(w * w for row in W for w in row), *h[1:]],
}


@st.composite
def models(draw):
    n_in, width, n_out = (draw(st.integers(1, most)) for most in (10, 19, 10))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    matrices = [
        [list(map(Value, row)) for row in W] for W in random.normal(0, 0.3, (2, width, width))
    ]
    stage = st.tuples(
        st.sampled_from(sorted(BLOCKS)),
        st.integers(0, 1),
        st.sampled_from(ACTIVATIONS),
        st.booleans(),
    )
    stages = draw(st.lists(stage, max_size=3))

    def forward(m, x):
        h = m.first(x[:n_in])  # the last column is unused
        for name, which, activation, skips in stages:
            new = [activation(u) for u in BLOCKS[name](m.matrices[which], h)]
            h = [a + b for a, b in zip(new, h, strict=True)] if skips else new
        return m.last(h)

    first, last = nn.Layer(n_in, width, "tanh", seed=0), nn.Layer(width, n_out, "identity", seed=1)
    return (
        Custom(forward, first=first, matrices=matrices, last=last, stages=stages),
        n_in + 1,
        n_out,
    )


OPTIMIZERS = [
    lambda parameters: nn.SGD(parameters, 0.002),
    lambda parameters: nn.SGD(parameters, 0.002, momentum=0.8, weight_decay=0.1),
    lambda parameters: nn.Adam(parameters, 0.002, eps=1e-3, weight_decay=0.1),
]


@given(
    models(),
    st.integers(1, 9),
    st.integers(1, 9),
    st.sampled_from(OPTIMIZERS),
    st.sampled_from([slice(None), slice(None, None, 2), slice(-3, None)]),
    st.sampled_from(["mean", "sum"]),
    st.sampled_from(LAYOUTS),
)
def test_generated_models(generated, rows, batch_size, optimizer, trained, reduction, layout):
    with in_layout(layout):
        check_generated_model(generated, rows, batch_size, optimizer, trained, reduction)


def check_generated_model(generated, rows, batch_size, optimizer, trained, reduction):
    model, n_in, n_out = generated
    X, y = data(rows, n_in, n_out)
    options = {
        "batch_size": batch_size,
        "reduction": reduction,
        "validation": data(3, n_in, n_out, seed=1),
        "epochs": 2,
        "seed": 0,
    }

    def make_optimizer(m):
        return optimizer(m.parameters()[trained])

    try:
        model = assert_engines_agree(model, X, y, make_optimizer, **options)
    except nn.DivergenceError:
        # Only the eager engine can excuse a model, and then the native one must diverge too.
        for engine in ("eager", "native"):
            twin = copy.deepcopy(model)
            with pytest.raises(nn.DivergenceError):
                nn.fit(twin, X, y, optimizer=make_optimizer(twin), engine=engine, **options)
        reject()
    eager = [[out.data for out in model(x)] for x in X]
    np.testing.assert_allclose(model.predict(X), eager, rtol=1e-9, atol=1e-12)


@given(
    expressions(n_inputs=3),
    st.sampled_from([1, 3, 9]),
    st.integers(0, 99),
    st.sampled_from(LAYOUTS),
)
def test_generated_scalar_graphs(expression, width, seed, layout):
    X, y = data(4, width, width, seed)
    model = Custom(
        lambda m, x: [ag.atan(expression([v, m.shared, w])) for v, w in zip(x, m.w, strict=True)],
        w=list(map(Value, np.linspace(0.3, 0.8, width))),
        shared=Value(0.45),
    )
    try:
        nn.fit(model, X, y, epochs=1, lr=1e-300, engine="eager")
    except nn.DivergenceError:
        with in_layout(layout), pytest.raises(nn.DivergenceError):
            nn.fit(model, X, y, epochs=1, lr=1e-300)
    else:
        with in_layout(layout):
            assert_engines_agree(model, X, y, epochs=1)


@pytest.mark.parametrize("sizes", [[70, 9, 43, 1], [5, 200, 3], [300, 1], [33, 33, 33]])
@pytest.mark.parametrize("batch_size", [1, 13, 140])
def test_shapes_that_need_several_register_tiles(sizes, batch_size):
    model = nn.MLP(sizes[0], sizes[1:], "tanh", seed=0)
    X, y = data(batch_size + 9, sizes[0], sizes[-1])
    assert_engines_agree(
        model, X, y, lambda m: nn.SGD(m.parameters(), 0.001), batch_size=batch_size
    )


@pytest.mark.parametrize("output", [lambda m, x: m.w, lambda m, x: x[0], lambda m, x: 3.0])
def test_a_model_with_no_operations(output):
    model = assert_engines_agree(Custom(output, w=Value(1.0)), *data(3, 1, 1), loss=lambda p, t: p)
    assert model.predict([[5.0]]) == output(model, [5.0])


def test_a_block_shared_between_two_threads(monkeypatch):
    run_batches, pools = Descent._run_batches, []

    def spy(descent, start, stop, pool):
        assert any(call.beside_last for call in descent.plan.forward)
        assert any(call.beside_last for call in descent.plan.backward)
        pools.append(pool)
        run_batches(descent, start, stop, pool)

    monkeypatch.setattr(Descent, "_run_batches", spy)
    model, (X, y) = nn.MLP(150, [90, 2], "tanh", seed=0), data(37, 150, 2)
    options = {"batch_size": 16, "epochs": 2, "seed": 0}
    shared = assert_engines_agree(model, X, y, threads=2, **options)
    assert pools and all(pools)
    nn.fit(model, X, y, lr=0.05, threads=1, **options)
    assert pools[-1] is None
    assert np.array_equal(weights_of(model), weights_of(shared))
