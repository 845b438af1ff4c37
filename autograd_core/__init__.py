"""Scalar reverse-mode automatic differentiation that you can see through, and compile."""

import os
import sys
from typing import TYPE_CHECKING

from . import linalg, stats
from .arrays import choices, curves, orderings, statistics, vectors  # noqa: F401 (they register)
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
from .calculus.derivatives import grad, hessian, hvp, jacobian, value_and_grad
from .calculus.graphs import gradients
from .calculus.loops import scan, while_loop
from .calculus.primitives import primitive
from .calculus.products import jvp, vjp
from .calculus.solvers.roots import root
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
from .support.freeing import release_inputs
from .support.lazy import loading_on_first_use
from .support.nonfinite import NonFiniteWarning
from .support.pickles import answer_old_pickles, rebuild
from .tracing.recorder import EagerWarning
from .value import Value

# Loaded on first use, so that a script which only trains or differentiates starts sooner.
if TYPE_CHECKING:
    from . import integrate
    from .calculus.checking.check import check_grad
    from .compiling.compiled import jit
    from .compiling.export import export
    from .show.diagnosis import diagnose
    from .show.pages.playground import playground
    from .show.pages.stepping import stepper
    from .show.pictures.drawing import draw
    from .show.solutions.engines import check_engine
    from .show.solutions.explanation import explain
    from .show.solutions.marking import mark
_ON_FIRST_USE = {
    "check_engine": ".show.solutions.engines",
    "check_grad": ".calculus.checking.check",
    "integrate": ".integrate",
    "jit": ".compiling.compiled",
    "export": ".compiling.export",
    "diagnose": ".show.diagnosis",
    "draw": ".show.pictures.drawing",
    "explain": ".show.solutions.explanation",
    "mark": ".show.solutions.marking",
    "playground": ".show.pages.playground",
    "stepper": ".show.pages.stepping",
}
if not TYPE_CHECKING:  # or a type checker would accept any name
    __getattr__, __dir__ = loading_on_first_use(globals(), _ON_FIRST_USE)

# The engine is whole without these, and imports none of them.
Symbolic.__array_ufunc__ = ARRAY_UFUNC
install_protocols()
add_methods()
if not os.environ.get("AUTOGRAD_CORE_PLAIN"):
    inline_methods()
if sys.platform == "emscripten":
    Value.__del__ = release_inputs
tie_methods()
answer_old_pickles(__name__)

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
    "check_engine",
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
    "export",
    "gamma",
    "gammaln",
    "grad",
    "gradients",
    "hessian",
    "hvp",
    "hypot",
    "integrate",
    "jacobian",
    "jit",
    "jvp",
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
    "rebuild",
    "relu",
    "root",
    "scan",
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
    "vjp",
    "where",
    "while_loop",
    "xlog1py",
    "xlogy",
]
