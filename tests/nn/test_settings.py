"""The plain numbers and arrays that `forward` reads belong to the model."""

import copy
import hashlib
import pickle
from dataclasses import dataclass
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from safetensors import safe_open
from sklearn.preprocessing import StandardScaler

import nn
from autograd_core import Value

X = np.array([[40.0, 1.0], [65.0, 2.0], [50.0, 4.0]])
pytestmark = pytest.mark.filterwarnings("ignore::autograd_core.EagerWarning")


class Scaled(nn.Module):
    def __init__(self, mean=0.0, std=1.0, data=None):
        self.net, self.mean, self.std = nn.MLP(2, [3, 1], "tanh", seed=0), mean, std
        self.X_train, self.training, self.last = data, True, None

    def standardise(self, x):
        return [(v - self.mean) / self.spread for v in x]

    @property
    def spread(self):
        return self.std

    def score(self):
        return self.predict(self.X_train)

    def forward(self, x):
        self.last = 1.0
        return self.net(self.standardise(x)) * (1.0 if self.training else 1.0)


class Holding(nn.Module):
    def __init__(self, thing=None):
        self.w, self.thing = Value(1.0), thing

    def forward(self, x):
        return self.w * np.sum(self.thing)


def through_a_file(model, into, folder):
    nn.save(model, folder / "m.safetensors")
    return nn.load(folder / "m.safetensors", into=into)


def test_a_loaded_model_predicts_the_same_and_holds_no_training_set(tmp_path):
    model = Scaled(50.0, 10, X)
    expected = model.predict(X)
    assert np.array_equal(through_a_file(model, Scaled(), tmp_path).predict(X), expected)
    with safe_open(tmp_path / "m.safetensors", "numpy") as file:
        assert {x for x in file.keys() if not x.startswith("net.")} == {"mean", "std"}  # noqa: SIM118
        assert file.metadata()["format_version"] == "2"
    (other := Scaled()).load_state_dict(model.state_dict())
    assert (other.mean, other.std, type(other.mean), type(other.std)) == (50.0, 10, float, int)


@pytest.mark.parametrize(
    "thing",
    [
        *(3, True, 2.5, np.float32(2.5), np.array(2.5), [1, 2], (1.0, 2.0), [(1, 2), (3, 4)]),
        *(np.arange(6, dtype=np.uint8).reshape(2, 3).T, np.array([True]), [np.ones(2)] * 2),
        *(pd.Series([1.0, 2.0], ["a", "b"]), pd.DataFrame({"a": [1.0], "b": [2.0]})),
    ],
    ids=repr,
)
@pytest.mark.parametrize("default", [None, 0.0, np.zeros(7)], ids=["None", "0.0", "array"])
def test_a_file_keeps_the_type(thing, default, tmp_path):
    loaded = through_a_file(Holding(thing), Holding(default), tmp_path).thing
    assert (type(loaded), repr(loaded)) == (type(thing), repr(thing))


@dataclass(frozen=True)
class Range:
    low: float = 0.0
    rows: object = None

    def shift(self, x):
        return x - self.low


def gained(model, x):
    return x * model.gain


class Nested(nn.Module):
    def __init__(self, k=0.0):
        self.parts, self.gain = [Holding(k + 1)], k + 2
        self.stats = {"mean": k, "rows": X * k} if k else {}
        self.pair, self.range = (k, np.full(2, k)), Range(k, X)
        self.options = SimpleNamespace(slope=k, rows=X)

    def forward(self, x):
        y = gained(self, self.range.shift(self.parts[0](x) * x[0])) + self.stats["mean"]
        return y * self.options.slope + self.pair[0] * self.pair[1][1]


def test_they_are_found_wherever_forward_reads_them(tmp_path):
    model = Nested(3.0)
    assert set(model.state_dict()) == {
        *("parts.0.w", "parts.0.thing", "gain", "stats.mean", "pair.0", "pair.1", "range.low"),
        "options.slope",
    }
    assert np.array_equal(through_a_file(model, Nested(), tmp_path).predict(X), model.predict(X))


class Prepared(nn.Module):
    def __init__(self, prepare):
        self.net, self.prepare = nn.MLP(2, [1], seed=0), prepare

    def forward(self, x):
        is_scaler = isinstance(self.prepare, StandardScaler)
        return self.net(self.prepare.transform([x])[0] if is_scaler else map(self.prepare, x))


@pytest.mark.parametrize(
    ("fitted", "fresh"),
    [(StandardScaler().fit(X), StandardScaler()), (np.poly1d([1.0, -50.0]), np.poly1d([1.0]))],
)
def test_a_librarys_object_keeps_the_numbers_that_its_methods_read(fitted, fresh, tmp_path):
    loaded = through_a_file(Prepared(fitted), Prepared(fresh), tmp_path)
    assert loaded([40.0, 1.0]).data == Prepared(fitted)([40.0, 1.0]).data


def test_what_a_file_lacks_stays_and_what_does_not_fit_changes_nothing():
    state = Scaled(50.0, 10.0).state_dict()
    model = Scaled(1.0, 2.0)
    with pytest.raises(ValueError, match=r"unexpected \['X_train'\]"):
        model.load_state_dict(state | {"X_train": X})
    assert model.mean == 1.0
    del state["std"]
    model.load_state_dict(state)
    assert (model.mean, model.std) == (50.0, 2.0)


class Running(nn.Module):
    def __init__(self):
        self.w, self.mean = Value(0.0), np.zeros(1)

    def forward(self, x):
        self.mean += 0.01 * (x[0] - self.mean)
        return self.w * (x[0] - self.mean[0])


def test_patience_restores_them():
    model = Running()
    seen = []
    history = nn.fit(
        *(model, [1.0, 2.0], [1.0, 2.0]),
        validation=([1.0], [0.0]),
        patience=2,
        callback=lambda *_: seen.append((model.w.data, model.mean[0])),
    )
    assert len(seen) == 3
    assert (model.w.data, model.mean[0]) == seen[np.argmin(history.val_loss)]


def test_patience_restores_what_a_callback_set(engine):
    model = Holding(1.0)

    def anneal(epoch, history):
        model.thing += 1.0

    nn.fit(
        *(model, [1.0], [0.0]),
        validation=([1.0], [1.0]),
        patience=2,
        callback=anneal,
        engine=engine,
    )
    assert model.thing == 1.0


def test_divergence_restores_them():
    model = Running()
    with pytest.raises(nn.DivergenceError):
        nn.fit(model, [1.0, 2.0, 3.0], [1.0, 1.0, 1.0], lr=1e200, method="stochastic")
    assert model.mean == 0.0


def test_every_save_has_one_checksum(tmp_path):
    model, sums = Scaled(), set()
    for _ in range(12):
        nn.save(model, tmp_path / "m")
        sums.add(hashlib.sha256((tmp_path / "m").read_bytes()).digest())
    assert len(sums) == 1


@pytest.mark.parametrize("name", ["m.onnx", "m.pt", "m.PKL", "m.json", "m.npz", "m.c"])
def test_another_formats_suffix_is_refused(name, tmp_path):
    with pytest.raises(ValueError, match="another format"):
        nn.save(nn.Neuron(1), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("clone", [lambda x: pickle.loads(pickle.dumps(x)), copy.deepcopy])
def test_a_model_that_keeps_its_last_loss_is_copied(clone):
    model = Scaled()
    model.loss = sum(model([0.1 * i, 1.0]) for i in range(400))
    (twin := clone(model)).loss.backward()
    assert all(x.grad for x in twin.parameters())
    assert not any(x.grad for x in model.parameters())
