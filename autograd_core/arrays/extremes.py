"""The largest or smallest of many numbers. Those that tie for it share its gradient evenly."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

from .. import ops
from ..functions import total
from ..rule import Primitive
from ..support.observer import current_observer
from ..value import Value, numbers_of


def extreme(rule: Primitive, lane: list[Any]) -> Any:
    """`rule` is `maximum` or `minimum`. A fold alone would give three ties ¼, ¼ and ½."""
    best = reduce(rule, lane)
    if len(lane) < 3 or not isinstance(best, Value):
        return best
    if not current_observer.get() and numbers_of(lane).count(best._number) < 3:
        return best
    return shared_among_ties(lane, ops.stop_gradient(best), lambda x: x, total)


def shared_among_ties(
    lane: list[Any],
    best: Any,
    spread: Callable[[Any], Any],
    add: Callable[[list[Any]], Any],
) -> Any:
    """`best`, which has no gradient, as the mean of the entries that equal it."""
    base = ops.select(ops.less(abs(best), math.inf), best, 0.0)  # so that no sum rounds
    bar, origin = spread(best), spread(base)
    shares = [ops.equal(x, bar) for x in lane]
    gaps = [ops.chain(share, origin - x) for share, x in zip(shares, lane, strict=True)]
    return base - ops.divide(add(gaps), add(shares))
