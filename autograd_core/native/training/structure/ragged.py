"""Rows of different lengths in one array, since a wide model has millions of operands."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from ....tape.structure import Slots


@dataclass(frozen=True, eq=False)
class Ragged:
    """Row `i` is `items[starts[i]:starts[i + 1]]`."""

    starts: Slots
    items: Slots

    @staticmethod
    def of_lengths(lengths: Slots, items: Slots) -> Ragged:
        return Ragged(np.concatenate([np.zeros(1, np.int64), lengths.cumsum()]), items)

    @staticmethod
    def by_owner(owners: Slots, items: Slots, count: int) -> Ragged:
        """`count` rows, each of the items that it owns, in their order."""
        lengths = np.bincount(owners, minlength=count)
        return Ragged.of_lengths(lengths, items[np.argsort(owners, kind="stable")])

    @staticmethod
    def stack(parts: Sequence[Ragged]) -> Ragged:
        lengths = np.concatenate([part.lengths for part in parts])
        return Ragged.of_lengths(lengths, np.concatenate([part.items for part in parts]))

    @staticmethod
    def of_table(table: Slots) -> Ragged:
        return Ragged(table.shape[1] * np.arange(len(table) + 1), table.ravel())

    def __len__(self) -> int:
        return len(self.starts) - 1

    @property
    def lengths(self) -> Slots:
        return self.starts[1:] - self.starts[:-1]

    @property
    def owners(self) -> Slots:
        """For each item, its row."""
        return np.arange(len(self)).repeat(self.lengths)

    def take(self, rows: Slots) -> Ragged:
        firsts = self.starts[rows]
        lengths = self.starts[rows + 1] - firsts
        shifts = (firsts + lengths - lengths.cumsum()).repeat(lengths)
        return Ragged.of_lengths(lengths, self.items[shifts + np.arange(len(shifts))])

    def table(self, rows: Slots) -> Slots:
        """These rows, which are of one length."""
        length = self.starts[rows[0] + 1] - self.starts[rows[0]]
        return self.items[self.starts[rows, None] + np.arange(length)]

    def lists(self) -> list[list[int]]:
        items = self.items.tolist()
        return [items[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def numbered(self) -> Slots:
        """A number for each row, which equal rows share. They count up by first appearance."""
        data, bounds = self.items.tobytes(), pairwise((self.starts * self.items.itemsize).tolist())
        known: dict[bytes, int] = {}
        return np.array([known.setdefault(data[a:b], len(known)) for a, b in bounds], np.int64)
