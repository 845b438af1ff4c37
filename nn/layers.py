"""Neurons, layers and multilayer perceptrons."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from autograd_core import Value, dot, ops
from autograd_core.rule import as_real
from autograd_core.support.notes import noted
from autograd_core.support.pickles import stored

from .attributes import join
from .data.checks import generator, one_of, whole_number
from .labels import LabelledNeuron
from .module import Module

Activation = str | Callable[[Value], Value | float]
Inputs = Sequence[Value | float] | np.ndarray[Any, Any]
ACTIVATIONS = {
    rule.name: rule
    for rule in (ops.identity, ops.relu, ops.sigmoid, ops.softplus, ops.step, ops.tanh)
}
MAX_WEIGHTS = 5_000_000
MAX_NEURONS = 500_000


@stored
class Weights(list[Value]):
    """A list in which assigning a plain number sets the weight, instead of replacing it."""

    def __setitem__(self, index: Any, new: Any) -> None:
        if isinstance(index, slice):
            super().__setitem__(index, assign_all(self[index], new))
        else:
            super().__setitem__(index, _assign(self[index], new))


def _assign(weight: Value, new: object) -> Value:
    """Keep the same `Value`, which an optimiser may already hold, unless given another."""
    if isinstance(new, Value):
        return new
    weight.data = as_real(new, "a weight")
    return weight


def checked_weights(weights: Sequence[Value], new: Iterable[object]) -> list[Value | float]:
    checked = [x if isinstance(x, Value) else as_real(x, "a weight") for x in new]
    if len(checked) != len(weights):
        raise ValueError(f"a row of weights: {len(weights)} expected, {len(checked)} given")
    return checked


def assign_all(weights: Sequence[Value], new: Iterable[object]) -> list[Value]:
    return list(map(_assign, weights, checked_weights(weights, new)))


def _function_of(activation: Activation) -> Callable[[Value], Value | float]:
    if callable(activation):
        return activation
    one_of("an activation that is not a function", activation, ACTIVATIONS)
    return ACTIVATIONS[activation]


def check_size(widths: Sequence[int]) -> None:
    weights, neurons = sum((a + 1) * b for a, b in pairwise(widths)), sum(widths[1:])
    if weights > MAX_WEIGHTS or neurons > MAX_NEURONS:
        raise ValueError(
            f"this network has {weights:,} weights in {neurons:,} neurons. Each weight is a "
            f"Python object, so the limits are {MAX_WEIGHTS:,} and {MAX_NEURONS:,}: use a "
            "smaller one, or an array framework."
        )


def _initial_weights(n_in: int, n_out: int, activation: Activation, seed: int | None) -> Any:
    """He's for ReLU, which passes on half the signal, and Glorot's otherwise."""
    check_size([whole_number("n_in", n_in), whole_number("n_out", n_out)])
    if _function_of(activation) in (ops.relu, Value.relu):
        return generator(seed).normal(0.0, math.sqrt(2.0 / n_in), (n_out, n_in)).tolist()
    bound = math.sqrt(6.0 / (n_in + n_out))
    return generator(seed).uniform(-bound, bound, (n_out, n_in)).tolist()


@stored
class Neuron(LabelledNeuron, Module):
    """One neuron: a weighted sum of its inputs plus a bias, passed through an activation.

    Calling it on one sample gives the `Value` `activation(dot(w, x, b))`. That adds two nodes to
    the graph, labelled `in` and `out`. Assigning a number, as in `neuron.w[0] = 0.15`, sets that
    weight and keeps it trainable.

    Args:
        n_in: The number of inputs.
        activation: "identity", "relu", "sigmoid", "softplus", "step", "tanh", or any function of
            one `Value`.
        seed: Fixes the starting weights, which are chosen as in `Layer`. With `None`, a seed is
            drawn from Python's `random`.

    Attributes:
        w: The weights, a list with a `Value` for each input.
        b: The bias, a `Value` that starts at 0.

    >>> import nn
    >>> neuron = nn.Neuron(2, "identity")
    >>> neuron.w, neuron.b = [2.0, 3.0], 1.0
    >>> neuron([10, 100]).data
    321.0
    """

    activation: Any

    def __init__(self, n_in: int, activation: Activation = "relu", seed: int | None = None) -> None:
        self._start(_initial_weights(n_in, 1, activation, seed)[0], activation, "")

    def _start(self, weights: list[float], activation: Activation, path: str) -> None:
        w, b = self._new_weights(weights, path)
        vars(self).update(w=Weights(w), b=b, activation=_function_of(activation))

    def __setattr__(self, name: str, new: Any) -> None:
        if name == "activation":
            new = _function_of(new)
        elif name == "w" and name in vars(self):
            new = Weights(assign_all(self.w, new))
        elif name == "b" and name in vars(self):
            new = _assign(self.b, new)
        super().__setattr__(name, new)

    def __call__(self, x: Inputs) -> Value:
        if self._path is None:
            self._label("")
        if self._may_store_inputs:
            self._note_inputs(x)
        return self.forward(x)

    def forward(self, x: Inputs) -> Value:
        """Compute the output for one sample `x`, which has a number for each weight.

        >>> import nn
        >>> nn.Neuron(2, "sigmoid")([0, 0]).data  # calling a module runs its forward
        0.5
        """
        if len(inputs := tuple(x)) != len(self.w):
            raise ValueError(
                f"a neuron needs one input for each weight: {len(self.w)} expected, {len(inputs)} "
                "given. A call takes one sample. In fit and predict, X has a row for each sample "
                "and a column for each input."
            )
        total = dot(self.w, inputs, self.b)
        out: Value = self.activation(total)
        if not isinstance(out, Value):
            out = Value(as_real(out, "a neuron's output"))
        elif out._serial <= total._serial:  # an older node, whose label is not ours to change
            out = ops.identity(out)
        total.label, out.label = self._node_labels
        return out

    def _saved_attributes(self) -> Mapping[str, Any]:
        return {"weight": self.w, "bias": self.b, **_other_attributes(self, "w", "b")}

    def __repr__(self) -> str:
        return f"Neuron({len(self.w)}, {activation_name(self.activation)!r})"


def _other_attributes(module: Module, *taken: str) -> dict[str, Any]:
    return {name: thing for name, thing in vars(module).items() if name not in taken}


def activation_name(activation: Any) -> str:
    return str(getattr(activation, "name", None) or getattr(activation, "__name__", activation))


def step_passing_gradient(u: Value) -> Value:
    """A perceptron's activation: 1 if `u > 0` and otherwise 0, with its slope taken as 1.

    >>> u = Value(-2.0)
    >>> out = Perceptron.activation(u)
    >>> out.backward()
    >>> out.data, u.grad
    (0.0, 1.0)
    """
    out = u.step() + (u - u.stop_gradient())  # the bracket is 0, with slope 1
    return noted(out, "step", (u,))


@stored
class Perceptron(Neuron):
    """A neuron whose output is 1 if `dot(w, x, b) > 0`, and 0 otherwise.

    A step has no useful slope, so this one passes its gradient through unchanged. Stochastic
    descent on `half_squared_error` is then Rosenblatt's update, `w ← w + η (y − ŷ) x`. To train by
    that rule, call `nn.fit(perceptron, X, y, method="stochastic", loss=nn.half_squared_error)`.

    Args:
        n_in: The number of inputs.
        seed: Fixes the starting weights. With `None`, a seed is drawn from Python's `random`.

    >>> import nn
    >>> both = nn.Perceptron(2)
    >>> both.w, both.b = [1.0, 1.0], -1.5
    >>> both([1, 1]).data, both([1, 0]).data
    (1.0, 0.0)
    """

    activation = staticmethod(step_passing_gradient)

    def __init__(self, n_in: int, seed: int | None = None) -> None:
        super().__init__(n_in, self.activation, seed)
        del self.activation  # the class's serves, so that a pickle need not name the function

    def __repr__(self) -> str:
        return f"Perceptron({len(self.w)})"


@stored
class Layer(Module):
    """A fully connected layer: several neurons that share the same inputs.

    Calling it on one sample gives a list with a `Value` for each neuron, even if there is only one.

    Biases start at 0. For ReLU, the weights start as He's: normal, with variance `2 / n_in`. For
    any other activation they start as Glorot's: uniform within `±sqrt(6 / (n_in + n_out))`.

    Args:
        n_in: The number of inputs.
        n_out: The number of neurons.
        activation: "identity", "relu", "sigmoid", "softplus", "step", "tanh", or any function of
            one `Value`.
        seed: Fixes the starting weights. With `None`, a seed is drawn from Python's `random`.

    Attributes:
        neurons: A list that holds each `Neuron`.

    >>> import nn
    >>> layer = nn.Layer(3, 2, "tanh", seed=0)
    >>> len(layer([1.0, 2.0, 3.0])), len(layer.parameters())
    (2, 8)
    """

    _abbreviation = ("neurons.", "neuron")

    def __init__(
        self, n_in: int, n_out: int, activation: Activation = "relu", seed: int | None = None
    ) -> None:
        self._start(_initial_weights(n_in, n_out, activation, seed), activation, "")

    def _start(self, weights: list[list[float]], activation: Activation, path: str) -> None:
        self.neurons = [object.__new__(Neuron) for _ in weights]
        for i, (neuron, row) in enumerate(zip(self.neurons, weights, strict=True)):
            neuron._start(row, activation, join(path, f"neuron{i}"))

    def __call__(self, x: Inputs) -> list[Value]:
        outputs: list[Value] = super().__call__(x)
        return outputs

    def forward(self, x: Inputs) -> list[Value]:
        """Compute a list of every neuron's output for one sample `x`.

        >>> import nn
        >>> [out.data for out in nn.Layer(3, 2, "sigmoid")([0, 0, 0])]
        [0.5, 0.5]
        """
        inputs = x.tolist() if isinstance(x, np.ndarray) else tuple(x)
        return [neuron(inputs) for neuron in self.neurons]

    def _saved_attributes(self) -> Mapping[str, Any]:
        return {
            "weight": [neuron.w for neuron in self.neurons],
            "bias": [neuron.b for neuron in self.neurons],
            "neurons": [_other_attributes(neuron, "w", "b") for neuron in self.neurons],
            **_other_attributes(self, "neurons"),
        }

    def __repr__(self) -> str:
        first = self.neurons[0]
        return f"Layer({len(first.w)}, {len(self.neurons)}, {activation_name(first.activation)!r})"


@stored
class MLP(Module):
    """A multilayer perceptron: fully connected layers, each of which feeds the next.

    Calling it on one sample gives a list with a `Value` for each output, or the `Value` itself if
    the last size is 1. It may have at most 5,000,000 weights and 500,000 neurons.

    Args:
        n_in: The number of inputs.
        sizes: The number of neurons in each layer. The last is the number of outputs.
        activation: The activation of every layer but the last: "identity", "relu", "sigmoid",
            "softplus", "step", "tanh", or any function of one `Value`.
        output: The activation of the last layer, from the same choices. Keep "identity" for
            regression, and for a loss that takes logits, such as `cross_entropy`.
        seed: Fixes the starting weights, which are chosen as in `Layer`. With `None`, a seed is
            drawn from Python's `random`.

    Attributes:
        layers: A list that holds each `Layer`, starting at the inputs.

    >>> import nn
    >>> nn.MLP(2, [3, 1], activation="tanh", seed=0)
    MLP(Layer(2, 3, 'tanh'), Layer(3, 1, 'identity'))
    """

    _abbreviation = ("layers.", "layer")

    def __init__(
        self,
        n_in: int,
        sizes: Sequence[int],
        activation: Activation = "relu",
        output: Activation = "identity",
        seed: int | None = None,
    ) -> None:
        if not isinstance(sizes, Iterable) or isinstance(sizes, str):
            raise TypeError(f"sizes must be a list of layer sizes such as [16, 1], got {sizes!r}")
        widths = [whole_number("n_in", n_in), *[whole_number("a layer's size", n) for n in sizes]]
        if len(widths) == 1:
            raise ValueError("sizes must hold at least one layer's size, got none")
        check_size(widths)
        activations = [_function_of(activation)] * (len(widths) - 2) + [_function_of(output)]
        seeds = generator(seed).integers(2**63, size=len(activations)).tolist()
        self.layers = [Layer.__new__(Layer) for _ in activations]
        for i, layer in enumerate(self.layers):
            weights = _initial_weights(widths[i], widths[i + 1], activations[i], seeds[i])
            layer._start(weights, activations[i], f"layer{i}")
        self._label("")

    def forward(self, x: Inputs) -> Any:
        """Pass one sample `x` through every layer. One output is a `Value`, and several a list.

        >>> import nn
        >>> nn.MLP(2, [3, 1], output="sigmoid")([0, 0]).data
        0.5
        """
        for layer in self.layers:
            x = layer(x)
        return x[0] if len(x) == 1 else x

    def __repr__(self) -> str:
        return f"MLP({', '.join(map(repr, self.layers))})"
