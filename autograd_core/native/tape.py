"""A graph as flat arrays: what the compiler works on, and what it caches code by."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..backward import topological_order
from ..rule import Primitive, flat
from ..value import Value

Slots = NDArray[np.int64]
Floats = NDArray[np.float64]


def _fixed_power(exponent: float) -> Primitive:
    """`power` with its exponent known, which spares a call to libm's `pow`."""
    return Primitive(
        f"pow[{exponent:g}]",
        ops.power.forward,
        (lambda x, _, out: ops.power.slope(0, x, exponent, out), flat),
    )


FIXED_POWERS = {exponent: _fixed_power(exponent) for exponent in (-2, -1, 0.5, 1, 2, 3, 4)}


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
        for step, rule in enumerate(self.rules):
            yield self.first_step + step, rule, operands[starts[step] : starts[step + 1]]

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        counts = (self.n_inputs, self.n_live, self.n_constants)
        return counts, self.rules, self.outputs, self.starts.tobytes(), self.operands.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Structure) and self._identity == other._identity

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
    constants: Floats

    def same_as(self, other: Tape) -> bool:
        return (
            self.structure == other.structure
            and self.constants.tobytes() == other.constants.tobytes()
            and np.array_equal(addresses(self.live), addresses(other.live))
        )


def addresses(things: Sequence[object]) -> Slots:
    return np.fromiter(map(id, things), np.int64, len(things))


def positions_in(known: Slots, wanted: Slots) -> Slots:
    """Where each of `wanted` is in `known`, or -1."""
    if not len(known):
        return np.full(len(wanted), -1)
    order = np.argsort(known, kind="stable")
    found = order[np.minimum(np.searchsorted(known[order], wanted), len(known) - 1)]
    return np.where(known[found] == wanted, found, -1)


def numbers_in(values: Sequence[Value]) -> Floats:
    return np.fromiter(map(attrgetter("_data"), values), np.float64, len(values))


def read_tape(inputs: Sequence[Value], outputs: Sequence[Value | float], since: int) -> Tape:
    """Read the tape off a graph whose nodes were made from serial number `since` on."""
    made = topological_order([x for x in outputs if isinstance(x, Value)], since)
    steps = [node for node in made if node._serial >= since and node.inputs]
    operand_lists = list(map(attrgetter("_operands"), steps))
    things: list[Any] = [*chain.from_iterable(operand_lists), *outputs]

    # Arrays of addresses, not a dict of nodes: a wide layer has a million operands.
    thing_addresses = addresses(things)
    slots = positions_in(addresses([*inputs, *steps]), thing_addresses)
    unknown = np.flatnonzero(slots < 0)
    others = list(map(things.__getitem__, unknown.tolist()))
    is_live = np.array([type(x) is not float and x._serial < since for x in others], dtype=bool)
    live_at, constant_at = unknown[is_live], unknown[~is_live]
    live_slots, first_uses = _number_by_first_use(thing_addresses[live_at])
    live = list(map(things.__getitem__, live_at[first_uses].tolist()))
    fixed = map(things.__getitem__, constant_at.tolist())
    constants = np.array([x if type(x) is float else x._data for x in fixed], dtype=np.float64)

    first_constant = len(inputs) + len(live)
    slots[slots >= len(inputs)] += len(live) + len(constants)
    slots[live_at] = len(inputs) + live_slots
    slots[constant_at] = first_constant + np.arange(len(constants))
    starts = np.cumsum([0, *map(len, operand_lists)], dtype=np.int64)

    rules = list(map(attrgetter("_rule"), steps))
    if ops.power in rules:
        for step in [i for i, rule in enumerate(rules) if rule is ops.power]:
            if type(exponent := operand_lists[step][1]) is float:
                rules[step] = FIXED_POWERS.get(exponent, ops.power)
    operands, output_slots = slots[: starts[-1]], tuple(slots[starts[-1] :].tolist())
    counts = (len(inputs), len(live), len(constants))
    return Tape(Structure(*counts, tuple(rules), starts, operands, output_slots), live, constants)


def _number_by_first_use(keys: Slots) -> tuple[Slots, Slots]:
    """A number for each key, counting up in order of first use, and where those uses are."""
    _, first_uses, which = np.unique(keys, return_index=True, return_inverse=True)
    by_use = np.argsort(first_uses, kind="stable")
    numbers = np.empty_like(by_use)
    numbers[by_use] = np.arange(len(by_use))
    return numbers[which], first_uses[by_use]
