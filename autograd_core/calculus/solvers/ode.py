"""`solve_ivp`: steps whose size follows their error, from each time asked for to the next."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ... import ops
from ...arrays.protocol import array
from ...functions import where
from ...support.observer import is_nested, require
from ...support.pickles import stored
from ...tracing.recorder import Unfinished
from ...tracing.vectors.replay import unless_compared
from ...value import next_serial, numbers_of
from ..loops import has_finished, scan, while_loop
from .arguments import as_numbers, refuse_bad_tolerances
from .steps import explicit_step, stiff_step
from .tangent import first_tangent, with_tangents, without_slope

METHODS = {"RK45": (explicit_step, 5), "stiff": (stiff_step, 4)}  # with the order of its error
MAX_STEPS = 100_000  # between two of the times that are asked for
_SAFETY, _LEAST_FACTOR, _MOST_FACTOR = 0.9, 0.2, 8.0
_FINEST = 16 * 2.0**-52  # a step that is this small beside t no longer moves it


@stored
class OdeSolution(NamedTuple):
    """`y[i, k]` is unknown `i` at the time `t[k]`."""

    t: Any
    y: Any

    @property
    def success(self) -> bool:
        """As in SciPy. It always holds, since a failure raises."""
        return True


class _Progress(NamedTuple):
    t: Any
    y: Any
    tangent: Any
    h: Any  # the size of the next step, without its sign
    steps: Any  # towards the next time
    has_arrived: Any


def solve_ivp(
    fun: Callable[..., Any],
    t_span: Sequence[Any],
    y0: Any,
    method: str = "RK45",
    t_eval: Any = None,
    args: Sequence[Any] = (),
    rtol: float = 1e-6,
    atol: Any = 1e-9,
) -> OdeSolution:
    """Solve the differential equation `dy/dt = fun(t, y, *args)`, with derivatives.

    The result has `t` and `y`, where `y[i, k]` is unknown `i` at the time `t[k]`. It has
    derivatives with respect to `y0`, the times, and whatever `fun` uses. A failure raises a
    `ValueError` that gives the time reached.

    Args:
        fun: The function that gives the rate of change of each unknown.
        t_span: The first and last times.
        y0: The unknowns at the first time.
        method: "RK45", Dormand and Prince's explicit method, suits most systems. "stiff" is for a
            system in which some rates are far quicker than others, with a few dozen unknowns at
            most. It is RODAS, a Rosenbrock method of order 4, with the exact Jacobian.
        t_eval: The times at which to report the solution. By default, these are only the two ends.
            The solver steps to each of them, and does not interpolate.
        args: More arguments for `fun`.
        rtol: The relative tolerance, which holds for first derivatives too.
        atol: The absolute tolerance. Both defaults are a thousand times tighter than SciPy's.

    >>> from autograd_core import grad
    >>> from autograd_core.integrate import solve_ivp
    >>> def left_after_2(k):
    ...     return solve_ivp(lambda t, y: -k * y, (0, 2), [1.0]).y[0, -1]
    >>> round(float(left_after_2(0.5)), 5), round(grad(left_after_2)(0.5), 5)
    (0.36788, -0.73576)
    """
    if method not in METHODS:
        raise ValueError(
            f'solve_ivp\'s method must be "RK45" or "stiff", got {method!r}. For SciPy\'s Radau, '
            'BDF and LSODA, use "stiff".'
        )
    take_step, order = METHODS[method]
    y0, (start, end), times = _read_arguments(y0, t_span, t_eval)
    refuse_bad_tolerances("solve_ivp", rtol=rtol, atol=atol)
    since, sign = next_serial(), where(end < start, -1.0, 1.0)
    atol = as_numbers(atol, "solve_ivp's atol")

    def slope(t: Any, y: Any) -> Any:
        if is_nested.get() and y.dtype == float:  # so that `np.zeros_like(y)` can hold a `Value`
            y = array(y)
        found = as_numbers(fun(t, y, *(args or ())), "the result of solve_ivp's fun")
        if np.shape(found) != y.shape and not np.size(found) == y.size == 1:
            raise ValueError(
                f"solve_ivp's fun must give a slope for each of y0's {y.size} number(s), got "
                f"shape {np.shape(found)}"
            )
        return found if np.ndim(found) == 1 else np.reshape(found, 1)

    def size_of(error: Any, old: Any, new: Any) -> Any:
        """In tolerances, as a mean square."""
        relative = error / (atol + rtol * np.maximum(abs(old), abs(new)) + 1e-300)
        return np.sum(relative * relative) / len(y0)

    def is_going(now: _Progress) -> Any:
        can_move = (now.h > _FINEST * abs(now.t) + 1e-300) & (now.steps < MAX_STEPS)
        return (now.has_arrived == 0.0) & can_move

    def advance(now: _Progress, target: Any) -> _Progress:
        """The steps' sizes have no slope, but for the last, which ends on the target."""
        is_last = 1.01 * now.h >= abs(target - now.t)
        h = where(is_last, target - now.t, sign * now.h)
        (y, error), rates = with_tangents(
            lambda y: take_step(slope, now.t, y, h), now.y, now.tangent, since
        )
        excess, tangent = size_of(error, now.y, y), now.tangent
        if rates is not None:
            tangent, its_excess = (
                rates[0],
                unless_compared(size_of(rates[1], now.tangent, rates[0])),
            )
            excess = ops.maximum(excess, where(its_excess < math.inf, its_excess, 0.0))
            tangent = np.where(its_excess < math.inf, tangent, now.tangent)
        excess = without_slope(
            where((excess < math.inf) & (np.sum(abs(y)) < math.inf), excess, math.inf)
        )
        factor = ops.minimum(
            ops.maximum(_SAFETY * ops.power(excess, -0.5 / order), _LEAST_FACTOR), _MOST_FACTOR
        )
        is_good, size = excess <= 1.0, without_slope(abs(h)) * factor
        return _Progress(
            where(is_good, where(is_last, target, now.t + h), now.t),
            np.where(is_good, y, now.y),
            np.where(is_good, tangent, now.tangent),
            where(
                is_good & is_last, ops.maximum(now.h, size), size
            ),  # a short last one says little
            now.steps + 1.0,
            where(is_good & is_last, 1.0, 0.0),
        )

    def reach(now: _Progress, target: Any) -> tuple[_Progress, Any]:
        """After a failure, it stays where it is."""
        is_sound = now.has_arrived == 1.0
        now = now._replace(steps=where(is_sound, 0.0, now.steps), has_arrived=0.0)
        now = while_loop(is_going, lambda now: advance(now, target), now, MAX_STEPS + 1)
        return now, now.y

    with np.errstate(all="ignore"):
        h = without_slope(
            _first_step(size_of(y0, y0, y0), size_of(slope(start, y0), y0, y0), abs(end - start))
        )
        first = _Progress(
            start,
            y0,
            first_tangent(y0),
            ops.maximum(h, 1e3 * _FINEST * without_slope(abs(start))),
            0.0,
            1.0,
        )
        last, ys = scan(reach, first, times)
    if not has_finished(last.has_arrived == 1.0):
        raise Unfinished(_failure(method, *numbers_of([last.t, last.steps])))
    return OdeSolution(times, ys.T)


def _first_step(square_of_y: Any, square_of_slope: Any, span: Any) -> Any:
    """A hundredth of the time in which y would double."""
    guess = 0.01 * ops.sqrt(ops.divide(square_of_y, square_of_slope))
    return where((guess > 0.0) & (guess < 0.01 * span), guess, where(span > 0.0, 1e-4 * span, 1.0))


def _read_arguments(y0: Any, t_span: Any, t_eval: Any) -> tuple[Any, Any, Any]:
    y0, ends = as_numbers(y0, "solve_ivp's y0"), as_numbers(t_span, "solve_ivp's t_span")
    if np.ndim(y0) != 1 or not len(y0):
        raise ValueError(f"solve_ivp's y0 must be a vector, as in [1.0], got shape {np.shape(y0)}")
    if np.shape(ends) != (2,):
        raise ValueError(f"solve_ivp's t_span must be two numbers, (start, end), got {t_span!r}")
    size, (start, end) = np.sum(abs(y0)), ends
    require(size < math.inf, size, "solve_ivp's y0 must be finite")
    require(
        abs(end - start) < math.inf, end - start, "solve_ivp's t_span must have a finite length"
    )
    if t_eval is None:
        return y0, ends, ends
    times = as_numbers(t_eval, "solve_ivp's t_eval")
    if np.ndim(times) != 1 or not len(times):
        raise ValueError(
            f"solve_ivp's t_eval must be a vector of times, got shape {np.shape(times)}"
        )
    least = np.min(np.diff(times) * (end - start)) if len(times) > 1 else 0.0
    require(least >= 0.0, least, "solve_ivp's t_eval must be in order, from the start to the end")
    for time in (times[0], times[-1]):
        require(
            (time - start) * (end - time) >= 0.0, time, "solve_ivp's t_eval must lie within t_span"
        )
    return y0, ends, times


def _failure(method: str, t: float, steps: float) -> str:
    if steps < MAX_STEPS:
        cause = "its steps have become too small. There y may be infinite, or fun nan."
    else:
        advice = 'The system may be stiff: try method="stiff".' * (method != "stiff")
        cause = f"it has taken {MAX_STEPS:,} steps. {advice or 'Loosen rtol and atol.'}"
    return f"solve_ivp failed at t = {t:.6g}: {cause}"
