"""How a loop's states, rows and outputs become nodes, and how they are made again from nodes."""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...arrays.vectors import Rolled, is_long
from ...arrays.vectors.lifting import entries, kind_of, numbers, operand, row_of, unrolled
from ...arrays.vectors.single import BOOL, FEW, FLOAT, SMALL_MATRIX, is_whole, need, objects, trace
from ...arrays.vectors.slabs import Order, Slab, as_slab, order_of_axes, stand_in_for
from ...arrays.vectors.wide import rolls_by_size
from ...rule import as_operand
from ...tracing.vectors.rolling import NEVER, NeedsCalls


class LeafType(NamedTuple):
    """What is the same about a leaf in every turn. A rolled one is one vector, and has an order."""

    shape: tuple[int, ...]
    kind: Any  # its dtype
    order: Order | None  # of its axes in the vector

    @classmethod
    def of(cls, leaf: Any) -> LeafType:
        array = operand(leaf)
        kind = FLOAT if (kind := kind_of(array)).kind == "f" else kind
        need(kind in (FLOAT, BOOL) or is_whole(kind))
        is_rolled = isinstance(array, Rolled) or _is_worth_rolling(array.shape)
        return cls(array.shape, kind, order_of_axes(array) if is_rolled else None)

    @property
    def lengths(self) -> list[int | None]:
        """Those of its nodes."""
        size = math.prod(self.shape)
        return [None] * size if self.order is None else [size]

    def joined_with(self, later: LeafType) -> LeafType:
        """For a state that starts as this type, such as the int 0, and then becomes `later`."""
        need(np.broadcast_shapes(self.shape, later.shape) == later.shape)
        is_kept = self.shape == later.shape and self.order is not None
        kind = np.result_type(self.kind, later.kind)
        return LeafType(later.shape, kind, self.order if is_kept else later.order)

    def nodes_of(self, leaf: Any) -> list[Any]:
        if self.order is not None:
            return [as_slab(leaf).vector(self.shape, self.order)]
        singles = np.broadcast_to(numbers(operand(leaf)), self.shape)
        return [as_operand(x, "a loop's state") for x in singles.flat]

    def leaf_from(self, nodes: Iterator[Any]) -> Any:
        if self.order is not None:
            return stand_in_for(next(nodes), self.shape, self.kind, self.order)
        return unrolled(objects(list(islice(nodes, len(self.lengths))), self.shape), self.kind)

    def stacks_of(self, array: Any) -> list[Any]:
        """The vectors from which each turn reads one such leaf of `array`."""
        if self.order is not None:
            return [as_slab(array).vector(array.shape, self._stacked_order)]
        if isinstance(array, Rolled) and (type(array) is Slab or array._axis):
            columns = [as_slab(array).seen((slice(None), *at)) for at in np.ndindex(self.shape)]
            return [column.flat_node() for column in columns]
        return list(row_of(array, 0, len(array)).flat)

    def array_from(self, stacks: Iterator[Any], turns: int) -> Any:
        """The reverse of `stacks_of`."""
        shape = (turns, *self.shape)
        if self.order is not None:
            array = stand_in_for(next(stacks), shape, self.kind, self._stacked_order)
        else:
            row = objects(list(islice(stacks, len(self.lengths))), (1, *self.shape))
            array = Rolled(row, 0, turns, self.kind)
        if _is_worth_rolling(shape, FEW) or type(array) is Slab:
            return array
        return unrolled(entries(array, range(array._length)), self.kind)

    @property
    def _stacked_order(self) -> Order:
        return (0, *[axis + 1 for axis in self.order or ()])


def row_type(array: Any) -> LeafType:
    whole, shape = LeafType.of(array), array.shape[1:]
    return LeafType(
        shape, whole.kind, tuple(range(len(shape))) if _is_worth_rolling(shape) else None
    )


def _is_worth_rolling(shape: tuple[int, ...], small: int = SMALL_MATRIX) -> bool:
    """Sooner than an argument is, since each single number in a body is compiled."""
    if math.prod(shape) > min(
        small if sum(n > 1 for n in shape) > 1 else FEW, trace().most_unrolled
    ):
        if trace().shortest == NEVER:
            raise NeedsCalls
        if rolls_by_size():
            trace().has_wide_arrays = True
            return True
    return is_long(shape, trace().shortest)
