"""Lays bytecode out for the interpreter. Only the numbers that pass between phrases get memory."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...tape.structure import Slots
from .bytecode import Bytecode, Opcode
from .phrases import cut_into_pieces, find_repeats

_CONSTANT_SLOPES = (ops.add, ops.subtract, ops.negative, ops.identity)
Flags = NDArray[np.bool_]


class CellUse(NamedTuple):
    """Where a phrase finds one of its cells, and what it must leave there."""

    base: int | None  # which of the turn's addresses `offset` counts from; None is the frame
    offset: int
    shares_value: bool
    shares_gradient: bool


class Phrase(NamedTuple):
    instructions: tuple[tuple[Opcode, tuple[int, ...]], ...]  # with cells numbered from 0
    places: tuple[CellUse, ...]


@dataclass(frozen=True, eq=False)
class Script:
    """A row of `table` is `[opcode, *cells]`, or `[phrase, where its addresses are in bases]`.

    Phrases are numbered on from the opcodes. The cells up to the tape's first step have not moved.
    """

    opcodes: tuple[Opcode, ...]
    phrases: tuple[Phrase, ...]
    table: Slots
    bases: Slots
    n_cells: int


def plain_script(bytecode: Bytecode) -> Script:
    """One instruction at a time."""
    n_cells = bytecode.first_slot + bytecode.structure.size
    return Script(bytecode.opcodes, (), bytecode.instructions, np.zeros(1, np.int64), n_cells)


def accesses(opcode: Opcode, width: int) -> list[list[bool]]:
    """For each cell of an instruction: whether its value is used or set, and its gradient."""
    operands = range(1, 1 + len(opcode.rule.partials))
    values, gradients = [0, *operands], []
    if opcode.action == "backward":
        gradients = [0, *[1 + position for position in opcode.active]]
        if opcode.rule in _CONSTANT_SLOPES:
            values = []
        elif opcode.rule is ops.multiply:
            values = [2 - position for position in opcode.active]
    elif opcode.action in ("seed", "collect"):
        values, gradients = [1] if opcode.action == "collect" else [], [0]
    return [[cell in cells for cell in range(width)] for cells in (values, gradients)]


class _Turns:
    """Every turn of one phrase. `cells` has a row for each, and a column for each distinct cell."""

    def __init__(self, table: Slots, rows: Slots, uses: Flags) -> None:
        self.rows, self.opcodes, model = rows, table[rows[0], 0], table[rows[0], 1:]
        distinct, firsts, numbers = np.unique(model, return_index=True, return_inverse=True)
        self.numbers = numbers.reshape(model.shape)
        row, column = np.divmod(firsts, model.shape[1])
        self.cells = table.take(rows[:, :1] * table.shape[1] + (row * table.shape[1] + column + 1))
        self.uses = np.zeros((2, len(distinct)), bool)  # of each column's value, and its gradient
        for kind in (0, 1):
            self.uses[kind, self.numbers[uses[self.opcodes, kind]]] = True

    def find_shared(self, users: Slots) -> None:
        self.shares = np.zeros_like(self.uses)
        for kind, columns in enumerate(self.uses):
            self.shares[kind, columns] = (users[kind][self.cells[:, columns]] > 1).any(axis=0)

    def phrase(self, opcodes: tuple[Opcode, ...], moved: Slots) -> tuple[Phrase, Slots]:
        """With each turn's addresses. Cells that move in step from turn to turn need only one."""
        in_memory = np.flatnonzero(self.shares.any(axis=0))
        addresses = moved[self.cells[:, in_memory].T]
        places = [CellUse(None, 0, False, False)] * self.cells.shape[1]
        bases: dict[bytes, tuple[int, Slots]] = {}
        for column, own in zip(in_memory.tolist(), addresses, strict=True):
            base, offset = None, int(own[0])
            if (drift := own - own[0]).any():
                base, leader = bases.setdefault(drift.tobytes(), (len(bases), own))
                offset -= int(leader[0])
            places[column] = CellUse(base, offset, *self.shares[:, column].tolist())
        listed = np.column_stack([self.opcodes, self.numbers]).tolist()
        phrase = Phrase(tuple([(opcodes[i], tuple(cells)) for i, *cells in listed]), tuple(places))
        leaders = np.array([leader for _, leader in bases.values()], np.int64)
        return phrase, leaders.reshape(len(bases), len(self.rows)).T


def phrased_script(bytecode: Bytecode, compiles_all: bool) -> Script:
    """What does not repeat is left as single instructions, unless it `compiles_all`."""
    table, cut, opcodes = bytecode.instructions, bytecode.n_forward, bytecode.opcodes
    found = [*find_repeats(table[:cut]), *[cut + rows for rows in find_repeats(table[cut:])]]
    is_single = np.ones(len(table), bool)
    for rows in found:
        is_single[rows] = False
    if compiles_all:
        found, is_single = found + cut_into_pieces(is_single), np.zeros_like(is_single)
    uses = np.array([accesses(opcode, table.shape[1] - 1) for opcode in opcodes])
    everything, singles = [_Turns(table, rows, uses) for rows in found], table[is_single]

    # A number needs memory if two turns use it. A single instruction, or the caller, counts as two.
    users = np.zeros((2, bytecode.first_slot + bytecode.structure.size), np.int64)
    users[0, : bytecode.first_slot + bytecode.structure.first_step] = 2
    for kind, count in enumerate(users):
        count[singles[:, 1:][uses[singles[:, 0], kind]]] = 2
        used = [turns.cells[:, turns.uses[kind]].ravel() for turns in everything]
        count += np.bincount(np.concatenate([np.empty(0, int), *used]), minlength=len(count))
    is_kept = (users[0] > 1) | (users[1] > 1)
    for turns in everything:
        turns.find_shared(users)
        is_kept[turns.cells[:, turns.shares.any(axis=0)]] = True
    moved = is_kept.cumsum() - 1

    singles[:, 1:] = moved[singles[:, 1:]]
    phrases: list[Phrase] = []
    parts, positions, bases = [singles], [np.flatnonzero(is_single)], [np.zeros(1, np.int64)]
    for turns in everything:
        phrase, addresses = turns.phrase(opcodes, moved)
        rows = np.zeros((len(addresses), table.shape[1]), np.int64)
        rows[:, 0] = len(opcodes) + len(phrases)
        rows[:, 1] = sum(map(len, bases)) + addresses.shape[1] * np.arange(len(rows))
        phrases.append(phrase)
        parts.append(rows)
        positions.append(turns.rows[:, 0])
        bases.append(addresses.ravel())
    in_order = np.concatenate(parts)[np.argsort(np.concatenate(positions))]
    return Script(opcodes, tuple(phrases), in_order, np.concatenate(bases), int(moved[-1]) + 1)
