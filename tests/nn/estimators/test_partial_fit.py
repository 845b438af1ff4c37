import pickle
from pathlib import Path

import numpy as np
import pytest
from pytest import approx

import nn
from nn.estimators import MLPClassifier, MLPRegressor

X = np.random.default_rng(0).normal(size=(96, 2)) * [1, 50] + [100, 0]
Y = 1e3 + X * [30, 1]
NAMES = np.where(X[:, 0] > 100, "high", "low")


def test_epochs_one_at_a_time_come_to_a_fit():
    options = {"batch_size": 96, "lr": 0.01, "epochs": 12, "random_state": 0}
    whole, stepwise = MLPRegressor(4, **options).fit(X, Y), MLPRegressor(4, **options)
    resumed = MLPRegressor(4, **options).set_params(epochs=5).fit(X, Y)
    for estimator, count in ((stepwise, 12), (resumed, 7)):
        for _ in range(count):
            estimator.partial_fit(X, Y)
        assert estimator.history_.loss == approx(whole.history_.loss, rel=1e-9)
        assert estimator.model_.predict(X) == approx(whole.predict(X), rel=1e-9)


def test_a_stream_goes_on_alike_after_pickling():
    kept, pickled = (MLPClassifier(4, lr=0.05, random_state=0) for _ in range(2))
    for rows in [slice(96), slice(1), slice(40, 90), slice(5, 12)] * 4:
        for estimator in (kept, pickled):
            weights = 1 + np.arange(96)[rows] % 2
            estimator.partial_fit(X[rows], NAMES[rows], weights, classes=["low", "high"])
        pickled = pickle.loads(pickle.dumps(pickled))
    assert np.array_equal(kept.predict_proba(X), pickled.predict_proba(X))
    assert kept.score(X, NAMES) > 0.9


def test_a_loop_traces_once_and_follows_a_new_rate(monkeypatch):
    estimator = MLPRegressor(4, random_state=0).partial_fit(X, Y)
    with monkeypatch.context() as patch:
        patch.delattr(nn.training.engines.NativeEngine, "_trace_both")
        before = estimator.partial_fit(X[:9], Y[:9]).predict(X)
    assert estimator.set_params(lr=0.0).partial_fit(X + 5, Y).predict(X) == approx(before)
    with pytest.raises(nn.DivergenceError):
        estimator.set_params(lr=1e200).partial_fit(X, Y)
    assert estimator.predict(X) == approx(before)


def test_released_estimators_go_on_from_their_networks():
    file = Path(__file__).parents[2] / "pickles-0.1" / "estimators.pickle"
    rows = np.array([[0.0, 0], [0, 1], [1, 0], [1, 1]])
    classifier, regressor = pickle.loads(file.read_bytes())
    labels, numbers = classifier.predict(rows), regressor.predict(rows)
    assert classifier.set_params(lr=1e-6).partial_fit(rows, labels).score(rows, labels) == 1
    regressor.set_params(lr=1e-6).partial_fit(rows, numbers + 1)
    assert 0 < (regressor.predict(rows) - numbers).mean() < 1e-3


def test_mistakes_are_named():
    estimator = MLPClassifier(4)
    with pytest.raises(ValueError, match="classes must be passed"):
        estimator.partial_fit(X, NAMES)
    estimator.partial_fit(X, NAMES, classes=["high", "low"])
    for y, classes, message in [
        (NAMES, ["high", "low", "odd"], "in an earlier call"),
        (["odd"] * 96, None, r"y holds \['odd'\]"),
        (X > 0, None, "one label for each row"),
    ]:
        with pytest.raises(ValueError, match=message):
            estimator.partial_fit(X, y, classes=classes)
    with pytest.raises(ValueError, match="y has 1 columns, but the earlier y had 2"):
        MLPRegressor(4).partial_fit(X, Y).partial_fit(X, Y[:, 0])
