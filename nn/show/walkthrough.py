"""`nn.stepper`: backpropagation on the network diagram, one neuron at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from autograd_core import Value
from autograd_core.show.pages.player import Player, Step
from autograd_core.show.pictures.picture import Picture
from autograd_core.show.text import counted, factor, number
from autograd_core.support.modes import in_mode

from ..losses import Loss, mse
from ..module import Module
from .arithmetic import Arithmetic
from .diagram import Diagram, part
from .sample import Sample
from .update import DIGITS, learning_rate, trying

_FEW_UNITS = 8  # a larger network opens on the whole picture, and not on its inputs
Place = tuple[int, int, int]  # of a weight: its column, its neuron, and the unit that it comes from


class _Script:
    """The steps. They name every part, and `_kept` drops those that the diagram leaves out."""

    def __init__(self, sample: Sample, loss: Value, model: Module, lr: float | None) -> None:
        self.sample, self.loss, self.lr, self.names = sample, loss, lr, sample.names
        self.work, self.last = Arithmetic(sample), len(sample.layers)
        self.weights = {
            (c, i, j): weight
            for c, layer in enumerate(sample.layers, 1)
            for i, neuron in enumerate(layer)
            for j, weight in enumerate([*neuron.w, neuron.b])
        }
        self.new = {w: w.data - lr * sample.grad(w) for w in model.parameters()} if lr else {}
        self.after = self._after_update() if lr else {}
        self.later = {id: number(x) for id, x in self.after.items()} | {
            part("w", *place): number(self.new[weight], DIGITS)
            for place, weight in self.weights.items()
            if weight in self.new
        }
        self.diagram = Diagram(sample.names, sample, self.later)

    def steps(self) -> Iterator[Step]:
        units = self.diagram.units
        inputs = [part("unit", 0, j) for j in units[0]]
        words = "The inputs, the weights and the target are known. The forward pass finds the rest."
        yield Step("Start", [words], inputs if sum(map(len, units.values())) <= _FEW_UNITS else [])
        for c in list(units)[1:]:
            if c - 1 not in units:
                yield self._skip("Forward", c)
            yield from (self._forward(c, i) for i in units[c])
        exits = [part("exit", i) for i in units[self.last]]
        lines = self.work.loss(self.loss.data)
        yield self._kept(Step("Forward: the loss E", lines, ["loss"], forward=exits, reveal=["E"]))
        for c in reversed(list(units)[1:]):
            for i in units[c]:
                yield self._error(c, i)
                if self.diagram.is_numbered:
                    yield self._gradients(c, i)
            if not self.diagram.is_numbered:
                yield self._layer_gradients(c)
            if c - 1 not in units:
                yield self._skip("Backward", c)
        if self.lr:
            yield from self._updates(self.lr)

    def _kept(self, step: Step) -> Step:
        ids, cells = self.diagram.canvas.ids, self.diagram.canvas.cells
        reveal = [id for id in step.reveal if id in ids]
        return replace(
            step,
            active=[id for id in step.active if id in ids],
            near=[id for id in step.near if id in ids],
            forward=[id for id in step.forward if id in ids],
            backward={id: x for id, x in step.backward.items() if id in ids},
            texts={id: cells[id].text for id in reveal} | dict(step.texts),  # which makes them bold
            reveal=reveal,
        )

    def _into(self, c: int, i: int) -> list[Place]:
        return [(c, i, j) for j in range(self.diagram.sizes[c - 1] + 1)]

    def _skip(self, direction: str, c: int) -> Step:
        layers = counted(self.last + 1 - len(self.diagram.units), "layer")
        words = f"The same is done in the {layers} that the picture leaves out."
        return Step(f"{direction}: through {layers}", [words], ["skipped"])

    def _forward(self, c: int, i: int) -> Step:
        places = self._into(c, i)
        step = Step(
            f"Forward: {self.names.unit(c, i)}",
            self.work.forward(c, i),
            active=[part("unit", c, i), *_parts("weight", places)],
            near=[] if self.diagram.is_numbered else [part("unit", c - 1, j) for *_, j in places],
            forward=_parts("line", places),
            reveal=[part("in", c, i), part("out", c, i)],
        )
        return self._kept(step)

    def _error(self, c: int, i: int) -> Step:
        sample = self.sample
        if c == self.last:
            near, flows = ["loss"], {part("exit", i): sample.grad(sample.outs[c][i])}
        else:
            near, flows = [], {}
            for k, neuron in enumerate(sample.layers[c]):
                near.append(part("weight", c + 1, k, i))
                carried = sample.grad(sample.sums[c + 1][k]) * neuron.w[i].data
                flows[part("line", c + 1, k, i)] = carried
                flows[part("stub", c + 1, k, i)] = sample.grad(sample.sums[c + 1][k])
        title, lines = f"Backward: the error at {self.names.unit(c, i)}", self.work.error(c, i)
        reveal = [part("dout", c, i), part("din", c, i)]
        return self._kept(Step(title, lines, [part("unit", c, i)], near, (), flows, reveal=reveal))

    def _gradients(self, c: int, i: int) -> Step:
        places, error = self._into(c, i), self.sample.grad(self.sample.sums[c][i])
        step = Step(
            f"Backward: the weights into {self.names.unit(c, i)}",
            [self.work.gradient(*place) for place in places],
            active=_parts("weight", places),
            near=[part("unit", c, i)],
            backward=dict.fromkeys(_parts("stub", places), error),
            reveal=_parts("dw", places),
        )
        return self._kept(step)

    def _steepest(self, places: Sequence[Place]) -> Place:
        return max(places, key=lambda place: abs(self.sample.grad(self.weights[place])))

    def _layer_gradients(self, c: int) -> Step:
        places = [place for place in self.weights if place[0] == c]
        lines = [
            "Each weight's gradient is its neuron's ∂E/∂in times its input. The largest is",
            self.work.gradient(*self._steepest(places)),
        ]
        title = f"Backward: {counted(len(places), 'weight')}"
        return Step(title, lines, [part("unit", c, i) for i in self.diagram.units[c]])

    def _update(self, place: Place, lr: float) -> str:
        name, weight = self.names.weight(*place), self.weights[place]
        if weight not in self.new:
            return f"{name} is computed from other values, so it is not updated"
        old, gradient = number(weight.data, DIGITS), factor(self.sample.grad(weight), DIGITS)
        new = number(self.new[weight], DIGITS)
        return f"{name} ← {name} − α · ∂E/∂{name} = {old} − {lr:g} × {gradient} = {new}"

    def _updates(self, lr: float) -> Iterator[Step]:
        for c, layer in enumerate(self.sample.layers if self.diagram.is_numbered else [], 1):
            for i in range(len(layer)):
                places = self._into(c, i)
                moved = {id: self.later[id] for id in _parts("w", places) if id in self.later}
                title = f"Update: the weights into {self.names.unit(c, i)}"
                lines = [self._update(place, lr) for place in places]
                yield Step(
                    title, lines, _parts("weight", places), [part("unit", c, i)], texts=moved
                )
        before, after = self.loss.data, self.after["E"]
        verb = "falls" if after < before else "rises" if after > before else "goes"
        lines = [
            f"With the new weights, E on this sample {verb} from {number(before, DIGITS)} to "
            f"{number(after, DIGITS)}.",
            f"The gradients are those that made the update, with learning rate α = {lr:g}.",
        ]
        if not self.diagram.is_numbered:
            lines.append("The largest step: " + self._update(self._steepest([*self.weights]), lr))
        texts = {id: self.later[id] for id in self.after if id in self.diagram.canvas.ids}
        outputs = [part("unit", self.last, i) for i in self.diagram.units[self.last]]
        yield Step("Update: the forward pass again", lines, ["loss"], outputs, texts=texts)

    def _after_update(self) -> dict[str, float]:
        """The forward pass with the new weights, by the ids of its cells."""
        with trying(list(self.new), list(self.new.values())):
            sums, outs, loss = self.sample.again()
        return {"E": loss.data} | {
            part(kind, c, i): node.data
            for kind, columns in (("in", sums), ("out", outs))
            for c, nodes in enumerate(columns[1:], 1)
            for i, node in enumerate(nodes)
        }


def _parts(kind: str, places: Sequence[Place]) -> list[str]:
    return [part(kind, *place) for place in places]


def _stills(diagram: Diagram, steps: Sequence[Step]) -> Iterator[Picture]:
    texts = {id: "" for step in steps for id in step.reveal}
    for step in steps:
        texts |= step.texts
        yield diagram.canvas.picture(texts, lit=step.active)


@in_mode(False)
def stepper(
    model: Module, x: Any, target: Any, loss: Loss = mse, lr: float | None = None
) -> Player:
    """Make a web page that plays backpropagation on a network, one neuron at a time.

    It plays the forward pass and the loss. Then, from the last layer back, it works out each
    neuron's error and the gradients of its weights. No weight or `grad` changes.

    Args:
        model: A `Neuron`, `Layer` or `MLP`. If your model has a `forward` of its own, use
            `autograd_core.stepper` on its loss instead.
        x: One sample's inputs.
        target: That sample's target, like one row of the `y` for `fit`.
        loss: A function `(predicted, target)`.
        lr: A learning rate. If you give one, the page goes on to update the weights and to run the
            forward pass again.

    Returns:
        A page that displays in Jupyter. Its `save(path)` writes one HTML file, or PDF slides. Its
            `frames` has a picture of each step, with a `caption` and a `save(path)` of its own.

    >>> import nn
    >>> line = nn.Neuron(1, "identity")
    >>> line.w = [1.0]
    >>> print(nn.stepper(line, [2.0], 3.0).frames[-1].caption)
    Backward: the weights into ŷ
    ∂E/∂w₁ = ∂E/∂ŷ.in · x₁ = (-2) × 2 = -4
    ∂E/∂b = ∂E/∂ŷ.in · 1 = (-2) × 1 = -2
    """
    sample = Sample(model, x, target, loss, "nn.stepper")
    if sample.loss is None:
        raise ValueError("nn.stepper needs a target. For the forward pass, use nn.draw(model, x).")
    script = _Script(sample, sample.loss, model, None if lr is None else learning_rate(lr))
    steps, diagram = list(script.steps()), script.diagram
    return Player("Backpropagation", diagram.canvas.picture().svg, steps, _stills(diagram, steps))
