"""`Loop`: the one step of a tape that stands for all the turns of a loop.

Its operands are the first *states*; the *rows*, vectors of which each turn reads one piece; what
all turns *share*; and the number of turns. Its body is a tape whose inputs are the first three.

A loop has many results, and a `part` move takes out each. In order, they are the last states; a
*stack* for each other output of the body, with a piece from every turn; and the turns that it made.
The body's last outputs are the states that it was given. Their stacks are the *history*, which the
loop's derivatives read. Only the parts that something uses are ever computed.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np

from ...rule import Primitive, flat
from ...support.sizes import TraceTooLarge
from ...tape.activity import passes_gradient
from ...tape.structure import Floats, Structure
from .moves import Move, lengths_of, move

MAX_STORED = 250_000_000  # numbers, in all the stacks of one call


class Course(NamedTuple):
    """How a loop goes through its turns. Its derivatives go the same way, or in reverse."""

    most: int  # turns
    is_open: bool = False  # the number of turns is known only when it runs
    width: int = 1  # of an open loop's state, by which its stacks are given room
    is_reversed: bool = False
    is_derived: bool = False

    @property
    def is_while(self) -> bool:
        """Then it goes on only while its first state is not 0."""
        return self.is_open and not self.is_derived


@dataclass(frozen=True, eq=False, repr=False, slots=True, kw_only=True)
class Loop(Move):
    body: Structure
    constants: Floats
    input_lengths: tuple[int | None, ...]
    output_lengths: tuple[int | None, ...]
    n_states: int
    n_rows: int
    course: Course

    @property
    def rows(self) -> range:
        """Their positions among the operands."""
        return range(self.n_states, self.n_states + self.n_rows)

    @property
    def stacks(self) -> range:
        """Their positions among the parts."""
        return range(self.n_states, len(self.output_lengths))

    @property
    def history(self) -> range:
        return range(self.stacks.stop - self.n_states, self.stacks.stop)

    @property
    def turns_made(self) -> int:
        return self.stacks.stop

    def part(self, index: int) -> Move:
        length = self.output_lengths[index] if index < self.turns_made else None
        if index in self.stacks:
            length = self.course.most * (length or 1)
        return move("part", None, length, index)


def _passes(*operands_and_output: Any) -> float:
    return 1.0


def _no_number(*operands: float) -> float:
    return 1.0


@lru_cache(maxsize=256)
def loop_of(
    body: Structure,
    constants: bytes,
    input_lengths: tuple[int | None, ...],
    n_states: int,
    n_rows: int,
    course: Course,
) -> Loop:
    """Equal loops are one object, so that they share their code."""
    lengths = lengths_of(body, input_lengths)
    return Loop(
        "loop",
        _no_number,
        (_passes,) * body.n_inputs + (flat,),
        kind="loop",
        body=body,
        constants=np.frombuffer(constants),
        input_lengths=input_lengths,
        output_lengths=tuple([lengths[slot] for slot in body.outputs]),
        n_states=n_states,
        n_rows=n_rows,
        course=course,
    )


def rules_within(rules: Iterable[Primitive]) -> set[Primitive]:
    """These, and those of their bodies at any depth."""
    found = set(rules)
    return found.union(*[rules_within(x.body.rules) for x in found if isinstance(x, Loop)])


def members(bits: int) -> Iterator[int]:
    """A set of small numbers is kept as the bits of an int."""
    while bits:
        yield (lowest := bits & -bits).bit_length() - 1
        bits ^= lowest


def union(sets: Iterable[int]) -> int:
    return reduce(or_, sets, 0)


@lru_cache(maxsize=256)
def sources_of(loop: Loop, by_slope: bool) -> list[int]:
    """For each part, the operands that its value depends on; or those that it has a slope for."""
    in_one_turn, states = _inputs_behind_outputs(loop.body, by_slope), range(loop.n_states)
    found = [bits | (1 << i if i in states else 0) for i, bits in enumerate(in_one_turn)]
    read = union(bits & ~(1 << i if i in states else 0) for i, bits in enumerate(in_one_turn))
    for j in members(read & (1 << loop.n_states) - 1):  # Warshall's closure, over all turns
        found = [bits | found[j] if bits >> j & 1 else bits for bits in found]
    control = 1 << loop.body.n_inputs | (found[0] if loop.course.is_while else 0)
    return [bits if by_slope else bits | control for bits in [*found, 0]]


def _inputs_behind_outputs(body: Structure, by_slope: bool) -> list[int]:
    found = [1 << i for i in range(body.n_inputs)] + [0] * body.n_constants
    inner: dict[int, tuple[Loop, list[int]]] = {}
    for slot, rule, operands in body.steps():
        if isinstance(rule, Loop):
            inner[slot], operands = (rule, operands), []
        elif isinstance(rule, Move) and rule.kind == "part":
            loop, given = inner[operands[0]]
            operands = [given[i] for i in members(sources_of(loop, by_slope)[rule.start])]
        elif by_slope:
            operands = [x for i, x in enumerate(operands) if passes_gradient(rule, i)]
        found.append(union(map(found.__getitem__, operands)))
    return [found[slot] for slot in body.outputs]


def refuse_unless_it_fits(numbers: int) -> None:
    if numbers > MAX_STORED:
        raise TraceTooLarge(
            f"a loop would keep {numbers:,} numbers, and the limit is {MAX_STORED:,}. A loop keeps "
            "the outputs of each turn, and for a derivative its states too. Write it as a loop of "
            "loops, such as 1,000 turns of 1,000: the inner states are then worked out again."
        )
