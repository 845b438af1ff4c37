"""Tracing costs time. This decides whether a function reuses its traces enough to get another."""

from __future__ import annotations

import contextlib
import inspect
import reprlib
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..native.scalar.tiers import EAGER_CALL
from .call import Call

_TRACE, _TRACED_OVER_EAGER = 1500, 3
_ROLLED_CODE = 60_000
_EAGER_OPERAND = 0.5
# Before any is reused, a function may make this many traces, and as many more as take this long.
_FREE_TRACES, _FREE_WORK = 12, 50_000
_MOST_PATIENCE = 8


class Account:
    """A trace runs up a debt, which its later calls repay with the eager work that they save.

    Too far in debt, a function runs eagerly, and traces ever more seldom. The unit is tiers.py's.
    """

    def __init__(self) -> None:
        self.debt = self._waited = 0.0
        self.price, self.worth = float(_TRACE), float(EAGER_CALL)  # of the latest trace
        self._patience = 1

    @property
    def is_overdrawn(self) -> bool:
        return self.debt >= self._limit

    @property
    def _limit(self) -> float:
        return _FREE_TRACES * self.price + _FREE_WORK

    def has_waited(self) -> bool:
        """Whether the eager calls since the last trace, with this one, dwarf another's price."""
        self._waited += self.worth
        if self.worth < self.price and self._waited < 2 * self._patience * self.price:
            return False
        self._waited, self._patience = 0.0, min(2 * self._patience, _MOST_PATIENCE)
        return True

    def charge(self, operands: int, rows: int = 0) -> None:
        """For a trace. One that stays rolled has `rows`, and is compiled at once."""
        work = _EAGER_OPERAND * operands
        self.price = _TRACE + _TRACED_OVER_EAGER * work + _ROLLED_CODE * bool(rows)
        self.worth = EAGER_CALL + work * (rows or 1)
        self.debt = min(self.debt + self.price, self._limit)

    def repay(self, amount: float) -> None:
        self.debt, self._patience = max(0.0, self.debt - amount), 1


def changing_argument(call: Call, keys: dict[Any, Hashable], earlier: dict[Any, Hashable]) -> str:
    """Words for the first argument whose key is new. Keys are by position or keyword."""
    where = next((x for x in keys if keys[x] != earlier.get(x)), None)
    if where is None:
        return "its arguments keep changing in number or kind"
    thing = call.keywords[where] if isinstance(where, str) else call.arguments[where]
    name = f"`{where}`" if isinstance(where, str) else _name_of(call.function, where)
    if isinstance(thing, int | np.integer):
        return (
            f"the argument {name} keeps changing (now {thing}), and an int is a constant, for "
            "which each value needs its own trace. Pass a float, unless it is a count or an index"
        )
    if type(thing) is np.ndarray:
        if np.ndarray not in keys[where] or len(keys[where]) < 4:  # type: ignore[operator, arg-type]
            return (
                f"the argument {name} keeps changing its shape (now {thing.shape}), and each shape "
                "needs its own trace. Pad it to one shape, or use .map over its rows"
            )
        advice = "Pass an array of floats with no nan"
    elif hasattr(thing, "to_numpy"):
        advice = "Pass its .to_numpy(), which is an input"
    else:
        advice = "Keep its length and its other parts fixed, and pass what varies as floats"
    shown = type(thing).__name__ if hasattr(thing, "shape") else f"now {reprlib.repr(thing)}"
    return (
        f"the argument {name} keeps changing ({shown}), and anything in it but floats is a "
        f"constant, for which each content needs its own trace. {advice}"
    )


def _name_of(function: Any, position: int) -> str:
    with contextlib.suppress(ValueError, TypeError, IndexError):  # it may have no signature
        parameters = list(inspect.signature(function).parameters.values())
        is_shifted = getattr(function, "kind", None) == "hvp" and position > 0  # by its v
        parameter = parameters[position - is_shifted]
        if parameter.kind < parameter.VAR_POSITIONAL and not (is_shifted and position == 1):
            return f"`{parameter.name}`"
    return f"at position {position}"
