"""What `fit` and its helpers do when nobody has read the manual."""

import numpy as np
import pandas as pd
import pytest

import autograd_core as ag
import nn
from autograd_core import Value
from nn.estimators import MLPClassifier
from nn.training import fitting


def held_out_rows(monkeypatch):
    found, split = [], fitting.split

    def spying(*arguments):
        result = split(*arguments)
        found.append(result[2].rows.tolist())
        return result

    monkeypatch.setattr(fitting, "split", spying)
    return found


def test_running_fit_again_holds_out_the_same_rows(monkeypatch):
    found, random = held_out_rows(monkeypatch), np.random.default_rng(0)
    X, y = random.normal(size=(200, 30)), random.integers(2, size=200)
    model = nn.MLP(30, [32, 2], seed=0)
    for seed in (None, None, 1, 2):
        history = nn.fit(model, X, y, loss=nn.cross_entropy, lr=0.1, validation=0.2, seed=seed)
        assert min(history.val_loss) > 0.6
    nn.fit(model, X, y, loss=nn.cross_entropy, validation=0.1, epochs=1)
    assert found[1:4] == found[:3]
    assert set(found[4]) < set(found[0])


def test_a_classifier_holds_out_some_of_each_class(monkeypatch):
    found, y = held_out_rows(monkeypatch), np.arange(200) < 8
    for seed in range(10):
        MLPClassifier(2, patience=5, epochs=1, random_state=seed).fit(np.eye(200, 2), y)
    assert {(len(rows), y[rows].sum()) for rows in found} == {(20, 1)}


@pytest.mark.parametrize(
    "loss_of",
    [
        lambda p, y: nn.mse(p, y),
        lambda p, y: nn.mse(p.tolist(), y) + Value(1.0) ** 2,
        lambda p, y: sum(map(nn.half_squared_error, p, y)),
        lambda p, y: nn.cross_entropy(p, 1),
        lambda p, y: nn.binary_cross_entropy_with_logits(p, y),
    ],
)
def test_a_loss_of_predictions_can_be_read_but_not_trained_on(loss_of):
    loss = loss_of(nn.Neuron(1, "tanh", seed=0).predict([1.0, 2.0]), [0.0, 1.0])
    assert loss.data > 0
    with pytest.raises(TypeError, match=r"\[model\(x\) for x in X\]"):
        loss.backward()


@pytest.mark.parametrize(
    "make",
    [np.array, np.float32, np.asfortranarray, lambda x: [[*r] for r in x], pd.DataFrame],
)
def test_a_callback_may_edit_the_data(make, engine):
    X, model = make([[1.0, 0.0], [2.0, 0.0]]), nn.Neuron(2, "identity", seed=0)

    def edit(epoch, history):
        if isinstance(X, pd.DataFrame):
            X.iloc[1, 0] = 4.0
        else:
            X[1][0] = 4.0

    model.load_vector([1.0, 0.0, 0.0])
    still = nn.SGD(model.parameters(), 0.0)
    history = nn.fit(model, X, [0, 0], optimizer=still, epochs=2, callback=edit, engine=engine)
    assert history.loss == [2.5, 8.5]


def test_an_edit_is_checked_like_the_rest(engine):
    tokens = np.array([[0.0], [1.0]])
    with pytest.raises(IndexError, match="row 0"):
        nn.fit(
            nn.Embedding(2, 1), tokens, [0, 1], callback=lambda *_: tokens.fill(5), engine=engine
        )


@pytest.mark.parametrize(
    ("name", "bad"), [("lr", -0.1), ("lr", np.nan), ("betas", (0.9, 1.0)), ("weight_decay", -1)]
)
def test_a_schedule_is_held_to_the_constructors_ranges(name, bad):
    model = nn.Neuron(1, "identity")
    adam = nn.Adam(model.parameters())
    with pytest.raises(ValueError, match=f"{name} must be at least 0"):
        nn.fit(model, [1], [1], optimizer=adam, callback=lambda *_: setattr(adam, name, bad))


def test_large_targets_get_the_advice_that_large_inputs_do(engine):
    model = nn.MLP(1, [4, 1], seed=0)
    adam = nn.Adam(model.parameters())
    with pytest.warns(UserWarning, match=r"y's column 0 has a typical size of 3e\+05.*Subtract"):
        nn.fit(model, [0.5, 1.0], [3e5, 3e5], optimizer=adam, epochs=1, engine=engine)


class Function(nn.Module):
    def __init__(self, f):
        self.w, self.f = Value(0.0), f

    def forward(self, x):
        return self.f(self.w, x[0])


def test_a_model_that_scales_its_output_and_class_numbers_get_none(engine):
    scaled = Function(lambda w, x: 3e5 + 1e3 * w * x)
    nn.fit(scaled, [0.5], [3.1e5], lr=1e-7, epochs=1, engine=engine)
    nn.fit(nn.Layer(1, 300), [0.5], [299], loss=nn.cross_entropy, epochs=1, engine=engine)
    assert scaled.w.data == pytest.approx(1.0)


def test_fit_does_not_take_a_limit_for_zero(engine):
    with pytest.raises(nn.DivergenceError, match="limit"):
        nn.fit(Function(lambda w, x: ag.cos(ag.sqrt(w)) * x), [1.0], [0.0], engine=engine)
    model = Function(lambda w, x: w * ag.sqrt(w) + w * x)
    nn.fit(model, [1.0], [1.0], epochs=1, engine=engine)
    assert model.w.data == pytest.approx(0.02)


@pytest.mark.parametrize("name", ["x.gif", "x.mp4", "x.pptx", "x.svg"])
def test_a_page_is_not_saved_under_another_formats_name(name, tmp_path):
    for page in (ag.stepper(Value(2.0) ** 2), ag.playground(lambda x: x * x, 1.0)):
        with pytest.raises(ValueError, match=r"saved as \.html"):
            page.save(tmp_path / name)
