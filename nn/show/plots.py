"""Plots of training. Each takes Matplotlib axes, or makes some, and returns them."""

from __future__ import annotations

import reprlib
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from autograd_core import jit
from autograd_core.show.pictures.picture import INK, tint
from autograd_core.support.nonfinite import one_warning

from ..curves import axes_or_new, nth_colour, plain_text
from ..data.frames import column_names, refuse_reordered
from ..data.samples import Floats, as_rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..history import History
    from ..module import Module

_MARKERS = "o^sDvP*Xph"
_SHADES = 8
_FIRST_STEPS = 4  # of a path that diverges, which are enough to show how it begins


def _grid(points: Floats, size: int) -> tuple[Floats, Floats, Floats]:
    low, high = points.min(axis=0), points.max(axis=0)
    margin = np.where(high > low, 0.15 * (high - low), 1.0)
    xs, ys = np.meshgrid(*np.linspace(low - margin, high + margin, size).T)
    return xs, ys, np.column_stack([xs.ravel(), ys.ravel()])


def plot_decision_boundary(
    model: Module,
    X: ArrayLike,
    y: ArrayLike,
    ax: Axes | None = None,
    threshold: float | None = None,
) -> Axes:
    """Colour the plane by the class that a model predicts, under the data, and return the axes.

    If the model has several outputs, the largest names the class. A single output is compared with
    `threshold`. The colour is paler where the model is less sure, which is measured like this:

    - For several outputs, by how far the winner's probability leads. A softmax is applied first,
      unless all the outputs lie between 0 and 1.
    - For one output with a threshold between the labels, by how far the output has gone from the
      threshold towards a label.
    - For one output with any other threshold, by the lead in probability, with the output read as a
      logit.

    Args:
        model: A `Module` with two inputs.
        X: The points to plot, in two columns.
        y: Each point's label, or its one-hot row.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.
        threshold: The output at which the class changes. By default it is half way between the two
            labels, so give 0 for a model that returns one logit.

    >>> import nn
    >>> from matplotlib.figure import Figure
    >>> model, X, y = nn.Neuron(2, "sigmoid", seed=0), [[-1, 1], [1, -1]], [0, 1]
    >>> nn.plot_decision_boundary(model, X, y, Figure().subplots()).get_xlabel()
    'x[0]'
    """
    refuse_reordered(column_names(X), getattr(model, "_fitted_columns", ()))
    points, targets = as_rows(X, "X"), as_rows(y, "y")
    if points.shape[1] != 2 or len(points) != len(targets):
        raise ValueError(
            f"a decision boundary needs X with 2 columns and a label for each row, got shapes "
            f"{points.shape} and {targets.shape}"
        )
    labels = targets[:, 0] if targets.shape[1] == 1 else targets.argmax(axis=1)
    classes = np.unique(labels)
    xs, ys, grid = _grid(points, 300)
    scores = model.predict(grid).reshape(len(grid), -1)
    if scores.shape[1] > 1:
        leads, classes = _leads_of_several(scores), np.arange(scores.shape[1])
    else:
        leads = _leads_of_one(scores[:, 0], classes[0], classes[-1], threshold)
    ax = axes_or_new(ax)
    for i, lead in enumerate(leads.T):
        if (lead > 0).any():
            shades = [tint(nth_colour(i), amount) for amount in np.linspace(0.04, 0.42, _SHADES)]
            levels = np.linspace(0, 1 + 1e-9, _SHADES + 1)
            ax.contourf(xs, ys, lead.reshape(xs.shape), levels, colors=shades)
    for lead in leads.T:
        if (lead > 0).any() and (lead < 0).any():
            ax.contour(xs, ys, lead.reshape(xs.shape), [0], colors=INK, linewidths=0.9)
    for i, label in enumerate(classes):
        ax.scatter(
            points[labels == label, 0],
            points[labels == label, 1],
            color=nth_colour(i),
            marker=_MARKERS[i % len(_MARKERS)],
            edgecolors="white",
            linewidths=0.6,
            s=80 if len(points) < 20 else 30,
            label=f"{label:g}",
            zorder=3,
        )
    across, up = map(plain_text, column_names(X) or ("x[0]", "x[1]"))
    ax.set(xlabel=across, ylabel=up)
    ax.legend(title="class")
    return ax


def _leads_of_several(scores: Floats) -> Floats:
    """How far each class's probability is ahead of its best rival's, from -1 to 1."""
    if ((scores < 0) | (scores > 1)).any():  # logits
        scores = np.exp(scores - scores.max(axis=1, keepdims=True))
        scores /= scores.sum(axis=1, keepdims=True)
    second, best = np.sort(scores, axis=1)[:, -2:].T[:, :, None]
    return np.asarray(scores - np.where(scores == best, second, best))


def _leads_of_one(scores: Floats, low: float, high: float, threshold: float | None) -> Floats:
    """The same for one output, which is sure once it reaches a label, unless it is a logit."""
    cut = (low + high) / 2 if threshold is None else threshold
    if low < cut < high:
        lead = np.clip((scores - cut) / np.where(scores > cut, high - cut, cut - low), -1, 1)
    else:
        lead = np.tanh((scores - cut) / 2)  # σ(u) − σ(−u)
    lead = np.where(lead == 0, -1e-9, lead)  # a tie goes to the lower label
    return np.column_stack([-lead, lead])


def _track(path: Any) -> Floats:
    if (first := getattr(path, "_first_weights", None)) is not None:
        return np.array([first, *path.weights])
    return np.asarray(getattr(path, "weights", path), float)


def plot_descent(
    loss: Callable[[Any], Any], paths: Mapping[str, History | ArrayLike], ax: Axes | None = None
) -> Axes:
    """Plot paths of gradient descent over the contours of a loss, and return the axes.

    Each path starts at a ring and ends at a star, unless it diverges. It is said to diverge if it
    stops being finite, ends uphill after steps that grow or are huge, or runs away altogether. The
    legend then says so, and the view is fitted to the other paths and to its first few steps. It
    ends in an arrow where it leaves the view, or in a cross at its last finite point.

    Args:
        loss: A function `loss(w)` of two weights, `w[0]` and `w[1]`.
        paths: A dict from each path's name to an array with a row for each step, or to a `History`
            from `fit(..., record="updates")`. If `fit` raised a `DivergenceError`, pass the error's
            `history`.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.

    >>> import nn
    >>> from matplotlib.figure import Figure
    >>> paths = {"lr = 0.25": [[2, 2], [1, 1], [0.5, 0.5]]}
    >>> nn.plot_descent(lambda w: w[0] ** 2 + w[1] ** 2, paths, Figure().subplots()).get_xlabel()
    'w[0]'
    """
    if not isinstance(paths, Mapping) or not paths:
        raise TypeError(f"paths must be a dict of name: path, got {reprlib.repr(paths)}")
    tracks = {name: _track(path) for name, path in paths.items()}
    for name, track in tracks.items():
        if track.ndim != 2 or track.shape[1] != 2 or not len(track):
            raise ValueError(
                f"path {name!r} must hold two weights for each step, got shape {track.shape}. "
                "A history needs fit(..., record='updates')."
            )
        if not np.isfinite(track[0]).all():
            raise ValueError(f"path {name!r} must start at finite weights, got {track[0]}")
    loss_at = jit(loss).map
    with np.errstate(all="ignore"), one_warning(silent=True):
        diverging = {name for name, track in tracks.items() if _diverges(track, loss_at)}
        xs, ys, grid = _grid(_in_view(tracks, diverging), 120)
        heights = loss_at(grid).reshape(xs.shape)
    # Levels by quantile, so that a steep wall does not flatten the valley.
    finite = heights[np.isfinite(heights)]
    levels = np.unique(np.quantile(finite, np.linspace(0, 1, 16) ** 2)) if finite.size else finite
    ax = axes_or_new(ax)
    if len(levels) > 1:
        shades = [str(shade) for shade in np.linspace(1.0, 0.72, len(levels) - 1)]
        ax.contourf(xs, ys, heights, levels, colors=shades)
        ax.contour(
            xs, ys, heights, levels, colors="0.55", linewidths=0.4, linestyles="solid", zorder=1
        )
    for i, (name, track) in enumerate(tracks.items()):
        colour, label = nth_colour(i), plain_text(name)
        shown, has_left = track, False
        if name in diverging:
            shown, has_left = _until_it_leaves(track, grid[0], grid[-1])
            label += " (diverges)"
        (line,) = ax.plot(*shown.T, ".-", color=colour, label=label, markersize=3, linewidth=1.1)
        if name in diverging:
            line.set_zorder(line.get_zorder() - 0.1)  # under the paths that settle
        ax.plot(*shown[0], "o", color=colour, markerfacecolor="white")
        if has_left:
            arrow = {"arrowstyle": "-|>", "color": colour, "shrinkA": 0, "shrinkB": 0, "lw": 0}
            ends = tuple(shown[-1]), tuple(shown[-2])
            ax.annotate("", *ends, arrowprops=arrow, fontsize=20, annotation_clip=False)
        else:
            end = "X" if name in diverging else "*"
            ax.plot(*shown[-1], end, color=colour, markersize=12, markeredgecolor="white")
    ax.set(xlabel="w[0]", ylabel="w[1]")
    ax.legend()
    return ax


def _diverges(track: Floats, loss_at: Callable[[Floats], Any]) -> bool:
    """Whether it stops being finite, or goes uphill in growing steps, or runs away altogether."""
    if not np.isfinite(track).all():
        return True
    steps = np.abs(np.diff(track, axis=0)).max(axis=1)
    if not steps.any():
        return False
    first, size = steps[steps > 0][0], 1 + np.abs(track[0]).max()
    start, end = loss_at(track[[0, -1]]).ravel()
    if end <= start:
        return bool(steps.max() > 1e9 * max(first, size))
    return bool(steps[-1] > 4 * first or steps.max() > 100 * size)


def _in_view(tracks: Mapping[str, Floats], diverging: set[str]) -> Floats:
    """The paths that settle, and those first steps of the others that stay near them."""
    settled = np.concatenate([t[:1] if name in diverging else t for name, t in tracks.items()])
    spread = np.ptp(settled, axis=0).max()
    if len(diverging) == len(tracks) or not spread:
        spread = 10 * (1 + np.abs(settled).max())
    early = np.concatenate([track[: _FIRST_STEPS + 1] for track in tracks.values()])
    near = (early >= settled.min(axis=0) - spread / 2) & (early <= settled.max(axis=0) + spread / 2)
    return np.concatenate([settled, early[near.all(axis=1)]])


def _until_it_leaves(track: Floats, low: Floats, high: Floats) -> tuple[Floats, bool]:
    """The path as far as the edge of the view or its last finite point, and whether the former."""
    inside = ((track >= low) & (track <= high)).all(axis=1)
    count = len(track) if inside.all() else int(inside.argmin())
    if count == len(track) or not np.isfinite(track[count]).all():
        return track[:count], False
    last, step = track[count - 1], track[count] - track[count - 1]
    moving = step != 0
    fraction = ((np.where(step > 0, high, low) - last)[moving] / step[moving]).min()
    return np.vstack([track[:count], last + fraction * step]), True
