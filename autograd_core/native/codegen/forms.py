"""The machine form of each primitive that has one of its own, exact or across lanes."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from ... import ops
from ...arrays import elementary, rounding, special_pieces
from ...rule import Primitive
from ...tape.rules import FIXED_POWERS, to_single
from . import branches, vector_math, vector_pairs
from .ir import Subroutine
from .real import Real, Real32
from .registers import Mask

# The fixed powers, and those that their slopes use.
EASY_EXPONENTS = {*FIXED_POWERS, *[exponent - 1 for exponent in FIXED_POWERS]}
_CALLED_POWER = replace(ops.power, form=vector_pairs.power)


def _arithmetic(opcode: str) -> Callable[[Real, Real], Real]:
    return lambda a, b: a.binary(f"{opcode} contract" if a.function.mode.contract else opcode, b)


def _age(name: str) -> tuple[int, str]:
    """Registers are numbered in order, and %v9 comes before %v10."""
    return len(name), name


def _subtract(a: Real, b: Real) -> Real:
    """It notes an earlier number of the same size: logaddexp's slopes need a - b and b - a."""
    difference = _arithmetic("fsub")(a, b)
    if a.number == 0.0:
        difference.negation_of = b
    elif b.number == 0.0:
        difference.negation_of = a
    elif reverse := a.function.known.get(f"fsub {b}, {a.name}"):
        difference.negation_of = a.renamed(min(reverse, difference.name, key=_age))
    return difference


def _number(mask: Mask, model: Real) -> Real:
    return model.like(mask.choose(model.like(1.0), 0.0))


def _negative(x: Real) -> Real:
    negated = x.renamed(x.function.pure(f"fneg {x}"))
    negated.negation_of = x
    return negated


def _absolute(x: Real) -> Real:
    # |-x| is |x|: so sigmoid(-x), in sigmoid's slope, reuses the forward exponential.
    while x.negation_of is not None:
        x = x.negation_of
    return x.intrinsic("fabs")


def _libm(name: str, *operands: Real) -> Real:
    """Call the C library, one lane at a time."""
    function, result = operands[0].function, operands[0]
    for lane in range(result.lanes):
        call = function.external("double", name, *[x.lane(lane) for x in operands])
        result = result.with_lane(lane, Real(function, function.pure(call + " nobuiltin")))
    return result


def _elementary(name: str, vector_form: Callable[[Real], Real], x: Real) -> Real:
    return _libm(name, x) if x.function.mode.exact else vector_form(x)


def _sine(name: str, quarter_turns: int, x: Real) -> Real:
    if x.function.mode.exact:
        return _libm(name, x)
    is_large = abs(x) > vector_math.LARGEST_ANGLE
    return branches.patched(vector_math.sine(x, quarter_turns), is_large, lambda: _libm(name, x))


def _cosh(x: Real) -> Real:
    result = _elementary("cosh", vector_math.cosh, x)
    result.cosh_of = x
    return result


def _divide(a: Real, b: Real) -> Real:
    if a.number == 1.0 and b.cosh_of is not None and not a.function.mode.exact:
        return vector_math.sech(b.cosh_of)
    return _arithmetic("fdiv")(a, b)


def _decay(x: Real) -> Real:
    """`exp(-|x|)`."""
    return _libm("exp", -abs(x)) if x.function.mode.exact else vector_math.decay(abs(x))[0]


def _softplus_excess(x: Real) -> Real:
    """`softplus(x) - max(x, 0)`. Its exponential is the one that `sigmoid(±x)` needs."""
    return _elementary("log1p", vector_math.log1p_of_fraction, _decay(x))


def _logaddexp(a: Real, b: Real) -> Real:
    usual = ops.maximum(a, b) + _softplus_excess(a - b)
    return a.like(a.equals(b).choose(a + elementary.LN_2, usual))  # inf - inf is nan


def _sigmoid(x: Real) -> Real:
    small = _decay(x)
    numerator = (x < 0.0).choose(small, 1.0)
    # By a reciprocal, the value and its slope share one division.
    return x.like(
        numerator / (1.0 + small) if x.function.mode.exact else numerator * (1.0 / (1.0 + small))
    )


def _wins(a: Real, b: Real) -> Real:
    tie_or_nan = a.equals(b).choose(a.like(0.5), math.nan)
    return a.like((a > b).choose(1.0, (a < b).choose(0.0, tie_or_nan)))


def _to_single(x: Real) -> Real:
    return x.converted(Real32).converted(type(x))


def _power(x: Real, y: Real) -> Real:
    exponent = y.number if y.number in EASY_EXPONENTS else None
    if exponent in (0, 1, 2):
        return x.like(x * x if exponent == 2 else x if exponent else 1.0)
    if x.function.mode.exact:
        return _libm("pow", x, y)
    if exponent is None:
        # Spelled out, it shares its logarithm with its slopes. But one form may have dozens.
        is_in_form = isinstance(x.function, Subroutine)
        return x.like(_CALLED_POWER(x, y)) if is_in_form else vector_pairs.power(x, y)
    if abs(exponent) == 0.5:
        # pow, unlike sqrt, gives +0 at -0 and +inf at -inf.
        root = x.equals(-math.inf).choose(math.inf, abs(ops.sqrt(x)))
        return x.like(root if exponent > 0 else 1.0 / root)
    base = x if exponent > 0 else 1.0 / x
    return x.like(math.prod([base] * int(abs(exponent) - 1), start=base))


FORMS: dict[Primitive, Callable[..., Real]] = {
    ops.add: _arithmetic("fadd"),
    ops.subtract: _subtract,
    ops.multiply: _arithmetic("fmul"),
    ops.divide: _divide,
    ops.negative: _negative,
    ops.absolute: _absolute,
    ops.identity: lambda x: x,
    ops.stop_gradient: lambda x: x,
    ops.chain: lambda a, b: (a.differs(0.0) & b.differs(0.0)).choose(a * b, 0.0),
    ops.power: _power,
    ops.sqrt: lambda x: x.intrinsic("sqrt"),
    ops.sin: partial(_sine, "sin", 0),
    ops.cos: partial(_sine, "cos", 1),
    ops.cosh: _cosh,
    ops.sigmoid: _sigmoid,
    ops.softplus: lambda x: (x < 0.0).choose(0.0, x) + _softplus_excess(x),
    elementary.logaddexp: _logaddexp,
    to_single: _to_single,
    ops.wins: _wins,
    ops.step: lambda x: x.is_nan().choose(x, _number(x > 0.0, x)),
    ops.relu: lambda x: x.compare("fcmp ole", 0.0).choose(0.0, x),
    ops.maximum: lambda a, b: ((a > b) | a.is_nan()).choose(a, b),
    ops.minimum: lambda a, b: ((a < b) | a.is_nan()).choose(a, b),
    ops.select: lambda condition, a, b: condition.differs(0.0).choose(a, b),
    ops.less: lambda a, b: _number(a < b, a),
    ops.less_equal: lambda a, b: _number(a.compare("fcmp ole", b), a),
    ops.equal: lambda a, b: _number(a.equals(b), a),
    ops.not_equal: lambda a, b: _number(a.differs(b), a),
}
for _rule in (ops.exp, ops.expm1, ops.log, ops.log1p, ops.tanh, ops.sinh, ops.erf):
    FORMS[_rule] = partial(_elementary, _rule.name, getattr(vector_math, _rule.name))
for _base, _rule in ((2, elementary.log2), (10, elementary.log10)):
    FORMS[_rule] = partial(_elementary, _rule.name, partial(vector_pairs.logarithm, _base))
FORMS[ops.atan] = partial(_elementary, "atan", vector_math.atan)
FORMS[ops.erfc] = partial(_elementary, "erfc", vector_pairs.erfc)
for _rule in (ops.tan, ops.asin, ops.acos, ops.atan2, ops.hypot):
    FORMS[_rule] = partial(_libm, _rule.name)
for _rule in (elementary.cbrt, rounding.fmod):
    FORMS[_rule] = partial(_libm, _rule.name)
for _rule in (elementary.arcsinh, elementary.arccosh, elementary.arctanh):
    FORMS[_rule] = partial(_libm, _rule.name.replace("arc", "a"))
INTRINSICS = (rounding.floor, rounding.ceil, rounding.trunc, rounding.rint, rounding.copysign)
for _rule in INTRINSICS:
    FORMS[_rule] = partial(lambda name, x, *others: x.intrinsic(name, *others), _rule.name)
for _exponent, _rule in FIXED_POWERS.items():
    FORMS[_rule] = partial(lambda exponent, x, _: x**exponent, _exponent)

special_pieces.choose.register(Real, branches.either)


@special_pieces.polynomial_at.register(Real)
def _polynomial(x: Real, coefficients: Sequence[float]) -> Real:
    if x.function.mode.exact:
        return x.like(special_pieces.horner(x, coefficients))
    return vector_math.careful_polynomial(x, coefficients)
