"""Scalar reverse-mode automatic differentiation that you can see through, and compile."""

import sys
from typing import TYPE_CHECKING

from . import value
from .arrays import (
    choices,  # noqa: F401 (these register their functions)
    curves,  # noqa: F401
    linalg,
    orderings,  # noqa: F401
    rolled,  # noqa: F401
    statistics,  # noqa: F401
    stats,
)
from .arrays.broadcasting import install_protocols
from .arrays.lookup import take
from .arrays.methods import add_methods
from .arrays.protocol import array
from .arrays.special import (
    betaln,
    digamma,
    erfinv,
    expit,
    gamma,
    gammaln,
    lgamma,
    log_expit,
    log_ndtr,
    logit,
    ndtr,
    ndtri,
    xlog1py,
    xlogy,
)
from .arrays.ufuncs import ARRAY_UFUNC
from .calculus import released
from .calculus.derivatives import grad, hessian, hvp, jacobian, value_and_grad
from .calculus.graphs import gradients
from .calculus.primitives import primitive
from .calculus.roots import root
from .calculus.tied import tie_methods
from .functions import dot, logsumexp, total, where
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
from .rule import Symbolic
from .speedups.methods import inline_methods
from .support.lazy import loading_on_first_use
from .support.nonfinite import NonFiniteWarning
from .tracing.nodes import Condition
from .tracing.recorder import EagerWarning
from .value import Value

# Loaded on first use, so that a script which only trains or differentiates starts sooner.
if TYPE_CHECKING:
    from .calculus.check import check_grad
    from .native.functions.compiled import jit
    from .show.diagnosis import diagnose
    from .show.drawing import draw
    from .show.explanation import explain
    from .show.marking import mark
    from .show.playground import playground
    from .show.stepping import stepper
_ON_FIRST_USE = {
    "check_grad": ".calculus.check",
    "jit": ".native.functions.compiled",
    "diagnose": ".show.diagnosis",
    "draw": ".show.drawing",
    "explain": ".show.explanation",
    "mark": ".show.marking",
    "playground": ".show.playground",
    "stepper": ".show.stepping",
}
if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__, __dir__ = loading_on_first_use(globals(), _ON_FIRST_USE)

# The engine is whole without these, and imports none of them.
Symbolic.__array_ufunc__ = ARRAY_UFUNC
install_protocols()
add_methods()
inline_methods()
tie_methods()

sys.modules[f"{__name__}.linalg"] = linalg  # for `from autograd_core.linalg import solve`

sys.modules[f"{__name__}.stats"] = stats  # for `from autograd_core.stats import norm`

# Where pickles made by release 0.1 look for things that have moved.
sys.modules[f"{__name__}.custom"] = released
vars(value)["Condition"] = Condition

__all__ = [
    "EagerWarning",
    "NonFiniteWarning",
    "Value",
    "acos",
    "array",
    "asin",
    "atan",
    "atan2",
    "betaln",
    "check_grad",
    "cos",
    "cosh",
    "diagnose",
    "digamma",
    "dot",
    "draw",
    "erf",
    "erfc",
    "erfinv",
    "exp",
    "expit",
    "explain",
    "expm1",
    "gamma",
    "gammaln",
    "grad",
    "gradients",
    "hessian",
    "hvp",
    "hypot",
    "jacobian",
    "jit",
    "lgamma",
    "linalg",
    "log",
    "log1p",
    "log_expit",
    "log_ndtr",
    "logit",
    "logsumexp",
    "mark",
    "maximum",
    "minimum",
    "ndtr",
    "ndtri",
    "playground",
    "primitive",
    "relu",
    "root",
    "sigmoid",
    "sin",
    "sinh",
    "softplus",
    "sqrt",
    "stats",
    "step",
    "stepper",
    "stop_gradient",
    "take",
    "tan",
    "tanh",
    "total",
    "value_and_grad",
    "where",
    "xlog1py",
    "xlogy",
]
