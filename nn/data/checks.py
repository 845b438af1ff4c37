"""Checks on arguments. Each message says what was given and what was expected."""

from __future__ import annotations

import math
import numbers
import random
from collections.abc import Collection, Mapping, Set
from typing import Any

import numpy as np

from autograd_core.rule import as_real
from autograd_core.support.callers import warn as _warn


def whole_number(name: str, given: object, least: int = 1) -> int:
    if isinstance(given, bool) or not isinstance(given, numbers.Integral):
        raise TypeError(f"{name} must be a whole number, got {given!r}")
    if int(given) < least:
        raise ValueError(f"{name} must be at least {least}, got {given}")
    return int(given)


def number_from_zero(name: str, given: object, below: float = math.inf) -> float:
    number = as_real(given, name)
    if not 0.0 <= number < below:
        limit = "finite" if below == math.inf else f"below {below:g}"
        raise ValueError(f"{name} must be at least 0 and {limit}, got {given!r}")
    return number


def one_of(name: str, given: object, choices: Collection[str]) -> None:
    if not isinstance(given, str) or given not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, got {given!r}")


def precision(given: Any) -> str:
    """The name of a `dtype`, which may also be given as NumPy's."""
    name = np.dtype(given).name if isinstance(given, type | np.dtype) else given
    one_of("dtype", name, ("float64", "float32"))
    return str(name)


def refuse_unordered(given: object, role: str) -> None:
    """Iterating would give a dict's keys, and a set's members in any order."""
    if type(given) is not list and isinstance(given, Mapping | Set):
        raise TypeError(
            f"{role} must be a number or a list of numbers, got a {type(given).__name__}. List "
            "its values in a fixed order."
        )


def generator(seed: int | None) -> np.random.Generator:
    """With no seed, draw one from Python's `random`, so that `random.seed` governs all."""
    return np.random.default_rng(
        random.getrandbits(64) if seed is None else whole_number("seed", seed, least=0)
    )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    _warn(message, category, also_skip=("nn",))
