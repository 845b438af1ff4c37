"""A *tape* is a graph stored as flat arrays. The compilers read it, and cache code by it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count, repeat
from operator import attrgetter
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..rule import Primitive
from ..value import Value

Slots = NDArray[np.int64]
Floats = NDArray[np.float64]
Marks = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Structure:
    """A computation without its numbers.

    Every number has a slot. Slots count through the inputs, the live `Value`s (read at each
    call), the constants and then the steps. Step `i` applies `rules[i]` to the slots
    `operands[starts[i]:starts[i + 1]]`.
    """

    n_inputs: int
    n_live: int
    n_constants: int
    rules: tuple[Primitive, ...]
    starts: Slots
    operands: Slots
    outputs: tuple[int, ...]
    zero: int = -1  # the slot of a constant that is known to be 0.0, if any
    # Not a `cached_property`, whose lock in Python 3.11 a forked child may inherit taken.
    _numbered: list[Any] = field(default_factory=list, init=False, repr=False)

    @property
    def leaves(self) -> tuple[int, int, int]:
        return self.n_inputs, self.n_live, self.n_constants

    @property
    def first_step(self) -> int:
        return self.n_inputs + self.n_live + self.n_constants

    @property
    def size(self) -> int:
        return self.first_step + len(self.rules)

    def operands_of(self, slot: int) -> Slots:
        step = slot - self.first_step
        return self.operands[self.starts[step] : self.starts[step + 1]]

    def steps(self) -> Iterator[tuple[int, Primitive, list[int]]]:
        operands, starts = self.operands.tolist(), self.starts.tolist()
        groups = map(operands.__getitem__, map(slice, starts, starts[1:]))
        return zip(count(self.first_step), self.rules, groups)

    @property
    def users(self) -> Slots:
        """For each of `operands`, the slot of the step that it belongs to."""
        return np.arange(self.first_step, self.size).repeat(np.diff(self.starts))

    @property
    def positions(self) -> Slots:
        """For each of `operands`, its place among those of its step."""
        return np.arange(len(self.operands)) - self.starts[:-1].repeat(np.diff(self.starts))

    def marks(self, slots: Iterable[int]) -> Marks:
        found = np.zeros(self.size, bool)
        found[slots if isinstance(slots, np.ndarray) else list(slots)] = True
        return found

    @property
    def distinct_rules(self) -> list[Primitive]:
        if not self._numbered:
            numbers = dict(zip(dict.fromkeys(self.rules), count()))
            which = np.fromiter(map(numbers.get, self.rules), np.int32, len(self.rules))
            self._numbered[:] = list(numbers), which
        return cast(list[Primitive], self._numbered[0])

    def by_rule(self, question: Callable[[Primitive], Any]) -> NDArray[Any]:
        """For each step, the answer for its rule. Each rule is asked once."""
        answers = [question(rule) for rule in self.distinct_rules or [ops.add]]
        return np.asarray(np.take(answers, self._numbered[1], axis=0))

    def __eq__(self, other: object) -> bool:
        plain = attrgetter("leaves", "zero", "outputs", "rules")
        if not isinstance(other, Structure) or plain(self) != plain(other):
            return False
        return np.array_equal(self.starts, other.starts) and np.array_equal(
            self.operands, other.operands
        )

    def __hash__(self) -> int:
        return hash((self.size, len(self.operands), self.outputs))

    def __str__(self) -> str:
        head = f"{self.n_inputs} inputs, {self.n_live} live, {self.n_constants} constants"
        body = [f"%{slot} = {rule.name} {operands}" for slot, rule, operands in self.steps()]
        return "\n".join([head, *body, f"outputs {list(self.outputs)}"])


@dataclass(frozen=True, eq=False)
class Tape:
    structure: Structure
    live: list[Value]
    live_serials: Slots
    constants: Floats
    variables: tuple[int, ...] = ()  # as recorded, the steps by which anything was differentiated
    first_slope: int = 0  # no earlier slot holds a derivative

    def same_as(self, other: Tape) -> bool:
        return (
            self.structure == other.structure
            and self.constants.tobytes() == other.constants.tobytes()
            and np.array_equal(self.live_serials, other.live_serials)
        )


def serials_of(things: Sequence[Value | float]) -> Slots:
    """Each `Value`'s serial number, and -1 for each float."""
    serials = map(getattr, things, repeat("_serial"), repeat(-1))
    return np.fromiter(serials, np.int64, len(things))


def positions_in(known: Slots, wanted: Slots) -> Slots:
    """Where each of `wanted` is in `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    order = np.argsort(known, kind="stable")
    found = order[np.minimum(np.searchsorted(known[order], wanted), len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


def numbers_in(values: Sequence[Value]) -> Floats:
    return np.array([value._number for value in values], np.float64)
