"""Safeguarded Newton's method, with no `if` on a number, so that it compiles once for all inputs.

There is no tolerance to choose. A residual counts as zero once it is within its own rounding
error, which the reverse sweep estimates along with the slope.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from ...ops import absolute, divide, equal, less, less_equal, log, maximum, minimum, relu, select
from ...rule import as_operand
from ...tape.scalar import Scalar
from ...tape.sweep import add_up
from ..loops import scan, while_loop
from .elimination import as_array, solver_by_loop

MOST_STEPS = 300
FEW_UNKNOWNS = 4  # for more, elimination is a loop of its own
_PROBES = np.array([2.0, 4.0])
EPSILON = sys.float_info.epsilon
FOUND, NO_SIGN_CHANGE, NO_CONVERGENCE, SINGULAR = map(float, range(4))
Vector = list[Any]


class Linearised(NamedTuple):
    """`f` near one point."""

    residuals: Vector
    jacobian: list[Vector]
    errors: Vector  # how much of each residual may be rounding


Linearise = Callable[[Vector], Linearised]


class Outcome(NamedTuple):
    failure: Any  # such as `FOUND`
    x: Vector  # where the search ended
    jacobian: list[Vector]  # there


def search(at: Linearise, guess: Vector, bracket: Sequence[Any]) -> Outcome:
    failure, x = _bracketed(at, *guess, *bracket) if bracket else _damped(at, guess)
    here = at(x)
    (step, doubt), size = solve(here.jacobian, here.residuals, here.errors)
    polished = _moved(x, step, -1.0)
    if bracket:
        polished = [_clipped(*polished, *bracket)]
    is_regular = _is_steady(at, polished, doubt) * _is_finite(size + add_up(polished))
    failure = select(failure, failure, select(is_regular, FOUND, SINGULAR))
    return Outcome(failure, _choose(failure, x, polished), here.jacobian)


def _until_over(turn: Callable[[Vector], Vector], state: Vector) -> Vector:
    """The state's first number says that the search is over. It may also run out of steps."""

    def goes_on(now: Vector) -> Any:
        return less(now[0], MOST_STEPS) * equal(now[1], 0.0)

    last: Vector = while_loop(goes_on, lambda now: [now[0] + 1.0, *turn(now[1:])], [0.0, *state])
    return last[1:]


def _damped(at: Linearise, guess: Vector) -> tuple[Any, Vector]:
    """Take Newton's step, halved until it lowers the residual."""
    n = len(guess)

    def turn(state: Vector) -> Vector:
        _, excess, share, *rest = state
        step, x = rest[:n], rest[n:]
        here = at(trial := _moved(x, step, -share))
        (step,), _ = solve(here.jacobian, here.residuals)
        is_sound = _is_finite(add_up(step))
        new_excess = _excess(here, trial)
        is_better = less(new_excess, excess) * maximum(is_sound, equal(new_excess, 0.0))
        taken = [equal(new_excess, 0.0), new_excess, 1.0, *step, *trial]
        is_stuck = math.prod(map(equal, trial, x))
        return _choose(is_better, taken, [is_stuck, excess, 0.5 * share, *rest])

    _, excess, _, *rest = _until_over(turn, [0.0, math.inf, 1.0, *[0.0] * n, *guess])
    never_left = select(equal(excess, math.inf), SINGULAR, NO_CONVERGENCE)
    return select(equal(excess, 0.0), FOUND, never_left), rest[n:]


def _bracketed(at: Linearise, guess: Any, a: Any, b: Any) -> tuple[Any, Vector]:
    """Take Newton's step if it stays in the bracket and is shrinking quickly; else bisect."""
    at_a, at_b = at([a]), at([b])
    (f_a,), (f_b,) = at_a.residuals, at_b.residuals
    is_a, is_b = equal(_excess(at_a, [a]), 0.0), equal(_excess(at_b, [b]), 0.0)
    rises, falls = less(f_a, 0.0) * less(0.0, f_b), less(f_b, 0.0) * less(0.0, f_a)
    is_hopeless = equal(rises + falls + is_a + is_b, 0.0)
    # A pole changes sign too, and is all rounding error, but there f has grown.
    ceiling = maximum(absolute(f_a), absolute(f_b))

    def turn(state: Vector) -> Vector:
        _, last, before_last, x, below, above = state
        here = at([x])
        (residual,), ((slope,),) = here.residuals, here.jacobian
        below, above = _choose(less(residual, 0.0), [x, above], [below, x])
        step = divide(residual, slope)
        is_inside = less(minimum(below, above), x - step) * less(x - step, maximum(below, above))
        is_quick = less(absolute(step), 0.5 * before_last)
        onward = select(is_inside * is_quick, x - step, 0.5 * below + 0.5 * above)
        is_found = equal(_excess(here, [x]), 0.0) * less_equal(absolute(residual), ceiling)
        return [is_found, absolute(onward - x), last, select(is_found, x, onward), below, above]

    start = select(is_a, a, select(is_b, b, _clipped(guess, a, b)))
    ends = _choose(rises, [a, b], [b, a])
    is_over = maximum(is_hopeless, maximum(is_a, is_b))
    is_found, _, _, x, *_ = _until_over(turn, [is_over, math.inf, math.inf, start, *ends])
    return select(is_hopeless, NO_SIGN_CHANGE, select(is_found, FOUND, NO_CONVERGENCE)), [x]


def _excess(here: Linearised, x: Vector) -> Any:
    """How far the residuals are beyond their rounding errors, in all."""
    errors = here.errors
    if len(x) > 1:  # elimination leaks a little of each unknown's error into one that should be 0
        leak = EPSILON**2 * _largest(x)
        errors = [e + leak * _largest(row) for e, row in zip(errors, here.jacobian, strict=True)]
    pairs = zip(here.residuals, errors, strict=True)
    return add_up([relu(absolute(f) - select(_is_finite(e), e, 0.0)) for f, e in pairs])


def _is_steady(at: Linearise, x: Vector, doubt: Vector) -> Any:
    """Whether the slope holds steady over the distance by which rounding could move the root.

    Near a double root it is small but not 0, and this tells it from a slope that is merely small.
    Both probes are on one side, so a root at a kink passes.
    """

    def probe(before: Any, k: Any) -> tuple[Any, None]:
        return solve(at(_moved(x, doubt, as_operand(k, "k"))).jacobian)[1] - before, None

    return less(absolute(scan(probe, 0.0, _PROBES)[0]), 0.1)


def solve(matrix: Sequence[Vector], *rights: Vector) -> tuple[list[Vector], Any]:
    """Each `matrix⁻¹ right`, and `log |det matrix|`. They are not finite if it is singular."""
    n = len(matrix)
    if n == 1:
        return [[divide(b, matrix[0][0])] for (b,) in rights], log(absolute(matrix[0][0]))
    if n > FEW_UNKNOWNS and not any(isinstance(x, Scalar) for row in matrix for x in row):
        times_inverse, size = solver_by_loop(as_array(matrix))
        return [list(times_inverse(as_array(right))) for right in rights], size
    scales = list(map(_largest, matrix))
    rows = [[divide(x, scales[i]) for x in (*matrix[i], *[b[i] for b in rights])] for i in range(n)]
    floors = [n * EPSILON * _largest([row[k] for row in rows]) for k in range(n)]
    for k in range(n):
        for i in range(k + 1, n):
            swaps = less(absolute(rows[k][k]), absolute(rows[i][k]))
            upper, lower = rows[k][k:], rows[i][k:]
            rows[k][k:], rows[i][k:] = _choose(swaps, lower, upper), _choose(swaps, upper, lower)
        rows[k][k] = select(less(floors[k], absolute(rows[k][k])), rows[k][k], math.nan)
        for row in rows[k + 1 :]:
            row[k + 1 :] = _moved(row[k + 1 :], rows[k][k + 1 :], -divide(row[k], rows[k][k]))
    solutions: list[Vector] = [[] for _ in rights]
    for column, x in enumerate(solutions, n):
        for k in reversed(range(n)):
            known = [-a * b for a, b in zip(rows[k][k + 1 : n], x, strict=True)]
            x.insert(0, divide(add_up([rows[k][column], *known]), rows[k][k]))
    return solutions, add_up([log(absolute(rows[k][k] * scales[k])) for k in range(n)])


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
