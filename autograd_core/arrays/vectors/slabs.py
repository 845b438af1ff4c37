"""`Slab` stands in for a *wide* array, which is rolled along all its axes at once.

Its numbers are one vector. Like NumPy, it reaches them through strides, so that a slice or a
transpose is only another way to see that vector. NumPy works the strides out for us, on an
*outline*: an array of the same shape whose bytes are never read.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...tracing.vectors import rolling
from ...tracing.vectors.moves import Grid, move
from ...value import Value
from .lifting import kind_of, numbers, operand, packed, row_of
from .single import (
    FLOAT,
    as_vector,
    entry,
    is_long,
    need,
    objects,
    once,
    pick,
    place,
    spread,
    trace,
)
from .standin import Rolled
from .storage import Storage

Order = tuple[int, ...]  # an array's axes, from the slowest in memory to the fastest
WIDE = 1000  # an array with no long axis is wide if it has this many entries
_MOST_NARROWED = 1024  # entries in a row, for a function that has no handler for slabs
_MOST_ITERATED = 16  # rows, as in `x, v = state`
_REREAD = 4  # what broadcasting reads this often is first laid out to suit


def is_wide(shape: Sequence[int], shortest: int) -> bool:
    has_axes = sum(n > 1 for n in shape) > 1 and not is_long(shape, shortest)
    return shortest == rolling.SHORTEST and has_axes and math.prod(shape) >= WIDE


class Cells(Storage):
    """The vector that a slab shares with its views."""

    def __init__(self, vector: Any, length: int) -> None:
        super().__init__(length)
        self.vector, self.memory = as_vector(vector), np.empty(length, np.int8)
        self.is_frozen = getattr(getattr(vector, "_rule", None), "kind", None) == "source"


class Slab(Rolled):
    _is_slab, _axis = True, -1

    def __init__(self, cells: Cells, outline: NDArray[Any], kind: Any) -> None:
        self._storage, self._rolling, self._kind = cells, trace(), np.dtype(kind)
        self._slab_cells, self._outline, self._shape = cells, outline, outline.shape
        self.ndim, self.size, self._length = outline.ndim, outline.size, outline.size
        self.dtype = np.dtype(object) if self._kind == FLOAT else self._kind
        self._rolling.has_wide_arrays = True

    @staticmethod
    def holding(vector: Any, shape: Sequence[int], kind: Any, order: Order) -> Slab:
        cells = Cells(vector, math.prod(shape))
        outline = cells.memory.reshape([shape[axis] for axis in order])
        return Slab(cells, outline.transpose(np.argsort(order).astype(int)), kind)

    def through(self, outline: NDArray[Any]) -> Slab:
        """The view that has this outline."""
        need(outline.size)
        return Slab(self._slab_cells, outline, self._kind)

    def seen(self, index: tuple[Any, ...]) -> Slab:
        return self.through(self._outline[(*index, ...)])

    def vector(self, shape: Sequence[int], order: Order) -> Any:
        """Its numbers, broadcast to `shape`, and going through the axes in that `order`."""
        self._require_its_trace()
        cells, size = self._slab_cells, math.prod(shape)
        start, grid = self._grid(np.broadcast_to(self._outline, shape).transpose(order))
        if type(cells.vector) is float:
            return cells.vector
        if len(grid) == 1:
            if not (step := grid[0][1]):
                return spread(entry(cells.vector, cells.length, start), size)
            return pick(cells.vector, cells.length, range(start, start + size * step, step))
        if abs(grid[-1][1]) > 1 and size >= _REREAD * self.size:
            own = (1,) * (len(shape) - self.ndim) + self.shape
            return Slab.holding(self.vector(own, order), own, self._kind, order).vector(
                shape, order
            )
        rule = move("view", cells.length, size, start, 1, grid)
        view = once((rule, cells.vector._serial), lambda: trace().moved(rule, cells.vector))
        if abs(grid[-1][1]) > 1 and trace().open_turns and view._serial not in trace().turn_of:
            return once(("copy", view._serial), lambda: ops.identity(view))  # made before the loop
        return view

    def _grid(self, outline: NDArray[Any]) -> tuple[int, Grid]:
        """Where it starts, and its axes. Two that follow on from each other count as one."""
        grid: list[tuple[int, int]] = []
        for size, stride in zip(outline.shape, outline.strides, strict=True):
            if size > 1 and grid and grid[-1][1] == size * stride:
                grid[-1] = grid[-1][0] * size, stride
            elif size > 1:
                grid.append((size, stride))
        start = outline.ctypes.data - self._slab_cells.memory.ctypes.data
        return start, tuple(grid) or ((1, 1),)

    def placed(self, vector: Any, order: Order) -> Any:
        """The reverse of `vector`: these numbers where this view lies, among zeros.

        Those that fall on one cell are added up.
        """
        length, (start, grid) = self._slab_cells.length, self._grid(self._outline.transpose(order))
        if len(grid) == 1 and (step := grid[0][1]):
            return place(vector, range(start, start + self.size * step, step), length)
        return trace().moved(move("fold", self.size, length, start, 1, grid), vector)

    def assign(self, item: Slab) -> None:
        cells, order = self._slab_cells, order_of_axes(self)
        need(not cells.is_frozen and self._outline.flags.writeable)
        new = self.placed(item.vector(self.shape, order), order)
        is_whole = self.size == cells.length or (type(cells.vector) is float and not cells.vector)
        cells.vector = new if is_whole else ops.select(self.placed(1.0, order), new, cells.vector)
        cells.written()

    def flat_node(self) -> Value:
        flat = self.vector(self.shape, tuple(range(self.ndim)))
        is_float = not isinstance(flat, Value)
        return trace().moved(move("spread", None, self.size), flat) if is_float else flat

    def _narrowed(self) -> Rolled:
        """A copy that is rolled along its longest axis alone."""
        axis = self.shape.index(length := max(self.shape))
        shape = (*self.shape[:axis], 1, *self.shape[axis + 1 :])
        need(self.size // length <= _MOST_NARROWED)
        lanes = [self.seen((*at[:axis], slice(None), *at[axis + 1 :])) for at in np.ndindex(shape)]
        row = objects([lane.vector((length,), (0,)) for lane in lanes], shape)
        narrow = Rolled(row, axis, length, self._kind)
        narrow._storage.is_frozen = True
        return narrow

    def __iter__(self) -> Any:
        if len(self) > _MOST_ITERATED:
            self._unroll("a loop over the entries")
        return map(self.__getitem__, range(len(self)))


def stand_in_for(vector: Any, shape: Sequence[int], kind: Any, order: Order) -> Rolled:
    if len(shape) > 1:
        return Slab.holding(vector, shape, kind, order)
    return Rolled(objects([vector], (1,)), 0, shape[0], kind)


def stand_in_of_flat(node: Value, shape: Sequence[int], dtype: Any = float) -> Rolled:
    """For a vector in C's order."""
    if is_long(shape, trace().shortest) or len(shape) < 2 or trace().shortest != rolling.SHORTEST:
        return Rolled.of(node, shape, dtype)
    return Slab.holding(node, shape, dtype, tuple(range(len(shape))))


def order_by_size(shape: Sequence[int]) -> Order:
    """The longest axis is the fastest, so that the lanes can run along it."""
    return tuple(sorted(range(len(shape)), key=shape.__getitem__))


def order_of_axes(array: Any) -> Order:
    """The order that it has, if it is a slab; and otherwise the best for it."""
    if type(array) is not Slab or 0 in np.compress(
        np.greater(array.shape, 1), array._outline.strides
    ):
        return order_by_size(array.shape)
    return tuple(sorted(range(array.ndim), key=lambda axis: -abs(array._outline.strides[axis])))


def as_slab(thing: Any) -> Slab:
    """Any operand, to be read and not written."""
    if type(array := operand(thing)) is Slab:
        return array
    kind, order = kind_of(array), order_by_size(array.shape)
    if type(array) is not Rolled:
        flat = numbers(array).transpose(order).ravel()
        vector = packed(flat) if flat.dtype == object else row_of(flat, 0, flat.size)[0]
        slab = Slab.holding(vector, array.shape, FLOAT if kind.kind == "f" else kind, order)
    elif (slab := _under_picks(array)) is None:  # type: ignore[assignment]
        slab = Slab.holding(np.transpose(array, order).flat_node(), array.shape, kind, order)  # type: ignore[attr-defined]
    slab._storage.is_frozen = True
    return slab


def _under_picks(array: Rolled) -> Slab | None:
    """If its row was picked from one vector at even steps, as an argument's is, a view of that."""
    row, nodes = array._row, list(array._row.flat)
    if len(nodes) == 1:
        return Slab.holding(nodes[0], array.shape, array._kind, tuple(range(array.ndim)))
    if any(getattr(getattr(x, "_rule", None), "kind", None) != "pick" for x in nodes):
        return None
    starts = np.reshape([x._rule.start for x in nodes], row.shape)
    strides = [np.diff(starts, axis=i).flat[0] if n > 1 else 0 for i, n in enumerate(row.shape)]
    is_even = (starts == starts.flat[0] + np.tensordot(strides, np.indices(row.shape), 1)).all()
    if not is_even or len({(x._operands[0]._serial, x._rule.step) for x in nodes}) > 1:
        return None
    cells, strides[array._axis] = (
        Cells(nodes[0]._operands[0], nodes[0]._rule.given),
        nodes[0]._rule.step,
    )
    outline = np.ndarray(array.shape, np.int8, cells.memory, starts.flat[0], strides)
    return Slab(cells, outline, array._kind)
