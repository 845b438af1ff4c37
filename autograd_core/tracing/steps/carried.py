"""Numbers that live in Python between calls, and that compiled code reads and replaces."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, repeat
from operator import attrgetter, setitem
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...tape.structure import Floats
from ...value import Value


class Carried(Protocol):
    def read(self) -> Floats: ...

    def writes(self, numbers: Floats) -> Iterator[Any]:
        """An iterator that stores them as it is used up, and runs no Python code to do so."""


class Fields(NamedTuple):
    """The `_number`, or the `grad`, of each of some leaves."""

    leaves: Sequence[Value]
    name: str

    def read(self) -> Floats:
        return np.fromiter(map(attrgetter(self.name), self.leaves), float, len(self.leaves))

    def writes(self, numbers: Floats) -> Iterator[Any]:
        return map(setattr, self.leaves, repeat(self.name), numbers.tolist())


class Held(NamedTuple):
    """A float, an int or an array that an object holds, as an optimiser does its memory."""

    namespace: dict[str, Any]
    name: str

    def read(self) -> Floats:
        return np.array(self.namespace[self.name], float).ravel()

    def writes(self, numbers: Floats) -> Iterator[Any]:
        old = self.namespace[self.name]
        new = numbers.reshape(old.shape).copy() if np.ndim(old) else type(old)(numbers[0])
        return map(setitem, [self.namespace], [self.name], [new])


class Draws(NamedTuple):
    """Random numbers, which are new at each read."""

    size: int

    def read(self) -> Floats:
        return np.fromiter(iter(random.random, None), float, self.size)

    def writes(self, numbers: Floats) -> Iterator[Any]:
        return iter(())


def write_all(news: Iterable[tuple[Carried, Floats]]) -> None:
    """Python notices Ctrl-C only while it runs Python code. So all are written, or none."""
    deque(chain.from_iterable([place.writes(numbers) for place, numbers in news]), maxlen=0)
