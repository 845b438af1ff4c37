"""A model compiled for plain gradient descent."""

import nn
from autograd_core.native.training.runner import Descent
from autograd_core.tracing.checking.rehearsal import trace


def descent_for(model, n_in, n_out, batch_size=10):
    tape = trace(lambda v: ([nn.mse(model(v[:n_in]), v[n_in:])], None), [0.5] * (n_in + n_out)).tape
    update = trace(lambda v: ([v[0] - 0.1 * v[1]], None), [1.0] * 3).tape
    return Descent(tape, [n_in, n_out], 1, model.parameters(), update, batch_size, averages=True)
