"""A trace serves again, after a callback or in the next `fit`, only while nothing has changed."""

import copy
import gc
import pickle
import weakref

import numpy as np
import pytest

import nn
from autograd_core import Value, jit
from nn.training.engines import NativeEngine
from tests.models import data, weights_of

SETTINGS = {"power": 1}


class Model(nn.Module):
    def __init__(self):
        self.layer, self.drop = nn.Layer(2, 3, "tanh", seed=0), nn.Dropout(0.2)
        self.w, self.shift = Value(0.5), np.zeros(2)

    def forward(self, x):
        return self.w * sum(self.drop(self.layer(x + self.shift))) ** SETTINGS["power"]


@pytest.fixture
def traces(monkeypatch):
    made, trace = [], NativeEngine._trace_both
    monkeypatch.setattr(
        NativeEngine, "_trace_both", lambda *x, **y: made.append(1) or trace(*x, **y)
    )
    return made


def fit(model, **options):
    return nn.fit(model, *data(12, 2, 1), **{"epochs": 2, "seed": 0, "validation": 0.25} | options)


def test_nothing_is_traced_again_and_the_result_is_a_fresh_traces(traces):
    fit(model := Model())
    twin, count = copy.deepcopy(model), len(traces)
    history = fit(model, callback=lambda *_: None)
    assert len(traces) == count
    assert (history.loss, history.val_loss) == ((other := fit(twin)).loss, other.val_loss)
    assert len(traces) > count


@pytest.mark.parametrize("in_a_callback", [False, True])
@pytest.mark.parametrize(
    "edit",
    [
        lambda model, patch: model.shift.fill(0.5),
        lambda model, patch: patch.setitem(SETTINGS, "power", 2),
        lambda model, patch: setattr(model.drop, "p", 0.6),
        lambda model, patch: setattr(model.layer.neurons[1], "b", model.w),
        lambda model, patch: patch.setattr(Model, "forward", lambda self, x: self.w * x[0]),
    ],
)
def test_any_edit_is_seen(edit, in_a_callback, monkeypatch):
    results = []
    for engine in ("native", "eager"):
        with monkeypatch.context() as patch:
            model = Model()
            if in_a_callback:
                history = fit(model, engine=engine, callback=lambda *_: edit(model, patch))  # noqa: B023
            else:
                fit(model)
                edit(model, patch)
                history = fit(model, engine=engine)
        results.append([*history.loss, *history.val_loss, *weights_of(model)])
    np.testing.assert_allclose(*results, rtol=1e-9)


@pytest.mark.parametrize(
    "options",
    [
        {"loss": lambda a, b: abs(a - b)},
        {"sample_weight": range(12)},
        {"validation": None},
        {"dtype": "float32"},
    ],
)
def test_another_kind_of_fit_gets_its_own_trace(options):
    fit(model := Model())
    twin = copy.deepcopy(model)
    assert fit(model, **options).loss == fit(twin, **options).loss


def test_it_is_not_pickled_and_does_not_keep_the_model_alive():
    size = len(pickle.dumps(model := Model()))
    fit(model)
    assert len(pickle.dumps(model)) < 1.5 * size
    reference = weakref.ref(model)
    del model
    gc.collect()
    assert reference() is None


def test_what_is_kept_does_not_disturb_a_compiled_function():
    model = nn.MLP(2, [1], seed=0)
    fit(model, loss=lambda a, b: np.square(a - b))
    compiled = jit(lambda x: model(x))
    compiled(np.ones(2))
    paths = [x.compiled for x in compiled._cache.signatures.values()]
    fit(model)
    assert compiled(np.ones(2)) == pytest.approx(model.predict([[1, 1]]).item())
    assert [x.compiled for x in compiled._cache.signatures.values()] == paths != [()]
