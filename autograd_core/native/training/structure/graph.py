"""What is found in a tape: groups of like nodes, each a few tables of slots.

A slot is the tape's, or a new one past them. A *leaf* is a live `Value` or a constant, the same for
every sample. No member of a group needs another. `slots` is what a group makes, in the order in
which its readers most often want it, and `reads` is every slot that it needs besides a matrix.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ....rule import Primitive
from ....tape.structure import Slots

NO_BIAS = -1


@dataclass(frozen=True, eq=False)
class Matrix:
    """Leaves that multiply inputs. Every block that applies them names this one object.

    A leaf may also be in another matrix or a look-up's table, as tied weights are.
    """

    weights: Slots  # [output, input]
    biases: Slots  # [output]: a leaf, or NO_BIAS


@dataclass(frozen=True, eq=False)
class Block:
    """`slots[use] = matrix.weights @ inputs[use] + matrix.biases`, for each use."""

    matrix: Matrix
    product: Primitive  # multiply, or chain in a graph that is itself a gradient
    inputs: Slots  # [use, input]: any slots, such as a constant for padding
    slots: Slots  # [use, output]: an output that the tape lacks has a new slot, which nothing reads

    @property
    def reads(self) -> Slots:
        return self.inputs.ravel()

    def __str__(self) -> str:
        return "block {} x {}, {} uses".format(*self.matrix.weights.shape, len(self.slots))


@dataclass(frozen=True, eq=False)
class Elementwise:
    """`slots[i] = rule(*operands[:, i])`."""

    rule: Primitive
    operands: Slots  # [operand, member]: each row is all leaves, or has none
    slots: Slots

    @property
    def reads(self) -> Slots:
        return self.operands.ravel()

    def __str__(self) -> str:
        return f"{self.rule.name} x {len(self.slots)}"


@dataclass(frozen=True, eq=False)
class Reduction:
    """`slots[i] = rule(*terms[starts[i]:starts[i + 1]])`, of one term or more."""

    rule: Primitive  # TOTAL or PEAK
    starts: Slots
    terms: Slots  # any slots
    slots: Slots

    @property
    def reads(self) -> Slots:
        return self.terms

    def __str__(self) -> str:
        return f"{self.rule.name} x {len(self.slots)}, {_lengths(self.starts)}"


@dataclass(frozen=True, eq=False)
class Products:
    """`slots[i] = sum(left[j] * right[j] for j in range(starts[i], starts[i + 1]))`.

    Each has one term or more. No factor is a leaf, and `left[j]` may be `right[j]`.
    """

    product: Primitive
    starts: Slots
    left: Slots
    right: Slots
    slots: Slots

    @property
    def reads(self) -> Slots:
        return np.concatenate([self.left, self.right])

    def __str__(self) -> str:
        return f"products x {len(self.slots)}, {_lengths(self.starts)}"


@dataclass(frozen=True, eq=False)
class Lookup:
    """`slots[use] = table[int(positions[use])]`, for each use."""

    table: Slots  # [row, column]: any slots, though leaves as a rule
    positions: Slots  # [use]
    slots: Slots  # [use, column]: as a block's

    @property
    def reads(self) -> Slots:
        return np.concatenate([self.positions, self.table.ravel()])

    def __str__(self) -> str:
        return "look-up {} x {}, {} uses".format(*self.table.shape, len(self.slots))


Group = Block | Elementwise | Reduction | Products | Lookup


@dataclass(frozen=True, eq=False)
class GroupedTape:
    groups: list[Group]  # each after those that it reads
    outputs: tuple[int, ...]  # the tape's
    size: int  # every slot is below this

    def count_reads(self) -> Slots:
        """For each slot, how often it is an output or among a group's `reads`."""
        reads = [np.array(self.outputs, np.int64), *[group.reads for group in self.groups]]
        return np.bincount(np.concatenate(reads), minlength=self.size)

    def __str__(self) -> str:
        return "\n".join(map(str, self.groups))


def _lengths(starts: Slots) -> str:
    lengths = np.diff(starts)
    return f"of {lengths.min()}" + f" to {lengths.max()}" * bool(np.ptp(lengths))
