"""A user's own code, which the released pickles name. Keep its names as they are."""

import math

import nn
from autograd_core import Value, grad, jit, primitive


def cbrt_slope(x, out):
    return 1 / (3 * out * out)


def float_only_slope(x, out):
    return math.cos(x)


def square(x):
    return x * x


class Spring(nn.Module):
    """Holds one of each kind of callable that a user can make."""

    def __init__(self):
        self.stiffness = Value(2.0, "k")
        self.root = primitive(math.cbrt, cbrt_slope)
        self.force, self.energy, self.loss = grad(square), jit(square), nn.mse

    def forward(self, x):
        return self.stiffness * (self.root(x[0]) + self.force(x[0]) + self.energy(x[0]))


class Tagger(nn.Module):
    def __init__(self):
        self.embedding, self.head = nn.Embedding(3, 2, seed=0), nn.Layer(4, 2, "identity", seed=1)

    def forward(self, x):
        return self.head([number for row in self.embedding(x) for number in row])
