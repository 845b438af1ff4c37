"""A model remembers the columns of the frame that it was fitted to."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from safetensors.numpy import save_file

import nn
from nn.estimators import MLPClassifier, MLPRegressor
from tests.models import data

X, Y = data(6, 2, 1)


@pytest.mark.parametrize("names", [["age", "höhe"], [0, 1], [("a", 1), ("a", 2)]])
def test_columns_in_another_order_are_refused(names, tmp_path):
    frame, model = pd.DataFrame(X, columns=names), nn.MLP(2, [1], seed=0)
    swapped = frame.iloc[:, ::-1]
    nn.fit(model, frame, Y, epochs=1)
    nn.fit(model, X, Y, epochs=1)  # an array says nothing new
    nn.save(model, path := tmp_path / "model")
    copies = nn.load(path), nn.load(path, into=nn.MLP(2, [1])), pickle.loads(pickle.dumps(model))
    for twin in (model, *copies):
        assert np.array_equal(twin.predict(frame), model.predict(X))
        assert np.array_equal(twin.predict(swapped.to_numpy()), model.predict(X[:, ::-1]))
        for action in (
            lambda m: m.predict(swapped),
            lambda m: nn.fit(m, swapped, Y),
            lambda m: nn.fit(m, X, Y, validation=(swapped, Y)),
            lambda m: nn.plot_decision_boundary(m, swapped, Y > 0.5),
        ):
            with pytest.raises(ValueError, match="columns in another order"):
                action(twin)


def test_the_names_are_an_optional_key_of_version_1(tmp_path):
    model, path = nn.MLP(2, [1], seed=0), tmp_path / "model"
    nn.fit(model, pd.DataFrame(X, columns=["a", "b"]), Y, epochs=1)
    nn.save(model, path)
    with safe_open(path, "numpy") as file:
        metadata = file.metadata()
    assert (metadata["format_version"], metadata["columns"]) == ("1", '["a", "b"]')
    save_file(model.state_dict(), path, metadata | {"columns": "[1"})
    with pytest.raises(ValueError, match="list of columns is damaged"):
        nn.load(path)


FRAME, TARGET = pd.DataFrame(X, columns=["a", "b"]), pd.Series([0, 1, 1, 0, 1, 0])


@pytest.mark.parametrize(
    "train",
    [
        lambda X, y: nn.fit(nn.MLP(2, [1]), X, y, epochs=1),
        lambda X, y: nn.fit(nn.MLP(2, [1]), FRAME, TARGET, epochs=1, validation=(X, y)),
        MLPRegressor(2, epochs=1).fit,
        MLPClassifier(2, epochs=1).fit,
    ],
)
def test_indexes_that_disagree_are_named(train):
    with pytest.warns(UserWarning, match="row 0 is 0 in X but 5 in y"):
        train(FRAME, TARGET[::-1])
    with pytest.warns(UserWarning, match="row 1 is 2 in X but 1 in y"):
        train(FRAME.drop(1), TARGET.drop(2))
    with warnings.catch_warnings(action="error"):
        train(FRAME[::-1], TARGET[::-1])
        train(FRAME[2:], TARGET[2:].reset_index(drop=True))
        train(FRAME[::-1], TARGET.tolist())


def test_validation_targets_in_another_order_are_refused():
    with pytest.raises(ValueError, match="validation y has y's columns in another order"):
        nn.fit(nn.MLP(2, [2]), X, FRAME, validation=(X, FRAME[["b", "a"]]))


def test_other_columns_and_single_rows_are_checked():
    model, swapped = nn.MLP(2, [1], seed=0), FRAME[["b", "a"]]
    nn.fit(model, FRAME, Y, epochs=1)
    with pytest.warns(UserWarning, match="other columns than fit's"):
        model.predict(FRAME.set_axis(["b", "c"], axis=1))
    for row in (swapped.iloc[0], next(swapped.itertuples(index=False))):
        with pytest.raises(ValueError, match="columns in another order"):
            model(row)
    with warnings.catch_warnings(action="error"):
        assert model(FRAME.iloc[0]).data == pytest.approx(model.predict(pd.DataFrame(X))[0])
