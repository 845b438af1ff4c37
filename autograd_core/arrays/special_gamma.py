"""The gamma function, its logarithm, and their derivatives of every order.

All use the same three facts: an asymptotic series holds from 10 up, Γ(x + 1) = x·Γ(x) leads
there, and Γ(x)·Γ(1 − x) = π / sin πx gives the negative half.
"""

from __future__ import annotations

import math
from itertools import accumulate
from math import inf, nan, pi
from typing import Any

from ..ops import (
    divide,
    equal,
    exp,
    less,
    less_equal,
    log,
    log1p,
    maximum,
    minimum,
    power,
    select,
    sin,
)
from ..rule import Primitive, flat
from .rounding import rint
from .special_pieces import either, polynomial, row

_FAR = 10
# Bernoulli's numbers B₂, B₄, …, B₁₆, by their index.
_BERNOULLI = {
    2: 1 / 6, 4: -1 / 30, 6: 1 / 42, 8: -1 / 30,
    10: 5 / 66, 12: -691 / 2730, 14: 7 / 6, 16: -3617 / 510,
}  # fmt: skip
_EULER = 0.5772156649015329
_DIGAMMA_ZERO = 1.4616321449683622, 9.549995429965697e-17  # a float, and what it leaves out


# Hurwitz's ζ(s, x) = Σ (x + k)⁻ˢ for whole s from 2 up, since ψ⁽ⁿ⁾(x) = ±n!·ζ(n + 1, x).


def _zeta_tail(s: Any, z: Any) -> Any:
    """zˢ⁻¹·ζ(s, z) for z from 10 up, by Euler and Maclaurin's formula."""
    w = 1.0 / z
    series: Any = 0.0
    for n, bernoulli in reversed(_BERNOULLI.items()):
        series = bernoulli / math.factorial(n) + series * ((s + (n - 1)) * w) * ((s + n) * w)
    return 1.0 / (s - 1.0) + w * (0.5 + s * w * series)


def _zeta_positive(s: Any, x: Any) -> Any:
    result = power(x + _FAR, 1.0 - s) * _zeta_tail(s, x + _FAR)
    for k in reversed(range(_FAR)):
        result = result + power(x + k, -s)
    return result


def _zeta(s: Any, x: Any) -> Any:
    def reflected() -> Any:
        """The sum over every whole k, less the terms for negative k."""
        offset, sign = x - rint(x), power(-1.0, s)
        near, far = _zeta_positive(s, abs(offset)), _zeta_positive(s, 1.0 - abs(offset))
        return select(less(offset, 0.0), sign * near + far, near + sign * far) - sign * right

    s = select(less_equal(2.0, s) * equal(s, rint(s)), s, nan)
    right = _zeta_positive(s, select(less(x, 0.0), 1.0 - x, x))
    return either(less(x, 0.0), reflected, lambda: right)


def _trigamma(x: Any) -> Any:
    z = select(less(x, 0.0), 1.0 - x, x)
    w = 1.0 / (z + _FAR)
    right = w + w * w * (0.5 + w * polynomial(list(_BERNOULLI.values()), w * w))
    for k in range(_FAR - 1, 0, -1):
        right = right + 1.0 / ((z + k) * (z + k))
    right = right + divide(1.0, z * z)

    def reflected() -> Any:
        cosecant = divide(pi, sin(pi * (x - rint(x))))
        return cosecant * cosecant - right

    return either(less(x, 0.0), reflected, lambda: right)


# ψ(z) = log z − (a polynomial in 1/z), from 10 up.
_DIGAMMA_SERIES = [0.0, 0.5, *[_BERNOULLI.get(n, 0.0) / n for n in range(2, 17)]]


def _rise_positive(start: Any, end: Any, gap: Any) -> Any:
    """ψ(end) − ψ(start). Each term has `gap`, their difference, as a factor: so nothing cancels."""
    u, v = 1.0 / (start + _FAR), 1.0 / (end + _FAR)
    # The slope of the series between u and v is a polynomial in v, by synthetic division.
    secant = list(accumulate(_DIGAMMA_SERIES[:0:-1], lambda at_u, term: at_u * u + term))[::-1]
    steps = 0.0
    for k in range(_FAR - 1, 0, -1):
        steps = steps + 1.0 / (start + k) / (end + k)  # one division, if `start` is known
    result = log1p(gap * u) + gap * v * u * polynomial(secant, v) + gap * steps
    return result + divide(divide(gap, end), start)


def _digamma(x: Any) -> Any:
    zero, remainder = _DIGAMMA_ZERO
    z = select(less(x, 0.0), 1.0 - x, x)
    right = select(equal(z, inf), inf, _rise_positive(zero, z, z - zero - remainder))

    def reflected() -> Any:
        offset = x - rint(x)
        cotangent = divide(sin(pi * (0.5 - abs(offset))), sin(pi * offset))
        return select(equal(offset, 0.0), nan, right - pi * cotangent)

    return either(less(x, 0.0), reflected, lambda: right)


def _digamma_rise(a: Any, b: Any) -> Any:
    """ψ(a + b) − ψ(a), which keeps its digits where b is far smaller than a."""
    is_usual = less(0.0, a) * less_equal(0.0, b) * less(b, inf)
    return either(
        is_usual, lambda: _rise_positive(a, a + b, b), lambda: _digamma(a + b) - _digamma(a)
    )


# Taylor's series of log Γ(2 + t) / t, for |t| up to ½. It keeps the digits near the zeros, 1 and 2.
_NEAR_TWO = [1.0 - _EULER, *[(-1) ** k * _zeta_positive(float(k), 2.0) / k for k in range(2, 27)]]
_STIRLING = [bernoulli / (n * (n - 1)) for n, bernoulli in _BERNOULLI.items()]


def _stirling_error(z: Any) -> Any:
    """What Stirling's formula leaves out of log Γ(z), from 10 up."""
    w = 1.0 / z
    return w * polynomial(_STIRLING, w * w)


def _from_two(z: Any) -> tuple[Any, Any, Any]:
    """For z from −½ to 10: (g, above, below), where Γ(z) = eᵍ · above / below."""
    whole = rint(z)
    t = z - whole
    above: Any = 1.0
    for k in range(2, _FAR):
        above = above * select(less(float(k), whole), t + k, 1.0)
    below = select(less(whole, 1.0), z * (z + 1.0), select(less(whole, 2.0), z, 1.0))
    return t * polynomial(_NEAR_TWO, t), above, below


def _gammaln(x: Any) -> Any:
    def near() -> Any:
        g, above, below = _from_two(z)
        return g + select(less(2.0, z), 1.0, -1.0) * log(abs(above * below))  # one of them is 1

    def far() -> Any:
        return (z - 0.5) * (log(z) - 1.0) + (0.5 * math.log(2 * pi) - 0.5 + _stirling_error(z))

    def reflected() -> Any:
        sine = sin(pi * (x - rint(x)))
        return select(equal(x, rint(x)), inf, -log(abs(x * sine / pi)) - right)

    is_left = less_equal(x, -0.5)
    z = select(is_left, -x, x)
    right = either(less(z, float(_FAR)), near, far)
    return either(is_left, reflected, lambda: right)


def _gamma(x: Any) -> Any:
    def near() -> Any:
        g, above, below = _from_two(z)
        return divide(exp(g) * above, below)

    def far() -> Any:
        half = power(z, 0.5 * z - 0.25)  # the whole power overflows before Γ does
        return half * exp(-z) * (math.sqrt(2 * pi) * exp(_stirling_error(z))) * half

    def reflected() -> Any:
        whole = rint(x)
        sine = power(-1.0, whole) * sin(pi * (x - whole))
        return select(equal(x, whole), nan, divide(divide(-pi, x * sine), right))

    is_left = less_equal(x, -0.5)
    z = minimum(select(is_left, -x, x), 172.0)  # where Γ is already inf
    right = either(less(z, float(_FAR)), near, far)
    return either(is_left, reflected, lambda: right)


def _betaln(a: Any, b: Any) -> Any:
    small, large, both = minimum(a, b), maximum(a, b), a + b

    def by_stirling() -> Any:
        """log Γ(large) − log Γ(both), with the parts that would cancel taken out by hand."""
        errors = _stirling_error(large) - _stirling_error(both)
        return errors - (large - 0.5) * log1p(small / large) - small * (log(both) - 1.0)

    is_far = less_equal(float(_FAR), minimum(large, both))
    rest = either(is_far, by_stirling, lambda: _gammaln(large) - _gammaln(both))
    return select(equal(large, inf) * less(0.0, small), -inf, _gammaln(small) + rest)


# fmt: off
zeta: Primitive = row("zeta", _zeta, flat, lambda s, x, out: -s * zeta(s + 1.0, x),
                      latex=r"\zeta({0}, {1})")
trigamma = row("trigamma", _trigamma, lambda x, out: -2.0 * zeta(3.0, x), latex=r"\psi'({0})")
digamma = row("digamma", _digamma, lambda x, out: trigamma(x), latex=r"\psi({0})")
gammaln = row("gammaln", _gammaln, lambda x, out: digamma(x), latex=r"\ln\Gamma({0})")
gamma = row("gamma", _gamma, lambda x, out: out * digamma(x), latex=r"\Gamma({0})")
digamma_rise = row("digamma_rise", _digamma_rise,
                   lambda a, b, out: trigamma(a + b) - trigamma(a),
                   lambda a, b, out: trigamma(a + b),
                   latex=r"\left(\psi({0} + {1}) - \psi({0})\right)")
betaln = row("betaln", _betaln,
             lambda a, b, out: -digamma_rise(a, b), lambda a, b, out: -digamma_rise(b, a),
             latex=r"\ln\mathrm{{B}}({0}, {1})")
# fmt: on
