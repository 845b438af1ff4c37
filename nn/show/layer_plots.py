"""Plots of what is inside a model: how large its gradients are, and what its weights look like."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from autograd_core import Value
from autograd_core.show.graph import Graph
from autograd_core.show.pictures.picture import NEGATIVE, POSITIVE, SPOILED
from autograd_core.support.modes import in_mode

from ..curves import axes_or_new, nth_colour, plain_text
from ..data.checks import whole_number
from ..layers import Layer, Neuron
from ..module import Module
from .matrices import layers_in

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_NAMED = 12  # layers along an axis
_MOST_NUMBERED = 64  # images


@in_mode(False)
def plot_gradients(
    y: Value, by: Module | Iterable[Any], ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Plot the size of the gradient at each layer or time step, and return the axes.

    Use it to see gradients vanish or explode. The size is the root mean square, so that layers of
    different widths can be compared. The scale is logarithmic. A gradient of exactly 0 is a
    triangle on the lower edge, and one that is not finite is a purple cross on the upper edge. No
    `grad` changes.

    Args:
        y: The `Value` to differentiate, such as a loss.
        by: A model, or a list with a `Value`, or a list of them, for each time step. In a model,
            each layer's weights and biases make one point, and other weights are grouped by the
            attribute that holds them.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.
        label: The name of the curve. To compare models, pass the same `ax` with another `label`.

    >>> import nn
    >>> from autograd_core import Value
    >>> from matplotlib.figure import Figure
    >>> model = nn.MLP(1, [2, 2, 1], "sigmoid", seed=0)
    >>> nn.plot_gradients(nn.mse(model([1.0]), 0.0), model, Figure().subplots()).get_xlabel()
    'layer'
    >>> states = [Value(1.0)]
    >>> for _ in range(5):
    ...     states.append((0.5 * states[-1]).tanh())
    >>> nn.plot_gradients(states[-1], states, Figure().subplots()).get_xlabel()
    'time step'
    """
    graph = Graph(y, "plot_gradients")
    groups = _weights_by_layer(by) if isinstance(by, Module) else _values_by_step(by)
    nodes = [list(map(graph.find, group)) for group in groups.values()]
    if not any(node in graph.grads for group in nodes for node in group):
        raise ValueError("y was not computed from any Value in `by`, so there is nothing to plot")
    sizes = np.array([_size([graph.grads.get(node, 0.0) for node in group]) for group in nodes])

    ax, places = axes_or_new(ax), np.arange(len(sizes))
    colour = nth_colour(sum(line.get_linestyle() == "-" for line in ax.lines))
    on_scale = np.where(np.isfinite(sizes) & (sizes > 0), sizes, np.nan)
    name = None if label is None else plain_text(label)
    ax.set_yscale("log")
    ax.plot(places, on_scale, "o-", color=colour, markersize=4, linewidth=1.8, label=name)
    # A log scale has no place for these, so they sit on its edges.
    for chosen, height, marker, shade, meaning in [
        (sizes == 0, 0, "v", colour, "exactly 0"),
        (~np.isfinite(sizes), 1, "X", SPOILED, "not finite"),
    ]:
        if chosen.any():
            edge: dict[str, Any] = {"transform": ax.get_xaxis_transform(), "clip_on": False}
            words = f"{name}: {meaning}" if name else meaning
            heights = np.full(chosen.sum(), height)
            ax.plot(places[chosen], heights, marker, color=shade, label=words, **edge)
    ax.update_datalim([(0, 1), (len(sizes) - 1, 1)], updatey=False)
    ax.autoscale_view()
    ax.set(xlabel="layer" if isinstance(by, Module) else "time step", ylabel="gradient size (RMS)")
    is_numbered = all(key.lstrip("layers.").isdigit() for key in groups)
    if not is_numbered and len(groups) <= _MOST_NAMED:
        ax.set_xticks(places, map(plain_text, groups))
    elif ax.get_xscale() == "linear":
        ax.xaxis.get_major_locator().set_params(integer=True)  # type: ignore[call-arg]
    ax.grid(alpha=0.25)
    if ax.get_legend_handles_labels()[0]:
        ax.legend(frameon=False)
    return ax


def _size(slopes: list[float]) -> float:
    return math.hypot(*slopes) / math.sqrt(len(slopes))  # squares would underflow


def _weights_by_layer(model: Module) -> dict[str, list[Value]]:
    """Weights outside any layer go by the attribute that holds them."""
    layer_of = {weight: layer for layer in layers_in(model) for weight in layer.parameters()}
    groups: dict[str, list[Value]] = {}
    for name, weight in model.named_parameters():
        key = layer_of[weight]._path or "layer0" if weight in layer_of else name.split(".")[0]
        groups.setdefault(key, []).append(weight)
    return groups


def _values_by_step(steps: Any) -> dict[str, list[Value]]:
    expected = "`by` must be a model, or hold a Value or a list of Values for each time step"
    if isinstance(steps, str | dict) or not isinstance(steps, Iterable):
        raise TypeError(f"{expected}, got {type(steps).__name__}")
    groups = {}
    for t, step in enumerate(steps):
        group = step.parameters() if isinstance(step, Module) else np.asarray(step, object).flat
        groups[str(t)] = values = list(group)
        if not values or not all(isinstance(value, Value) for value in values):
            raise TypeError(
                f"{expected}, but step {t} is {step!r}. A plain number has no gradient: wrap a "
                "first state in Value."
            )
    return groups


def plot_weights(
    layer: Layer | Neuron, shape: Sequence[int] | None = None, ax: Axes | None = None
) -> Axes:
    """Show each neuron's weights as an image, and return the axes.

    All the images share one scale: blue is positive, orange is negative and purple is not finite.
    Biases are not shown.

    Args:
        layer: A `Layer`, such as `model.layers[0]`, or a `Neuron`.
        shape: The `(rows, columns)` of each image. By default the images are square. If the inputs
            make no square of at least 3 × 3, there is one image, with a row for each neuron.
        ax: The Matplotlib axes to draw on. By default, those of a new figure.

    >>> import nn
    >>> from matplotlib.figure import Figure
    >>> len(nn.plot_weights(nn.Layer(9, 2), ax=Figure().subplots()).images)
    2
    """
    from matplotlib.colors import LinearSegmentedColormap

    if not isinstance(layer, Layer | Neuron):
        raise TypeError(
            f"plot_weights needs a Layer or a Neuron, such as model.layers[0], got "
            f"{type(layer).__name__}"
        )
    neurons = layer.neurons if isinstance(layer, Layer) else [layer]
    weights = np.array([[w.data for w in neuron.w] for neuron in neurons])
    shape = _image_shape(shape, weights.shape[1])
    largest = np.abs(weights[np.isfinite(weights)]).max(initial=0.0) or 1.0
    colours = LinearSegmentedColormap.from_list("signed", [NEGATIVE, "white", POSITIVE], 255)
    style: dict[str, Any] = {"vmin": -largest, "vmax": largest, "interpolation": "nearest"}
    style["cmap"] = colours.with_extremes(bad=SPOILED)

    ax = axes_or_new(ax)
    if shape is None:
        image = ax.imshow(weights, aspect="auto", **style)
        ax.set(xlabel="input", ylabel="neuron")
        ax.locator_params(integer=True, min_n_ticks=1)
    else:
        height, width = shape
        gap = 0.12 * max(shape)
        across, down = width + gap, height + 2.2 * gap
        columns = min(len(weights), math.ceil(math.sqrt(1.6 * len(weights) * down / across)))
        for i, row in enumerate(weights):
            left, top = i % columns * across, i // columns * down
            extent = (left, left + width, top + height, top)
            image = ax.imshow(row.reshape(shape), extent=extent, **style)
            xs, ys = np.array([0, 1, 1, 0]) * width + left, np.array([0, 0, 1, 1]) * height + top
            ax.fill(xs, ys, fill=False, edgecolor="0.75", linewidth=0.6, clip_on=False)
            if 1 < len(weights) <= _MOST_NUMBERED:
                size = 10 if len(weights) <= 16 else 7
                ax.text(left + width / 2, top, str(i), ha="center", va="bottom", fontsize=size)
        ax.set(xlim=(0, columns * across - gap), ylim=(top + height, -2.2 * gap))
        ax.set_axis_off()
    ax.figure.colorbar(image, cax=ax.inset_axes((1.03, 0.1, 0.025, 0.8)), label="weight")
    return ax


def _image_shape(shape: Any, n_in: int) -> tuple[int, int] | None:
    if shape is None:
        side = math.isqrt(n_in)
        return (side, side) if side >= 3 and side * side == n_in else None
    if np.shape(shape) != (2,):
        raise ValueError(f"shape must be (rows, columns), got {shape!r}")
    rows, columns = (whole_number("each side of shape", side) for side in shape)
    if rows * columns != n_in:
        raise ValueError(
            f"shape {(rows, columns)} has {rows * columns} pixels, but each neuron has {n_in} "
            "weights"
        )
    return rows, columns
