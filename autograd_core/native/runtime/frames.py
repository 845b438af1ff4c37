"""A *frame* is the memory that compiled code works in. It serves one call at a time."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

Cells = TypeVar("Cells")


class Frames(list[Cells]):
    """The idle ones. `take` one for a call, and `append` it afterwards.

    Threads need no lock for this. A frame whose call was interrupted is simply never put back.
    """

    def __init__(self, make: Callable[[], Cells]) -> None:
        self._make = make

    def take(self) -> Cells:
        try:
            return self.pop()
        except IndexError:
            return self._make()
