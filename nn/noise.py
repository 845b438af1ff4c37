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
from autograd_core.rule import Primitive, flat
from autograd_core.support.noise import draw

# So that a product of two, and a sum of two products, fit in a float64; or one in a float32.
_BITS = {"float64": 26, "float32": 24}


def uniform() -> Any:
    """Draw one random number from 0 up to 1, in a way that can be compiled.

    Unlike Python's and NumPy's random numbers, it compiles under `fit` and `jit`, and is drawn
    afresh each time. In `fit`, the number depends on `seed`, the starting weights, the epoch and
    the row. So both engines and any number of threads give the same result, and a second `fit`
    draws new numbers. Elsewhere it comes from Python's `random`, so `random.seed` fixes it.

    >>> import nn
    >>> 0 <= nn.uniform() < 1
    True
    """
    return draw()


def normal() -> Any:
    """Draw one random number from the normal distribution N(0, 1), in a way that can be compiled.

    It is seeded in the same way as `uniform`.

    >>> import nn
    >>> from autograd_core import Value
    >>> mean = Value(3.0)
    >>> sample = mean + 0.1 * nn.normal()
    >>> sample.backward()
    >>> mean.grad
    1.0
    """
    return ndtri(maximum(draw(), 2.0**-28))  # 0 would give -inf


def seeds_for(n_rows: int, *key: int, dtype: str = "float64") -> NDArray[Any]:
    return np.random.default_rng(key).integers(2 ** _BITS[dtype], size=(n_rows, 2)).astype(dtype)


def row_noise(seeds: Callable[[], Sequence[Any]], dtype: str = "float64") -> Callable[[], Any]:
    """A source of one row's numbers. It asks for the seeds only if a number is drawn."""
    counter, bits = itertools.count(), _BITS[dtype]
    mix = _mixed if dtype == "float64" else _MIXED_IN_ONE_STEP

    def next_number() -> Any:
        (first, second), (a, b) = seeds(), _multipliers(next(counter), bits)
        return mix(first, second, a, b, 2.0 ** (bits + 1))

    return next_number


def _mixed(first: Any, second: Any, a: Any, b: Any, scale: Any) -> Any:
    x = _fraction(a * first + b * second)
    return _fraction(x * (scale * x + 1.0))  # RC6's permutation, which hides the lines


# Code in float32 works out such a step in float64.
_MIXED_IN_ONE_STEP = Primitive("noise", _mixed, (flat,) * 5, form=_mixed)


def _fraction(x: Any) -> Any:
    return x - floor(x)


@lru_cache(maxsize=2**16)
def _multipliers(index: int, bits: int) -> tuple[float, float]:
    digest, size = int.from_bytes(hashlib.sha256(str(index).encode()).digest()), 2**bits
    return (digest % size | 1) / size, ((digest >> bits) % size | 1) / size
