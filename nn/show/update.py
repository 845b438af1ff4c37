"""`explain_step`: one update of gradient descent, weight by weight."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from autograd_core import Value
from autograd_core.backward import adjoints, topological_order
from autograd_core.show.latex import in_latex, number_in_latex
from autograd_core.show.solutions import documents
from autograd_core.show.text import counted, in_html, number, printable
from autograd_core.support.modes import in_mode
from autograd_core.support.observer import report_escape

from ..data.checks import number_from_zero
from ..data.frames import refuse_reordered
from ..data.samples import Samples
from ..layers import MLP, Layer, Neuron
from ..losses import Loss, mse
from ..missed import WeightWatch
from ..module import Module
from ..training.objective import Objective
from .names import Names, layers_of

_MOST_ROWS, _ROWS_OF_MANY = 50, 20
_ROWS_ON_A_PAGE = 30  # LaTeX cannot break an array
DIGITS = 6  # an update often moves only the fourth decimal place


class WeightStep(NamedTuple):
    name: str
    old: float
    gradient: float
    step: float
    new: float


@dataclass(frozen=True, repr=False)
class Update:
    """`rows` has every weight. `before` and `after` are the mean losses over the samples."""

    rows: list[WeightStep]
    before: float
    after: float
    lr: float
    samples: int

    def _table(self) -> list[list[str]]:
        rows = self.rows
        if len(rows) > _MOST_ROWS:
            sizes = np.nan_to_num([abs(row.step) for row in rows], nan=np.inf)
            rows = [rows[i] for i in sorted(np.argsort(-sizes, kind="stable")[:_ROWS_OF_MANY])]
        body = [[row.name, *[number(x, DIGITS) for x in row[1:]]] for row in rows]
        return [["weight", "old", "gradient", "step", "new"], *body]

    def _heading(self) -> str:
        gradient = "∂E/∂w" + f", averaged over {self.samples:,} samples" * (self.samples > 1)
        return f"gradient = {gradient};  step = −{self.lr:g} × gradient;  new = old + step"

    def _footing(self) -> list[str]:
        before, after = number(self.before, DIGITS), number(self.after, DIGITS)
        lines = [f"loss: {before} before, {after} after"]
        if self.after > self.before:
            lines[0] += ". It rose: the step overshot, so try a smaller lr."
        if len(self.rows) > _MOST_ROWS:
            weights = counted(len(self.rows), "weight")
            lines.insert(
                0, f"These are the {_ROWS_OF_MANY} largest steps. .rows has all {weights}."
            )
        return lines

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table to `path`: as .txt, as .html, or as a whole LaTeX document, .tex."""
        head, *body = self._table()
        heading = r"\begin{array}{lrrrr}" + " & ".join(map(in_latex, head)) + "\\\\ \\hline\n"
        rows = [" & ".join([in_latex(name), *map(number_in_latex, row)]) for name, *row in body]
        tables = [
            heading + " \\\\\n".join(rows[i : i + _ROWS_ON_A_PAGE]) + "\n\\end{array}"
            for i in range(0, len(rows), _ROWS_ON_A_PAGE)
        ]
        parts = [in_latex(self._heading()), *tables, *map(in_latex, self._footing())]
        latex = " \\\\[1.5ex]\n".join(f"&{part}" for part in parts)
        documents.save(path, "One step of descent", repr(self), self._repr_html_(), latex)

    def __repr__(self) -> str:
        table = [[printable(cell).replace("\n", " ") for cell in row] for row in self._table()]
        first, *widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        lines = [
            "  ".join([name.ljust(first), *map(str.rjust, row, widths)]) for name, *row in table
        ]
        return "\n".join([self._heading(), *lines, *self._footing()])

    def _repr_html_(self) -> str:
        def line(tag: str, cells: list[str]) -> str:
            sides = ["left", *["right"] * 4]
            return "".join(
                f'<{tag} style="padding:2px 12px;text-align:{side}">{in_html(cell)}</{tag}>'
                for side, cell in zip(sides, cells, strict=True)
            )

        head, *body = self._table()
        return (
            '<div style="margin:8px 0;font-size:14px;font-variant-numeric:tabular-nums">'
            f'<div>{in_html(self._heading())}</div><table style="margin:6px 0;font-size:14px">'
            f"<thead><tr>{line('th', head)}</tr></thead><tbody>"
            + "".join(f"<tr>{line('td', row)}</tr>" for row in body)
            + "</tbody></table>"
            + "".join(f"<div>{in_html(text)}</div>" for text in self._footing())
            + "</div>"
        )


def objective_of(model: Module, loss: Loss, y_is_flat: bool) -> Objective:
    """A sample's loss as `fit` computes it."""
    if not callable(loss):
        raise TypeError(f"loss must be a function such as nn.mse, got {loss!r}")
    # A watch on the model itself would clear what its last fit noted.
    return Objective(model, loss, y_is_flat, WeightWatch(Module(), [], []))


def learning_rate(lr: float) -> float:
    if not (rate := number_from_zero("lr", lr)):
        raise ValueError("lr must be above 0, got 0")
    return rate


@contextmanager
def trying(weights: Sequence[Value], numbers: Sequence[float]) -> Iterator[None]:
    """Give the weights other numbers for a while. A copy of the model would miss closures."""
    old = [weight._number for weight in weights]
    try:
        for weight, new in zip(weights, numbers, strict=True):
            weight._number = new
        yield
    finally:
        for weight, number_before in zip(weights, old, strict=True):
            weight._number = number_before


def weight_names(model: Module) -> dict[Value, str]:
    """The diagram's names where there is a diagram, and otherwise labels or paths."""
    paths = model.named_parameters()
    uses = Counter(str(w.label) for _, w in paths)
    names = {w: str(w.label) if w.label and uses[str(w.label)] == 1 else path for path, w in paths}
    if isinstance(model, Neuron | Layer | MLP):
        short = Names(layers_of(model, "explain_step"))
        for column, layer in enumerate(short.layers, 1):
            for i, neuron in enumerate(layer):
                for j, weight in enumerate([*neuron.w, neuron.b]):
                    names[weight] = short.weight(column, i, j)
    return names


@in_mode(False)
def explain_step(
    model: Module, X: ArrayLike, y: ArrayLike, loss: Loss = mse, lr: float = 0.01
) -> Update:
    """Show, as a table, what one step of gradient descent would do to each weight.

    The step is that of `fit(model, X, y, loss=loss, method="batch", lr=lr, epochs=1)`, but the
    model does not change. It runs node by node, twice over the samples, so it suits one batch and
    not a large data set. Beyond 50 weights, the table shows only the 20 largest steps.

    Args:
        model: Any `Module`.
        X: The inputs, with a row for each sample.
        y: The targets, with a row for each sample.
        loss: A function `(predicted, target)` of one sample.
        lr: The learning rate.

    Returns:
        A table that prints as text and displays in Jupyter. Its `before` and `after` are the mean
            losses. Its `rows` has every weight's `name`, `old`, `gradient`, `step` and `new`, in
            the order of `parameters()`. Its `save(path)` writes a .txt, .html or .tex file.

    >>> import nn
    >>> line = nn.Neuron(1, "identity")
    >>> line.w = [1.0]
    >>> nn.explain_step(line, [[2.0]], [3.0], lr=0.05)
    gradient = ∂E/∂w;  step = −0.05 × gradient;  new = old + step
    weight  old  gradient  step  new
    w₁        1        -4   0.2  1.2
    b         0        -2   0.1  0.1
    loss: 1 before, 0.25 after
    """
    report_escape("calls explain_step")
    if not isinstance(model, Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}")
    lr, samples = learning_rate(lr), Samples.read(X, y)
    refuse_reordered(samples.columns, model._fitted_columns, whose="an earlier fit's")
    objective, count = objective_of(model, loss, samples.y_is_flat), len(samples.X)
    if not (weights := model.parameters()):
        raise ValueError(f"{type(model).__name__} has no parameters to update")

    before, sums = 0.0, [0.0] * len(weights)
    for row in range(count):
        result = objective.at(samples, row)
        grads = adjoints(topological_order([result]))
        before += result.data
        sums = [so_far + grads.get(w, 0.0) for so_far, w in zip(sums, weights, strict=True)]

    names, rows = weight_names(model), []
    for weight, total in zip(weights, sums, strict=True):
        step = -lr * (gradient := total / count)
        rows.append(WeightStep(names[weight], weight.data, gradient, step, weight.data + step))
    with trying(weights, [row.new for row in rows]):
        after = sum(objective.at(samples, row).data for row in range(count))
    return Update(rows, before / count, after / count, lr, count)
