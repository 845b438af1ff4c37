"""One sample's way through a network and back: the numbers that the diagram shows."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd_core import Value, dot, ops
from autograd_core.backward import adjoints, topological_order
from autograd_core.rule import as_real
from autograd_core.support.observer import report_escape

from ..data.checks import refuse_unordered
from ..data.frames import refuse_reordered, sample_names
from ..data.samples import as_rows
from ..layers import MLP, Layer, Neuron
from ..losses import Loss, cross_entropy
from ..module import Module
from .names import Names, layers_of
from .update import objective_of


class _Recording(Module):
    """A network that keeps each neuron's sum and activation. Column 0 holds the inputs."""

    def __init__(self, layers: list[list[Neuron]], gives_list: bool) -> None:
        self.layers, self.gives_list = layers, gives_list

    def __call__(self, x: list[float]) -> Any:
        self.sums: list[list[Value]] = [[]]
        self.outs = [[Value(number) for number in x]]
        for layer in self.layers:
            self.sums.append([dot(neuron.w, self.outs[-1], neuron.b) for neuron in layer])
            self.outs.append(list(map(activate, layer, self.sums[-1])))
        return list(self.outs[-1]) if self.gives_list else self.outs[-1][0]


def activate(neuron: Neuron, total: Value) -> Value:
    """A node of its own, whatever the activation returns."""
    out = neuron.activation(total)
    return ops.identity(out if isinstance(out, Value) else Value(as_real(out, "a neuron's output")))


class Sample:
    """The forward pass, and with a target the backward pass. No `grad` is read or changed."""

    def __init__(self, model: Module, x: Any, target: Any, loss: Loss, viewer: str) -> None:
        report_escape(f"calls {viewer}")
        self.layers = layers_of(model, viewer)
        if not is_called_as_wired(model):
            raise TypeError(
                f"this {type(model).__name__} has a forward of its own, so {viewer} does not know "
                "its wiring. Use autograd_core.draw or autograd_core.stepper on the loss."
            )
        refuse_reordered(sample_names(x), model._fitted_columns, "the sample")
        self.x, labels = _read(x, "x")
        if len(self.x) != (expected := len(self.layers[0][0].w)):
            raise ValueError(f"x has {len(self.x)} numbers, but the model takes {expected}")

        run = _Recording(self.layers, isinstance(model, Layer) or len(self.layers[-1]) > 1)
        self.loss_function, self.target = loss, [] if target is None else _read(target, "target")[0]
        is_flat = target is not None and not np.ndim(np.asarray(target, dtype=object))
        self.loss: Value | None = None
        self.grads: dict[Value, float] = {}
        self._run, self._objective = run, objective_of(run, loss, is_flat)
        if target is None:
            run(self.x)
        else:
            self.loss = self._objective(self.x, self.target)
            self.grads = adjoints(topological_order([self.loss]))
        self.sums, self.outs = run.sums, run.outs
        self.names = Names(self.layers, labels, target is not None and loss is cross_entropy)

    def again(self) -> tuple[list[list[Value]], list[list[Value]], Value]:
        """The sums, activations and loss, with the weights as they now are."""
        loss = self._objective(self.x, self.target)
        return self._run.sums, self._run.outs, loss

    def grad(self, node: Value) -> float:
        return self.grads.get(node, 0.0)

    def slope(self, column: int, i: int) -> float:
        """∂out/∂in of one neuron."""
        total, out = self.sums[column][i], self.outs[column][i]
        return adjoints(topological_order([out], total._serial + 1)).get(total, 0.0)


def is_called_as_wired(model: object) -> bool:
    """Whether it and all its parts are our own, with no `__call__` or `forward` put over ours."""
    if not isinstance(model, MLP | Layer | Neuron) or "forward" in vars(model):
        return False
    ours = [(kind.__call__, kind.forward) for kind in (MLP, Layer, Neuron)]
    if isinstance(model, MLP) and not all(isinstance(x, Layer) for x in model.layers):
        return False
    parts = getattr(model, "layers" if isinstance(model, MLP) else "neurons", [])
    is_ours = (type(model).__call__, type(model).forward) in ours
    return is_ours and all(map(is_called_as_wired, parts))


def _read(given: Any, name: str) -> tuple[list[float], tuple[str | None, ...]]:
    """One sample's numbers, and the labels of those that are `Value`s."""
    refuse_unordered(given, name)
    cells = np.atleast_1d(np.asanyarray(given, dtype=object))
    if cells.ndim > 1 and cells.size != cells.shape[-1]:
        raise ValueError(
            f"{name} must be one sample's numbers, got shape {cells.shape}. Pass one row."
        )
    flat = cells.ravel().tolist()
    numbers = as_rows([[c.data if isinstance(c, Value) else c for c in flat]], name)[0].tolist()
    labels = [c.label if isinstance(c, Value) else None for c in flat]
    return numbers, tuple(None if label is None else str(label) for label in labels)
