"""Refusing a result that is too large, before the memory for it is asked for."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

MAX_ENTRIES = 100_000_000


class TraceTooLarge(ValueError):
    """Not a reason to run eagerly instead: that would not end either."""


def refuse_huge_array(shape: Sequence[int]) -> None:
    if math.prod(shape) > MAX_ENTRIES:
        raise TraceTooLarge(
            f"this would make an array of {' x '.join(f'{n:,}' for n in shape)} Values, and the "
            f"limit is {MAX_ENTRIES:,}. Check that the shapes are the ones you meant, or work on "
            "one part at a time."
        )


def refuse_huge_broadcast(arrays: Sequence[object]) -> None:
    shapes = [getattr(x, "shape", ()) for x in arrays]
    if math.prod(map(math.prod, shapes)) > MAX_ENTRIES:
        refuse_huge_array(np.broadcast_shapes(*shapes))


def refuse_huge_matrix(kind: str, rows: int, columns: int) -> None:
    """A tall and narrow one is no larger than the data that it was made from."""
    if rows * columns > MAX_ENTRIES and min(rows, columns) > 300:
        other = "hvp" if kind == "hessian" else "grad of the one number that you need"
        raise TraceTooLarge(
            f"this {kind} would have {rows:,} x {columns:,} entries, and the limit is "
            f"{MAX_ENTRIES:,}. Use sparse=True, or {other}."
        )
