"""`np.interp`, `np.gradient` and `np.sinc`, whose own code needs floats or divides 0 by 0."""

from __future__ import annotations

import bisect
import itertools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from .. import ops
from ..functions import dot
from ..rule import as_operand
from ..support.elementwise import elementwise
from ..support.observer import current_observer, require
from ..value import Value, numbers_of
from .protocol import array, handles
from .reductions import holds_a_value

# Taylor's series of sin(y) / y in y², highest power first: exact to rounding for |y| < 1.
_SINC_SERIES = [(-1.0) ** k / math.factorial(2 * k + 1) for k in reversed(range(12))]


@handles(np.sinc)
def _sinc(x: Any) -> Any:
    def of_number(number: Any) -> Any:
        y = math.pi * as_operand(number, "np.sinc")
        is_small = ops.less(abs(y), 1.0)  # there the quotient's derivatives cancel to nothing
        small, large = ops.select(is_small, y, 0.0), ops.select(is_small, 1.0, y)
        square, series = small * small, 0.0
        for coefficient in _SINC_SERIES:
            series = series * square + coefficient
        return ops.select(is_small, series, ops.sin(large) / large)

    return elementwise(of_number, [x])


@handles(np.interp)
def _interp(
    x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None
) -> Any:
    if period is not None:
        raise TypeError(
            "np.interp takes no period with Values. Pass x % period, and extend xp and fp by one "
            "point at each end."
        )
    xp, fp = array(xp), array(fp)
    if xp.ndim != 1 or xp.shape != fp.shape or not xp.size:
        raise ValueError(
            f"np.interp needs xp and fp of one length, got shapes {xp.shape} and {fp.shape}"
        )
    knots, heights, places = xp.tolist(), fp.tolist(), numbers_of(xp.tolist())
    for before, after in itertools.pairwise(knots):
        require(before <= after, after, "np.interp needs each xp to be at least the one before")
    left, right = heights[0] if left is None else left, heights[-1] if right is None else right
    points = list(zip(knots, heights, strict=True))
    segments = [(*a, *b) for a, b in itertools.pairwise(points)] or [points[0] * 2]
    is_traced, knots_move = current_observer.get() is not None, holds_a_value(xp)

    def segment_at(x: Any) -> Any:
        if not (is_traced and (knots_move or isinstance(x, Value))):
            return segments[bisect.bisect(places, numbers_of([x])[0], 1, len(segments)) - 1]
        found: Any = segments[0]  # a search would branch, so each segment gets its turn
        for segment in segments[1:]:
            is_reached = ops.less_equal(segment[0], x)
            found = tuple(map(ops.select, [is_reached] * 4, segment, found))
        return found

    def of_number(x: Any) -> Any:
        x0, y0, x1, y1 = segment_at(x)
        # A segment from -inf is level with its right end, as is one that has no width.
        slopes = ops.less(x0, x1) * ops.less(abs(x - x0), math.inf)
        share = ops.select(slopes, x - x0, 0.0) / ops.select(slopes, x1 - x0, 1.0)
        share = ops.select(slopes, share, ops.less(-math.inf, x))
        y = ops.chain(1.0 - share, y0) + ops.chain(share, y1)  # at a knot, a nan beside it is moot
        y = ops.select(ops.less(x, knots[0]), left, ops.select(ops.less(knots[-1], x), right, y))
        return ops.select(ops.equal(x, x), y, x)

    return elementwise(of_number, [array(x)])


@handles(np.gradient)
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: Any = 1) -> Any:
    f = array(f)
    axes = normalize_axis_tuple(tuple(range(f.ndim)) if axis is None else axis, f.ndim)
    if not spacings or (len(spacings) == 1 and not np.ndim(spacings[0])):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes):
        raise TypeError(f"np.gradient got {len(spacings)} spacings for {len(axes)} axes")
    slopes = [_differences(f, *pair, edge_order) for pair in zip(axes, spacings, strict=True)]
    return slopes[0] if len(slopes) == 1 else tuple(slopes)


def _differences(f: Any, axis: int, spacing: Any, edge_order: Any) -> Any:
    if not np.ndim(spacing):
        return _differences(f, axis, np.arange(f.shape[axis]), edge_order) / spacing
    if np.asarray(spacing).dtype == object:
        raise TypeError(
            "np.gradient needs coordinates that are plain numbers, or one spacing. For ones that "
            "are Values, write np.diff(f) / np.diff(x)."
        )
    # Each slope is a weighted sum of three neighbours. NumPy tells us the weights, if we give it
    # three combs with a tooth at every third place.
    count = f.shape[axis]
    combs = np.eye(3)[np.arange(count) % 3]
    weights = np.gradient(combs, spacing, axis=0, edge_order=edge_order).tolist()

    def slope(lane: Any, i: int) -> Any:
        first = max(min(i - 1, count - 3), 0)
        used = [j for j in range(first, min(first + 3, count)) if weights[i][j % 3]]
        return dot([weights[i][j % 3] for j in used], [lane[j] for j in used])

    return np.apply_along_axis(lambda lane: array([slope(lane, i) for i in range(count)]), axis, f)
