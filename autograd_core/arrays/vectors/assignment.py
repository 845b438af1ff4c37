"""Assignment to a slice, an entry or a masked part of a long array."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from .dispatch import rolls
from .indexing import count_read, parts_of, position_of, view
from .lifting import kind_of, operand, row_of
from .single import BOOL, need
from .standin import Rolled


@rolls(operator.setitem)
def _setitem(a: Rolled, index: Any, item: Any) -> None:
    item = operand(item)
    need(np.can_cast(kind_of(item), a._kind))
    if isinstance(index, np.ndarray) and index.dtype == BOOL:
        need(index.shape == a.shape and item.ndim == 0)
        index, item = ..., np.where(index, item, a)
    parts = parts_of(index, a.ndim)
    need(not any(isinstance(x, np.ndarray) for x in parts))
    at = position_of(parts, a._axis)
    if is_entry := type(parts[at]) is int:
        count_read(a)
        row = range(a._length)[parts[at]]
        parts[at] = slice(row, row + 1)
    target = view(a, parts)
    if is_entry:
        shape = [n for i, n in enumerate(target.shape) if i != target._axis]
        item = np.expand_dims(np.broadcast_to(item, shape), target._axis)
    need(np.broadcast_shapes(item.shape, target.shape) == target.shape)
    axis = target._axis - (target.ndim - item.ndim)
    new = target._like(
        np.broadcast_to(
            row_of(item, axis if axis >= 0 else None, target._length), target._row.shape
        )
    )
    need(not a._storage.root.is_frozen)
    target._row[...] = new._row
    target._storage.written()
