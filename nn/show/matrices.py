"""`explain_layers`: backpropagation in matrix form, read off the scalar graph."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd_core import Value
from autograd_core.show.graph import Graph
from autograd_core.show.text import in_html, number
from autograd_core.support.modes import in_mode

from ..data.samples import Floats
from ..layers import Layer, Neuron
from ..losses import Loss, mse
from ..module import Module

_MOST_SHOWN = 8  # rows or columns
_MEANINGS = {
    "u": "sums",
    "h": "outputs",
    "H": "∂loss/∂u = ∂loss/∂b",
    "G": "∂loss/∂W, inputs by outputs",
}


@dataclass(frozen=True, repr=False, eq=False)
class LayerMatrices:
    """A layer's sums `u`, outputs `h`, `H` = ∂loss/∂u, and `G` = ∂loss/∂W, inputs by outputs."""

    name: str
    u: Floats
    h: Floats
    H: Floats
    G: Floats

    def __repr__(self) -> str:
        arrays = [
            f"  {key} = "
            + np.array2string(getattr(self, key), precision=4, threshold=64, prefix=" " * 6)
            + f"  ({meaning})"
            for key, meaning in _MEANINGS.items()
        ]
        return "\n".join([self.name, *arrays])

    def _repr_html_(self) -> str:
        figures = [
            '<div style="display:inline-block;vertical-align:top;margin:2px 22px 8px 0">'
            f'<b>{key}</b> <span style="opacity:0.75">{meaning}</span>'
            f"{_matrix(getattr(self, key))}</div>"
            for key, meaning in _MEANINGS.items()
        ]
        return (
            '<div style="margin:8px 0;padding:2px 12px;border-left:3px solid #3b8fd0;'
            'font-size:13px">'
            f"<div><b>{in_html(self.name)}</b></div>{''.join(figures)}</div>"
        )


class LayerList(list[LayerMatrices]):
    def __repr__(self) -> str:
        return "\n".join(map(repr, self))

    def _repr_html_(self) -> str:
        return "".join(layer._repr_html_() for layer in self)


def _matrix(array: Floats) -> str:
    def shown(count: int) -> list[int | None]:
        return [*range(count)] if count <= _MOST_SHOWN else [0, 1, 2, None, count - 2, count - 1]

    matrix, rows = array.reshape(len(array), -1), []
    for i in shown(len(matrix)):
        cells = [
            "…" if i is None or j is None else number(matrix[i, j]) for j in shown(matrix.shape[1])
        ]
        row = "".join(
            f'<td style="padding:1px 7px;border:0;text-align:right">{c}</td>' for c in cells
        )
        rows.append(f'<tr style="background:transparent">{row}</tr>')
    return (
        '<div style="display:table;border-left:2px solid;border-right:2px solid;border-radius:7px;'
        'margin-top:3px"><table style="margin:0;border:0;font-size:13px">'
        f"{''.join(rows)}</table></div>"
    )


def layers_in(module: Module, outer: tuple[int, ...] = ()) -> Iterator[Layer | Neuron]:
    if isinstance(module, Layer | Neuron):
        yield module
    else:
        for _, child in module._children((*outer, id(module))):
            yield from layers_in(child, (*outer, id(module)))


@in_mode(False)
def explain_layers(model: Module, x: Any, target: Any, loss: Loss = mse) -> list[LayerMatrices]:
    """Show one sample's forward and backward passes as matrices, layer by layer.

    No weight or `grad` changes.

    Args:
        model: A `Neuron`, `Layer` or `MLP`, or any module that is built from them. Each neuron may
            be used only once for a sample.
        x: One sample's inputs.
        target: That sample's target, like one row of the `y` for `fit`.
        loss: A function `(predicted, target)`.

    Returns:
        A list that displays in Jupyter, with an entry for each layer, starting at the inputs. An
            entry has a `name` and four arrays. `u` holds the neurons' sums and `h` their outputs.
            `H` is ∂loss/∂u. `G` is ∂loss/∂W, with a row for each input and a column for each
            neuron.

    >>> import nn
    >>> import numpy as np
    >>> (layer,) = nn.explain_layers(nn.Layer(3, 2, "sigmoid"), [1, 2, 3], [0, 1])
    >>> np.allclose(layer.G, np.outer([1, 2, 3], layer.H))
    True
    """
    result = loss(model(list(x)), target)
    graph = Graph(result if isinstance(result, Value) else Value(result), "explain_layers")
    uses: dict[str | None, list[Value]] = {}
    for node in graph.order:
        uses.setdefault(node.label, []).append(node)

    found = {}
    for layer in dict.fromkeys(layers_in(model)):
        neurons, name = (
            layer.neurons if isinstance(layer, Layer) else [layer],
            layer._path or "layer",
        )
        pairs = [[uses.get(label, []) for label in neuron._node_labels] for neuron in neurons]
        if {len(nodes) for pair in pairs for nodes in pair} == {0}:
            continue
        if any(len(nodes) != 1 for pair in pairs for nodes in pair):
            raise ValueError(
                f"each neuron of {name} must reach the loss exactly once to have one u"
            )
        sums, outputs = ([pair[i][0] for pair in pairs] for i in (0, 1))
        found[sums[0]._serial] = LayerMatrices(
            name,
            u=np.array([node.data for node in sums]),
            h=np.array([node.data for node in outputs]),
            H=np.array([graph.grads[node] for node in sums]),
            G=np.array([[graph.grads[w] for w in neuron.w] for neuron in neurons]).T,
        )
    if not found:
        raise ValueError(f"the loss passes through no Layer or Neuron of {type(model).__name__}")
    return LayerList(found[serial] for serial in sorted(found))
