"""Short names for the parts of a network: x₁, h₂, ŷ₁ and w₂₁."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from autograd_core import Value

from ..layers import MLP, Layer, Neuron
from ..module import Module

_BELOW, _ABOVE = (
    str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉"),
    str.maketrans("0123456789", "⁰¹²³⁴⁵⁶⁷⁸⁹"),
)
_OUR_LABEL = re.compile(r"(.+\.)?(w\d+|b)")


def layers_of(model: Module, viewer: str) -> list[list[Neuron]]:
    if isinstance(model, Neuron):
        return [[model]]
    if isinstance(model, Layer | MLP):
        return [layer.neurons for layer in (model.layers if isinstance(model, MLP) else [model])]
    raise TypeError(
        f"{viewer} knows the wiring of Neuron, Layer and MLP, not of {type(model).__name__}. "
        "Draw one of its parts, or draw an output's graph with autograd_core.draw."
    )


def _subscript(*indices: int) -> str:
    return ("," if max(indices, default=0) > 9 else "").join(map(str, indices)).translate(_BELOW)


@dataclass(frozen=True)
class Names:
    """Column 0 holds the inputs, and column `c` the neurons of `layers[c - 1]`."""

    layers: list[list[Neuron]]
    input_labels: tuple[str | None, ...] = ()
    has_logits: bool = False  # which are z₀, z₁, ..., as classes count from 0

    def unit(self, column: int, i: int) -> str:
        if not column:
            return (self.input_labels and self.input_labels[i]) or "x" + _subscript(i + 1)
        if column == len(self.layers):
            return self.per_output("z" if self.has_logits else "ŷ", i)
        return "h" + _subscript(i + 1) + self._superscript(column) * (len(self.layers) > 2)

    def per_output(self, letter: str, i: int) -> str:
        return letter + _subscript(*self._index(len(self.layers), i))

    def weight(self, column: int, i: int, j: int) -> str:
        """Of the weight into neuron `i` from unit `j`. The `j` after the last is the bias."""
        neuron = self.layers[column - 1][i]
        if j == len(neuron.w):
            weight, ours, short = neuron.b, "b", "b" + _subscript(*self._index(column, i))
        else:
            weight, ours = neuron.w[j], f"w{j}"
            short = "w" + _subscript(*self._index(column, i), j + 1)
        return _users_label(weight, neuron._prefix + ours) or short + self._superscript(column)

    def _index(self, column: int, i: int) -> tuple[int, ...]:
        if column < len(self.layers):
            return (i + 1,)
        return () if len(self.layers[-1]) == 1 else (i if self.has_logits else i + 1,)

    def _superscript(self, column: int) -> str:
        return f"⁽{str(column).translate(_ABOVE)}⁾" if len(self.layers) > 1 else ""


def names_of_nodes(model: Module, order: Sequence[Value]) -> dict[Value, str]:
    """The diagram's names, for the graph of one sample's loss. Empty if `model` did not make it."""
    layers = layers_of(model, "mark") if isinstance(model, Neuron | Layer | MLP) else []
    sums = {x._operands[-1]: x for x in order if x.op == "dot"}  # by their biases
    if not layers or any(neuron.b not in sums for layer in layers for neuron in layer):
        return {}
    has_logits = order[-1].op == "cross_entropy"
    names, found = Names(layers, (), has_logits), {order[-1]: "E"}
    outs = {x.label: x for x in order}
    for column, layer in enumerate(layers, 1):
        for i, neuron in enumerate(layer):
            unit = names.unit(column, i)
            found[sums[neuron.b]] = f"{unit}.in"
            found[outs.get(neuron._node_labels[1], sums[neuron.b])] = f"{unit}.out"
            found |= {w: names.weight(column, i, j) for j, w in enumerate([*neuron.w, neuron.b])}
    for j, x in enumerate(sums[layers[0][0].b]._operands[len(layers[0][0].w) : -1]):
        found |= {x: x.label or names.unit(0, j)} if isinstance(x, Value) else {}
    return found


def _users_label(weight: Value, ours: str) -> str | None:
    label = "" if weight.label is None else str(weight.label)
    is_another_neurons = "." in label and _OUR_LABEL.fullmatch(label)  # a tied weight
    return None if label == ours or is_another_neurons else label
