"""Small neural networks made of scalar `Value` objects, trained as machine code."""

from typing import TYPE_CHECKING

from autograd_core.support.lazy import loading_on_first_use
from autograd_core.support.pickles import answer_old_pickles

from .curves import plot_histories
from .data.samples import one_hot
from .embedding import Embedding
from .history import DivergenceError, History
from .layers import MLP, Layer, Neuron, Perceptron
from .losses import (
    binary_cross_entropy,
    binary_cross_entropy_with_logits,
    cross_entropy,
    half_squared_error,
    mse,
    softmax,
)
from .metrics import accuracy
from .module import Module
from .noise import normal, uniform
from .optimizers import SGD, Adam, AdamW, Optimizer, clip_grad_norm
from .regularisers import Dropout, LayerNorm
from .storage import load, save
from .training.fitting import fit

# Loaded on first use, so that a script which only trains or differentiates starts sooner.
if TYPE_CHECKING:
    from . import estimators as estimators
    from .show.diagram import draw
    from .show.layer_plots import plot_gradients, plot_weights
    from .show.matrices import explain_layers
    from .show.playground import playground
    from .show.plots import plot_decision_boundary, plot_descent
    from .show.update import explain_step
    from .show.walkthrough import stepper
_ON_FIRST_USE = {
    "estimators": ".estimators",  # it loads scikit-learn
    "draw": ".show.diagram",
    "plot_gradients": ".show.layer_plots",
    "plot_weights": ".show.layer_plots",
    "explain_layers": ".show.matrices",
    "playground": ".show.playground",
    "plot_decision_boundary": ".show.plots",
    "plot_descent": ".show.plots",
    "explain_step": ".show.update",
    "stepper": ".show.walkthrough",
}
if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__, __dir__ = loading_on_first_use(globals(), _ON_FIRST_USE)
answer_old_pickles(__name__)

__all__ = [
    "MLP",
    "SGD",
    "Adam",
    "AdamW",
    "DivergenceError",
    "Dropout",
    "Embedding",
    "History",
    "Layer",
    "LayerNorm",
    "Module",
    "Neuron",
    "Optimizer",
    "Perceptron",
    "accuracy",
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "clip_grad_norm",
    "cross_entropy",
    "draw",
    "explain_layers",
    "explain_step",
    "fit",
    "half_squared_error",
    "load",
    "mse",
    "normal",
    "one_hot",
    "playground",
    "plot_decision_boundary",
    "plot_descent",
    "plot_gradients",
    "plot_histories",
    "plot_weights",
    "save",
    "softmax",
    "stepper",
    "uniform",
]
