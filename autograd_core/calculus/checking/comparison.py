"""Judges one slope against finite differences, and words the report of `check_grad`."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

from .differences import Curve

_RELATIVE_TOLERANCE = 1e-7


@dataclass(frozen=True)
class InputCheck:
    """One input's slopes. `left` and `right` are nan where `f` is not finite on that side."""

    name: str
    analytic: float
    left: float
    right: float
    tolerance: float
    sliver: float = 0.0  # if not 0, `f`'s branch holds only this near, and the slopes are beyond
    source: str = "autograd"  # of `analytic`

    @property
    def is_kink(self) -> bool:
        return not self.sliver and abs(self.left - self.right) > 2 * self.tolerance

    @property
    def numeric(self) -> float:
        sides = [side for side in (self.left, self.right) if not math.isnan(side)]
        return sum(sides) / len(sides) if sides else math.nan

    @property
    def difference(self) -> float:
        return 0.0 if self.analytic == self.numeric else self.analytic - self.numeric

    @property
    def ok(self) -> bool:
        if self.sliver:
            return False
        if not self.is_kink:
            return abs(self.difference) <= self.tolerance
        low, high = sorted([self.left, self.right])
        return low - self.tolerance <= self.analytic <= high + self.tolerance

    def __str__(self) -> str:
        head = f"{self.name}: {'ok' if self.ok else 'WRONG'}, {self.source} {self.analytic:.10g}"
        if self.sliver:
            return (
                f"{head}, but the branch that f takes here holds only within {self.sliver:.1g}, "
                f"and beyond that the slope is {self.numeric:.6g}. Does a loop stop on its value?"
            )
        if self.is_kink:
            return f"{head}, at a kink: left slope {self.left:.10g}, right slope {self.right:.10g}"
        return (
            f"{head}, finite differences {self.numeric:.10g}, difference {self.difference:.2g} "
            f"(tolerance {self.tolerance:.1g})"
        )


@dataclass(frozen=True, repr=False)
class GradientCheck:
    inputs: tuple[InputCheck, ...]
    problem: str | None = None  # why the inputs' agreement would prove nothing

    @property
    def ok(self) -> bool:
        return not self.problem and all(check.ok for check in self.inputs)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.problem:
            return f"NOT CHECKED: {self.problem}"
        return "\n".join(map(str, self.inputs))


def compare(
    name: str, slope: float, rounding: float, curve: Curve, noise_at: Callable[[float], float]
) -> InputCheck:
    sides = [curve.slope(side, noise_at) for side in (-1, 1)]
    tolerance = max(
        (4 * error + _RELATIVE_TOLERANCE * abs(s) for s, error in sides if math.isfinite(s)),
        default=0.0,
    )
    (left, _), (right, _) = sides
    return InputCheck(name, slope, left, right, tolerance + rounding)
