"""Finding the cause to name in a warning."""

from __future__ import annotations

import contextlib

from ...calculus.derivatives import Differentiation
from ...support.limits import DOUBT
from ...support.nonfinite import overheard, warn_once
from ...tracing.recorder import Retrace
from ...tracing.rows import blame
from ...tracing.rows.rolling import Rolling
from ...tracing.state.watch import Watch
from ...tracing.tape import Untraceable
from ...tracing.trace import run_recorded
from ...value import Value, next_serial
from .call import Call
from .path import Path
from .rolled_path import RolledPath

_FREE_OPERATIONS = 2000
_OVERHEAD = 20  # of one diagnosis, in operations
_ROWS = 300  # NumPy works through this many in the time of one operation
_CALLS_BETWEEN = 10_000


class Diagnoser:
    """Machine code keeps no record of where an inf began, so this builds the graph again.

    That takes as long as thousands of compiled calls. So after the first few it is done seldom.
    """

    def __init__(self) -> None:
        self._operations = self._calls = 0
        self._findings: dict[bool, str | None] = {}  # the latest, by whether the result was finite

    def __call__(self, call: Call, is_finite: bool = False) -> None:
        """Warn of a result that is not finite; or of a finite one, if a zero hid a pole."""
        self._calls += 1
        is_due = self._operations < _FREE_OPERATIONS or self._calls % _CALLS_BETWEEN == 0
        if is_due or is_finite not in self._findings:
            start, rolling = next_serial(), Rolling(call.shortest, is_exact=True)
            finding = self._findings[is_finite] = _find_cause(call, is_finite, rolling)
            self._operations += _OVERHEAD + next_serial() - start + rolling.rows_of_work // _ROWS
        elif finding := self._findings[is_finite]:
            trouble = DOUBT if is_finite else "the result is not finite"
            finding = f"{trouble}. In an earlier call, {finding}"
        if finding:
            warn_once(finding)


def _find_cause(call: Call, is_finite: bool, rolling: Rolling) -> str | None:
    """This runs the function once more, and undoes its side effects."""
    unknown = f"{DOUBT}: a slope is infinite" if is_finite else "the result is not finite"
    watch = Watch([call.function, call.arguments, call.keywords])
    if watch.obstacle:
        return unknown
    built: list[Differentiation] = []
    given: list[Value] = []

    def ask(inputs: list[Value]) -> tuple[list[Value], None]:
        given.extend(inputs)
        built.append(call.differentiation(inputs).first_order())
        return [], None

    try:
        with overheard() as inner, contextlib.suppress(Untraceable, Retrace):
            run_recorded(ask, call.numbers().tolist(), rolling)
    finally:
        watch.restore()
    if not built:
        return unknown
    if rolling.has_rolled:
        outputs, arrays = built[0].values, rolling.arrays
        if is_finite:
            return blame.find_limit(outputs, arrays, set(built[0].variables or given))
        return blame.find_non_finite(outputs, arrays) or unknown
    with overheard() as outer:
        built[0].evaluate(as_graph=False)
    limits = [message for message in inner if message.startswith(DOUBT)]
    return next(iter(outer + limits), None if is_finite else unknown)


def busiest_branch(paths: tuple[Path | RolledPath, ...]) -> str:
    """The first line at which two of the paths part."""
    for other in paths[1:]:
        for line, a, b in zip(other.guard_lines, other.outcomes, paths[0].outcomes, strict=False):
            if a != b:
                return line
    return paths[0].guard_lines[0]
