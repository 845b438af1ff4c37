"""Keeps a stand-in and its views in step, so that a write through one is seen by the others.

A view along short axes is NumPy's own view of the row. A slice of the long axis is a *window*,
with vectors of its own: it picks them again after a write, and places them back after its own.
"""

from __future__ import annotations

import operator
from typing import Any

from ... import ops
from .single import Row, each, memory, need, pick, place, trace, unroll

_WRITTEN = "a write to a short slice of a long array"


class Storage:
    def __init__(self, length: int) -> None:
        self.length, self.root = length, self
        self.writes = 0
        self.is_frozen = False  # it has a view that a write would not reach
        self._loans: list[tuple[Row, list[Any]]] = []

    def refresh(self) -> None:
        if self._loans and not self._are_loans_intact():
            unroll(trace(), self.length, _WRITTEN)

    def written(self) -> None:
        need(not self.is_frozen)
        self.writes += 1

    def lend(self, part: Row) -> None:
        """`part` holds single numbers, and would be a view. Neither side may now be written to."""
        if not self._loans:
            memory().promises.append((self._are_loans_intact, self.length, _WRITTEN))
        self._loans.append((part, list(part.flat)))
        self.is_frozen = True

    def _are_loans_intact(self) -> bool:
        return all(all(map(operator.is_, part.flat, was)) for part, was in self._loans)


class Window(Storage):
    def __init__(self, parent: Storage, whole: Row, rows: range) -> None:
        super().__init__(len(rows))
        self.root, self._parent, self._whole, self._rows = parent.root, parent, whole, rows
        self.row, self.writes = self._picked(), self.root.writes

    def _picked(self) -> Row:
        return each(lambda x: pick(x, self._parent.length, self._rows), self._whole)

    def refresh(self) -> None:
        self._parent.refresh()
        if self.writes != self.root.writes:
            self.row[...], self.writes = self._picked(), self.root.writes

    def written(self) -> None:
        length, rows = self._parent.length, self._rows

        def merged(old: Any, new: Any) -> Any:
            if new is pick(old, length, rows):
                return old
            if rows == range(length) or (type(old) is float and old == 0.0):
                return place(new, rows, length)
            return ops.select(place(1.0, rows, length), place(new, rows, length), old)

        self._whole[...] = each(merged, self._whole, self.row)
        self._parent.written()
        self.writes = self.root.writes
