"""`pow`, `erfc`, `log2` and `log10` for whole vectors.

`exp` multiplies the rounding error of its argument by up to 745. So here a number is often a pair
of floats: a rounded one, and what the rounding left out.
"""

from __future__ import annotations

import math
from decimal import Context, Decimal
from functools import cache
from typing import Any

import numpy as np

from . import vector_math
from .branches import patched
from .real import Real
from .vector_math import LN2_HIGH, LN2_LOW, careful_polynomial

Pair = tuple[Real, Real]
_DIGITS = Context(prec=40)


def _constant(number: Decimal) -> tuple[float, float]:
    return float(number), float(_DIGITS.subtract(number, Decimal.from_float(float(number))))


_TWO_THIRDS = _constant(_DIGITS.divide(2, 3))


def _sum(larger: Real, smaller: Real) -> Pair:
    rounded = larger + smaller
    return rounded, (larger - rounded) + smaller


def _product(a: Real, b: Real | float) -> Pair:
    rounded = a * b
    return rounded, a.intrinsic("fma", b, -rounded)  # unlike `Real.fma`, this is always fused


def _times(a: Pair, b: tuple[Real | float, Real | float]) -> Pair:
    rounded, lost = _product(a[0], b[0])
    return rounded, a[1].fma(b[0], a[0].fma(b[1], lost))


def _log(x: Real) -> Pair:
    """`log |x|` to 65 bits, unless that is infinite. It shares most of its steps with `log`."""
    k, f = vector_math.split_exponent(x)
    s, series = vector_math.log_series(f)
    square, square_lost = _product(s, s)
    # The division's remainder moves the result by 2 / (2 + f) / (1 - s²), which is 1 / (1 + s).
    s_lost = s.intrinsic("fma", -f, s.fma(-2.0, f)) * (1.0 - s) * square.fma(square, 1.0 + square)
    cube, cube_lost = _product(square, s)
    cubic, cubic_lost = _times((cube, square_lost.fma(s, cube_lost)), _TWO_THIRDS)
    linear, first_lost = _sum(k * LN2_HIGH, s + s)
    rounded, second_lost = _sum(linear, cubic)
    small = k.fma(LN2_LOW, s_lost) + cubic_lost + (first_lost + second_lost)
    return _sum(rounded, x.like(cube * square).fma(series, small))


def _exp(x: Real, lost: Real, factor: Real | None = None) -> Real:
    """`factor * exp(x + lost)`."""
    x, k = vector_math.count_doublings(x)
    lost = (abs(x) < vector_math.LARGEST_EXPONENT).choose(lost, 0.0)
    r, r_lost = k.fma(-LN2_HIGH, x), k.fma(-LN2_LOW, lost)
    whole = r + r_lost
    head, head_lost = _sum(x.like(1.0), r)
    tail = x.like(whole * whole).fma(vector_math.exp_series(whole), head_lost + r_lost)
    scaled = head + tail if factor is None else factor.fma(head, factor * tail)
    return vector_math.times_two_to(scaled, k)


def power(x: Real, y: Real) -> Real:
    """Within 1 ulp, so a power that is a float, such as 10³, is exact."""
    logarithm, log_lost = _log(x)
    exponent, lost = _product(logarithm, y)
    size = _exp(exponent, log_lost.fma(y, lost))

    def by_the_rules_of_c() -> Real:
        is_huge = (abs(x) > 1.0).choose(y, -y) > 0.0
        limit = is_huge.choose(x.like(math.inf), 0.0)
        is_limit = x.equals(0.0) | abs(x).equals(math.inf) | abs(y).equals(math.inf)
        result = abs(x).equals(1.0).choose(1.0, is_limit.choose(limit, size))
        is_whole, half = y.intrinsic("rint").equals(y), y * 0.5
        is_odd = is_whole & half.intrinsic("rint").differs(half)
        result = is_odd.choose(result.intrinsic("copysign", x), result)
        is_real = is_whole | (x > 0.0) | is_limit
        result = (is_real & x.equals(x) & y.equals(y)).choose(result, math.nan)
        return x.like((y.equals(0.0) | x.equals(1.0)).choose(1.0, result))

    is_rare = x.compare("fcmp ule", 0.0) | x.equals(math.inf) | abs(y).compare("fcmp ueq", math.inf)
    return patched(size, is_rare, by_the_rules_of_c)


def logarithm(base: int, x: Real) -> Real:
    """Within 1 ulp, and exact at the powers of `base`."""
    rounded, lost = _times(_log(x), _constant(_DIGITS.divide(1, _DIGITS.ln(base))))
    return vector_math.with_edges_of_log(x, rounded + lost)


def _erfc_variable(x: Any) -> Any:
    return (x - 3.75) / (x + 3.75)


@cache
def _erfc_series() -> list[float]:
    """`(x + ½) exp(x²) erfc(x) - ½`, which is nearly level, as a polynomial in `_erfc_variable`."""
    t = 0.875 * np.cos(np.linspace(0, math.pi, 390)) - 0.125
    x = np.round(2**20 * 3.75 * (1 + t) / (1 - t)) / 2**20  # few digits, so the squares are exact
    heights = [(point + 0.5) * math.erfc(point) * math.exp(point * point) - 0.5 for point in x]
    return vector_math.fitted(_erfc_variable(x), heights, 22)


def erfc(x: Real) -> Real:
    size = (abs(x) > 28.0).choose(28.0, abs(x))
    excess = careful_polynomial(_erfc_variable(size), _erfc_series())
    # (½ + excess) / (½ + size). The remainder puts back what the two sums round away.
    reciprocal = 1.0 / (0.5 + size)
    rough = (0.5 + excess) * reciprocal
    remainder = rough.fma(-0.5, excess) + rough.intrinsic("fma", -size, 0.5)
    tail = _exp(*_product(size, -size), factor=remainder.fma(reciprocal, rough))
    return x.like((x < 0.0).choose(2.0 - tail, x.equals(0.0).choose(1.0, tail)))
