"""`Real`: a register of float64 lanes, or of float32, on which the rule table's lines run."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

from ...rule import Primitive
from ...tape.scalar import Routine, Scalar
from .ir import Function
from .loops import call_routine, loop_in_lanes
from .registers import Carried, Int, Int32, Mask, Pointer, Register, double_literal


class Real(Register, Scalar):
    element, suffix = "double", "f64"
    _runs_user_partials = False
    number: float | None = None  # what every lane holds, if this is a constant
    negation_of: Real | None = None
    cosh_of: Real | None = None

    @classmethod
    def constant(cls, function: Function, number: float, lanes: int = 1) -> Real:
        constant = cls(function, double_literal(number, lanes, cls.element), lanes)
        constant.number = number
        return constant

    def like(self, other: Any) -> Real:
        return other if isinstance(other, Real) else self.constant(self.function, other, self.lanes)

    def converted(self, kind: type[Real]) -> Real:
        if type(self) is kind:
            return self
        if self.number is not None:
            return kind.constant(self.function, self.number, self.lanes)
        return self.cast("fpext" if kind is Real else "fptrunc", kind)

    def _apply(self, rule: Primitive, operands: Sequence[Any]) -> Any:
        return self.function.module.lower(rule, [self.like(operand) for operand in operands])

    def _run(self, routine: Routine, operands: Sequence[Any]) -> list[Any]:
        return call_routine(routine, [self.like(operand) for operand in operands])

    def _while(self, condition: Any, step: Any, state: list[Any], most: int) -> list[Any]:
        return loop_in_lanes(condition, step, list(map(self.like, state)), most)

    def __lt__(self, other: Real | float) -> Mask:
        return self.compare("fcmp olt", other)

    def __gt__(self, other: Real | float) -> Mask:
        return self.compare("fcmp ogt", other)

    def equals(self, other: Real | float) -> Mask:
        return self.compare("fcmp oeq", other)

    def differs(self, other: Real | float) -> Mask:
        """True for nan too, as Python's `!=` is."""
        return self.compare("fcmp une", other)

    def is_nan(self) -> Mask:
        return self.compare("fcmp uno", self)

    def bits(self) -> Int:
        return self.cast("bitcast", Int)

    def intrinsic(self, name: str, *others: Real | float) -> Real:
        suffix = self.suffix if self.lanes == 1 else f"v{self.lanes}{self.suffix}"
        operands = [self, *map(self.like, others)]
        call = self.function.external(self.ir_type, f"llvm.{name}.{suffix}", *operands)
        return self.renamed(self.function.pure(call))

    def fma(self, factor: Real | float, addend: Real | float) -> Real:
        """`self * factor + addend`, fused where the machine can."""
        return self.intrinsic("fmuladd", factor, addend)

    def across(self, combine: Callable[[Any, Any], Any]) -> Real:
        """Combine all the lanes into one number, in a fixed order."""
        rest, first = self, self.lanes & -self.lanes
        if first < self.lanes:  # no power of two
            parts = [self.shuffle(self, range(i, i + first)) for i in range(0, self.lanes, first)]
            rest = reduce(combine, parts)
        while rest.lanes > 2:
            half = rest.lanes // 2
            low, high = range(half), range(half, rest.lanes)
            rest = combine(rest.shuffle(rest, low), rest.shuffle(rest, high))
        return combine(rest.lane(0), rest.lane(1)) if rest.lanes == 2 else rest


class Real32(Real):
    element, suffix = "float", "f32"

    @classmethod
    def constant(cls, function: Function, number: float, lanes: int = 1) -> Real:
        return super().constant(function, float(as_float32(number)), lanes)

    def bits(self) -> Int:
        return self.cast("bitcast", Int32)


class Pointer32(Pointer):
    """Into a buffer of float32s. A kernel that is given these is the same kernel in float32."""

    cell = "float"

    def load(self, kind: type[Carried], lanes: int = 1) -> Any:
        return super().load(Real32 if kind is Real else kind, lanes)


def as_float32(numbers: Any) -> Any:
    """A finite number stays finite, as a mask of -1e300 should."""
    most = float(np.finfo(np.float32).max)
    return np.where(np.isinf(numbers), numbers, np.clip(numbers, -most, most)).astype(np.float32)
