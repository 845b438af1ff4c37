"""A model's first call labels its parts, which must not look like a change of state."""

import nn
from nn.prediction import trace_one_path


class Wrapper(nn.Module):
    def __init__(self):
        self.layer = nn.Layer(2, 2, seed=0)

    def forward(self, x):
        return self.layer(x)


def test_a_new_model_is_traced_once():
    model = Wrapper()
    assert not trace_one_path(lambda x: (model(x), None), [1.0, 2.0], model).changed_state
    assert model.layer.neurons[1].b.label == "layer.neuron1.b"
