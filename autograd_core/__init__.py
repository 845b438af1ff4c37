"""Scalar reverse-mode automatic differentiation that you can see through, and compile."""

from .functions import dot, logsumexp, total, where
from .nonfinite import NonFiniteWarning
from .ops import (
    acos, asin, atan, atan2, cos, cosh, erf, erfc, exp, expm1, hypot, log, log1p, maximum,
    minimum, relu, sigmoid, sin, sinh, softplus, sqrt, step, stop_gradient, tan, tanh,
)  # fmt: skip
from .recording import EagerWarning
from .value import Value

__all__ = [
    "EagerWarning", "NonFiniteWarning", "Value", "acos", "asin", "atan", "atan2", "cos", "cosh", "dot", "erf", "erfc", "exp", "expm1", "hypot", "log", "log1p", "logsumexp", "maximum", "minimum", "relu", "sigmoid", "sin", "sinh", "softplus", "sqrt", "step", "stop_gradient", "tan", "tanh", "total", "where",
]
