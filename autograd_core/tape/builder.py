"""Making a tape, usually out of another one. Every pass that rewrites a tape uses this."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain, compress
from typing import Any

import numpy as np

from ..rule import Primitive
from .structure import Marks, Slots, Structure, Tape


class Builder:
    """Each new step gets the next slot.

    >>> from autograd_core import ops
    >>> builder = Builder(n_inputs=2)
    >>> print(builder.structure([builder.add(ops.exp, builder.add(ops.multiply, 0, 1))]))
    2 inputs, 0 live, 0 constants
    %2 = mul [0, 1]
    %3 = exp [2]
    outputs [3]
    """

    def __init__(self, n_inputs: int, n_live: int = 0, n_constants: int = 0) -> None:
        self.leaves, self.size = (n_inputs, n_live, n_constants), n_inputs + n_live + n_constants
        self.parts: list[tuple[Sequence[Primitive], Any, Any]] = []  # as given to `extend`
        self._constants: dict[str, int] = {}

    def extend(self, rules: Sequence[Primitive], counts: Any, operands: Any) -> Slots:
        """A step for each rule, with that many of `operands`. Returns their slots."""
        self.parts.append((rules, counts, np.asarray(operands, np.int64)))
        self.size += len(rules)
        return np.arange(self.size - len(rules), self.size)

    def add(self, rule: Primitive, *operands: int) -> int:
        return int(self.extend([rule], [len(operands)], operands)[0])

    def add_all(self, rule: Primitive, table: Slots) -> Slots:
        """A step for each row of operands."""
        return self.extend([rule] * len(table), np.full(len(table), table.shape[1]), table.ravel())

    def copy(self, old: Structure, moved: Slots, start: int = 0, stop: int | None = None) -> None:
        """Take over some steps. `moved` has each old slot's new one, and gains theirs."""
        rules, first = old.rules[start:stop], old.first_step + start
        moved[first : first + len(rules)] = self.size + np.arange(len(rules))
        starts = old.starts[start : start + len(rules) + 1]
        self.extend(rules, np.diff(starts), moved[old.operands[starts[0] : starts[-1]]])

    def constant(self, number: float) -> int:
        """A new constant has a negative slot, until `tape` makes room for it."""
        key = float(number).hex()  # which tells 0.0 from -0.0
        return self._constants.setdefault(key, -1 - len(self._constants))

    def structure(self, outputs: Iterable[int] = (), first_part: int = 0) -> Structure:
        """If some of the `parts` are left out, their slots count as inputs."""
        rules, counts, operands = zip(
            ((), [0], np.empty(0, np.int64)), *self.parts[first_part:], strict=True
        )
        steps = tuple(chain.from_iterable(rules))
        leaves = (self.size - len(steps), 0, 0) if first_part else self.leaves
        starts, slots = np.concatenate(counts).cumsum(), np.concatenate(operands)
        return Structure(*leaves, steps, starts, slots, tuple(map(int, outputs)))

    def tape(self, like: Tape) -> tuple[Tape, Slots]:
        """With the new constants after those of `like`; and where that has moved each slot."""
        old, count = self.structure(), len(self._constants)
        moved = np.arange(self.size + count)
        moved[old.first_step :] += count
        moved[self.size :] = old.first_step + np.arange(count)[::-1]
        new = replace(old, n_constants=old.n_constants + count, operands=moved[old.operands])
        constants = np.append(like.constants, list(map(float.fromhex, self._constants)))
        return replace(like, structure=new, constants=constants), moved


def with_leaves(old: Structure, leaves: Any, n_live: int, n_constants: int) -> Structure:
    """The same steps, where `leaves` has the new slot of each live value and constant."""
    first = old.n_inputs + n_live + n_constants
    moved = np.concatenate([np.arange(old.n_inputs), leaves, first + np.arange(len(old.rules))])
    outputs = tuple(moved[list(old.outputs)].tolist())
    return Structure(
        old.n_inputs, n_live, n_constants, old.rules, old.starts, moved[old.operands], outputs
    )


def part_of(tape: Tape, is_kept: Marks, outputs: Sequence[int]) -> Tape:
    """Those slots alone. Every input keeps its place."""
    old = tape.structure
    is_kept = is_kept | (np.arange(old.size) < old.n_inputs)
    ends = [old.n_inputs, old.n_inputs + old.n_live, old.first_step]
    _, live, constants, steps = np.split(is_kept, ends)
    moved, counts = is_kept.cumsum() - 1, np.diff(old.starts)
    builder = Builder(old.n_inputs, int(live.sum()), int(constants.sum()))
    rules = list(compress(old.rules, steps.tolist()))
    builder.extend(rules, counts[steps], moved[old.operands[steps.repeat(counts)]])
    values = list(compress(tape.live, live.tolist()))
    structure = builder.structure(moved[list(outputs)])
    return Tape(structure, values, tape.live_serials[live], tape.constants[constants])
