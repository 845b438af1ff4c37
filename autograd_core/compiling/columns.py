"""For `.map(..., over=...)`: several arguments' rows become the rows of one table."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

RowShapes = tuple[tuple[int, tuple[int, ...]], ...]  # by position, rising


def side_by_side(arguments: tuple[Any, ...], over: Any) -> tuple[Any, list[Any], RowShapes]:
    """The table, and the arguments that are shared."""
    listed, count = over if isinstance(over, tuple) else (over,), len(arguments)
    if not listed or not all(
        isinstance(i, int | np.integer) and -count <= i < count for i in listed
    ):
        raise TypeError(f"over must be positions among map's {count} argument(s), got {over!r}")
    tables = {i: np.asanyarray(arguments[i]) for i in sorted({i % count for i in listed})}
    lengths = [len(x) if x.ndim else "no rows" for x in tables.values()]
    if len(set(lengths)) > 1 or "no rows" in lengths:
        raise ValueError(f"the arguments at over={over} must have as many rows, got {lengths}")
    filled = [
        np.ma.filled(x.astype(float), np.nan) if np.ma.isMA(x) else x for x in tables.values()
    ]
    rows = np.hstack([x.reshape(len(x), math.prod(x.shape[1:])) for x in filled])
    shared = [x for i, x in enumerate(arguments) if i not in tables]
    return rows, shared, tuple([(i, x.shape[1:]) for i, x in tables.items()])


def taking_one_row(function: Callable[..., Any], shapes: RowShapes) -> Callable[..., Any]:
    def on_row(row: Any, *shared: Any) -> Any:
        arguments, start = list(shared), 0
        for position, shape in shapes:
            arguments.insert(
                position, row[start : (start := start + math.prod(shape))].reshape(shape)[()]
            )
        return function(*arguments)

    on_row.__name__ = getattr(function, "__name__", "function")
    return on_row
