"""`Dropout` and `LayerNorm`, with PyTorch's meanings."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from autograd_core import Value, array, dot, ops, sqrt, total
from autograd_core.rule import as_real
from autograd_core.support.pickles import stored

from .data.checks import number_from_zero, whole_number
from .data.nesting import is_many
from .layers import Weights, assign_all
from .module import Module
from .noise import uniform


def _each(function: Callable[[Any], Any], x: Any) -> Any:
    """Lists come back as lists, and arrays as arrays."""
    if not is_many(x):
        return function(x)
    results = [_each(function, part) for part in x]
    return array(results) if isinstance(x, np.ndarray) else results


@stored
class Dropout(Module):
    """A layer that sets some of its inputs to 0 at random while training, against overfitting.

    The other inputs are divided by `1 − p`, so that the average stays the same. In evaluation mode,
    which `predict` always uses, the inputs pass through unchanged.

    Args:
        p: The probability that each number becomes 0.

    >>> import nn
    >>> nn.Dropout(0.5).eval()([1.0, 2.0])
    [1.0, 2.0]
    """

    def __init__(self, p: float = 0.5) -> None:
        self.p = as_real(p, "Dropout's p")
        if not 0.0 <= self.p <= 1.0:
            raise ValueError(f"Dropout's p must be a probability from 0 to 1, got {p!r}")

    def forward(self, x: Any) -> Any:
        """Apply dropout to `x`: a number, a list or an array. The result has the same shape.

        >>> import nn
        >>> set(nn.Dropout(0.5)([1.0, 1.0, 1.0])) <= {0.0, 2.0}
        True
        """
        if not (self.training and self.p):
            return _each(lambda number: number, x)
        scale = 1.0 / (1.0 - self.p) if self.p < 1.0 else 0.0
        return _each(lambda number: number * (scale * ops.less_equal(self.p, uniform())), x)

    def __repr__(self) -> str:
        return f"Dropout({self.p})"


@stored
class LayerNorm(Module):
    """A layer that gives its inputs mean 0 and variance 1, and then scales and shifts each one.

    It computes `weight * (x − mean) / sqrt(variance + eps) + bias`, as PyTorch's does.

    Args:
        n: The number of inputs that are standardised together.
        eps: Added to the variance, so that equal inputs do not cause a division by 0.

    Attributes:
        weight: A trainable scale for each input, which starts at 1.
        bias: A trainable shift for each input, which starts at 0.

    >>> import nn
    >>> [out.data for out in nn.LayerNorm(2, eps=0.0)([1.0, 5.0])]
    [-1.0, 1.0]
    """

    def __init__(self, n: int, eps: float = 1e-5) -> None:
        self.eps, places = number_from_zero("eps", eps), range(whole_number("n", n))
        self.weight = Weights([Value(1.0, f"gain{i}") for i in places])
        self.bias = Weights([Value(0.0, f"shift{i}") for i in places])

    def __setattr__(self, name: str, new: Any) -> None:
        if name in ("weight", "bias") and name in vars(self):
            new = Weights(assign_all(vars(self)[name], new))
        super().__setattr__(name, new)

    def forward(self, x: Any) -> Any:
        """Normalise `x`, which is `n` numbers. Given several rows of `n`, normalise each row.

        >>> import nn
        >>> rows = nn.LayerNorm(2, eps=0.0)([[1.0, 5.0], [4.0, 2.0]])
        >>> [[out.data for out in row] for row in rows]
        [[-1.0, 1.0], [1.0, -1.0]]
        """
        xs, n = list(x), len(self.weight)
        if xs and is_many(xs[0]):
            results = list(map(self.forward, xs))
        elif len(xs) != n:
            raise ValueError(f"LayerNorm({n}) needs {n} numbers, got {len(xs)}")
        else:
            mean = total(xs) / n
            centred = [number - mean for number in xs]
            scale = ops.divide(1.0, sqrt(dot(centred, centred) / n + self.eps))
            parts = zip(centred, self.weight, self.bias, strict=True)
            results = [weight * (number * scale) + bias for number, weight, bias in parts]
        return array(results) if isinstance(x, np.ndarray) else results

    def __repr__(self) -> str:
        return f"LayerNorm({len(self.weight)})"
