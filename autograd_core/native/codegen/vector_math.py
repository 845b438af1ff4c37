"""`exp`, `log` and their relatives for whole vectors, each within 4 ulp.

libm takes one lane at a time, which would be most of a small network's work.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .real import Real, Real32
from .shuffles import joined

# ln 2 in two parts. The first ends in zero bits, so its product with an exponent is exact.
LN2_HIGH = float.fromhex("0x1.62e42feep-1")
LN2_LOW = 1.9082149292705877e-10
# Adding this rounds to a whole number, and leaves that number in the low bits.
ROUNDER = 1.5 * 2.0**52
# π/2 in four parts, likewise.
_HALF_PI = [
    float.fromhex(part)
    for part in (
        "0x1.921fb544p+0",
        "0x1.0b4611a6p-34",
        "0x1.3198a2e0p-69",
        "0x1.b839a252049c1p-104",
    )
]
_QUARTER_PI_LOW = 3.061616997868383e-17  # what math.pi / 4 leaves out
LARGEST_ANGLE = 1e5
LARGEST_EXPONENT = 750.0  # beyond it, exp is 0 or inf
_EXP_SERIES = [1.0 / math.factorial(n) for n in range(2, 14)]


class _Format(NamedTuple):
    """What `exp` and `log` must know of a number type. The other functions are for float64."""

    bits: int  # of the fraction
    bias: int  # of the exponent
    sqrt_half_bits: int
    ln2: tuple[float, float]
    largest_exponent: float
    exp_terms: int
    log_terms: int

    @property
    def rounder(self) -> float:
        return 1.5 * 2.0**self.bits

    @property
    def rounder_bits(self) -> int:
        return (2 * (self.bias + self.bits) + 1) << self.bits - 1


_FORMATS = {
    Real: _Format(52, 1023, 0x3FE6_A09E_667F_3BCD, (LN2_HIGH, LN2_LOW), LARGEST_EXPONENT, 10, 10),
    Real32: _Format(23, 127, 0x3F35_04F3, (355 / 512, math.log(2.0) - 355 / 512), 105.0, 5, 3),
}


def polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """Estrin's scheme: pairs of terms at once, so the chain of dependent steps is short."""
    terms = [x.like(c) for c in coefficients]
    while len(terms) > 1:
        pairs = [high.fma(x, low) for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms, x = pairs + terms[2 * len(pairs) :], x * x
    return terms[0]


def careful_polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    """The first terms come last, by Horner's rule, since theirs are the roundings that show."""
    result = polynomial(x, coefficients[3:] or coefficients[-1:])
    for coefficient in reversed(coefficients[:-1][:3]):
        result = result.fma(x, coefficient)
    return result


def fitted(t: Any, heights: Sequence[float], degree: int) -> list[float]:
    """The coefficients of the polynomial in `t` that is nearest to `heights`."""
    fit, coefficients = np.polynomial.polynomial, np.zeros(degree + 1)
    for _ in range(2):  # the second round fits the first one's rounding errors
        coefficients += fit.polyfit(t, heights - fit.polyval(t, coefficients), degree)
    return list(map(float, coefficients))


def count_doublings(x: Real) -> tuple[Real, Real]:
    """`x`, kept within `LARGEST_EXPONENT`, and the whole number nearest to `x / ln 2`."""
    most, rounder = _FORMATS[type(x)].largest_exponent, _FORMATS[type(x)].rounder
    x = (x < -most).choose(-most, x)
    x = (x > most).choose(most, x)
    return x, x.fma(1.0 / math.log(2.0), rounder) - rounder


def exp_series(r: Real) -> Real:
    """`(exp(r) - 1 - r) / r²`, for `|r|` up to half of ln 2."""
    return polynomial(r, _EXP_SERIES)


@cache
def _short_exp_series(terms: int) -> list[float]:
    """Ten terms do for twelve, at a third of an ulp: Chebyshev's terms spread the error evenly."""
    series, reach = np.polynomial.Polynomial(_EXP_SERIES), math.log(2.0) / 2
    even = series.convert([-reach, reach], np.polynomial.Chebyshev)
    dropped = even - even.truncate(terms)
    return list(map(float, (series - dropped.convert(kind=np.polynomial.Polynomial)).coef[:terms]))


def _excess(x: Real, k: Real) -> Real:
    """`p`, with `exp(x) = (1 + p) 2^k`."""
    (high, low), terms = _FORMATS[type(x)].ln2, _FORMATS[type(x)].exp_terms
    r = k.fma(-low, k.fma(-high, x))
    return x.like(r * r).fma(polynomial(r, _short_exp_series(terms)), r)


def _reduce(x: Real) -> tuple[Real, Real]:
    x, k = count_doublings(x)
    return _excess(x, k), k


def times_two_to(y: Real, k: Real) -> Real:
    has_instruction, kind = y.function.module.has_avx512 and type(y) is Real, _FORMATS[type(y)]
    if has_instruction and y.lanes > 8:
        parts = [range(i, i + 8) for i in range(0, y.lanes, 8)]
        return joined([times_two_to(y.shuffle(y, part), k.shuffle(k, part)) for part in parts])
    if has_instruction and y.lanes == 8:
        all_lanes, usual_rounding = "i8 -1", "i32 4"
        name = "llvm.x86.avx512.mask.scalef.pd.512"
        call = y.function.external(y.ir_type, name, y, k, y, all_lanes, usual_rounding)
        return y.renamed(y.function.pure(call))
    # In two halves: one power of two could not reach the subnormals, or the top of the range.
    biased = y.like(k + kind.rounder).bits() - (kind.rounder_bits - 2 * kind.bias)
    half = biased.binary("lshr", 1)
    a, b = (x.binary("shl", kind.bits).cast("bitcast", type(y)) for x in (half, biased - half))
    return y.like(y * a * b)


def exp(x: Real, halved: bool = False) -> Real:
    p, k = _reduce(x)
    return times_two_to(1.0 + p, k - 1.0 if halved else k)


def expm1(x: Real) -> Real:
    p, k = _reduce(x)
    power = times_two_to(x.like(1.0), k)
    result = (x > 700.0).choose(exp(x), p.fma(power, power - 1.0))
    return x.like(x.equals(0.0).choose(x, result))


def decay(size: Real) -> tuple[Real, Real]:
    """`exp(-size)` and `expm1(-size)`, for a `size` from 0 up, where neither can overflow."""
    kind = _FORMATS[type(size)]
    x = size.like(-(size > kind.largest_exponent).choose(kind.largest_exponent, size))
    headroom = kind.bits + 12  # doublings that lift the least power of two out of the subnormals
    rounder = kind.rounder + kind.bias + headroom  # leaves a biased exponent in the low bits
    rounded = x.fma(1.0 / math.log(2.0), rounder)
    p = _excess(x, x.like(rounded - rounder))
    lifted = rounded.bits().binary("shl", kind.bits).cast("bitcast", type(x))
    power = lifted * 2.0**-headroom
    return x.like(p.fma(lifted, lifted) * 2.0**-headroom), p.fma(power, power - 1.0)


def split_exponent(x: Real) -> tuple[Real, Real]:
    """`k` and `f`, with `|x| = 2^k (1 + f)` and `1 + f` between √½ and √2."""
    x = abs(x)  # as `pow` needs it, so that the two share all this
    kind, real = _FORMATS[type(x)], type(x)
    is_subnormal, lift = x < 2.0 ** (1 - kind.bias), kind.bits + 2
    bits = is_subnormal.choose(x * 2.0**lift, x).bits()
    biased = (bits + ((kind.bias << kind.bits) - kind.sqrt_half_bits)).binary("lshr", kind.bits)
    f = (bits - (biased - kind.bias).binary("shl", kind.bits)).cast("bitcast", real) - 1.0
    bias = is_subnormal.choose(x.like(kind.rounder + kind.bias + lift), kind.rounder + kind.bias)
    return (biased + kind.rounder_bits).cast("bitcast", real) - bias, f


def log_series(f: Real) -> tuple[Real, Real]:
    """`s` and `series`, with `log(1 + f) = 2 atanh(s) = 2s + 2s³/3 + s⁵ series`."""
    s = f / (2.0 + f)
    return s, polynomial(s * s, [2.0 / (2 * n + 5) for n in range(_FORMATS[type(f)].log_terms)])


def _log_of_parts(k: Real, f: Real) -> Real:
    s, series = log_series(f)
    # 2s = f - s f, and f has no rounding error.
    rest = (s * s).fma((s * s).fma(series, 2.0 / 3.0), -f)
    high, low = _FORMATS[type(f)].ln2
    return k.fma(high, f + s.fma(rest, k * low))


def with_edges_of_log(x: Real, result: Real) -> Real:
    at_edge = x.equals(0.0).choose(-math.inf, (x < 0.0).choose(math.nan, x))
    return x.like(((x > 0.0) & (x < math.inf)).choose(result, at_edge))


def log(x: Real) -> Real:
    return with_edges_of_log(x, _log_of_parts(*split_exponent(x)))


def log1p(x: Real) -> Real:
    rounded = 1.0 + x
    lost = (x - (rounded - 1.0)) * (1.0 / rounded)  # the slope needs that reciprocal anyway
    result = log(rounded) + ((rounded > 0.0) & (x < 2.0**53)).choose(lost, 0.0)
    return x.like(rounded.equals(1.0).choose(x, result))


def log1p_of_fraction(x: Real) -> Real:
    """`log1p` from 0 to 1, where it has no edges and takes half the work."""
    is_high = x > math.sqrt(2.0) - 1.0
    return _log_of_parts(is_high.choose(x.like(1.0), 0.0), is_high.choose(x.fma(0.5, -0.5), x))


def tanh(x: Real) -> Real:
    _, less_one = decay(abs(x))
    t = less_one.fma(less_one, less_one + less_one)  # expm1(-2|x|)
    return x.like(t / (t + 2.0)).intrinsic("copysign", x)


def sech(x: Real) -> Real:
    """`1 / cosh(x)`, from the exponential that `tanh` needs: its square is tanh's slope."""
    small, _ = decay(abs(x))
    return x.like((small + small) / small.fma(small, 1.0))


def cosh(x: Real) -> Real:
    half = exp(abs(x), halved=True)
    return x.like(half + 0.25 / half)


def sinh(x: Real) -> Real:
    t = expm1(abs(x))
    size = (abs(x) < 30.0).choose(0.5 * (t + t / (t + 1.0)), exp(abs(x), halved=True))
    return x.like(size).intrinsic("copysign", x)


def sine(x: Real, quarter_turns: int) -> Real:
    """`sin(x + quarter_turns π/2)`, for `x` up to `LARGEST_ANGLE`."""
    rounded = x.fma(2.0 / math.pi, ROUNDER)
    r = x
    for part in _HALF_PI:
        r = x.like(rounded - ROUNDER).fma(-part, r)
    odd, even = (
        polynomial(r * r, [(-1) ** (n // 2) / math.factorial(n) for n in range(first, 18, 2)])
        for first in (3, 2)
    )
    sin_r, cos_r = x.like(r * (r * r)).fma(odd, r), x.like(r * r).fma(even, 1.0)
    quadrant = rounded.bits() + quarter_turns
    size = quadrant.binary("and", 1).equals(0).choose(x.equals(0.0).choose(x, sin_r), cos_r)
    return x.like(quadrant.binary("and", 2).equals(0).choose(size, -size))


def atan(x: Real) -> Real:
    """Turned back by 0, 1 or 2 eighths of a circle, the tangent is small enough for a series."""
    size = abs(x)
    is_middle, is_high = size > math.sqrt(2.0) - 1.0, size > math.sqrt(2.0) + 1.0
    eighths = is_high.choose(2.0, is_middle.choose(x.like(1.0), 0.0))
    above = is_high.choose(-1.0, size - eighths)
    t = above / is_high.choose(size, is_middle.choose(size + 1.0, 1.0))
    series = polynomial(t * t, [(-1) ** n / (2 * n + 1) for n in range(1, 21)])
    rest = t + (t * (t * t)).fma(series, eighths * _QUARTER_PI_LOW)
    return x.like(eighths.fma(math.pi / 4.0, rest)).intrinsic("copysign", x)


@cache
def _erfc_tail() -> list[float]:
    """`erfc(x) exp(x²)` from 1 to 6, as a polynomial in `_tail_variable(x)`."""
    # Points with few digits, whose squares are exact; closer together at the ends.
    x = np.round(2**20 * (3.5 - 2.5 * np.cos(np.linspace(0, math.pi, 400)))) / 2**20
    heights = [math.erfc(point) * math.exp(point * point) for point in x]
    return fitted(_tail_variable(x), heights, 14)


def _tail_variable(x: Any) -> Any:
    return 2.0 * (x - 2.5) / (x + 2.0)


def erf(x: Real) -> Real:
    taylor = [
        2 / math.sqrt(math.pi) * (-1) ** n / (math.factorial(n) * (2 * n + 1)) for n in range(18)
    ]
    near = x.fma(x.like(x * x) * polynomial(x * x, taylor[1:]), x * taylor[0])
    size = (abs(x) > 6.0).choose(6.0, abs(x))
    far = 1.0 - exp(-(x * x)) * polynomial(_tail_variable(size), _erfc_tail())
    return x.like((size < 1.0).choose(near, far)).intrinsic("copysign", x)
