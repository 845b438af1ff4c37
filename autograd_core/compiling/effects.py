"""Repeats at each compiled call the writes that the function made, such as `history.append(x)`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ..tracing.state.logs import Write


class Effects:
    """The path's result is a pair: the values to write, and what the function returns."""

    def __init__(self, writes: Sequence[Write], holds: Callable[[], bool]) -> None:
        """`holds` tests the places at which a store may have gone unseen."""
        self._writes, self.holds = [Write(x.action, x.place, None) for x in writes], holds

    def repeat(self, result: Any) -> Any:
        if not self._writes:
            return result
        values, result = result
        for write, value in zip(self._writes, values, strict=True):
            write.repeat(value)
        return result

    @property
    def has_writes(self) -> bool:
        return bool(self._writes)
