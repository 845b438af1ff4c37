"""`nn.draw`: a network as neurons and lines, with one sample's numbers on it."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise
from typing import Any, NamedTuple

from autograd_core import Value
from autograd_core.show.graph import Graph
from autograd_core.show.pictures.drawing import parts_named
from autograd_core.show.pictures.givens import TOO_LARGE, formula_of
from autograd_core.show.pictures.picture import (
    FAINT,
    INK,
    NEGATIVE,
    POSITIVE,
    Picture,
    colour_of,
    strength,
    tint,
)
from autograd_core.show.text import counted, in_one_line_of_dot, number
from autograd_core.support.modes import in_mode

from ..layers import activation_name
from ..losses import Loss, mse
from ..module import Module
from .cards import GREY, ROW, Canvas, Card, Cell, Point, Stack
from .names import Names, layers_of
from .sample import Sample

_MOST_UNITS, _MOST_LAYERS = 10, 4  # beyond these, the middle ones are left out
_MOST_TALL_UNITS = 5  # in a column; more get one line each
_MOST_TALL_WEIGHTS, _MOST_WEIGHTS, _MOST_NUMBERED_LAYERS = 6, 25, 3  # into a column, with biases
_GAP, _WIDE_GAP, _STUB = 70.0, 140.0, 26.0  # lengths of lines
_DEFINITIONS = {"sigmoid": "sigmoid(t) = 1 / (1 + exp(−t))", "relu": "relu(t) = max(t, 0)"}
_ROOM_TO_WRITE = "-0.0000"
_NEURON_FILL = "#E9ECF0"
_LOSS_NAMES = dict.fromkeys(
    ["binary_cross_entropy", "binary_cross_entropy_with_logits"], "cross entropy"
)


def part(kind: str, *indices: int) -> str:
    """The id of a card, a number or a line in the SVG."""
    return "-".join([kind, *map(str, indices)])


def _ends(count: int, most: int) -> list[int]:
    return (
        [*range(count)] if count <= most else [*range(most // 2), *range(count - most // 2, count)]
    )


def _legend(has_gradients: bool) -> str:
    words = (
        "Lines are weights: thicker is larger." + " Coloured numbers are gradients." * has_gradients
    )
    parts = {POSITIVE: "■ positive", NEGATIVE: "■ negative", GREY: words}
    return "   ".join(f'<FONT COLOR="{colour}">{text}</FONT>' for colour, text in parts.items())


def _formulas(sample: Sample) -> str:
    """In place of the legend, on a worksheet: how each number is made."""
    lines = [
        "Fill in the empty boxes. In a neuron, in = Σ (w · the x or out that it comes from) + b."
    ]
    for column in range(1, len(sample.outs)):
        units: dict[str, list[str]] = {}
        for i, (total, out) in enumerate(
            zip(sample.sums[column], sample.outs[column], strict=True)
        ):
            units.setdefault(_written(out, {total: "in"}), []).append(sample.names.unit(column, i))
        lines += [f"{', '.join(names)}: out = {formula}" for formula, names in units.items()]
    lines += [text for name, text in _DEFINITIONS.items() if f"= {name}(" in "".join(lines)]
    lines[1:] = ["      ".join(lines[1:])]
    if sample.loss is not None:
        outs = {x: sample.names.unit(column, i) + ".out" for i, x in enumerate(sample.outs[-1])}
        lines.append(f"E = {_written(sample.loss, outs)}")
    return "<BR/>".join(map(in_one_line_of_dot, lines))


def _written(node: Value, names: dict[Value, str]) -> str:
    graph = Graph(node, "nn.draw")
    return formula_of(graph.output, {graph.find(x): name for x, name in names.items()})


class _CardColumn(NamedTuple):
    cards: list[Card]
    stack: Stack
    rows: int  # with one for "n more"
    pitch: float  # the height that a row needs
    weights: Sequence[list[Card]] = ()  # for each neuron
    fan: Stack | None = None  # of the weights


class Diagram:
    """Chooses what there is room for, and lays it out from left to right.

    `units` has the indices that are shown in each column that is shown.
    """

    def __init__(
        self,
        names: Names,
        sample: Sample | None,
        later: Mapping[str, str],
        blank: Collection[str] = (),
    ) -> None:
        """`later` has texts that some cells must have room for, by their ids."""
        self._blank = blank
        self.names, self.sample, self.layers = names, sample, names.layers
        self.has_loss = sample is not None and sample.loss is not None
        self.sizes = [len(self.layers[0][0].w), *map(len, self.layers)]
        columns = [0, *[c + 1 for c in _ends(len(self.layers), _MOST_LAYERS)]]
        self.units = {column: self._shown(column) for column in columns}
        most_weights = max((a + 1) * b for a, b in pairwise(self.sizes))
        self.is_numbered = (
            most_weights <= _MOST_WEIGHTS
            and len(self.layers) <= _MOST_NUMBERED_LAYERS
            and max(self.sizes) <= _MOST_UNITS
        )
        self._has_flat_weights = most_weights > _MOST_TALL_WEIGHTS or not self.has_loss
        self._has_flat_units = not self.is_numbered and max(self.sizes[1:]) > _MOST_TALL_UNITS
        weights = [w.data for layer in self.layers for neuron in layer for w in neuron.w]
        self._largest = max(map(abs, filter(math.isfinite, weights)), default=0.0)
        if blank and not self.is_numbered:
            raise ValueError(TOO_LARGE)
        legend = _formulas(sample) if sample and blank else _legend(self.has_loss)
        self._later, self.canvas = later, Canvas(legend)
        self._lay_out()

    def _shown(self, column: int) -> list[int]:
        shown = _ends(self.sizes[column], _MOST_UNITS)
        if self.sample and self.has_loss and column == len(self.layers):
            errors = [abs(self.sample.grad(out)) for out in self.sample.outs[column]]
            if (worst := errors.index(max(errors))) not in shown:
                shown[_MOST_UNITS // 2 - 1] = worst
        return shown

    def _cell(self, id: str, label: str, x: float, is_gradient: bool = False) -> Cell:
        colour = colour_of(x) if is_gradient else INK
        is_given = id.startswith(("w-", "target-", "out-0-"))
        is_blank = not is_given and ("grad" if is_gradient else "data") in self._blank
        room = self._later.get(id, "" if is_given else _ROOM_TO_WRITE)
        return Cell(id, label, number(x), colour, room, is_blank)

    def _unit_card(self, column: int, i: int) -> Card:
        cells, sample = [], self.sample
        if sample and not column:
            cells.append(self._cell(part("out", 0, i), "", sample.x[i]))
        elif sample:
            nodes = {"in": sample.sums[column][i], "out": sample.outs[column][i]}
            for key in ("out",) if self._has_flat_units and self.has_loss else nodes:
                cells.append(self._cell(part(key, column, i), key, nodes[key].data))
            for key in (("in",) if self._has_flat_units else ("out", "in")) * self.has_loss:
                error = sample.grad(nodes[key])
                cells.append(self._cell(part("d" + key, column, i), f"∂E/∂{key}", error, True))
        fill = _NEURON_FILL if column else "white"
        return Card(part("unit", column, i), self.names.unit(column, i), cells, fill)

    def _weight_card(self, column: int, i: int, j: int, weight: Value) -> Card:
        name, is_flat = self.names.weight(column, i, j), self._has_flat_weights
        label = "w" * self.has_loss if is_flat else name
        cells = [self._cell(part("w", column, i, j), label, weight.data)]
        if self.sample and self.has_loss:
            label = "∂E/∂b" if j == self.sizes[column - 1] and not is_flat else "∂E/∂w"
            cells.append(
                self._cell(part("dw", column, i, j), label, self.sample.grad(weight), True)
            )
        return Card(part("weight", column, i, j), name * is_flat, cells, border=tint(FAINT, 0.6))

    def _loss_card(self, sample: Sample, loss: Value) -> Card:
        last, target = len(self.layers), sample.target
        if len(target) == self.sizes[-1]:
            named = [(self.names.per_output("y", i), target[i]) for i in self.units[last]]
        else:
            label = "class" if self.names.has_logits else "y"
            named = [(label, y) for y in target[:_MOST_UNITS]]
        cells = [self._cell(part("target", k), *pair) for k, pair in enumerate(named)]
        return Card("loss", "", [self._cell("E", "E", loss.data), *cells])

    def _lay_out(self) -> None:
        columns = {c: self._column(c) for c in self.units}
        self._height = max(max(c.rows * c.pitch, min(300, 55 * c.rows)) for c in columns.values())
        x, exits = 0.0, dict[int, Point]()
        for c, column in columns.items():
            if c and c - 1 not in columns:
                skipped = counted(len(self.layers) - _MOST_LAYERS, "more layer")
                stack = Stack([card := Card("skipped", skipped, [], border=FAINT)], False)
                self.canvas.card(card, stack, x + _STUB, 0.0)
                x, exits = x + stack.width + 2 * _STUB - _WIDE_GAP, {}
            x += (_GAP if self.is_numbered else _WIDE_GAP) * bool(c)
            x, exits = self._place(c, column, x, exits)
        if self.sample and self.sample.loss is not None:
            self._loss(self._loss_card(self.sample, self.sample.loss), x + _GAP * 0.7, exits)

    def _column(self, c: int) -> _CardColumn:
        cards = [self._unit_card(c, i) for i in self.units[c]]
        stack = Stack(cards, self._has_flat_units or not c)
        rows = len(cards) + (len(cards) < self.sizes[c])
        if not (c and self.is_numbered):
            return _CardColumn(cards, stack, rows, stack.height * 1.1 + 6)
        weights = [
            [self._weight_card(c, i, j, w) for j, w in enumerate([*neuron.w, neuron.b])]
            for i, neuron in enumerate(self.layers[c - 1])
        ]
        fan = Stack([card for own in weights for card in own], self._has_flat_weights)
        pitch = max(stack.height, len(weights[0]) * (fan.height + 3)) + 14
        return _CardColumn(cards, stack, rows, pitch, weights, fan)

    def _place(
        self, c: int, column: _CardColumn, x: float, exits: dict[int, Point]
    ) -> tuple[float, dict[int, Point]]:
        """Draw a column from `x` on. Returns its right edge, and where lines leave its units."""
        shown, stack, top = self.units[c], column.stack, -self._height / 2
        heights = [top + (k + 0.5) * self._height / column.rows for k in range(column.rows)]
        if fan := column.fan:
            self.canvas.headings(fan, x, top - 4)
            for i, y in enumerate(heights):
                self._fan(c, i, column.weights[i], fan, (x, y), exits)
            x, exits = x + fan.width + _STUB, {}
        middle = x + stack.width / 2
        if left_out := self.sizes[c] - len(shown):
            self.canvas.text((middle, heights.pop(len(shown) // 2)), f"{left_out:,} more", GREY)
        for card, i, y in zip(column.cards, shown, heights, strict=True):
            self.canvas.card(card, stack, x, y)
            for j, start in exits.items():
                self._line(part("line", c, i, j), start, (x, y), c, i, j)
        self.canvas.headings(stack, x, heights[0] - stack.height / 2 - ROW * 0.6)
        self._title(middle, *self._column_title(c))
        x += stack.width
        return x, {i: (x, y) for i, y in zip(shown, heights, strict=True)}

    def _fan(
        self, column: int, i: int, cards: list[Card], fan: Stack, at: Point, exits: dict[int, Point]
    ) -> None:
        """A neuron's weights, each on its line. Lines cross only to the left of the numbers."""
        left, middle = at
        for j, card in enumerate(cards):
            y = middle + (j - (len(cards) - 1) / 2) * (fan.height + 3)
            self.canvas.card(card, fan, left, y)
            right = left + fan.width
            if j in exits:
                self._line(part("line", column, i, j), exits[j], (left, y), column, i, j)
            self._line(
                part("stub", column, i, j), (right, y), (right + _STUB, middle), column, i, j
            )

    def _line(self, id: str, start: Point, end: Point, column: int, i: int, j: int) -> None:
        neuron = self.layers[column - 1][i]
        weight = (neuron.w[j] if j < len(neuron.w) else neuron.b).data
        size = strength(weight, self._largest)
        colour = tint(colour_of(weight), 0.25 + 0.75 * size)
        width = 0.8 + 2.2 * size**2 if self.is_numbered else 0.3 + 1.8 * size**2
        self.canvas.line(id, start, end, color=colour, penwidth=f"{width:.2f}")

    def _loss(self, card: Card, x: float, exits: dict[int, Point]) -> None:
        stack = Stack([card], False)
        self.canvas.card(card, stack, x, 0.0)
        for i, start in exits.items():
            self.canvas.line(part("exit", i), start, (x, 0.0), color=FAINT)
        name = activation_name(self.sample and self.sample.loss_function)
        self._title(
            x + stack.width / 2,
            "loss",
            _LOSS_NAMES.get(name, name.replace("_", " ") * name.isidentifier()),
        )

    def _column_title(self, column: int) -> tuple[str, str]:
        if not column:
            return "inputs", f"{self.sizes[0]:,}"
        kinds = {activation_name(neuron.activation) for neuron in self.layers[column - 1]}
        kind = kinds.pop().replace("step_passing_gradient", "step") if len(kinds) == 1 else "mixed"
        hidden = "hidden layer" + f" {column}" * (len(self.layers) > 2)
        title = hidden if column < len(self.layers) else "output layer"
        return title, f"{self.sizes[column]:,} × {kind}"

    def _title(self, x: float, title: str, below: str) -> None:
        has_headings = self.sample and (self._has_flat_weights or self._has_flat_units)
        y = -self._height / 2 - ROW * (1.5 if has_headings else 0.8)
        self.canvas.text((x, y - ROW), title, fontsize="15")
        self.canvas.text((x, y), below, GREY)


@in_mode(False)
def draw(
    model: Module, x: Any = None, target: Any = None, loss: Loss = mse, blank: Collection[str] = ()
) -> Picture:
    """Draw a network as neurons joined by lines, with one sample's numbers if you give one.

    Each line is a weight: blue if it is positive, orange if it is negative, and wider if it is
    larger. No weight or `grad` changes. A larger network shows less:

    - Beyond 3 layers, 10 units in a column, or 25 weights and biases in a layer, the weights are
      drawn as lines only. If a layer then has over 5 neurons, each shows just `out` and `∂E/∂in`.
    - Beyond 10 units in a column, it keeps the two ends of the column, and the output with the
      largest error.
    - Beyond 4 layers, it keeps the first two and the last two.

    Args:
        model: A `Neuron`, `Layer` or `MLP`. If your model has a `forward` of its own, use
            `autograd_core.draw` on its loss instead.
        x: One sample's inputs. Each neuron then shows its sum, `in`, and its activation, `out`.
        target: That sample's target, like one row of the `y` for `fit`. The picture then also shows
            the loss `E`, each neuron's error and each weight's gradient.
        loss: The function `(predicted, target)` that gives `E`.
        blank: "data", "grad" or both: the numbers to leave as empty boxes, for a worksheet.

    Returns:
        A picture that displays in Jupyter. Its `save(path)` writes SVG, PNG or PDF, and its `svg`
            is the picture as text.

    >>> import nn
    >>> nn.draw(nn.MLP(2, [2, 1], seed=0), x=[1.0, 0.5], target=1.0)
    <Picture: display it in Jupyter, or call .save('graph.svg')>
    """
    if "grad" in (blank := parts_named("blank", blank)) and target is None:
        raise ValueError('blank="grad" needs a loss to take gradients of: pass x and a target')
    if x is None:
        if target is not None or blank:
            raise ValueError("a target or a blank needs the sample that it belongs to: pass x too")
        return Diagram(Names(layers_of(model, "nn.draw")), None, {}).canvas.picture()
    sample = Sample(model, x, target, loss, "nn.draw")
    return Diagram(sample.names, sample, {}, blank).canvas.picture()
