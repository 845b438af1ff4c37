"""The operations that carry numbers between rows. Every other rule works on each row alone.

A node is a number, or a flat vector of some *length*. An ordinary rule's `Value` operands all
have one length, which is its own. A move is linear in its first operand, so its tangent is the
same move, and its cotangent is its *transpose*:

    spread  <->  sum        one number to every row; the rows added up
    pick    <->  place      x[start::step]; those rows put back among zeros
    gather  <->  scatter    x[index]; rows added into zeros at index
    entry   <->  unit       x[i]; one number put among zeros
    view    <->  fold       x seen with other strides, as in broadcasting; rows added into zeros so

`source` and `peak` have no derivative. For `loop` and `part`, see loop.py.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from ...rule import Primitive, flat
from ...tape.structure import Structure

Kind = Literal[
    "source", "peak", "spread", "sum", "pick", "place", "gather", "scatter", "entry", "unit",
    "view", "fold", "loop", "part",
]  # fmt: skip
Grid = tuple[tuple[int, int], ...]  # each axis's size and stride, outermost first
_PAIRS: dict[Kind, Kind] = {"spread": "sum", "pick": "place", "gather": "scatter", "entry": "unit"}
_PAIRS["view"] = "fold"
_TRANSPOSES = _PAIRS | {b: a for a, b in _PAIRS.items()}


@dataclass(frozen=True, eq=False, repr=False, slots=True)
class Move(Primitive):
    kind: Kind = "source"
    given: int | None = None  # the length of its first operand, or None for a number
    length: int | None = None  # of its result
    start: int = 0  # for `entry` and `unit`, the position; for `source`, which array
    step: int = 1
    grid: Grid = ()

    @property
    def is_linear(self) -> bool:
        return self.kind in _TRANSPOSES

    @property
    def transpose(self) -> Move:
        """It takes the cotangent, and the same index if there is one."""
        kind = _TRANSPOSES[self.kind]
        return move(kind, self.length, self.given, self.start, self.step, self.grid)


def _first(*operands: float) -> float:
    return operands[0] if operands else 1.0


def _one(*operands_and_output: Any) -> float:
    return 1.0


@lru_cache(maxsize=100_000)
def _move(
    kind: Kind, given: int | None, length: int | None, start: int, step: int, grid: Grid
) -> Move:
    partials = {"source": (), "peak": (flat,), "gather": (_one, flat), "scatter": (_one, flat)}
    name = f"{kind}[{given or ''}>{length or ''}" + f", {start}:{step}" * ((start, step) != (0, 1))
    name, forms = name + f", {grid}" * bool(grid) + "]", (None,) * 5
    return Move(
        name, _first, partials.get(kind, (_one,)), *forms, kind, given, length, start, step, grid
    )


def move(
    kind: Kind,
    given: int | None,
    length: int | None,
    start: int = 0,
    step: int = 1,
    grid: Grid = (),
) -> Move:
    """Equal moves are one object, so that equal tapes compare equal.

    `pick` and `place` stay in range, and `step` may be negative. The index of `gather` and
    `scatter` is a second operand, as long as the gathered rows: it counts from the end if it is
    negative, and is an `IndexError` if it is out of range. `peak` is the largest row, or nan if
    there is one. `source` has no operand: it is one of `Rolling.arrays`, read as floats.
    The rows of a `view` go through its `grid` in C's order, from `start`.
    """
    return _move(kind, given, length, start, step, grid)


def lengths_of(structure: Structure, of_inputs: Sequence[int | None] = ()) -> list[int | None]:
    """For each slot, its number of rows, or None if it is one number."""
    lengths = [*of_inputs, *[None] * (structure.first_step - len(of_inputs))]
    for _, rule, operands in structure.steps():
        lengths.append(length_after(rule, [lengths[x] for x in operands]))
    return lengths


def length_after(rule: Primitive, lengths: Sequence[int | None]) -> int | None:
    return rule.length if isinstance(rule, Move) else next(filter(None, lengths), None)


def _known(known: Any, same: Any) -> Any:
    return known


# Two ways to one number. Only the second has a slope, and only the first need be computed.
WITH_SLOPE_OF = Primitive("with slope of", _known, (flat, lambda a, b, out: 1.0), form=_known)
