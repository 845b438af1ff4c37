"""Separates a loss from the checks that `require` added to its tape.

Training cannot stop at a sample as Python does. So a check that reads only the data is made for
every row beforehand, and any other spoils the loss of a row that fails it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from .. import ops
from .builder import Builder, part_of
from .rules import to_single
from .structure import Marks, Structure, Tape


def split_checks(tape: Tape) -> tuple[Tape, Tape]:
    """From a loss followed by conditions: the loss to train on, and the checks of data alone."""
    structure = tape.structure
    loss, *conditions = structure.outputs
    if not conditions:
        return tape, part_of(tape, structure.marks([]), [])
    reads_weights = _reading_weights(structure, conditions)
    builder = Builder(*structure.leaves)
    builder.copy(structure, np.arange(structure.size))
    # Dividing by a condition changes nothing where it is 1, and gives inf or nan where it is 0.
    for condition in [x for x in conditions if reads_weights[x]]:
        loss = builder.add(ops.divide, loss, condition)
    spoiling = replace(tape, structure=builder.structure())
    of_data = [x for x in conditions if not reads_weights[x]]
    return _only(spoiling, [loss]), _only(tape, of_data)


def checks_of_singles(tape: Tape) -> Tape:
    """That each position of a look-up that is worked out from the data is the same in float32."""
    structure, builder = tape.structure, Builder(*tape.structure.leaves)
    takes = structure.first_step + np.flatnonzero(structure.by_rule(lambda x: x is ops.TAKE))
    firsts = structure.operands[structure.starts[takes - structure.first_step]]
    positions = np.unique(firsts[firsts >= structure.first_step]).tolist()
    reads_weights = _reading_weights(structure, positions)
    positions = [x for x in positions if not reads_weights[x]]
    exact, rounded = dict[int, int](), dict[int, int]()
    for slot in np.flatnonzero(_needed_for(structure, positions)).tolist() if positions else ():
        exact[slot] = rounded[slot] = slot
        if slot >= structure.first_step:
            rule, operands = (
                structure.rules[slot - structure.first_step],
                structure.operands_of(slot),
            )
            exact[slot] = builder.add(rule, *map(exact.__getitem__, operands))
            rounded[slot] = builder.add(rule, *map(rounded.__getitem__, operands))
        rounded[slot] = builder.add(to_single, rounded[slot])
    outputs = [builder.add(ops.equal, exact[x], rounded[x]) for x in positions]
    return _only(replace(tape, structure=builder.structure()), outputs)


def _reading_weights(structure: Structure, outputs: Sequence[int]) -> Marks:
    """It is right for the slots that `outputs` need."""
    found = structure.marks(structure.n_inputs + np.arange(structure.n_live))
    for slot in np.flatnonzero(_needed_for(structure, outputs)).tolist() if outputs else ():
        if slot >= structure.first_step:
            found[slot] = found[structure.operands_of(slot)].any()
    return found


def _needed_for(structure: Structure, outputs: Sequence[int]) -> Marks:
    """As `flow.behind`, but a step at a time, which is quicker where most steps are wide sums."""
    needed, first = set(outputs), structure.first_step
    operands, starts = structure.operands.data, structure.starts.data  # views slice quickly
    for step in reversed(range(len(structure.rules))):
        if first + step in needed:
            needed.update(operands[starts[step] : starts[step + 1]])
    return structure.marks(needed)


def _only(tape: Tape, outputs: Sequence[int]) -> Tape:
    return part_of(tape, _needed_for(tape.structure, outputs), outputs)
