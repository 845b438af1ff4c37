"""`Embedding`: a table of weights, with a row for each token."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from autograd_core import Value, take
from autograd_core.support.pickles import stored

from .attributes import join
from .data.checks import generator, whole_number
from .data.nesting import is_many
from .layers import MAX_WEIGHTS, Weights, assign_all, checked_weights
from .module import Module


@stored
class Table(list[Weights]):
    """Rows in which assigning plain numbers sets the weights, instead of replacing them."""

    def __setitem__(self, index: Any, new: Any) -> None:
        if isinstance(index, slice):
            super().__setitem__(index, _assign_rows(self[index], new))
        else:
            super().__setitem__(index, *_assign_rows([self[index]], [new]))


def _assign_rows(rows: Sequence[Weights], new: Iterable[Any]) -> list[Weights]:
    if len(given := list(new)) != len(rows):
        raise ValueError(f"an embedding's rows: {len(rows)} expected, {len(given)} given")
    checked = list(map(checked_weights, rows, given))  # all of them, before any is set
    return list(map(Weights, map(assign_all, rows, checked)))


@stored
class Embedding(Module):
    """A table of trainable weights, with one row for each token.

    A token is a whole number that says which row to take. Negative ones count from the end. The
    look-up is `take(weight, index)`, so one piece of compiled code serves every token.

    Args:
        n: The number of different tokens, and so of rows.
        size: The number of weights in each row.
        seed: Fixes the starting weights, which are drawn from N(0, 1). With `None`, a seed is drawn
            from Python's `random`.

    Attributes:
        weight: The table, as a list of rows. Assigning numbers to it sets the weights.

    >>> import nn
    >>> embedding = nn.Embedding(3, 2)
    >>> embedding.weight = [[0, 1], [2, 3], [4, 5]]
    >>> embedding.predict([[2, 0]]).tolist()
    [[[4.0, 5.0], [0.0, 1.0]]]
    """

    weight: Any
    _prefix = ""

    def __init__(self, n: int, size: int, seed: int | None = None) -> None:
        n, size = whole_number("n", n), whole_number("size", size)
        if n * size > MAX_WEIGHTS:
            raise ValueError(
                f"this embedding has {n * size:,} weights. Each weight is a Python object, so the "
                f"limit is {MAX_WEIGHTS:,}: use a smaller one, or an array framework."
            )
        self.weight = Table(
            Weights([Value(x, f"row{i}.w{j}") for j, x in enumerate(row)])
            for i, row in enumerate(generator(seed).standard_normal((n, size)).tolist())
        )

    def __setattr__(self, name: str, new: Any) -> None:
        if name == "weight" and name in vars(self):
            new = Table(_assign_rows(self.weight, new))
        super().__setattr__(name, new)

    def _label(self, path: str, outer: tuple[int, ...] = ()) -> None:
        if (prefix := join(path, "")) != self._prefix:
            for i, row in enumerate(self.weight):
                for j, weight in enumerate(row):
                    if weight.label == f"{self._prefix}row{i}.w{j}":  # else the user has named it
                        weight.label = f"{prefix}row{i}.w{j}"
            self._prefix = prefix
        super()._label(path, outer)

    def _children(self, outer: tuple[int, ...]) -> Any:
        return () if type(self) is Embedding else super()._children(outer)  # spares a search

    def forward(self, x: Any) -> list[Any]:
        """Look up `x`. One token gives its row as a list, and a sequence gives a list of rows.

        >>> import nn
        >>> embedding = nn.Embedding(10, 4)
        >>> len(embedding(7)), len(embedding([7, 0, 7]))
        (4, 3)
        """
        is_listed = is_many(x) and not hasattr(x, "__array__")
        return _copied(take(self.weight, list(x) if is_listed else x))

    def __repr__(self) -> str:
        return f"Embedding({len(self.weight)}, {len(self.weight[0])})"


def _copied(rows: Iterable[Any]) -> list[Any]:
    """New lists, so that `h[0] += 1` cannot write into the table."""
    return [_copied(x) if isinstance(x, list | np.ndarray) else x for x in rows]
