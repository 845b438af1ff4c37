"""`table[i]` in the body of a rolled loop, where `i` is another number in each turn."""

from __future__ import annotations

import math
import operator
from typing import Any

import numpy as np

from ... import ops
from ...value import Value
from ..lookup import take
from ..rounding import floor
from .dispatch import rolls_first
from .indexing import ALL, parts_of
from .lifting import entries, lifted, operand, unrolled
from .single import FEW, FLOAT, check, gather, need, trace
from .slabs import as_slab, stand_in_for
from .standin import Rolled

_MOST_CHOICES = 16  # among so few rows, choosing is quicker than reading memory


def _varies(index: Any) -> bool:
    return isinstance(index, Value) and index._serial in trace().turn_of and not index._is_condition


@rolls_first(take, starts=True)
def _take(table: Any, index: Any) -> Any:
    need(_varies(index) and isinstance(table, np.ndarray))
    count, shape = len(table := operand(table)), table.shape[1:]
    need(isinstance(table, Rolled) or count > _MOST_CHOICES)
    slab, width = as_slab(table), math.prod(shape)
    is_inside = ops.minimum(ops.less_equal(-count, index), ops.less(index, count))
    check(is_valid := ops.minimum(is_inside, ops.equal(floor(index), index)))
    # A negative position counts from the end here too.
    positions = lifted(np.arange(width, dtype=FLOAT)) + width * ops.select(is_valid, index, 0.0)
    row = gather(slab.flat_node(), table.size, positions._row[0], width)
    if width > FEW:
        return stand_in_for(row, shape, slab._kind, tuple(range(len(shape))))
    flat = stand_in_for(row, (width,), slab._kind, (0,))
    return unrolled(entries(flat, range(width)).reshape(shape), slab._kind)


@rolls_first(operator.getitem, starts=True)
def _getitem(table: Any, index: Any) -> Any:
    given = index if type(index) is tuple else (index,)
    (position,) = filter(_varies, given)
    need(hasattr(position, "__index__"))
    mark = slice(None)
    parts = parts_of(tuple([mark if x is position else x for x in given]), table.ndim)
    need(not any(isinstance(x, np.ndarray) for x in parts))
    before = parts[: [x is mark for x in parts].index(True)]
    axis = sum(type(x) is not int for x in before)
    rows = np.moveaxis(table[tuple([ALL if x is mark else x for x in parts])], axis, 0)
    return (
        take(rows, position)
        if isinstance(rows, Rolled) or len(rows) <= _MOST_CHOICES
        else _take(rows, position)
    )
