"""Safeguarded Newton's method, with no `if` on a number, so that it also runs on registers.

There is no tolerance to choose. A residual counts as zero once it is within its own rounding
error, which the reverse sweep estimates along with the slope.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

from ..ops import absolute, divide, equal, less, less_equal, log, maximum, minimum, relu, select
from ..tape.loops import Loop
from ..tape.sweep import add_up

MOST_STEPS = 300
EPSILON = sys.float_info.epsilon
FOUND, NO_SIGN_CHANGE, NO_CONVERGENCE, SINGULAR = map(float, range(4))
Vector = list[Any]


class Linearised(NamedTuple):
    """`f` near one point."""

    residuals: Vector
    jacobian: list[Vector]
    errors: Vector  # how much of each residual may be rounding


Linearise = Callable[[Vector], Linearised]


def search(loop: Loop, at: Linearise, guess: Vector, bracket: Sequence[Any]) -> Vector:
    """How the search ended, such as `FOUND`, and then the point where it did."""
    failure, x = _bracketed(loop, at, *guess, *bracket) if bracket else _damped(loop, at, guess)
    here = at(x)
    step, _ = solve(here.jacobian, here.residuals)
    polished = _moved(x, step, -1.0)
    if bracket:
        polished = [_clipped(*polished, *bracket)]
    failure = select(failure, failure, select(_is_regular(at, polished, here), FOUND, SINGULAR))
    return [failure, *_choose(failure, x, polished)]


def _damped(loop: Loop, at: Linearise, guess: Vector) -> tuple[Any, Vector]:
    """Take Newton's step, halved until it lowers the residual."""
    n = len(guess)

    def turn(state: Vector) -> Vector:
        _, excess, share, *rest = state
        trial = _moved(rest[:n], rest[n:], -share)
        here = at(trial)
        step, _ = solve(here.jacobian, here.residuals)
        is_sound = _is_finite(add_up(step))
        new_excess = _excess(here, trial)
        is_better = less(new_excess, excess) * maximum(is_sound, equal(new_excess, 0.0))
        taken = [equal(new_excess, 0.0), new_excess, 1.0, *trial, *step]
        is_stuck = math.prod(map(equal, trial, rest[:n]))
        return _choose(is_better, taken, [is_stuck, excess, 0.5 * share, *rest])

    _, excess, _, *rest = loop(turn, [0.0, math.inf, 1.0, *guess, *[0.0] * n], MOST_STEPS)
    never_left = select(equal(excess, math.inf), SINGULAR, NO_CONVERGENCE)
    return select(equal(excess, 0.0), FOUND, never_left), rest[:n]


def _bracketed(loop: Loop, at: Linearise, guess: Any, a: Any, b: Any) -> tuple[Any, Vector]:
    """Take Newton's step if it stays in the bracket and is shrinking quickly; else bisect."""
    at_a, at_b = at([a]), at([b])
    (f_a,), (f_b,) = at_a.residuals, at_b.residuals
    is_a, is_b = equal(_excess(at_a, [a]), 0.0), equal(_excess(at_b, [b]), 0.0)
    rises, falls = less(f_a, 0.0) * less(0.0, f_b), less(f_b, 0.0) * less(0.0, f_a)
    is_hopeless = equal(rises + falls + is_a + is_b, 0.0)
    # A pole changes sign too, and is all rounding error, but there f has grown.
    ceiling = maximum(absolute(f_a), absolute(f_b))

    def turn(state: Vector) -> Vector:
        _, x, below, above, last, before_last = state
        here = at([x])
        (residual,), ((slope,),) = here.residuals, here.jacobian
        below, above = _choose(less(residual, 0.0), [x, above], [below, x])
        step = divide(residual, slope)
        is_inside = less(minimum(below, above), x - step) * less(x - step, maximum(below, above))
        is_quick = less(absolute(step), 0.5 * before_last)
        onward = select(is_inside * is_quick, x - step, 0.5 * below + 0.5 * above)
        is_found = equal(_excess(here, [x]), 0.0) * less_equal(absolute(residual), ceiling)
        return [is_found, select(is_found, x, onward), below, above, absolute(onward - x), last]

    start = select(is_a, a, select(is_b, b, _clipped(guess, a, b)))
    ends = _choose(rises, [a, b], [b, a])
    is_over = maximum(is_hopeless, maximum(is_a, is_b))
    is_found, x, *_ = loop(turn, [is_over, start, *ends, math.inf, math.inf], MOST_STEPS)
    return select(is_hopeless, NO_SIGN_CHANGE, select(is_found, FOUND, NO_CONVERGENCE)), [x]


def _excess(here: Linearised, x: Vector) -> Any:
    """How far the residuals are beyond their rounding errors, in all."""
    errors = here.errors
    if len(x) > 1:  # elimination leaks a little of each unknown's error into one that should be 0
        leak = EPSILON**2 * _largest(x)
        errors = [e + leak * _largest(row) for e, row in zip(errors, here.jacobian, strict=True)]
    pairs = zip(here.residuals, errors, strict=True)
    return add_up([relu(absolute(f) - select(_is_finite(e), e, 0.0)) for f, e in pairs])


def _is_regular(at: Linearise, x: Vector, here: Linearised) -> Any:
    """Whether the slope holds steady over the distance by which rounding could move the root.

    Near a double root it is small but not 0, and this tells it from a slope that is merely small.
    Both probes are on one side, so a root at a kink passes.
    """
    doubt, size = solve(here.jacobian, here.errors)
    near, far = [solve(at(_moved(x, doubt, k)).jacobian, doubt)[1] for k in (2.0, 4.0)]
    return less(absolute(near - far), 0.1) * _is_finite(size + add_up(x))


def solve(matrix: Sequence[Vector], right: Vector) -> tuple[Vector, Any]:
    """`matrix⁻¹ right` and `log |det matrix|`, by elimination. Not finite if it is singular."""
    n = len(right)
    if n == 1:
        return [divide(right[0], matrix[0][0])], log(absolute(matrix[0][0]))
    scales = list(map(_largest, matrix))
    rows = [[divide(x, scales[i]) for x in (*matrix[i], right[i])] for i in range(n)]
    floors = [n * EPSILON * _largest([row[k] for row in rows]) for k in range(n)]
    for k in range(n):
        for i in range(k + 1, n):
            swaps = less(absolute(rows[k][k]), absolute(rows[i][k]))
            upper, lower = rows[k][k:], rows[i][k:]
            rows[k][k:], rows[i][k:] = _choose(swaps, lower, upper), _choose(swaps, upper, lower)
        rows[k][k] = select(less(floors[k], absolute(rows[k][k])), rows[k][k], math.nan)
        for row in rows[k + 1 :]:
            row[k + 1 :] = _moved(row[k + 1 :], rows[k][k + 1 :], -divide(row[k], rows[k][k]))
    x: Vector = []
    for k in reversed(range(n)):
        known = [-a * b for a, b in zip(rows[k][k + 1 : n], x, strict=True)]
        x.insert(0, divide(add_up([rows[k][n], *known]), rows[k][k]))
    return x, add_up([log(absolute(rows[k][k] * scales[k])) for k in range(n)])


def _moved(x: Vector, direction: Vector, amount: Any) -> Vector:
    return [a + amount * b for a, b in zip(x, direction, strict=True)]


def _choose(condition: Any, these: Vector, those: Vector) -> Vector:
    return [select(condition, a, b) for a, b in zip(these, those, strict=True)]


def _clipped(x: Any, a: Any, b: Any) -> Any:
    return minimum(maximum(x, minimum(a, b)), maximum(a, b))


def _largest(numbers: Vector) -> Any:
    return reduce(maximum, map(absolute, numbers))


def _is_finite(x: Any) -> Any:
    return less(absolute(x), math.inf)
