"""`playground`: a page in which a model trains, with no Python behind it."""

from __future__ import annotations

import base64
import json
import math
from collections.abc import Mapping, Sequence
from typing import Any

from numpy.typing import ArrayLike

from autograd_core import Value
from autograd_core.show.pages.page import OPERATIONS, Page, asset
from autograd_core.show.text import printable
from autograd_core.support.modes import in_mode
from autograd_core.support.observer import report_escape
from autograd_core.tracing.recorder import Untraceable

from ..data.frames import refuse_reordered
from ..data.samples import Samples
from ..losses import Loss, mse
from ..module import Module
from ..storage import CUSTOM, architecture_of, file_content
from ..training.fitting import batch_size_for
from .panel import Panel
from .passes import write_passes
from .reading import reading_of
from .update import learning_rate, objective_of, weight_names

MAX_WEIGHTS, MAX_ROWS, MAX_CELLS = 2_000, 5_000, 200_000
_SCRIPTS = ("model.js", "descent.js", "fitted.js", "losses.js", "weights.js", "controls.js")


class TrainingPlayground(Page):
    """Displays in Jupyter, and has `.html` and `.save(path)`."""

    title = "Training playground"

    def __init__(self, data: dict[str, Any], passes: dict[str, str], panel: Panel | None) -> None:
        self._data, self._passes = data, passes
        styles = ["training.css", *(panel.styles if panel else ())]
        scripts = [*_SCRIPTS, *(panel.scripts if panel else ())]
        self.styles = [f"nn.show/{name}" for name in styles]
        self.scripts = ["numbers.js", "fields.js", "divergence.js", OPERATIONS, "chart.js"]
        self.scripts += [f"nn.show/{name}" for name in scripts]

    def body(self) -> str:
        return asset("nn.show/training.html")

    def data(self) -> object:
        return self._data

    def functions(self) -> Mapping[str, str]:
        return self._passes

    def __repr__(self) -> str:
        return "<training playground: show it in a notebook, or .save('playground.html')>"


@in_mode(False)
def playground(
    model: Module,
    X: ArrayLike,
    y: ArrayLike,
    loss: Loss = mse,
    method: str = "minibatch",
    batch_size: int | None = None,
    lr: float = 0.1,
) -> TrainingPlayground:
    """Make a web page in which a copy of the model trains while you watch.

    The page needs no Python, server or network, and the model itself does not change. It takes up
    to 2,000 weights, 5,000 rows and 200,000 numbers in `X` and `y`. The model and the loss must not
    branch on a number in Python, draw random numbers or keep state.

    Args:
        model: Any `Module`. For an `MLP`, `Layer` or `Neuron`, the page also draws the neurons.
        X: The inputs, with a row for each sample. With one or two columns, the data is plotted.
        y: The targets, with a row for each sample.
        loss: A function `(predicted, target)` of one sample.
        method: "minibatch", "batch" or "stochastic", as for `fit`. The page can change it.
        batch_size: The rows in a batch for "minibatch", 32 by default. The page can change it.
        lr: The learning rate. The page can change it.

    Returns:
        A page that displays in Jupyter. Its `save(path)` writes one HTML file, and its `html` is
            the text of that file.

    >>> import nn
    >>> model = nn.MLP(2, [4, 1], "tanh", seed=0)
    >>> nn.playground(model, [[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0])
    <training playground: show it in a notebook, or .save('playground.html')>
    """
    report_escape("calls playground")
    if not isinstance(model, Module):
        raise TypeError(f"model must be an nn.Module, got {type(model).__name__}")
    size, lr = batch_size_for(method, batch_size), learning_rate(lr)
    samples = Samples.read(X, y)
    refuse_reordered(samples.columns, model._fitted_columns, whose="an earlier fit's")
    objective = objective_of(model, loss, samples.y_is_flat)
    _refuse_past(MAX_ROWS, len(samples.X), "rows of data")
    _refuse_past(MAX_CELLS, samples.X.size + samples.y.size, "numbers in X and y")
    _refuse_past(MAX_WEIGHTS, len(model.parameters()), "weights")
    objective.at(samples, 0)  # so that a fault in the user's code raises as it would in `fit`
    n_outputs = len(objective.watch.outputs)
    weights, names = model.parameters(), weight_names(model)
    if not weights:
        raise ValueError(f"{type(model).__name__} has no parameters to train")
    for weight in weights:
        if not math.isfinite(weight.data):
            raise ValueError(f"weights must start finite, but {names[weight]} is {weight.data}")

    panel = Panel.of(model, loss, samples.columns)
    run = panel.forward if panel else lambda x: (model(x), [])
    try:
        passes = write_passes(objective, samples, weights, run)
    except Untraceable as reason:
        raise ValueError(
            f"this model and loss cannot train in a page, which has no Python: the code {reason}. "
            "nn.fit can train them."
        ) from None
    data = {
        "weights": [weight.data for weight in weights],
        "names": [printable(names[weight]) for weight in weights],
        "X": samples.X.tolist(),
        "y": samples.y.tolist(),
        "columns": list(map(printable, samples.columns)),
        "yColumns": list(map(printable, samples.y_columns)),
        "nOutputs": n_outputs,
        "nNodes": len(run(samples.X[0].tolist())[1]),
        "network": panel.data() if panel else None,
        "reading": reading_of(objective, samples),
        "file": _model_file(model, weights, samples.columns),
        "settings": {
            "method": method,
            "batchSize": min(size if method == "minibatch" else 32, len(samples.X)),
            "lr": lr,
        },
    }
    return TrainingPlayground(data, passes, panel)


def _refuse_past(limit: int, count: int, things: str) -> None:
    if count > limit:
        raise ValueError(
            f"a playground takes at most {limit:,} {things}, got {count:,}. Use fewer, or train "
            "with nn.fit."
        )


def _model_file(model: Module, weights: Sequence[Value], columns: Sequence[str]) -> dict[str, Any]:
    """The file that `save` writes, where each weight is in it, and how to load it."""
    content, numbers = (
        file_content(model, columns or model._fitted_columns),
        {x: i for i, x in enumerate(weights)},
    )
    end = 8 + int.from_bytes(content[:8], "little")
    header = json.loads(content[8:end])
    return {
        "content": base64.b64encode(content).decode(),
        "places": [
            (end + header[name]["data_offsets"][0] + 8 * i, numbers[weight])
            for name, tensor in model._named_tensors().items()
            for i, weight in enumerate(tensor.values)
        ],
        "needsModel": architecture_of(model) == CUSTOM,
    }
