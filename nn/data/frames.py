"""We pair rows and columns by position. These checks object where a frame's labels disagree."""

from __future__ import annotations

import reprlib
from collections.abc import Hashable
from typing import Any

from .checks import warn


def column_names(data: Any) -> tuple[str, ...]:
    # In some tables `columns` holds the arrays themselves.
    return tuple([str(name) for name in getattr(data, "columns", ()) if isinstance(name, Hashable)])


def sample_names(x: Any) -> tuple[str, ...]:
    """The columns of the frame that `x` is a row of, if it is a Series or a namedtuple."""
    index = _index_of(x)
    return tuple(map(str, getattr(x, "_fields", ()) if index is None else index))


def refuse_reordered(
    given: tuple[str, ...], expected: tuple[str, ...], name: str = "X", whose: str = "fit's"
) -> None:
    """Other names get only a warning, since the columns may just have been renamed."""
    if given == expected or len(given) != len(expected):
        return
    both = f"got {reprlib.repr(list(given))}, expected {reprlib.repr(list(expected))}"
    if sorted(given) == sorted(expected):
        raise ValueError(
            f"{name} has {whose} columns in another order: {both}. Columns go by position, so "
            "reorder them, or pass an array if this order is meant."
        )
    if tuple(map(str, range(len(given)))) not in (given, expected):
        warn(
            f"{name} has other columns than {whose}: {both}. Columns go by position, so select "
            "the same ones, or pass an array if these are meant."
        )


def warn_if_misaligned(X: Any, y: Any, role: str = "", name: str = "y") -> None:
    """A warning, not an error: after `reset_index` on one of them, position is what is meant."""
    ours, theirs = _index_of(X), _index_of(y)
    if ours is None or theirs is None or len(ours) != len(theirs) or ours.equals(theirs):
        return
    left, right = ours.tolist(), theirs.tolist()
    # Rows that are merely numbered from 0 say nothing against labels of another kind.
    if list(range(len(left))) in (left, right) and set(left) != set(right):
        return
    row = next((i for i in range(len(left)) if str(left[i]) != str(right[i])), None)
    if row is not None:
        warn(
            f"{role}X and {role}{name} have different indexes: row {row} is {left[row]!r} in X but "
            f"{right[row]!r} in {name}. Rows are paired by position. Pass {name}.loc[X.index] to "
            f"pair them by label, or {name}.to_numpy() if position is meant."
        )


def _index_of(data: Any) -> Any:
    index = getattr(data, "index", None)  # a list's is a method
    return index if hasattr(index, "equals") else None
