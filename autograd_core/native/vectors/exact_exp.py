"""A vector `exp` that gives exactly the C library's bits, for a result that is then compared.

From version 2.28, glibc's `exp` is within 0.511 ulp. So it is correctly rounded unless the true
value is within 0.011 ulp of a tie. We work out a few more bits than a float holds, and ask libm
only about the one row in seventeen that is that close (Ziv's rounding test).
"""

from __future__ import annotations

import math
import platform
from decimal import Context
from functools import cache

from ... import ops
from ..codegen.ir import Mode
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer, double_literal
from ..codegen.vector_math import LN2_HIGH, LN2_LOW, ROUNDER, polynomial
from .routines import Routine, transposed

_STEPS = 128  # in the table, from 1 to 2
_LARGEST = 700.0  # beyond it, the result may not be a normal number
# Relative to the result, libm's 0.011 ulp is up to 0.022 of 2^-53, and our roundings add 0.012.
_MARGIN = 0.04 * 2.0**-53


@cache
def libm_is_known() -> bool:
    name, version = platform.libc_ver()
    return name == "glibc" and tuple(map(int, version.split(".")[:2])) >= (2, 28)


def _table() -> list[float]:
    """Each 2^(j/128) as a float, and then that float's relative error."""
    exactly, numbers = Context(prec=40), list[float]()
    root, power = exactly.power(2, exactly.divide(1, _STEPS)), exactly.create_decimal(1)
    for _ in range(_STEPS):
        rounded = exactly.create_decimal_from_float(float(power))
        numbers += float(power), float(exactly.subtract(exactly.divide(power, rounded), 1))
        power = exactly.multiply(power, root)
    return numbers


def _estimate(x: Real, table: Pointer) -> tuple[Real, Int]:
    """`exp(x)`, and a bit for each lane in which libm's might differ."""
    function, lanes = x.function, x.lanes
    shifted = x.fma(_STEPS / math.log(2.0), ROUNDER)
    k, bits = shifted - ROUNDER, shifted.bits()
    r = k.fma(-LN2_LOW / _STEPS, k.fma(-LN2_HIGH / _STEPS, x))
    where = bits.binary("and", _STEPS - 1).binary("shl", 1)
    power, error = transposed([(table + where.lane(i)).load(Real, 2) for i in range(lanes)])
    series = polynomial(r, [1.0 / math.factorial(n) for n in range(2, 7)])
    excess = r + (r * r).fma(series, error)
    low, high = (power.fma(excess + margin, power) for margin in (-_MARGIN, _MARGIN))
    in_doubt = low.differs(high) | (abs(x) > _LARGEST)
    exponent = bits.binary("lshr", _STEPS.bit_length() - 1).binary("shl", 52)
    packed = function.emit(f"bitcast {in_doubt} to i{lanes}")
    doubts = Int(function, function.emit(f"zext i{lanes} {packed} to i64"))
    return (low.bits() + exponent).cast("bitcast", Real), doubts


def exact_exp(r: Routine) -> None:
    """tile, slot"""
    function, tile, slot = r.function, r.tile(), r.slot()
    listed = ", ".join(f"double {double_literal(x, 1)}" for x in _table())
    function.module.declarations[
        f"@powers = private constant [{2 * _STEPS} x double] [{listed}]"
    ] = None
    with function.loop(r.count, 64) as first:  # as many rows as an integer has bits
        given, made = tile + first, slot + first

        def estimate(i: Int, doubts: list[Int]) -> list[Int]:
            result, more = _estimate((given + i).load(Real, r.lanes), Pointer(function, "@powers"))
            (made + i).store(result)
            return [doubts[0].binary("or", more.binary("shl", i))]

        def ask_libm(_: Int, doubts: list[Int]) -> list[Int]:
            lowest = function.external("i64", "llvm.cttz.i64", doubts[0], "i1 true")
            i = Int(function, function.emit(lowest))
            with function.using(Mode(exact=True)):
                (made + i).store(ops.exp((given + i).load(Real)))
            return [doubts[0].binary("and", doubts[0] - 1)]

        left = function.fold(
            (r.count - first).at_most(64), [function.integer(0)], estimate, r.lanes
        )
        with function.when(left[0].compare("icmp ne", 0)):
            function.fold(64, left, ask_libm, only_while=lambda x: x[0].compare("icmp ne", 0))
