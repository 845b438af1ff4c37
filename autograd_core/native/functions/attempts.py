"""Tracing a call with its long arrays rolled, and saying so when they cannot be."""

from __future__ import annotations

import statistics
from collections.abc import Sequence
from typing import Any

from ...arrays.rolled import check_sources
from ...support.callers import warn
from ...tracing.recorder import TraceTooLarge
from ...tracing.rows.rolling import NEVER, SLOW_ROWS, NeedsNumbers, Rolling, Unroll
from ...tracing.tape import Untraceable
from ...tracing.trace import Trace, trace
from .call import Call

_ADVICE = (
    "Whole-array NumPy, such as X @ p on plain arrays, compiles in the time of one row. Loops over "
    "rows, pandas objects, X.dot(p), and traced numbers in a list or np.asarray do not."
)


def trace_call(call: Call, roots: Sequence[Any]) -> Trace:
    """This raises `Unroll` if the call must be made again with a larger `shortest`."""
    if call.shortest >= NEVER:
        return trace(call.traceable(), call.numbers().tolist(), roots)
    used: list[Rolling] = []
    try:
        return _trace_rolled(call, roots, used, is_exact=False)
    except Unroll as unroll:
        # A slice may be shorter than `shortest`. Then the array that it came from must unroll.
        least = max(unroll.length, call.shortest)
        longer = [x for x in used[-1].lengths.values() if x >= least]
        length = least if least == unroll.length else min(longer, default=least)
        raise Unroll(length, unroll.cause) from None


def _trace_rolled(call: Call, roots: Sequence[Any], used: list[Rolling], is_exact: bool) -> Trace:
    def new_recorder() -> Rolling:
        used.append(Rolling(call.shortest, is_exact))
        return used[-1]

    try:
        traced = trace(call.traceable(), call.numbers().tolist(), roots, new_recorder)
        if used[-1].overlooked:
            warn_if_slow(used[-1].overlooked)
        return traced
    except TraceTooLarge as error:
        if used and used[-1].overlooked:
            raise blamed(used[-1].overlooked, error) from None
        raise
    except NeedsNumbers:
        pass
    except Untraceable as reason:
        if not (used and used[-1].has_rolled):
            raise
        check_sources(used[-1])  # NumPy's C code may have replaced a request to unroll
        if not used[-1].has_guessed:  # otherwise a guess may be to blame
            if reason.__cause__ is None:
                raise
            if isinstance(reason.__cause__, IndexError):
                raise reason.__cause__ from None
            rows = statistics.mode(used[-1].lengths.values())  # not a matrix's flat size
            raise Unroll(rows, f"code that {reason}") from None
    return _trace_rolled(call, roots, used, is_exact=True)


def _why(unroll: Unroll) -> str:
    return f"{unroll.cause} makes jit trace an array of {unroll.length:,} rows number by number"


def warn_if_slow(unroll: Unroll) -> None:
    if unroll.length >= SLOW_ROWS:
        warn(f"{_why(unroll)}, which is slow. {_ADVICE}", UserWarning)


def blamed(unroll: Unroll, error: TraceTooLarge) -> TraceTooLarge:
    return TraceTooLarge(f"{_why(unroll)}, and then {error} {_ADVICE}")
