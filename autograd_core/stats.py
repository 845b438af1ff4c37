"""Probability distributions that have derivatives, with the signatures of `scipy.stats`.

Pass the parameters to a method, as in `norm.logpdf(x, loc, scale)`, or fix them first, as in
`norm(loc, scale).logpdf(x)`. As in SciPy, arguments broadcast, a log density is -inf where the
distribution has no probability, and a bad parameter gives nan.

>>> from autograd_core import grad, stats
>>> grad(lambda mean: stats.norm.logpdf([1.0, 4.0], loc=mean).sum())(2.0)
1.0
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, reduce, wraps
from inspect import Signature, cleandoc, signature
from math import inf, nan, pi
from types import SimpleNamespace
from typing import Any

import numpy as np

from .arrays.matrices.arguments import entries_of, result_of
from .arrays.rounding import floor
from .arrays.special import xlog1py, xlogy
from .arrays.special_gamma import betaln, gammaln
from .arrays.special_normal import LOG_ROOT_TAU, density, log_ndtr, ndtr, ndtri
from .functions import dot, total
from .linalg import cholesky, solve_triangular
from .ops import (
    atan2,
    divide,
    equal,
    erf,
    exp,
    expm1,
    less,
    less_equal,
    log,
    log1p,
    minimum,
    not_equal,
    power,
    select,
    sigmoid,
    softplus,
)
from .rule import as_operand
from .support.elementwise import elementwise, is_array

__all__ = [
    "beta", "binom", "cauchy", "chi2", "dirichlet", "expon", "gamma", "halfcauchy", "halfnorm",
    "laplace", "logistic", "lognorm", "multivariate_normal", "nbinom", "norm", "poisson", "t",
    "uniform", "weibull_min",
]  # fmt: skip
_LOG_2, _LOG_PI = log(2.0), log(pi)
_WHAT_METHODS_GIVE = {
    "pdf": "The probability density at `x`.",
    "logpdf": "The logarithm of the probability density at `x`.",
    "pmf": "The probability of the count `k`.",
    "logpmf": "The logarithm of the probability of the count `k`.",
    "cdf": "The probability of a result of at most `x`.",
    "logcdf": "The logarithm of the probability of a result of at most `x`.",
    "sf": "The probability of a result above `x`.",
    "logsf": "The logarithm of the probability of a result above `x`.",
    "ppf": "The quantile: the point at which `cdf` reaches the probability `q`.",
}


def _broadcasting(formula: Callable[..., Any]) -> Callable[..., Any]:
    """Make a formula of single numbers a method that takes arrays too."""
    parameters, name = signature(formula), formula.__qualname__.lstrip("_").lower()

    def on_numbers(*numbers: Any) -> Any:
        return formula(*[as_operand(number, f"stats.{name}") for number in numbers])

    @wraps(formula)
    def method(*args: Any, **keywords: Any) -> Any:
        try:
            given = parameters.bind(*args, **keywords)
        except TypeError as error:
            expected = ", ".join(parameters.parameters)
            raise TypeError(f"stats.{name} takes ({expected}): {error}") from None
        given.apply_defaults()
        if any(map(is_array, given.args)):
            return elementwise(on_numbers, given.args)
        return on_numbers(*given.args)

    return staticmethod(method)


def _provided(result: Any, otherwise: float, *conditions: Any) -> Any:
    """`result` where all the conditions hold. One that is known to hold adds no node."""
    open_ones = [holds for holds in conditions if not (isinstance(holds, float) and holds)]
    return reduce(lambda chosen, holds: select(holds, chosen, otherwise), open_ones, result)


def _positive(*parameters: Any) -> list[Any]:
    return [less(0.0, parameter) for parameter in parameters]


def _is_whole(k: Any) -> Any:
    return equal(k, floor(k))


def _is(number: Any, constant: float) -> bool:
    return isinstance(number, float) and number == constant


def _shifted(x: Any, loc: Any) -> Any:
    return x if _is(loc, 0.0) else x - loc


def _standard(x: Any, loc: Any, scale: Any) -> Any:
    return _shifted(x, loc) if _is(scale, 1.0) else divide(_shifted(x, loc), scale)


def _log_density(standard: Any, z: Any, scale: Any, support: list[Any], *shapes: Any) -> Any:
    """The log density at any scale, from `standard`, which is that at scale 1."""
    inside = _provided(standard if _is(scale, 1.0) else standard - log(scale), -inf, *support)
    is_number = [equal(z, z)] if support else []  # nan is in no support, but must stay nan
    return _provided(inside, nan, *is_number, *_positive(scale, *shapes))


def _log_mass(formula: Any, k: Any, most: Any, *valid: Any) -> Any:
    """`formula` at the whole numbers k from 0 to `most`."""
    inside = _provided(formula, -inf, less_equal(0.0, k), less_equal(k, most), _is_whole(k))
    return _provided(inside, nan, equal(k, k), *valid)


def _tail(inside: Any, below: float, z: Any, scale: Any, *shapes: Any) -> Any:
    """A `cdf` or a `logsf`, for a distribution of positive numbers."""
    return _provided(select(less_equal(z, 0.0), below, inside), nan, *_positive(scale, *shapes))


def _log_either(p: Any, complement: Any) -> Any:
    """`log(p)`, from whichever of the two has kept its digits."""
    return select(less(p, 0.5), log(p), log1p(-minimum(complement, 0.75)))


def _exponential_of(logarithm: Callable[..., Any]) -> Any:
    return staticmethod(wraps(logarithm)(lambda *x, **named: exp(logarithm(*x, **named))))


class _Distribution:
    __signature__: Signature  # that of `norm(loc, scale)`, for `help`

    def __init_subclass__(cls) -> None:
        for name in ("pdf", "pmf", "sf"):
            if f"log{name}" in vars(cls) and name not in vars(cls):
                setattr(cls, name, _exponential_of(getattr(cls, f"log{name}")))
        about = cleandoc(cls.__doc__ or "")
        for name in _WHAT_METHODS_GIVE.keys() & vars(cls):
            getattr(cls, name).__doc__ = f"{_WHAT_METHODS_GIVE[name]}\n\n{about}"
        formula = vars(cls).get("logpdf") or vars(cls)["logpmf"]
        _, *parameters = signature(formula).parameters.values()
        cls.__signature__ = Signature(parameters)

    def _methods(self) -> list[str]:
        return [name for name in vars(type(self)) if not name.startswith("_")]

    def __call__(self, *parameters: Any, **keywords: Any) -> Any:
        """The distribution with its parameters fixed, as in `norm(0, 2).logpdf(x)`."""

        def at(name: str, x: Any) -> Any:
            return getattr(self, name)(x, *parameters, **keywords)

        return SimpleNamespace(**{name: partial(at, name) for name in self._methods()})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(
            f"{self!r} has {', '.join(self._methods())}, and no {name}. "
            "Write it from those, or use scipy.stats where no derivative is needed."
        )

    def __repr__(self) -> str:
        return f"autograd_core.stats.{type(self).__name__.lstrip('_').lower()}"


class _Norm(_Distribution):
    """The normal, or Gaussian, distribution.

    Its density is `exp(-z**2 / 2) / (sqrt(2 * pi) * scale)`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `logcdf`, `sf`, `logsf` and `ppf`. Each takes the point
    first, and then these parameters.

    Args:
        loc: The mean.
        scale: The standard deviation. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(loc):
    ...     return stats.norm.logpdf(3.0, loc)
    >>> round(grad(log_likelihood)(1.0), 4)
    2.0
    """

    @_broadcasting
    def pdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        height = _standard(density(_standard(x, loc, scale)), 0.0, scale)
        return _provided(height, nan, *_positive(scale))

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(-0.5 * z * z - LOG_ROOT_TAU, z, scale, [])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _provided(ndtr(_standard(x, loc, scale)), nan, *_positive(scale))

    @_broadcasting
    def logcdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _provided(log_ndtr(_standard(x, loc, scale)), nan, *_positive(scale))

    @_broadcasting
    def sf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _provided(ndtr(-_standard(x, loc, scale)), nan, *_positive(scale))

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _provided(log_ndtr(-_standard(x, loc, scale)), nan, *_positive(scale))

    @_broadcasting
    def ppf(q: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _provided(loc + scale * ndtri(q), nan, *_positive(scale))


class _T(_Distribution):
    """Student's t distribution: a bell curve with heavier tails than the normal one.

    Its density is proportional to `(1 + z**2 / df) ** (-(df + 1) / 2)`, where `z = (x - loc) /
    scale`.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        df: The degrees of freedom, above 0. With inf, it is the normal distribution.
        loc: The centre.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(loc):
    ...     return stats.t.logpdf(3.0, 4, loc)
    >>> round(grad(log_likelihood)(1.0), 4)
    1.25
    """

    @_broadcasting
    def logpdf(x: Any, df: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        standard = -0.5 * (df + 1.0) * log1p(divide(z * z, df))
        standard = standard - (0.5 * log(df) + betaln(0.5 * df, 0.5))
        if not _is(is_finite := not_equal(df, inf), 1.0):
            standard = select(is_finite, standard, -0.5 * z * z - LOG_ROOT_TAU)
        return _log_density(standard, z, scale, [], df)


class _Gamma(_Distribution):
    """The gamma distribution, of positive numbers such as waiting times.

    For `z` ≥ 0 its density is `z ** (a - 1) * exp(-z) / (gamma(a) * scale)`, where `z = (x - loc) /
    scale`.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        a: The shape, above 0.
        loc: Shifts the distribution to the right by this much.
        scale: One over the rate. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(a):
    ...     return stats.gamma.logpdf(3.0, a)
    >>> round(grad(log_likelihood)(2.0), 4)
    0.6758
    """

    @_broadcasting
    def logpdf(x: Any, a: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        standard = xlogy(a - 1.0, z) - z - gammaln(a)
        return _log_density(standard, z, scale, [less_equal(0.0, z)], a)


class _Beta(_Distribution):
    """The beta distribution, of numbers from 0 to 1 such as proportions.

    For `z` from 0 to 1 its density is proportional to `z ** (a - 1) * (1 - z) ** (b - 1)`, where `z
    = (x - loc) / scale`.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        a: The first shape, above 0. A larger one moves the distribution towards 1.
        b: The second shape, above 0. A larger one moves it towards 0.
        loc: Shifts the distribution to the right by this much.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(a):
    ...     return stats.beta.logpdf(0.5, a, 3)
    >>> round(grad(log_likelihood)(2.0), 4)
    0.3902
    """

    @_broadcasting
    def logpdf(x: Any, a: Any, b: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        standard = xlogy(a - 1.0, z) + xlog1py(b - 1.0, -z) - betaln(a, b)
        return _log_density(standard, z, scale, [less_equal(0.0, z), less_equal(z, 1.0)], a, b)


class _Expon(_Distribution):
    """The exponential distribution, of the time until an event that has a constant rate.

    For `z` ≥ 0 its density is `exp(-z) / scale`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The smallest possible result.
        scale: One over the rate. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(scale):
    ...     return stats.expon.logpdf(3.0, scale=scale)
    >>> round(grad(log_likelihood)(2.0), 4)
    0.25
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(-z, z, scale, [less_equal(0.0, z)])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(-expm1(-z), 0.0, z, scale)

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(-z, 0.0, z, scale)


class _Lognorm(_Distribution):
    """The log-normal distribution, of a number whose logarithm is normal.

    For `z` > 0 its density is `exp(-log(z)**2 / (2 * s**2)) / (sqrt(2 * pi) * s * z * scale)`,
    where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        s: The standard deviation of the logarithm, above 0.
        loc: Shifts the distribution to the right by this much.
        scale: `exp` of the mean of the logarithm. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(s):
    ...     return stats.lognorm.logpdf(3.0, s)
    >>> round(grad(log_likelihood)(1.0), 4)
    0.2069
    """

    @_broadcasting
    def logpdf(x: Any, s: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        log_z = log(z)
        normal = divide(log_z, s)
        standard = -0.5 * normal * normal - log_z - log(s) - LOG_ROOT_TAU
        return _log_density(standard, z, scale, _positive(z), s)

    @_broadcasting
    def cdf(x: Any, s: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(ndtr(divide(log(z), s)), 0.0, z, scale, s)

    @_broadcasting
    def logsf(x: Any, s: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(log_ndtr(-divide(log(z), s)), 0.0, z, scale, s)


class _Cauchy(_Distribution):
    """The Cauchy distribution: a bell curve whose tails are so heavy that it has no mean.

    Its density is `1 / (pi * (1 + z**2) * scale)`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The centre.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(loc):
    ...     return stats.cauchy.logpdf(3.0, loc)
    >>> round(grad(log_likelihood)(1.0), 4)
    0.8
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(-log1p(z * z) - _LOG_PI, z, scale, [])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(atan2(1.0, -z) / pi, nan, *_positive(scale))

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(
            _log_either(atan2(1.0, z) / pi, atan2(1.0, -z) / pi), nan, *_positive(scale)
        )


class _Halfcauchy(_Distribution):
    """The right half of the Cauchy distribution, often used as a prior for a scale.

    For `z` ≥ 0 its density is `2 / (pi * (1 + z**2) * scale)`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The smallest possible result.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(scale):
    ...     return stats.halfcauchy.logpdf(3.0, scale=scale)
    >>> round(grad(log_likelihood)(1.0), 4)
    0.8
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(_LOG_2 - _LOG_PI - log1p(z * z), z, scale, [less_equal(0.0, z)])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(2.0 / pi * atan2(z, 1.0), 0.0, z, scale)

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(_log_either(2.0 / pi * atan2(1.0, z), 2.0 / pi * atan2(z, 1.0)), 0.0, z, scale)


class _Halfnorm(_Distribution):
    """The right half of the normal distribution.

    For `z` ≥ 0 its density is `sqrt(2 / pi) * exp(-z**2 / 2) / scale`, where `z = (x - loc) /
    scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The smallest possible result.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(scale):
    ...     return stats.halfnorm.logpdf(3.0, scale=scale)
    >>> round(grad(log_likelihood)(1.0), 4)
    8.0
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(_LOG_2 - LOG_ROOT_TAU - 0.5 * z * z, z, scale, [less_equal(0.0, z)])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(erf(z * 0.5**0.5), 0.0, z, scale)

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(_LOG_2 + log_ndtr(-z), 0.0, z, scale)


class _Laplace(_Distribution):
    """The Laplace distribution: two exponential tails that meet at a peak.

    Its density is `exp(-abs(z)) / (2 * scale)`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The centre.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(loc):
    ...     return stats.laplace.logpdf(3.0, loc)
    >>> round(grad(log_likelihood)(1.0), 4)
    1.0
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(-abs(z) - _LOG_2, z, scale, [])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(
            select(
                less(z, 0.0), 0.5 * exp(-abs(z)), 1.0 - 0.5 * exp(-select(less(z, 0.0), 0.0, z))
            ),
            nan,
            *_positive(scale),
        )

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(
            select(less(z, 0.0), log1p(-0.5 * exp(-abs(z))), -z - _LOG_2), nan, *_positive(scale)
        )


class _Logistic(_Distribution):
    """The logistic distribution, whose `cdf` is the sigmoid.

    Its density is `sigmoid(z) * sigmoid(-z) / scale`, where `z = (x - loc) / scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The centre.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(loc):
    ...     return stats.logistic.logpdf(3.0, loc)
    >>> round(grad(log_likelihood)(1.0), 4)
    0.7616
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(-softplus(z) - softplus(-z), z, scale, [])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(sigmoid(z), nan, *_positive(scale))

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _provided(-softplus(z), nan, *_positive(scale))


class _Uniform(_Distribution):
    """The uniform distribution, in which every number of an interval is equally likely.

    Its density is `1 / scale` for `x` from `loc` to `loc + scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        loc: The lower end of the interval.
        scale: The width of the interval. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(scale):
    ...     return stats.uniform.logpdf(3.0, scale=scale)
    >>> round(grad(log_likelihood)(4.0), 4)
    -0.25
    """

    @_broadcasting
    def logpdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(0.0, z, scale, [less_equal(0.0, z), less_equal(z, 1.0)])

    @_broadcasting
    def cdf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(minimum(z, 1.0), 0.0, z, scale)

    @_broadcasting
    def logsf(x: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(log1p(-minimum(z, 1.0)), 0.0, z, scale)


class _Weibull_Min(_Distribution):
    """The Weibull distribution, often used for the time until something fails.

    For `z` ≥ 0 its density is `c * z ** (c - 1) * exp(-z**c) / scale`, where `z = (x - loc) /
    scale`.

    Its methods are `pdf`, `logpdf`, `cdf`, `sf` and `logsf`. Each takes the point first, and then
    these parameters.

    Args:
        c: The shape, above 0. With 1, it is the exponential distribution.
        loc: Shifts the distribution to the right by this much.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(c):
    ...     return stats.weibull_min.logpdf(3.0, c)
    >>> round(grad(log_likelihood)(1.0), 4)
    -1.1972
    """

    @_broadcasting
    def logpdf(x: Any, c: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _log_density(
            log(c) + xlogy(c - 1.0, z) - power(z, c), z, scale, [less_equal(0.0, z)], c
        )

    @_broadcasting
    def cdf(x: Any, c: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(-expm1(-power(z, c)), 0.0, z, scale, c)

    @_broadcasting
    def logsf(x: Any, c: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        z = _standard(x, loc, scale)
        return _tail(-power(z, c), 0.0, z, scale, c)


class _Chi2(_Distribution):
    """The chi-squared distribution, of a sum of squares of standard normal variables.

    For `z` ≥ 0 its density is proportional to `z ** (df / 2 - 1) * exp(-z / 2)`, where `z = (x -
    loc) / scale`.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        df: The degrees of freedom, above 0: how many squares are added.
        loc: Shifts the distribution to the right by this much.
        scale: Stretches the distribution by this factor. It must be positive.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(df):
    ...     return stats.chi2.logpdf(3.0, df)
    >>> round(grad(log_likelihood)(2.0), 4)
    0.4913
    """

    @_broadcasting
    def logpdf(x: Any, df: Any, loc: Any = 0.0, scale: Any = 1.0) -> Any:
        return _Gamma.logpdf(x, 0.5 * df, loc, 2.0 * scale)


class _Dirichlet(_Distribution):
    """The Dirichlet distribution, of proportions that add up to 1.

    Its density is proportional to the product of `x[i] ** (alpha[i] - 1)`. As in SciPy, `x` is one
    point, or an array with a point in each column, and the last component may be left out. A point
    whose components do not add up to 1 has a `logpdf` of -inf, where SciPy raises an error.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        alpha: A vector with a positive number for each component.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(a):
    ...     return stats.dirichlet.logpdf([0.25, 0.75], [a, 3])
    >>> round(grad(log_likelihood)(2.0), 4)
    -0.303
    """

    @staticmethod
    def logpdf(x: Any, alpha: Any) -> Any:
        name = "stats.dirichlet.logpdf"
        x, alpha = result_of(entries_of(x, name)), entries_of(alpha, name)
        if alpha.ndim != 1 or np.ndim(x) not in (1, 2) or len(alpha) - len(x) not in (0, 1):
            raise ValueError(
                f"{name} needs a vector alpha, and an x with a row for each of its numbers, or one "
                f"fewer; got shapes {np.shape(x)} and {alpha.shape}"
            )
        parts = list(x) if len(x) == len(alpha) else [*x, 1.0 - x.sum(axis=0)]
        height = (
            sum(map(xlogy, alpha - 1.0, parts)) + gammaln(total(alpha)) - total(map(gammaln, alpha))
        )
        is_inside = less(abs(sum(parts) - 1.0), 1e-9) * less_equal(0.0, reduce(minimum, parts))
        is_number = equal(sum(parts), sum(parts))
        return _provided(select(is_inside, height, -inf), nan, is_number, *_positive(*alpha))


class _Multivariate_Normal(_Distribution):
    """The normal distribution of a vector.

    Its density is proportional to `exp(-(x - mean) @ inv(cov) @ (x - mean) / 2)`. `x` is one point,
    or an array with a point along its last axis.

    Its methods are `pdf` and `logpdf`. Each takes the point first, and then these parameters.

    Args:
        mean: The mean vector. By default it is all zeros.
        cov: The covariance: a matrix, its diagonal, or one variance. As in SciPy, only the lower
            triangle is read. A matrix that is not positive definite raises `LinAlgError`.
        allow_singular: It must be false. Add a small number to the diagonal of `cov` instead.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(m):
    ...     return stats.multivariate_normal.logpdf([3.0, 0.0], [m, 0])
    >>> round(grad(log_likelihood)(1.0), 4)
    2.0
    """

    @staticmethod
    def logpdf(x: Any, mean: Any = None, cov: Any = 1.0, allow_singular: bool = False) -> Any:
        name = "stats.multivariate_normal.logpdf"
        if allow_singular:
            raise ValueError(
                f"{name} needs a positive definite cov, got allow_singular=True. "
                "Add a small number to its diagonal."
            )
        x, cov = entries_of(x, name), entries_of(1.0 if cov is None else cov, name)
        mean = np.zeros(cov.shape[:1]) if mean is None else entries_of(mean, name)
        size = mean.size
        if size == 1 and x.ndim < 2:
            x = x.reshape(-1, 1)
        if mean.ndim > 1 or cov.shape not in [(), (size,), (size, size)] or x.shape[-1:] != (size,):
            raise ValueError(
                f"{name} needs x of shape (..., n), mean (n,), and cov (n, n), (n,) or (), got "
                f"{x.shape}, {mean.shape} and {cov.shape}"
            )
        factor = cholesky(cov if cov.ndim == 2 else np.diag(np.broadcast_to(cov, size)))
        offsets = (x - mean).reshape(-1, size)
        whitened = solve_triangular(factor, offsets.T, lower=True, check_finite=False).T
        peak = -total(map(log, factor.diagonal())) - size * LOG_ROOT_TAU
        heights = np.array([peak - 0.5 * dot(z, z) for z in whitened.tolist()], dtype=object)
        return result_of(heights.reshape(x.shape[:-1]).squeeze())


class _Poisson(_Distribution):
    """The Poisson distribution, of the number of events that happen at a constant rate.

    The probability of the count `k` is `exp(-mu) * mu**k / factorial(k)`.

    Its methods are `pmf` and `logpmf`. Each takes the point first, and then these parameters.

    Args:
        mu: The mean count, at least 0.
        loc: Shifts the counts up by this much.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(mu):
    ...     return stats.poisson.logpmf(3, mu)
    >>> round(grad(log_likelihood)(2.0), 4)
    0.5
    """

    @_broadcasting
    def logpmf(k: Any, mu: Any, loc: Any = 0.0) -> Any:
        k = _shifted(k, loc)
        return _log_mass(xlogy(k, mu) - gammaln(k + 1.0) - mu, k, inf, less_equal(0.0, mu))


class _Binom(_Distribution):
    """The binomial distribution, of the number of successes in a fixed number of trials.

    The probability of `k` successes is `comb(n, k) * p**k * (1 - p) ** (n - k)`.

    Its methods are `pmf` and `logpmf`. Each takes the point first, and then these parameters.

    Args:
        n: The number of trials, a whole number.
        p: The probability that a trial succeeds.
        loc: Shifts the counts up by this much.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(p):
    ...     return stats.binom.logpmf(3, 4, p)
    >>> round(grad(log_likelihood)(0.5), 4)
    4.0
    """

    @_broadcasting
    def logpmf(k: Any, n: Any, p: Any, loc: Any = 0.0) -> Any:
        k = _shifted(k, loc)
        ways = _provided(-log1p(n) - betaln(k + 1.0, n - k + 1.0), 0.0, *_positive(k, n - k))
        valid = less_equal(0.0, n), _is_whole(n), less_equal(0.0, p), less_equal(p, 1.0)
        return _log_mass(ways + xlogy(k, p) + xlog1py(n - k, -p), k, n, *valid)


class _Nbinom(_Distribution):
    """The negative binomial distribution, of the number of failures before success `n`.

    The probability of `k` failures is `comb(k + n - 1, k) * p**n * (1 - p) ** k`.

    Its methods are `pmf` and `logpmf`. Each takes the point first, and then these parameters.

    Args:
        n: The number of successes to wait for, above 0. It need not be whole.
        p: The probability that a trial succeeds, above 0.
        loc: Shifts the counts up by this much.

    >>> from autograd_core import grad, stats
    >>> def log_likelihood(p):
    ...     return stats.nbinom.logpmf(3, 4, p)
    >>> round(grad(log_likelihood)(0.5), 4)
    2.0
    """

    @_broadcasting
    def logpmf(k: Any, n: Any, p: Any, loc: Any = 0.0) -> Any:
        k = _shifted(k, loc)
        # Three gammalns would cancel where n is large, on the way to Poisson's distribution.
        ways = _provided(-log(k) - betaln(n, k), 0.0, *_positive(k))
        valid = *_positive(n, p), less_equal(p, 1.0)
        return _log_mass(ways + n * log(p) + xlog1py(k, -p), k, inf, *valid)


norm, t, gamma, beta, expon, lognorm = _Norm(), _T(), _Gamma(), _Beta(), _Expon(), _Lognorm()
cauchy, halfcauchy, halfnorm, chi2 = _Cauchy(), _Halfcauchy(), _Halfnorm(), _Chi2()
laplace, logistic, uniform, weibull_min = _Laplace(), _Logistic(), _Uniform(), _Weibull_Min()
multivariate_normal, dirichlet = _Multivariate_Normal(), _Dirichlet()
poisson, binom, nbinom = _Poisson(), _Binom(), _Nbinom()
