"""Traces a call with its long arrays rolled, and warns when they have to be unrolled."""

from __future__ import annotations

import statistics

from ..arrays.vectors import check_sources
from ..support.callers import warn
from ..support.sizes import TraceTooLarge
from ..tracing.recorder import Recorder, Untraceable
from ..tracing.state.watch import Watch
from ..tracing.vectors.rolling import NEVER, SLOW_ROWS, NeedsNumbers, Rolling, Unroll
from .attempt import Kept, Setback, attempt
from .call import Call

_ADVICE = (
    "If each row needs the one before, as in a recurrence, the loop is right as it is: only "
    "tracing it is slow, and a very long one must be compiled a part at a time. Where rows are "
    "independent, whole-array NumPy, such as X @ p on plain arrays, compiles in the time of one "
    "row. Loops, pandas objects, X.dot(p), and traced numbers in a list or np.asarray do not."
)


def trace_call(call: Call, watch: Watch) -> Kept | Setback:
    """This raises `Unroll` if the call must be made again with a larger `shortest`."""
    if call.shortest >= NEVER:
        return attempt(call, watch, Recorder())
    try:
        try:
            return _trace_rolled(call, watch, rolling := Rolling(call.shortest))
        except NeedsNumbers:
            return _trace_rolled(call, watch, rolling := Rolling(call.shortest, is_exact=True))
    except Unroll as unroll:
        # A slice may be shorter than `shortest`. Then the array that it came from must unroll.
        least = max(unroll.length, call.shortest)
        longer = [x for x in rolling.lengths.values() if x >= least]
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
        if rolling.has_guessed:  # a guess may be to blame
            raise NeedsNumbers from None
        if reason.__cause__ is None or isinstance(reason.__cause__, IndexError):
            raise
        rows = statistics.mode(rolling.lengths.values())  # not a matrix's flat size
        raise Unroll(rows, f"code that {reason}") from None
    if rolling.overlooked and isinstance(outcome, Kept):
        warn_if_slow(rolling.overlooked)
    return outcome


def _why(unroll: Unroll) -> str:
    return f"{unroll.cause} makes jit trace an array of {unroll.length:,} rows number by number"


def warn_if_slow(unroll: Unroll) -> None:
    if unroll.length >= SLOW_ROWS:
        warn(f"{_why(unroll)}, which is slow. {_ADVICE}", UserWarning)


def blamed(unroll: Unroll, error: TraceTooLarge) -> TraceTooLarge:
    return TraceTooLarge(f"{_why(unroll)}, and then {error} {_ADVICE}")
