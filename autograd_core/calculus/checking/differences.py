"""Estimates a slope from a function's values alone, and bounds the error of that estimate."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise

ROUNDING = 4 * sys.float_info.epsilon
_WINDOW = 4  # difference quotients, at steps h, 2h, 4h and 8h
_TREND = 6  # doublings of the step, more than rounding keeps to a pattern by chance


@dataclass(frozen=True)
class Curve:
    """A function of one number, around the point `x` where it is `value`."""

    value_at: Callable[[float], float]
    x: float
    value: float

    def slope(self, side: int, noise_at: Callable[[float], float]) -> tuple[float, float]:
        """The slope on one side, and a bound on its error, given the error of each value.

        No one step suits every function. So start with one so small that rounding rules, and
        widen it while the extrapolated estimates stay consistent and their error falls.
        """
        best, best_error = math.nan, math.inf
        for number, (step, moved, quotients) in enumerate(self._widening(side)):
            noise = noise_at(self.x + side * step)
            # Below the smallest normal number, rounding is absolute.
            rounding = (noise + ROUNDING * max(abs(moved), sys.float_info.min)) / step
            estimate, misfit = _estimate(quotients)
            if number == 0 and _grows_without_bound(quotients, rounding):
                return math.copysign(math.inf, estimate), 0.0
            error = misfit + 5 * rounding
            if abs(estimate - best) > 2 * best_error or error > 100 * best_error:
                break
            if error < best_error:
                best, best_error = estimate, error
        return best, best_error

    def roughness(self, limit: float) -> float:
        """The noise in the values, measured as their misfit to a smooth curve, up to `limit`."""
        return max([0.0, *self._erratic_misfits(-1, limit), *self._erratic_misfits(1, limit)])

    def _erratic_misfits(self, side: int, limit: float) -> list[float]:
        """Rounding is erratic. The misfit of a bend grows steadily, and a kink's stays level."""
        misfits, growing = [0.0], 0
        for step, moved, quotients in self._widening(side):
            misfit = step * _estimate(quotients)[1]
            misfits.append(misfit if misfit > 5 * ROUNDING * abs(moved) else 0.0)
            growing = growing + 1 if misfits[-1] > 4 * misfits[-2] else 0
            if misfit > limit or growing == _TREND:
                return misfits[: -max(growing, 1)]
            recent = misfits[-_TREND:]
            if len(recent) == _TREND and max(recent) < 1.01 * min(recent):
                break
        # Leave out a level run, finished or not, and the windows that straddled its kink.
        return misfits[: -_TREND - _WINDOW]

    def _widening(self, side: int) -> Iterator[tuple[float, float, list[float]]]:
        """For h = tiny, twice that, ...: h, the value 8h away, and the window of quotients."""
        x = self.x
        step = max(math.ulp(x) * 2**4 if x else 2.0**-60, sys.float_info.min)
        quotients: list[float] = []
        while step <= max(abs(x), 1.0) or len(quotients) < _WINDOW:
            moved = self.value_at(x + side * step)
            if not math.isfinite(moved - self.value):
                return
            quotients.append((moved - self.value) / (x + side * step - x))
            if len(quotients) >= _WINDOW:
                yield step / 8, moved, quotients[-_WINDOW:]
            step *= 2


def _estimate(quotients: list[float]) -> tuple[float, float]:
    """The slope from a window's three finer steps, and how far its three coarser ones differ."""
    fine, coarse = _extrapolate(*quotients[:3]), _extrapolate(*quotients[1:])
    return fine, abs(fine - coarse)


def _extrapolate(at_h: float, at_2h: float, at_4h: float) -> float:
    """Richardson's combination, in which the errors of order h and h² cancel."""
    return (8 * at_h - 6 * at_2h + at_4h) / 3


def _grows_without_bound(quotients: list[float], rounding: float) -> bool:
    sizes = list(map(abs, quotients))
    return sizes[-1] > 100 * rounding and all(
        at_smaller_step > 1.05 * at_larger for at_smaller_step, at_larger in pairwise(sizes)
    )
