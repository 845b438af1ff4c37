"""A plan follows the graph, however it was written."""

import numpy as np
import pytest

import autograd_core as ag
import nn
from autograd_core import dot
from tests.models import Custom
from tests.native.descents import descent_for


@pytest.mark.parametrize(
    "neuron",
    [
        lambda n, x: dot(x, n.w, n.b),
        lambda n, x: sum(w * v for w, v in zip(n.w, x, strict=True)) + n.b,
        lambda n, x: sum((w * v for w, v in zip(n.w, x, strict=True)), n.b),
        lambda n, x: np.dot(n.w, x) + n.b,
    ],
)
def test_a_hand_written_module_gets_the_mlps_plan(neuron):
    def forward(m, x):
        for layer in m.mlp.layers:
            x = [ag.tanh(neuron(n, x)) for n in layer.neurons]
        return x

    mlp = nn.MLP(9, [12, 3], "tanh", "tanh")
    ours, theirs = (descent_for(model, 9, 3).plan for model in (mlp, Custom(forward, mlp=mlp)))
    assert "Outer(height=9, width=12)" in str(ours)
    assert str(theirs).replace("add, tanh", "tanh") == str(ours)  # sum() starts by adding 0
