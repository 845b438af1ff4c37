"""Turning the nodes that a recorder heard into a tape."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress, count, repeat
from operator import attrgetter, is_
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..tape.rules import FIXED_POWERS
from ..tape.structure import Slots, Structure, Tape, serials_of
from ..value import Value, next_serial
from .recorder import Recorder, Untraceable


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
    made_serials = serials_of(recorder.made)
    made[made_serials - since] = np.arange(len(recorder.made))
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
    is_early = made_serials < (recorder.origins.first_slope or 0)
    first_slope = sum(sizes) + int((is_needed & is_early).sum())
    return Tape(structure, live, live_serials, constants, tuple(slots.tolist()), first_slope)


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
