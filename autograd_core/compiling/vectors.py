"""Traces a call with its long arrays rolled, and warns when they have to be unrolled."""

from __future__ import annotations

import statistics
from collections.abc import Hashable

from ..arrays.vectors import check_sources
from ..support.callers import warn
from ..support.sizes import TraceTooLarge
from ..tracing.recorder import USE_SCAN, Untraceable
from ..tracing.state.watch import Watch
from ..tracing.vectors import rolling as rolling_module
from ..tracing.vectors.rolling import (
    EVERY_LOOP,
    SLOW_ROWS,
    NeedsNumbers,
    Rolling,
    Unroll,
    UnrollLoop,
)
from .attempt import Kept, Setback, attempt
from .call import Call

_ADVICE = (
    "Where rows are independent, whole-array NumPy, such as X @ p on plain arrays, compiles in the "
    "time of one row. Loops, pandas objects, X.dot(p), and traced numbers in a list or np.asarray "
    f"do not. If each row needs the one before, as in a recurrence, {USE_SCAN}"
)
_SLOW_TRACE = 250_000  # operations, which take a second or two


def trace_call(call: Call, watch: Watch, python_loops: set[Hashable]) -> Kept | Setback:
    """This raises `Unroll` if the call must be made again with a larger `shortest`.

    `python_loops` are those that cannot stay rolled, and it gains any that are found.
    """
    is_exact = False
    while True:
        rolling = Rolling(call.shortest, is_exact, python_loops)
        try:
            return _trace_rolled(call, watch, rolling)
        except NeedsNumbers:
            is_exact = True
        except UnrollLoop as request:
            if request.advice:
                warn(request.advice, UserWarning)
            python_loops.add(EVERY_LOOP if request.loop in python_loops else request.loop)
        except Unroll as unroll:
            if rolling.has_wide_arrays and call.shortest == rolling_module.SHORTEST:
                raise Unroll(call.shortest - 2, unroll.cause, is_wide=True) from None
            # A slice may be shorter than `shortest`. Then the array that it came from must unroll.
            least = max(unroll.length, call.shortest)
            longer = [x for x in rolling.lengths.values() if x >= least]
            if rolling.rolled_loops and not longer:
                python_loops.add(EVERY_LOOP)
            else:
                length = least if least == unroll.length else min(longer, default=least)
                raise Unroll(length, unroll.cause) from None


def _trace_rolled(call: Call, watch: Watch, rolling: Rolling) -> Kept | Setback:
    try:
        outcome = attempt(call, watch, rolling)
    except TraceTooLarge as error:
        if rolling.overlooked:
            raise blamed(rolling.overlooked, error) from None
        raise
    except Untraceable as reason:
        if not rolling.has_rolled:
            raise
        check_sources(rolling)  # NumPy's C code may have replaced a request to unroll
        if rolling.has_guessed and not rolling.is_exact:  # a guess may be to blame
            raise NeedsNumbers from None
        if reason.__cause__ is None or isinstance(reason.__cause__, IndexError):
            raise
        rows = statistics.mode([*rolling.lengths.values()] or [0])  # not a matrix's flat size
        raise Unroll(rows, f"code that {reason}") from None
    if rolling.overlooked and isinstance(outcome, Kept):
        warn_if_slow(rolling.overlooked)
    elif isinstance(outcome, Kept) and not outcome.step and len(rolling.made) > _SLOW_TRACE:
        if call.shortest <= SLOW_ROWS and not rolling.python_loops:  # or else it has been said
            slow = f"jit has traced {len(rolling.made):,} operations one by one, which is slow."
            warn(f"{slow} If they are the turns of a loop, {USE_SCAN}", UserWarning)
    return outcome


def _why(unroll: Unroll) -> str:
    array = "its wide arrays" if unroll.is_wide else f"an array of {unroll.length:,} rows"
    return f"{unroll.cause} makes jit trace {array} number by number"


def warn_if_slow(unroll: Unroll) -> None:
    if unroll.length >= SLOW_ROWS:
        warn(f"{_why(unroll)}, which is slow. {_ADVICE}", UserWarning)


def blamed(unroll: Unroll, error: TraceTooLarge) -> TraceTooLarge:
    return TraceTooLarge(f"{_why(unroll)}, and then {error} {_ADVICE}")
