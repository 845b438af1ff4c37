"""Random numbers that compile.

In `fit` and `predict`, each row gets two random whole numbers, its *seeds*. All its noise is worked
out from those by arithmetic that is exact, so every engine and thread gets the same.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd_core import maximum, ndtri
from autograd_core.arrays.rounding import floor
from autograd_core.support.noise import draw

_BITS = 26  # so that a product of two, and a sum of two products, fit in a float
_RANGE = 2.0**_BITS


def uniform() -> Any:
    """One random number from 0 up to 1. Under `fit` and `jit` it compiles, and is drawn afresh.

    In `fit` it follows `seed`, the starting weights, the epoch and the row. Elsewhere it follows
    Python's `random`.
    """
    return draw()


def normal() -> Any:
    """One random number from N(0, 1). It is drawn as `uniform` is."""
    return ndtri(maximum(draw(), 2.0**-28))  # 0 would give -inf


def seeds_for(n_rows: int, *key: int) -> NDArray[np.float64]:
    return np.random.default_rng(key).integers(2**_BITS, size=(n_rows, 2)).astype(float)


def row_noise(seeds: Callable[[], Sequence[Any]]) -> Callable[[], Any]:
    """A source of one row's numbers. It asks for the seeds only if a number is drawn."""
    counter = itertools.count()

    def next_number() -> Any:
        (first, second), (a, b) = seeds(), _multipliers(next(counter))
        x = _fraction(a * first + b * second)
        return _fraction(x * (2.0 * _RANGE * x + 1.0))  # RC6's permutation, which hides the lines

    return next_number


def _fraction(x: Any) -> Any:
    return x - floor(x)


@lru_cache(maxsize=2**16)
def _multipliers(index: int) -> tuple[float, float]:
    bits = int.from_bytes(hashlib.sha256(str(index).encode()).digest())
    return (bits % 2**_BITS | 1) / _RANGE, ((bits >> _BITS) % 2**_BITS | 1) / _RANGE
