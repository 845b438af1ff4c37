"""A graph as flat arrays: what the compiler works on, and what it caches code by."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import compress, count, repeat
from operator import attrgetter, is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..rule import Primitive, flat
from ..support.lazy import cached_property
from ..value import Value, next_serial
from .recorder import Recorder

Slots = NDArray[np.int64]
Floats = NDArray[np.float64]


class Untraceable(Exception):
    """The function does something that a tape cannot repeat. The message says what and where."""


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
    zero: int = -1  # the slot of a constant that is known to be 0.0, if any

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
    def distinct_rules(self) -> list[Primitive]:
        return self._distinct_rules[0]

    def by_rule(self, question: Callable[[Primitive], Any]) -> NDArray[Any]:
        """For each step, the answer for its rule. Each rule is asked once."""
        distinct, which = self._distinct_rules
        return np.array([question(rule) for rule in distinct or [ops.add]])[which]

    @cached_property
    def _distinct_rules(self) -> tuple[list[Primitive], NDArray[np.int32]]:
        numbers = dict(zip(dict.fromkeys(self.rules), count()))
        return list(numbers), np.fromiter(map(numbers.get, self.rules), np.int32, len(self.rules))

    @cached_property
    def _identity(self) -> tuple[object, ...]:
        counts = (self.n_inputs, self.n_live, self.n_constants, self.zero)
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
    live_serials: Slots
    constants: Floats
    variables: tuple[int, ...] = ()  # as recorded, the steps by which anything was differentiated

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


def read_tape(recorder: Recorder, outputs: Sequence[Value | float]) -> Tape:
    """The tape of the recorded nodes that the outputs need. Older nodes are live."""
    inputs, since = recorder.inputs, recorder.since
    # Whole arrays at a time: a wide layer has a million operands.
    things: list[Any] = [*recorder.operands, *outputs]
    serials = serials_of(things)
    ends = np.fromiter(recorder.ends, np.int64)
    counts = ends - np.append(0, ends)[:-1]
    is_new = serials >= since
    made, given = (np.full(next_serial() - since, -1) for _ in range(2))  # by serial number
    made[serials_of(recorder.made) - since] = np.arange(len(recorder.made))
    given[serials_of(inputs) - since] = np.arange(len(inputs))
    steps, slots = (np.where(is_new, x[(serials - since) * is_new], -1) for x in (made, given))
    is_needed = _needed_steps(steps, counts)
    kept = np.flatnonzero(np.concatenate([is_needed.repeat(counts), np.ones(len(outputs), bool)]))
    serials, steps, slots = serials[kept], steps[kept], slots[kept]

    is_live, is_step = (serials >= 0) & (serials < since), steps >= 0
    is_constant = ~(is_live | is_step) & (slots < 0)
    live_serials, first_uses, which = np.unique(
        serials[is_live], return_index=True, return_inverse=True
    )
    live = list(map(things.__getitem__, kept[is_live][first_uses].tolist()))
    fixed = list(map(things.__getitem__, kept[is_constant].tolist()))
    for i in np.flatnonzero(serials[is_constant] >= 0).tolist():  # leaves that the function made
        if fixed[i]._rule:
            raise Untraceable("does part of its work in another thread")
        fixed[i] = fixed[i]._number
    constants = np.array(fixed, np.float64)

    sizes = (len(inputs), len(live), len(constants))
    slots[is_live] = len(inputs) + which
    slots[is_constant] = len(inputs) + len(live) + np.arange(len(constants))
    slots[is_step] = sum(sizes) - 1 + is_needed.cumsum()[steps[is_step]]
    starts = np.concatenate([[0], counts[is_needed].cumsum()])

    rules = list(map(attrgetter("_rule"), compress(recorder.made, is_needed.tolist())))
    for step in compress(count(), list(map(is_, rules, repeat(ops.power)))):
        if type(exponent := things[kept[starts[step] + 1]]) is float:
            rules[step] = FIXED_POWERS.get(exponent, ops.power)
    operands, output_slots = slots[: starts[-1]], tuple(slots[starts[-1] :].tolist())
    structure = Structure(*sizes, tuple(rules), starts, operands, output_slots)
    known = serials_of(recorder.origins.variables) - since
    by_step = made[known[known >= 0]]
    by_step = by_step[by_step >= 0]
    variables = sum(sizes) - 1 + is_needed.cumsum()[by_step[is_needed[by_step]]]
    by_input = given[known[known >= 0]]
    slots = np.append(variables, by_input[by_input >= 0])
    return Tape(structure, live, live_serials, constants, tuple(slots.tolist()))


def _needed_steps(makers: Slots, counts: Slots) -> NDArray[np.bool_]:
    """Drop each step that nothing uses, and then those that only it used.

    `makers` has the step, or -1, behind each operand and then each output. `counts` has the
    number of operands of each step.
    """
    uses = np.bincount(makers[makers >= 0], minlength=len(counts))
    if unused := np.flatnonzero(uses == 0).tolist():
        left, listed, starts = uses.data, makers.data, np.append(0, counts.cumsum()).data
        for step in unused:  # grows as it goes
            for maker in listed[starts[step] : starts[step + 1]]:
                if maker >= 0:
                    left[maker] -= 1
                    if not left[maker]:
                        unused.append(maker)
    return uses > 0
