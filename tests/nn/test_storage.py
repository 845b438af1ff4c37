import json
import os
import pickle
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import nn
from autograd_core import Value, sin
from tests.models import Custom, mazur, weights_of


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def mixed_activations():
    model = nn.MLP(2, [3, 2, 1], "tanh", "sigmoid")
    for neuron in model.layers[1].neurons:
        neuron.activation = "softplus"
    return model


@pytest.mark.parametrize(
    "build",
    [mixed_activations, lambda: nn.Layer(2, 3), lambda: nn.Neuron(2), lambda: nn.Perceptron(2)],
)
def test_a_model_comes_back_bit_for_bit(build, path):
    model = build()
    model.parameters()[0].data, model.parameters()[1].data = -0.0, 5e-324
    nn.save(model, path)
    loaded = nn.load(str(path))
    assert repr(loaded) == repr(model)
    assert weights_of(loaded).tobytes() == weights_of(model).tobytes()


def tied():
    layer = nn.Layer(2, 2)
    layer.neurons[1].w = layer.neurons[0].w
    return layer


@pytest.mark.parametrize(
    "build",
    [
        lambda: nn.MLP(2, [3, 1], sin),
        tied,
        lambda: Custom(
            None, net=nn.MLP(2, [2]), gain=Value(np.random.rand()), extra={"k": [Value(2.0)]}
        ),
    ],
)
def test_the_users_own_code_needs_into(build, path):
    model, other = build(), build()
    nn.save(model, path)
    with pytest.raises(ValueError, match="into=model"):
        nn.load(path)
    assert nn.load(path, into=other) is other
    assert np.array_equal(weights_of(other), weights_of(model))


def test_into_must_match(path):
    nn.save(nn.MLP(2, [3, 1], "tanh"), path)
    with pytest.raises(ValueError, match=r"\[2, 3, 1\].*\[2, 4, 1\]"):
        nn.load(path, into=nn.MLP(2, [4, 1], "tanh"))
    with pytest.raises(ValueError, match="tanh.*relu"):
        nn.load(path, into=nn.MLP(2, [3, 1], "relu"))


def test_a_version_1_file_still_opens():
    model = nn.load(Path(__file__).parents[1] / "format-version-1.safetensors")
    assert repr(model) == repr(mazur()[0])
    assert np.array_equal(weights_of(model), weights_of(mazur()[0]))


@pytest.mark.parametrize("failure", [OSError("disk full"), KeyboardInterrupt()])
def test_a_failed_save_leaves_the_old_file_whole(path, monkeypatch, failure):
    nn.save(nn.Neuron(2), path)
    before = path.read_bytes()

    def fail(descriptor):
        raise failure

    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(failure)):
        nn.save(nn.Neuron(3), path)
    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_truncated_and_foreign_files(path):
    nn.save(nn.MLP(2, [3, 1]), path)
    whole = path.read_bytes()
    for content in (b"", whole[:5], whole[:50], whole[:-1], pickle.dumps([1]), b"\xff" * 99):
        path.write_bytes(content)
        with pytest.raises(ValueError, match="truncated, or not a model file"):
            nn.load(path)
    save_file({"weight": np.ones(2)}, path)
    with pytest.raises(ValueError, match="load_state_dict"):
        nn.load(path)
    with pytest.raises(FileNotFoundError):
        nn.load(path.with_name("missing"))


def layer(widths, activations=("relu",)):
    return json.dumps({"kind": "Layer", "widths": widths, "activations": activations})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": "3"}, "version is 3.*Upgrade"),
        ({"architecture": layer([10**9, 10**9])}, "contradict"),
        ({"architecture": layer([2, "3"])}, "damaged"),
        ({"architecture": layer([2, 3], ["os.system"])}, "damaged"),
        ({"architecture": layer([2, 3], [])}, "damaged"),
        ({"architecture": "[" * 10**5}, "damaged"),
        ({"architecture": "7"}, "damaged"),
    ],
)
def test_bad_metadata(path, changes, message):
    nn.save(nn.Layer(2, 3), path)
    metadata = {"format": "autograd-core", "format_version": "1", "architecture": layer([2, 3])}
    save_file(load_file(path), path, metadata | changes)
    with pytest.raises(ValueError, match=message):
        nn.load(path)


def test_a_perceptron_with_another_activation_does_not_load_as_a_plain_one(tmp_path):
    model = nn.Perceptron(2)
    model.activation = "sigmoid"
    nn.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="into=model"):
        nn.load(tmp_path / "model")
