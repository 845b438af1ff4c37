"""Records one turn of a loop, and cuts it out of the trace as the loop's body.

The turn starts from new leaves. Whatever follows from them is the body. Whatever else it reads is
the same in every turn: that stays in the trace, is computed once, and becomes an operand.
"""

from __future__ import annotations

from bisect import bisect
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from operator import attrgetter
from typing import Any

import numpy as np

from ...tape.builder import Builder
from ...value import Value, next_serial
from ..nodes import Traced
from .loop import Course, Loop, loop_of
from .moves import move
from .rolling import Rolling

_NO_WORK = ("spread", "view", "unit")  # done outside, these would only make an operand larger


class Turn:
    def __init__(self, rolling: Rolling) -> None:
        self.rolling, self.start = rolling, next_serial()
        self.inputs: list[Value] = []

    def new_input(self, length: int | None, number: float = 1.0) -> Value:
        self.inputs.append(node := Traced(number))
        self.rolling.turn_of[node._serial] = self.start
        if length:
            self.rolling.lengths[node._serial] = length
        return node

    def varies(self, node: Value) -> bool:
        return self.rolling.turn_of.get(node._serial) == self.start

    def as_loop(
        self, outputs: Sequence[Any], n_states: int, n_rows: int, course: Course
    ) -> tuple[Loop, list[Value]]:
        """The loop, and the nodes from outside that it shares. `outputs` begin with the states."""
        outputs = [*map(self._as_long_as, outputs[:n_states], self.inputs), *outputs[n_states:]]
        outputs += self.inputs[:n_states]
        inside, shared = self._divide(outputs, course.is_derived)
        twins = self._first_twins()
        firsts = {x._serial: twins.get(x._serial, x) for x in shared}
        shared = list({x._serial: x for x in firsts.values()}.values())
        leaves = [*self.inputs, *shared]
        slots = {node._serial: i for i, node in enumerate(leaves)}
        slots |= {serial: slots[first._serial] for serial, first in firsts.items()}
        used = [*chain.from_iterable([node._operands for node in inside]), *outputs]
        known = {node._serial for node in inside} | slots.keys()
        fixed: Any = [
            getattr(x, "_number", x) for x in used if getattr(x, "_serial", -1) not in known
        ]
        # By their bits, which tell 0.0 from -0.0.
        constants = {x: len(leaves) + i for i, x in enumerate(dict.fromkeys(map(float.hex, fixed)))}
        builder = Builder(len(leaves), 0, len(constants))
        slots |= {node._serial: builder.size + i for i, node in enumerate(inside)}

        def slot_of(x: Any) -> int:
            slot = slots.get(getattr(x, "_serial", -1))
            return constants[getattr(x, "_number", x).hex()] if slot is None else slot

        listed, n_operands = list(map(slot_of, used)), len(used) - len(outputs)
        rules: Any = [node._rule for node in inside]
        builder.extend(
            rules, np.array([len(x._operands) for x in inside], int), listed[:n_operands]
        )
        body = builder.structure(listed[n_operands:])
        numbers = np.array(list(map(float.fromhex, constants))).tobytes()
        lengths = tuple(map(self.rolling.length_of, leaves))
        return loop_of(body, numbers, lengths, n_states, n_rows, course), shared

    def _first_twins(self) -> dict[int, Value]:
        """A step that calls `f` six times makes its `-k` six times. One operand serves for all."""
        made, twins, first_with = self.rolling.made, dict[int, Value](), dict[Any, Value]()
        for node in made[bisect(made, self.start, key=attrgetter("_serial")) :]:
            if node._rule and not self.varies(node):
                operands = [
                    twins.get(x._serial, x)._serial if isinstance(x, Value) else x.hex()
                    for x in node._operands
                ]
                twins[node._serial] = first_with.setdefault((node._rule, *operands), node)
        return twins

    def _as_long_as(self, new: Any, old: Value) -> Any:
        """A float may stand for a vector."""
        if (length := self.rolling.length_of(old)) and not self.rolling.length_of(new):
            return self.rolling.moved(move("spread", None, length), new)
        return new

    def _divide(self, outputs: Sequence[Any], takes_all: bool) -> tuple[list[Value], list[Value]]:
        """The steps behind `outputs` that are the body's, and the other nodes that they read."""
        seen, inside, shared = {node._serial for node in self.inputs}, [], []
        pending = [x for x in outputs if isinstance(x, Value)]
        for node in pending:  # grows as it goes
            if node._serial in seen:
                continue
            seen.add(node._serial)
            is_new = node._serial > self.start
            is_free = getattr(node._rule, "kind", None) in _NO_WORK
            if node._rule and (self.varies(node) or is_free or (takes_all and is_new)):
                inside.append(node)
                pending += node.inputs
            elif node._rule or not is_new:  # a leaf that the turn made is a constant
                shared.append(node)
        return sorted(inside, key=attrgetter("_serial")), shared


@contextmanager
def one_turn(rolling: Rolling, loop: Hashable) -> Iterator[Turn]:
    """`loop` says which of the user's loops this is, should it have to be unrolled."""
    rolling.begin_tracking()
    rolling.open_turns[(turn := Turn(rolling)).start] = loop
    try:
        yield turn
    finally:
        del rolling.open_turns[turn.start]


def parts_of_loop(rolling: Rolling, node: Value, wanted: Sequence[int]) -> list[Value]:
    loop: Any = node._rule
    with rolling.summing_together():
        return [rolling.moved(loop.part(index), node) for index in wanted]
