"""Loss curves, and the style that every plot shares.

They are below `show/` because a `History` plots itself.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from .history import History

# Okabe and Ito's colours, which colour-blind readers can tell apart.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#F0E442")


def axes_or_new(ax: Axes | None) -> Axes:
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(6, 3.8), layout="constrained")[1]


def nth_colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def plain_text(label: object) -> str:
    """Matplotlib reads `$` as mathematics, and hides a label that starts with `_`."""
    text = str(label).replace("$", r"\$")
    return f" {text}" if text.startswith("_") else text


def plot_histories(
    histories: Mapping[str, History], ax: Axes | None = None, updates: bool = False
) -> Axes:
    """Plot the loss curves of several training runs together, and return the axes.

    Validation losses are dashed. The scale is logarithmic if every loss is positive.

    Args:
        histories: A dict from each run's name to the `History` that `fit` returned.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.
        updates: Plot the loss of each update instead of each epoch. This needs histories from
            `fit(..., record="updates")`.

    >>> import nn
    >>> from matplotlib.figure import Figure
    >>> runs = {"slow": nn.History(loss=[1.0, 0.9]), "fast": nn.History(loss=[1.0, 0.2])}
    >>> len(nn.plot_histories(runs, Figure().subplots()).lines)
    2
    """
    if not isinstance(histories, Mapping):
        raise TypeError(
            f"histories must be a dict of name: History, got {type(histories).__name__}"
        )
    if updates and not all(history.update_loss for history in histories.values()):
        raise ValueError("plotting each update needs a history from fit(..., record='updates')")
    ax = axes_or_new(ax)
    for name, history in histories.items():
        colour = nth_colour(sum(line.get_linestyle() == "-" for line in ax.lines))
        losses = history.update_loss if updates else history.loss
        ax.plot(
            losses,
            color=colour,
            label=plain_text(name),
            linewidth=1.0 if updates else 1.8,
            marker="o" if len(losses) == 1 else "",
        )
        if history.val_loss and not updates:
            label = "validation" if name == "training" else plain_text(f"{name}, validation")
            ax.plot(history.val_loss, "--", color=colour, label=label)
    is_positive = all(np.all(np.asarray(line.get_ydata()) > 0) for line in ax.lines)
    ax.set(xlabel="update" if updates else "epoch", ylabel="loss")
    ax.set_yscale("log" if is_positive else "linear")
    if ax.get_xscale() == "linear":
        ax.locator_params(axis="x", integer=True)
    ax.grid(alpha=0.25)
    ax.legend(frameon=False)
    return ax
