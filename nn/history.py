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
    """`loss[e]` is epoch `e`'s mean loss for a sample, each taken before its own update.

    `val_loss[e]` and `metrics[name][e]` are taken after the epoch. With `record="updates"`,
    `update_loss[u]` is update `u`'s mean loss and `weights[u]` holds the parameters after it.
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
        if len(self._stacked) != len(self._weight_rows):
            self._stacked = np.array(self._weight_rows)
            self._weight_rows = list(self._stacked)
        return self._stacked

    def plot(self, ax: Axes | None = None, label: str = "training", updates: bool = False) -> Axes:
        """The loss curves, by epoch or by update."""
        return plot_histories({label: self}, ax, updates)

    def __repr__(self) -> str:
        parts = [f"epochs={len(self.loss)}"]
        parts += [f"loss={loss:.6g}" for loss in self.loss[-1:]]
        parts += [f"val_loss={loss:.6g}" for loss in self.val_loss[-1:]]
        return f"History({', '.join(parts)})"


@stored
class DivergenceError(ArithmeticError):
    """A loss or weight stopped being finite. `history` holds the epochs before that."""

    def __init__(self, message: str, history: History) -> None:
        super().__init__(message)
        self.history = history

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.history)
