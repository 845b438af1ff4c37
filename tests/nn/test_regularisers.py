"""Noise, modes, `Dropout`, `LayerNorm`, clipping, `AdamW` and metrics."""

import copy
import pickle
import random

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from sklearn.metrics import accuracy_score, mean_absolute_error

import nn
from autograd_core import Value
from autograd_core.native.training.choice import chosen_layout
from autograd_core.support.noise import noise_from
from nn.noise import row_noise, seeds_for

X, y = np.random.default_rng(0).normal(size=(40, 3)), np.arange(40) % 3


class Net(nn.Module):
    def __init__(self):
        self.first, self.norm = nn.Layer(3, 6, "tanh", seed=0), nn.LayerNorm(6)
        self.dropout, self.last = nn.Dropout(0.25), nn.Layer(6, 3, "identity", seed=1)

    def forward(self, x):
        return self.last(self.dropout(self.norm(self.first(x))))


def trained(model, **options):
    adam = nn.AdamW(model.parameters(), 0.05, weight_decay=0.1)
    options = {"epochs": 3, "seed": 0, "clip_norm": 0.3, "batch_size": 16} | options
    return nn.fit(model, X, y, loss=nn.cross_entropy, optimizer=adam, **options)


def test_the_layers_clipping_and_adamw_match_pytorch_given_the_same_noise():
    torch = pytest.importorskip("torch")
    model, noise = Net(), np.random.default_rng(1).random((4, 40, 6))
    theirs = torch.nn.ModuleDict(
        {
            "first": torch.nn.Linear(3, 6),
            "norm": torch.nn.LayerNorm(6),
            "last": torch.nn.Linear(6, 3),
        }
    ).double()
    theirs.load_state_dict({name: torch.tensor(x) for name, x in model.state_dict().items()})
    optimizers = nn.AdamW(model.parameters(), 0.05), torch.optim.AdamW(theirs.parameters(), 0.05)
    for draws in noise:
        for optimizer in optimizers:
            optimizer.zero_grad()
        with noise_from(iter(draws.ravel().tolist()).__next__):
            (sum(nn.cross_entropy(model(x), t) for x, t in zip(X, y, strict=True)) / 40).backward()
        hidden = (
            theirs.norm(theirs.first(torch.tensor(X)).tanh()) * torch.tensor(draws >= 0.25) / 0.75
        )
        torch.nn.functional.cross_entropy(theirs.last(hidden), torch.tensor(y)).backward()
        norm = torch.nn.utils.clip_grad_norm_(theirs.parameters(), 0.3).item()
        assert nn.clip_grad_norm(model.parameters(), 0.3) == approx(norm, rel=1e-12)
        for optimizer in optimizers:
            optimizer.step()
    for name, x in model.state_dict().items():
        assert x == approx(theirs.state_dict()[name].numpy(), rel=1e-10)


@pytest.mark.parametrize("layout", ["rows", "across"])
@pytest.mark.parametrize("options", [{"batch_size": 1}, {}, {"sample_weight": 1.0 + y}])
@pytest.mark.parametrize("validation", [0.25, (X[:5], y[:5])], ids=["fraction", "apart"])
def test_both_engines_agree(layout, options, validation, request):
    token = chosen_layout.set(layout)
    request.addfinalizer(lambda: chosen_layout.reset(token))
    ours, eager = Net().eval(), Net()
    histories = [
        trained(model, engine=engine, validation=validation, epochs=2, **options)
        for model, engine in ((ours, "native"), (eager, "eager"))
    ]
    assert histories[0].loss + histories[0].val_loss == approx(
        histories[1].loss + histories[1].val_loss
    )
    assert ours.to_vector() == approx(eager.to_vector(), rel=1e-7)
    assert (ours.training, ours.dropout.training, eager.dropout.training) == (False, False, True)


def test_validation_and_predict_evaluate(engine):
    history = trained(model := Net(), validation=(X, y), engine=engine)
    logits = model.predict(X)
    assert history.val_loss[-1] == approx(
        np.mean([nn.cross_entropy(*x).data for x in zip(logits, y, strict=True)])
    )
    assert logits[0] == approx([x.data for x in model.eval()(X[0])])
    assert logits[0] != approx([x.data for x in model.train()(X[0])])
    assert nn.explain_step(model, X, y, loss=nn.cross_entropy, lr=0.1).before == approx(
        history.val_loss[-1]
    )


class Noise(nn.Module):
    def __init__(self):
        self.w = Value(0.0)

    def train(self, data):
        raise AssertionError("a user's own train is not ours to call")

    def forward(self, x):
        return self.w + nn.normal() * x[0]


def test_noise_follows_the_seed_the_weights_and_the_epoch_but_not_the_threads():
    def losses(model, seed=0, **options):
        return nn.fit(
            model, np.ones(9000), np.ones(9000), method="batch", epochs=2, seed=seed, **options
        ).loss

    first = losses(model := Noise(), threads=1)
    assert first == losses(Noise(), threads=2) != losses(Noise(), seed=1)
    assert first == approx([2, 2], abs=0.15)
    model.w.data = 1e-12
    assert abs(losses(model)[0] - first[0]) > 1e-6


def test_predict_draws_for_each_row_from_pythons_random():
    random.seed(0)
    drawn = Noise().predict(np.ones(20_000))
    assert stats.kstest(drawn, "norm").pvalue > 0.001
    assert not np.array_equal(drawn, Noise().predict(np.ones(20_000)))
    random.seed(0)
    assert np.array_equal(drawn, Noise().predict(np.ones(20_000)))


def test_a_rows_numbers_are_uniform_and_uncorrelated():
    source = row_noise(lambda: seeds_for(2000, 0).T)
    table = np.array([source() for _ in range(20)])
    assert stats.kstest(table.ravel(), "uniform").pvalue > 0.001
    assert np.abs(np.corrcoef(table) - np.eye(20)).max() < 4.5 / 2000**0.5


def test_the_layers_are_saved_and_pickled(tmp_path):
    trained(model := Net())
    nn.save(model, tmp_path / "m")
    for twin in (
        nn.load(tmp_path / "m", into=Net()),
        pickle.loads(pickle.dumps(model)),
        copy.deepcopy(model),
    ):
        assert np.array_equal(twin.predict(X), model.predict(X))


def test_metrics_are_of_the_validation_rows_or_else_the_training_rows(engine):
    history = trained(
        model := Net(), metrics=[nn.accuracy], validation=(X[:9], y[:9]), engine=engine
    )
    assert len(history.metrics["accuracy"]) == 3
    assert history.metrics["accuracy"][-1] == accuracy_score(y[:9], model.predict(X[:9]).argmax(1))
    line = nn.Neuron(3, "identity", seed=0)
    history = nn.fit(line, X, y, metrics=[mean_absolute_error], epochs=2, engine=engine)
    assert history.metrics["mean_absolute_error"][1] == approx(abs(line.predict(X) - y).mean())


@pytest.mark.parametrize(
    ("targets", "predictions", "expected"),
    [
        ([0, 1, 1], [[0, 0], [1, 2], [np.nan, 0]], 2 / 3),
        ([[0, 1], [1, 0]], [[0, 1], [0, 1]], 0.5),
        ([[1, -1]], [[[0, 1], [0, 1]]], 1.0),
        ([1, 0, 1], [[0.3], [-2.0], [4.0]], 1.0),
        ([1, -1], [0.3, 0.2], 0.5),
        ([True, False], [Value(0.6), Value(0.4)], 1.0),
    ],
)
def test_accuracy(targets, predictions, expected):
    assert nn.accuracy(targets, predictions) == expected


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: trained(Net(), metrics=[lambda a, b: 0, lambda a, b: 1]), "two metrics"),
        (lambda: trained(Net(), metrics=["accuracy"]), "list of functions"),
        (lambda: trained(Net(), metrics=[np.subtract.outer]), "result of the metric"),
        (lambda: trained(Net(), clip_norm=0), "clip_norm"),
        (lambda: trained(Net(), resume=True), "checkpoint"),
        (lambda: nn.Dropout(1.5), "probability"),
        (lambda: nn.LayerNorm(2)([1, 2, 3]), "needs 2 numbers"),
        (lambda: Net().train(X), "nn.fit"),
        (lambda: nn.accuracy([1, 2, 3], [[1, 2]] * 2), "shape"),
    ],
)
def test_refusals(call, message):
    with pytest.raises((TypeError, ValueError), match=message):
        call()


@pytest.mark.parametrize("layout", ["rows", "across"])
def test_clipping_that_two_threads_share(layout, request):
    token = chosen_layout.set(layout)
    request.addfinalizer(lambda: chosen_layout.reset(token))
    one, two, eager = [nn.MLP(3, [50, 50, 3], "tanh", seed=0) for _ in range(3)]
    for model, options in (
        (one, {"threads": 1}),
        (two, {"threads": 2}),
        (eager, {"engine": "eager"}),
    ):
        nn.fit(model, X, y, loss=nn.cross_entropy, lr=1, clip_norm=0.1, epochs=2, seed=0, **options)
    assert one.to_vector().tolist() == two.to_vector().tolist() == approx(eager.to_vector())
