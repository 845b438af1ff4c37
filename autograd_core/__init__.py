"""Scalar reverse-mode automatic differentiation that you can see through, and compile."""

from .calculus import grad, hessian, jacobian, value_and_grad
from .check import check_grad
from .custom import primitive
from .functions import dot, logsumexp, total, where
from .native.functions.compiled import jit
from .nonfinite import NonFiniteWarning
from .ops import (
    acos,
    asin,
    atan,
    atan2,
    cos,
    cosh,
    erf,
    erfc,
    exp,
    expm1,
    hypot,
    log,
    log1p,
    maximum,
    minimum,
    relu,
    sigmoid,
    sin,
    sinh,
    softplus,
    sqrt,
    step,
    stop_gradient,
    tan,
    tanh,
)
from .recording import EagerWarning
from .show.diagnosis import diagnose
from .show.drawing import draw
from .show.explanation import explain
from .show.stepping import stepper
from .sweeps import gradients
from .value import Value

__all__ = [
    "EagerWarning",
    "NonFiniteWarning",
    "Value",
    "acos",
    "asin",
    "atan",
    "atan2",
    "check_grad",
    "cos",
    "cosh",
    "diagnose",
    "dot",
    "draw",
    "erf",
    "erfc",
    "exp",
    "explain",
    "expm1",
    "grad",
    "gradients",
    "hessian",
    "hypot",
    "jacobian",
    "jit",
    "log",
    "log1p",
    "logsumexp",
    "maximum",
    "minimum",
    "primitive",
    "relu",
    "sigmoid",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "step",
    "stepper",
    "stop_gradient",
    "tan",
    "tanh",
    "total",
    "value_and_grad",
    "where",
]
