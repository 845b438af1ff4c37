"""The rules that only a tape has, and what the passes need to know about any rule."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from .. import ops
from ..rule import Primitive, flat
from ..support.nonfinite import MissingPartial
from .scalar import Scalar
from .variadics import without_variadics as without_variadics


def _fixed_power(exponent: float) -> Primitive:
    """`power` with its exponent known, which spares a call to libm's `pow`."""
    return Primitive(
        f"pow[{exponent:g}]",
        ops.power.forward,
        (lambda x, _, out: ops.power.slope(0, x, exponent, out), flat),
    )


FIXED_POWERS = {exponent: _fixed_power(exponent) for exponent in (-2, -1, 0.5, 1, 2, 3, 4)}


def _rounded(x: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(x))


to_single = Primitive("single", _rounded, (flat,))

KINK_SLOPES = (ops.step, ops.wins)  # each is at a tie where its operands, with a 0, are equal


class _Spy(Scalar):
    """A number that notes the rules applied to it."""

    _runs_user_partials = False

    def __init__(self) -> None:
        self.seen: set[Primitive] = set()

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> _Spy:
        self.seen.add(rule)
        return self


@lru_cache(maxsize=256)
def rules_in_partials(rule: Primitive) -> frozenset[Primitive]:
    """The rules that `rule`'s partials are written with. A user's partial counts as one rule."""
    spy = _Spy()
    for partial in rule.partials:
        if not isinstance(partial, MissingPartial):
            partial(*[spy] * (len(rule.partials) + 1))
    return frozenset(spy.seen)


def is_staircase(rule: Primitive) -> bool:
    return set(rule.partials) == {flat} and rule is not ops.stop_gradient


def jumps(rule: Primitive) -> bool:
    """Whether a rounding error in an operand can change the result, or its slope, completely.

    A rule that is flat everywhere can change only by jumps. One with such a rule in its partials
    has a kink, and so may one whose partials we cannot read.
    """
    inner = rules_in_partials(rule)
    return is_staircase(rule) or any(is_staircase(x) or not x._is_built_in for x in inner)


def may_have_pole(rule: Primitive) -> bool:
    """Whether to look for an infinity here that a product of the chain rule could hide."""
    if rule._is_built_in:  # the others' poles show as a division in their partials
        return rule in (ops.divide, ops.power) or (rule.form is not None and not is_staircase(rule))
    return rule not in [power for exponent, power in FIXED_POWERS.items() if exponent > 0]


def has_partials(rules: Iterable[Primitive], order: int) -> bool:
    """Whether the rule table knows every derivative of these rules, up to that order."""
    rules = set(rules)
    if any(isinstance(x, MissingPartial) for rule in rules for x in rule.partials):
        return False
    return order == 1 or has_partials(set().union(*map(rules_in_partials, rules)), order - 1)
