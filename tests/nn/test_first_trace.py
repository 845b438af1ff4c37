"""A model's first call labels its parts, which must not look like a change of state."""

import nn
from nn.prediction import trace_one_path


class Wrapper(nn.Module):
    def __init__(self):
        self.layer = nn.Layer(2, 2, seed=0)

    def forward(self, x):
        return self.layer(x)


def test_a_new_model_is_traced_once():
    model, runs = Wrapper(), []
    trace_one_path(lambda x: (runs.append(1) or model(x), None), [1.0, 2.0], model)
    assert len(runs) == 1
    assert model.layer.neurons[1].b.label == "layer.neuron1.b"
