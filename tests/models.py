"""Models and data that several test files use."""

import copy
from contextlib import contextmanager

import numpy as np

import nn
from autograd_core.native.training.choice import chosen_layout

LAYOUTS = ["rows", "across"]
XOR = [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]


def weights_of(model):
    return np.array([parameter.data for parameter in model.parameters()])


def data(rows, n_in, n_out, seed=0):
    random = np.random.default_rng(seed)
    return random.normal(size=(rows, n_in)), random.random((rows, n_out))


def mazur():
    """The 2-2-2 network of Mazur's "A Step by Step Backpropagation Example"."""
    model = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
    model.load_state_dict(
        {
            "layers.0.weight": [[0.15, 0.20], [0.25, 0.30]],
            "layers.0.bias": [0.35, 0.35],
            "layers.1.weight": [[0.40, 0.45], [0.50, 0.55]],
            "layers.1.bias": [0.60, 0.60],
        }
    )
    return model, [0.05, 0.10], [0.01, 0.99]


class Custom(nn.Module):
    """A module whose `forward` is `function(self, x)`."""

    def __init__(self, function, **attributes):
        vars(self).update(attributes, function=function)

    def forward(self, x):
        return self.function(self, x)


@contextmanager
def in_layout(layout):
    token = chosen_layout.set(layout)
    try:
        yield
    finally:
        chosen_layout.reset(token)


def assert_engines_agree(
    model, X, y, make_optimizer=lambda m: nn.SGD(m.parameters(), 0.05), **options
):
    options = {"epochs": 2, "seed": 0} | options
    results = []
    for engine in ("eager", "native"):
        twin = copy.deepcopy(model)
        history = nn.fit(twin, X, y, optimizer=make_optimizer(twin), engine=engine, **options)
        results.append(np.concatenate([history.loss, history.val_loss, weights_of(twin)]))
    np.testing.assert_allclose(results[1], results[0], rtol=1e-8, atol=1e-11)
    return twin
