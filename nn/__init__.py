"""Small neural networks made of scalar `Value`s, trained as machine code."""

from .data import one_hot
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
from .module import Module
from .optimizers import SGD, Adam, Optimizer
from .training import fit

__all__ = [
    "MLP", "SGD", "Adam", "DivergenceError", "History", "Layer", "Module", "Neuron", "Optimizer", "Perceptron", "binary_cross_entropy", "binary_cross_entropy_with_logits", "cross_entropy", "fit", "half_squared_error", "mse", "one_hot", "softmax",
]
