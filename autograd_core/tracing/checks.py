"""Passes over a tape whose last outputs are the conditions of `require`.

Training cannot stop at a sample as Python does. So a check that reads only the data is made for
every row beforehand, and any other spoils the loss of a row that fails it.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import ops
from .on_arrays import on_arrays
from .passes import evaluate
from .tape import Floats, Slots, Structure, Tape

_CELLS_AT_ONCE = 2**22
_ROWS_AT_ONCE = 4096  # so that one column's pass leaves the next in the cache


def split_checks(tape: Tape) -> tuple[Tape, Tape]:
    """From a loss followed by conditions: the loss to train on, and the checks of data alone."""
    structure = tape.structure
    loss, *conditions = structure.outputs
    if not conditions:
        return tape, _only(tape, [])
    reads_weights = np.zeros(structure.size, bool)
    reads_weights[structure.n_inputs :][: structure.n_live] = True
    for slot in np.flatnonzero(_needed_for(structure, conditions)).tolist():
        if slot >= structure.first_step:
            reads_weights[slot] = reads_weights[structure.operands_of(slot)].any()
    # Dividing by a condition changes nothing where it is 1, and gives inf or nan where it is 0.
    operands: list[int] = []
    for slot, condition in enumerate([x for x in conditions if reads_weights[x]], structure.size):
        operands += loss, condition
        loss = slot
    count = len(operands) // 2
    spoiling = replace(
        structure,
        rules=structure.rules + (ops.divide,) * count,
        starts=np.append(structure.starts, structure.starts[-1] + 2 * np.arange(1, count + 1)),
        operands=np.append(structure.operands, np.array(operands, np.int64)),
    )
    of_data = [x for x in conditions if not reads_weights[x]]
    return _only(replace(tape, structure=spoiling), [loss]), _only(tape, of_data)


def failing_rows(checks: Tape, data: Sequence[Floats]) -> Iterator[int]:
    """The rows at which an output of `checks` is 0. Its inputs are the columns of `data`.

    This is NumPy, since compiling a few comparisons would take longer than making them.
    """
    structure = checks.structure
    steps: Any = [(slot, partial(on_arrays, rule), xs) for slot, rule, xs in structure.steps()]
    leaves = [*[column for array in data for column in array.T], *checks.constants]
    size = min(_ROWS_AT_ONCE, 1 + _CELLS_AT_ONCE // max(1, len(steps)))
    for start in range(0, len(data[0]) if steps else 0, size):
        rows = slice(start, start + size)
        with np.errstate(all="ignore"):
            results = evaluate(steps, [x[rows] if x.ndim else x for x in leaves].__getitem__)
        fails = np.zeros(len(data[0][rows]), bool)
        for output in structure.outputs:
            fails |= results[output] == 0.0
        yield from (start + np.flatnonzero(fails)).tolist()


def _needed_for(structure: Structure, outputs: Sequence[int]) -> NDArray[np.bool_]:
    needed, first = set(outputs), structure.first_step
    operands, starts = structure.operands.data, structure.starts.data  # views slice quickly
    for step in reversed(range(len(structure.rules))):
        if first + step in needed:
            needed.update(operands[starts[step] : starts[step + 1]])
    return np.bincount(np.fromiter(needed, np.int64), minlength=structure.size) > 0


def _only(tape: Tape, outputs: Sequence[int]) -> Tape:
    """The part of `tape` that these slots need. Every input keeps its place."""
    old = tape.structure
    is_kept = _needed_for(old, outputs)
    is_kept[: old.n_inputs] = True
    ends = [old.n_inputs, old.n_inputs + old.n_live, old.first_step]
    _, live, constants, steps = np.split(is_kept, ends)
    new_slot: Slots = is_kept.cumsum() - 1
    counts = np.diff(old.starts)
    structure = Structure(
        old.n_inputs,
        int(live.sum()),
        int(constants.sum()),
        tuple(map(old.rules.__getitem__, np.flatnonzero(steps).tolist())),
        np.append(0, counts[steps].cumsum()),
        new_slot[old.operands[steps.repeat(counts)]],
        tuple(new_slot[list(outputs)].tolist()),
    )
    values = list(compress(tape.live, live.tolist()))
    return Tape(structure, values, tape.live_serials[live], tape.constants[constants])
