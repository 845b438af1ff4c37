"""What a `fit` recorded."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_core.support.pickles import stored

from .curves import plot_histories
from .data.samples import Floats

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@stored
@dataclass(repr=False, eq=False)
class History:
    """The losses and metrics that `fit` recorded. `fit` returns one, so you need not build it.

    The fields `_weight_rows`, `_first_weights` and `_stacked` are private: read `weights` instead.

    Attributes:
        loss: For each epoch, the mean loss of a sample. Each sample's loss is taken before the
            update that it is part of.
        val_loss: The validation loss after each epoch, if `fit` was given `validation`.
        update_loss: With `record="updates"`, the mean loss of each update's batch.
        metrics: For each metric, under its function's name, a list of its value after each epoch.

    >>> import nn
    >>> history = nn.fit(nn.Neuron(1, "identity"), [[0]], [1], lr=0.25, epochs=3, engine="eager")
    >>> history.loss
    [1.0, 0.25, 0.0625]
    """

    loss: list[float] = field(default_factory=list)
    val_loss: list[float] = field(default_factory=list)
    update_loss: list[float] = field(default_factory=list)
    _weight_rows: list[Floats] = field(default_factory=list)
    _first_weights: Floats | None = None
    _stacked: Floats = field(default_factory=lambda: np.empty((0, 0)))
    metrics: dict[str, list[float]] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({"metrics": {}} | state)  # older pickles have none

    @property
    def weights(self) -> Floats:
        """With `record="updates"`, an array with a row of `parameters()` after each update.

        >>> import nn
        >>> model = nn.Neuron(1, "identity")
        >>> nn.fit(model, [[0]], [1], epochs=3, record="updates", engine="eager").weights.shape
        (3, 2)
        """
        if len(self._stacked) != len(self._weight_rows):
            self._stacked = np.array(self._weight_rows)
            self._weight_rows = list(self._stacked)
        return self._stacked

    def plot(self, ax: Axes | None = None, label: str = "training", updates: bool = False) -> Axes:
        """Plot the training loss, with any validation loss dashed, and return the axes.

        Args:
            ax: The Matplotlib axes to draw on. By default, those of a new figure.
            label: The name of the curve in the legend.
            updates: Plot the loss of each update instead of each epoch. This needs a history from
                `fit(..., record="updates")`.

        >>> import nn
        >>> from matplotlib.figure import Figure
        >>> nn.History(loss=[1.0, 0.5, 0.3]).plot(Figure().subplots()).get_xlabel()
        'epoch'
        """
        return plot_histories({label: self}, ax, updates)

    def __repr__(self) -> str:
        parts = [f"epochs={len(self.loss)}"]
        parts += [f"loss={loss:.6g}" for loss in self.loss[-1:]]
        parts += [f"val_loss={loss:.6g}" for loss in self.val_loss[-1:]]
        return f"History({', '.join(parts)})"


@stored
class DivergenceError(ArithmeticError):
    """Raised by `fit` when a loss, a gradient or a weight becomes infinite or nan.

    The usual cause is a learning rate that is too high. It is raised even for a gradient that the
    optimiser would have clipped. The model and the optimiser are left as they were at the end of
    the last finite epoch.

    Args:
        message: What stopped being finite, and why.
        history: The `History` of the epochs before that. It is kept as the attribute `history`.

    >>> import nn
    >>> try:
    ...     nn.fit(nn.Neuron(1, "identity"), [[0]], [1], lr=1e200, engine="eager")
    ... except nn.DivergenceError as error:
    ...     print(error.history.loss)
    [1.0]
    """

    def __init__(self, message: str, history: History) -> None:
        super().__init__(message)
        self.history = history

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.history)
