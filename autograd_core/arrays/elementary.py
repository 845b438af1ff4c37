"""NumPy's smooth ufuncs beyond the everyday table, and its maxima that pass over nan."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .. import ops
from ..ops import equal, hypot, log1p, maximum, minimum, not_equal, select, sigmoid, sqrt, wins
from ..rule import define, flat
from .ufuncs import define_ufunc, implements

LN_2, LN_10 = math.log(2.0), math.log(10.0)

# These need no row.
implements("square")(lambda x: ops.multiply(x, x))
implements("reciprocal")(lambda x: ops.divide(1.0, x))
implements("exp2")(lambda x: ops.power(2.0, x))
implements("deg2rad", "radians")(lambda x: ops.multiply(x, math.pi / 180.0))
implements("rad2deg", "degrees")(lambda x: ops.multiply(x, 180.0 / math.pi))
implements("conjugate", "real")(lambda x: x)  # in newer NumPy, `a.real` calls a ufunc
implements("imag")(lambda x: 0.0)

# Not log(x) / log(10), which is 2.9999999999999996 at 1000.
log2 = define_ufunc(np.log2, math.log2, lambda x, out: 1.0 / LN_2 / x, latex=r"\log_2({0})")
log10 = define_ufunc(
    np.log10, math.log10, lambda x, out: 1.0 / LN_10 / x, latex=r"\log_{{10}}({0})"
)
cbrt = define_ufunc(np.cbrt, math.cbrt, lambda x, out: 1.0 / (3.0 * out * out))

# Not by x² ± 1, which overflows, and loses its digits near 1.
arcsinh = define_ufunc(np.arcsinh, math.asinh, lambda x, out: 1.0 / hypot(x, 1.0))
arccosh = define_ufunc(np.arccosh, math.acosh, lambda x, out: 1.0 / sqrt(x - 1.0) / sqrt(x + 1.0))
arctanh = define_ufunc(np.arctanh, math.atanh, lambda x, out: 1.0 / ((1.0 - x) * (1.0 + x)))


def _excess(a: Any, b: Any) -> Any:
    """`|a - b|`, and 0 for two equal infinities."""
    return select(equal(a, b), 0.0, abs(a - b))


def _logaddexp(a: Any, b: Any) -> Any:
    return maximum(a, b) + log1p(ops.exp(-_excess(a, b)))


def _logaddexp_of_floats(a: float, b: float) -> float:
    """The same bits, sooner: a hidden Markov model does little else."""
    return a + LN_2 if a == b else max(a, b) + math.log1p(math.exp(-abs(a - b)))


def _logaddexp2(a: Any, b: Any) -> Any:
    return maximum(a, b) + log1p(ops.power(2.0, -_excess(a, b))) * (1.0 / LN_2)


# As composites, their kinks would spoil the second derivative at a = b.
logaddexp = define_ufunc(
    np.logaddexp,
    _logaddexp_of_floats,
    lambda a, b, out: sigmoid(a - b),
    lambda a, b, out: sigmoid(b - a),
    form=_logaddexp,
)
logaddexp2 = define_ufunc(
    np.logaddexp2,
    _logaddexp2,
    lambda a, b, out: sigmoid(LN_2 * (a - b)),
    lambda a, b, out: sigmoid(LN_2 * (b - a)),
    form=_logaddexp2,
)


def _unless_nan(x: Any, instead: Any) -> Any:
    return select(not_equal(x, x), instead, x)


def _fmax(a: Any, b: Any) -> Any:
    return maximum(_unless_nan(a, b), _unless_nan(b, a))


def _fmin(a: Any, b: Any) -> Any:
    return minimum(_unless_nan(a, b), _unless_nan(b, a))


def _beats(a: Any, b: Any) -> Any:
    """`wins`, where nan always loses."""
    return _unless_nan(wins(a, b), equal(a, a))


beats = define("beats", _beats, flat, flat, form=_beats)
fmax = define_ufunc(
    np.fmax, _fmax, lambda a, b, out: beats(a, b), lambda a, b, out: beats(b, a), form=_fmax
)
fmin = define_ufunc(
    np.fmin, _fmin, lambda a, b, out: beats(-a, -b), lambda a, b, out: beats(-b, -a), form=_fmin
)
