"""Each engine once, against answers worked out by hand. It is short enough for an emulator."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import autograd_core as ag
import nn
from autograd_core.native.training.choice import chosen_layout


def wave(x):
    return ag.exp(-x) * ag.sin(x) if x > 0 else ag.tanh(x) ** 3


def wave_slope(x):
    if x > 0:
        return math.exp(-x) * (math.cos(x) - math.sin(x))
    return 3 * math.tanh(x) ** 2 / math.cosh(x) ** 2


def test_eager():
    x = ag.Value(0.7)
    wave(x).backward()
    assert x.grad == pytest.approx(wave_slope(0.7), rel=1e-13)


def test_jit():
    slope, points = ag.jit(ag.grad(wave)), [0.7, -0.4, 2.0, -1.5] * 50
    assert_allclose([slope(x) for x in points], [wave_slope(x) for x in points], rtol=1e-13)
    assert [len(x.compiled) for x in slope._cache.signatures.values()] == [2]


def test_map():
    points = np.linspace(-3, 3, 20_001)
    slopes = ag.jit(ag.grad(wave)).map(points)
    assert_allclose(slopes, [wave_slope(x) for x in points], rtol=1e-12, atol=1e-15)


def test_a_rolled_array(capsys):
    X = np.random.default_rng(0).normal(size=(50_001, 3))
    y, w = 1.0 * (X[:, 0] > 0), np.array([0.3, -0.2, 0.1])

    def loss(w, X, y):
        z = X @ w
        print(type(z).__name__)
        return np.mean(np.logaddexp(0, z) - y * z)

    slopes = ag.jit(ag.grad(loss))(w, X, y)
    assert_allclose(slopes, (1 / (1 + np.exp(-X @ w)) - y) @ X / len(X), rtol=1e-11)
    assert capsys.readouterr().out.split() == ["Rolled", "ndarray"]


@pytest.mark.parametrize("layout", ["rows", "across"])
def test_fit(layout):
    X = np.random.default_rng(0).normal(size=(64, 3))
    y = X @ [2.0, -1.0, 0.5] + 3.0

    def fitted(sizes, engine, epochs):
        model = nn.MLP(3, sizes, "tanh", seed=0)
        descent = nn.SGD(model.parameters(), lr=0.1)
        options = {"batch_size": 16, "epochs": epochs, "seed": 0, "progress": False}
        nn.fit(model, X, y, loss=nn.mse, optimizer=descent, engine=engine, **options)
        return [p.data for p in model.parameters()]

    token = chosen_layout.set(layout)
    try:
        assert_allclose(fitted([1], "native", 100), [2.0, -1.0, 0.5, 3.0], rtol=1e-10)
        assert_allclose(fitted([5, 1], "native", 1), fitted([5, 1], "eager", 1), rtol=1e-10)
    finally:
        chosen_layout.reset(token)
