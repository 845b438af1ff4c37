"""`check_grad`: our slopes beside finite differences."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .backward import adjoints, topological_order
from .calculus import Derivative, flatten_variables
from .forms import Array, Container, Form, reader
from .nonfinite import numbers_of

_RELATIVE_TOLERANCE = 1e-7
_ROUNDING = 4 * sys.float_info.epsilon


@dataclass(frozen=True)
class InputCheck:
    """One input's slopes. `left` and `right` are nan where `f` is not finite on that side."""

    name: str
    analytic: float
    left: float
    right: float
    tolerance: float

    @property
    def is_kink(self) -> bool:
        return abs(self.left - self.right) > 2 * self.tolerance

    @property
    def numeric(self) -> float:
        sides = [side for side in (self.left, self.right) if not math.isnan(side)]
        return sum(sides) / len(sides) if sides else math.nan

    @property
    def difference(self) -> float:
        return 0.0 if self.analytic == self.numeric else self.analytic - self.numeric

    @property
    def ok(self) -> bool:
        if not self.is_kink:
            return abs(self.difference) <= self.tolerance
        low, high = sorted([self.left, self.right])
        return low - self.tolerance <= self.analytic <= high + self.tolerance

    def __str__(self) -> str:
        head = f"{self.name}: {'ok' if self.ok else 'WRONG'}, autograd {self.analytic:.10g}"
        if self.is_kink:
            return f"{head}, at a kink: left slope {self.left:.10g}, right slope {self.right:.10g}"
        return (
            f"{head}, finite differences {self.numeric:.10g}, difference {self.difference:.2g} "
            f"(tolerance {self.tolerance:.1g})"
        )


@dataclass(frozen=True, repr=False)
class GradientCheck:
    inputs: tuple[InputCheck, ...]

    @property
    def ok(self) -> bool:
        return all(check.ok for check in self.inputs)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        return "\n".join(map(str, self.inputs))


def check_grad(f: Callable[[Any], Any], x: Any) -> GradientCheck:
    """Compare `grad(f)(x)` with finite differences, for each input and from both sides.

    >>> check_grad(abs, 0.0)
    x: ok, autograd 0, at a kink: left slope -1, right slope 1
    """
    leaves, form = flatten_variables(x)
    point, rebuild = np.array(numbers_of(leaves)), reader(form)
    derivative = Derivative("grad", f, 0)

    question = derivative.question((rebuild(point),), {})
    output = question.values[0]
    slopes = adjoints(topological_order([output]))
    # Each operation's rounding reaches the result scaled by that node's gradient.
    roundings = [abs(slope * node._data) for node, slope in slopes.items() if node.inputs]
    noise = _ROUNDING * sum(filter(math.isfinite, roundings))

    checks = []
    for index, name in enumerate(_names(form, "x")):

        def value_at(number: float, index: int = index) -> float:
            moved = point.copy()
            moved[index] = number
            return derivative.question((rebuild(moved),), {}).values[0]._data

        sides = [_one_sided(value_at, point.item(index), output._data, noise, s) for s in (-1, 1)]
        tolerance = max(
            (4 * error + _RELATIVE_TOLERANCE * abs(s) for s, error in sides if math.isfinite(s)),
            default=0.0,
        )
        analytic = slopes.get(question.variables[index], 0.0)
        checks.append(InputCheck(name, analytic, sides[0][0], sides[1][0], tolerance))
    return GradientCheck(tuple(checks))


def _names(form: Form, prefix: str) -> Iterator[str]:
    if isinstance(form, Container):
        for key, part in zip(form.keys, form.parts, strict=True):
            yield from _names(part, f"{prefix}[{key!r}]")
    elif isinstance(form, Array):
        for index in np.ndindex(form.shape):
            yield prefix + (str(list(index)) if index else "")


def _one_sided(
    value_at: Callable[[float], float], x: float, value: float, noise: float, side: int
) -> tuple[float, float]:
    """The slope on one side of `x`, and a bound on its error.

    No one step suits every function. So start with one so small that rounding rules, and widen
    it while the extrapolated estimates stay consistent and their error falls.
    """
    step = max(math.ulp(x) * 2**4 if x else 2.0**-60, sys.float_info.min)
    quotients: list[float] = []
    best, best_error = math.nan, math.inf
    while step <= max(abs(x), 1.0) or len(quotients) < 4:
        moved = value_at(x + side * step)
        if not math.isfinite(moved - value):
            break
        quotients.append((moved - value) / (x + side * step - x))
        # Below the smallest normal number, rounding is absolute.
        rounding = (noise + _ROUNDING * max(abs(moved), sys.float_info.min)) / (step / 8)
        step *= 2
        if len(quotients) < 4:
            continue
        fine, coarse = (_extrapolate(*quotients[-4:][i : i + 3]) for i in (0, 1))
        if len(quotients) == 4 and _grows_without_bound(quotients, rounding):
            return math.copysign(math.inf, fine), 0.0
        error = abs(fine - coarse) + 5 * rounding
        if abs(fine - best) > 2 * best_error or error > 100 * best_error:
            break
        if error < best_error:
            best, best_error = fine, error
    return best, best_error


def _extrapolate(at_h: float, at_2h: float, at_4h: float) -> float:
    """Richardson's combination, in which the errors of order h and h² cancel."""
    return (8 * at_h - 6 * at_2h + at_4h) / 3


def _grows_without_bound(quotients: list[float], rounding: float) -> bool:
    sizes = list(map(abs, quotients))
    return sizes[-1] > 100 * rounding and all(
        smaller_step > 1.05 * larger for smaller_step, larger in zip(sizes, sizes[1:], strict=False)
    )
