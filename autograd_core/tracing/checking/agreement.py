"""Whether a trace agrees with a run on real floats. Stand-ins are never floats in every respect."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...support.labels import is_labelled
from ...support.nonfinite import one_warning
from ...support.origins import SINGLE
from ...tape.rules import is_staircase
from ...tape.structure import Floats
from ...value import Value
from ..recorder import Recorder
from ..state.reach import Reach
from ..vectors.replay import LoopRun, contents

DISAGREES = "gives another answer on traced numbers than on floats, as a test of type may make it"
DOUBLE_ROUNDING, _SINGLE_ROUNDING = 2.0**-50, 2.0**-21  # a few units in the last place
_CLOSE = 2.0**10  # times that: near enough to need no closer look
_MARGIN, _TRIALS = 2.0**8, 4
_LARGEST_INDEX = 2.0**31


@contextmanager
def on_floats() -> Iterator[None]:
    """For the run that a trace is compared with. The compiled call will do any warning."""
    with np.errstate(all="ignore"), one_warning(silent=True):
        yield


def has_singles(reach: Reach) -> bool:
    arrays = [x for x in reach.seen.values() if isinstance(x, np.ndarray | np.generic)]
    frames = [x for x in reach.seen.values() if is_labelled(x)]
    kinds = [x.dtype for x in arrays] + [kind for x in frames for kind in np.ravel([x.dtypes])]
    return any(x in (np.float32, np.float16) for x in kinds) or reach.mentions("float32")


def agrees(
    recorder: Recorder,
    nodes: Sequence[Value | float],
    expected: Any,
    uses_singles: Callable[[], bool],
    found: Floats | None = None,
) -> bool:
    """Whether the numbers of `nodes` are those `expected`, but for rounding."""
    found = recorder.numbers(nodes) if found is None else found
    expected = np.asarray(expected, np.float64)
    if found.shape != expected.shape:
        return False
    if are_close(found, expected, _CLOSE * DOUBLE_ROUNDING * abs(found)):
        return True
    is_single = bool(recorder.origins.flags & SINGLE) or uses_singles()
    rounding = _SINGLE_ROUNDING if is_single else DOUBLE_ROUNDING
    allowed = (_CLOSE if not is_single else _MARGIN) * rounding * abs(found)
    for trial in range(_TRIALS):  # in opposite pairs, since a clip may hide one of the two
        with np.errstate(all="ignore"):
            moved = abs(_with_noise(recorder, nodes, rounding * (-1) ** trial, trial // 2) - found)
            allowed = allowed + _MARGIN * np.where(np.isnan(moved), np.inf, moved)
        if are_close(found, expected, allowed):
            return True
    return False


def are_close(found: Floats, expected: Floats, allowed: Any) -> bool:
    with np.errstate(all="ignore"):
        is_near = abs(found - expected) <= allowed + np.finfo(float).tiny
    return bool(np.where(np.isfinite(found), is_near, ~np.isfinite(expected)).all())


def _with_noise(
    recorder: Recorder, nodes: Sequence[Value | float], rounding: float, seed: int
) -> Floats:
    """The same graph, with each step rounded another way.

    So a residual near 0 may differ by the rounding of its terms, and a chaotic loop by anything.
    Comparisons keep their answers, or a trace that is wrong only at a tie would pass.
    """
    outputs, arrays = [x for x in nodes if isinstance(x, Value)], getattr(recorder, "arrays", [])
    exact, random = contents(outputs, arrays), np.random.default_rng(seed)

    def rounded(held: Any) -> Any:
        if isinstance(held, LoopRun):
            return held
        may_be_an_index = (np.rint(held) == held) & (abs(held) < _LARGEST_INDEX)
        noise = random.standard_normal(np.shape(held) or None)
        return held * (1.0 + rounding * noise * ~may_be_an_index)

    def adjust(node: Value, held: Any) -> Any:
        _, _, usual = next(exact)
        rule = node._rule
        if rule and is_staircase(rule):
            return held if rule.name.startswith(("peak", "loop")) else usual
        return rounded(held)

    walk = contents(outputs, arrays, adjust=adjust, noise=rounded)
    return np.asarray(recorder.gathered(nodes, walk))
