"""An interpreter in machine code: a loop with a case for each opcode and each phrase."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np

from ...tape.structure import Slots
from ...tape.sweep import add_up
from ..codegen.ir import Function
from ..codegen.lowering import MathModule
from ..codegen.machine import Code, Target, address_of
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer
from .bytecode import Opcode
from .emit import Workspace, begin_run, end_run, execute, split_if_due
from .script import Phrase, Script

# The cells before a frame.
_GRADIENTS, _CASES, _BASES, _TABLE, _WIDTH, _LENGTH = range(-6, 0)


class _MemoryFrame(Workspace):
    """For one instruction. Every number is in memory, where gradients are zero between uses."""

    def __init__(
        self,
        function: Function,
        lanes: int,
        address: Callable[[int], Int | int],
        gradients: Pointer,
    ) -> None:
        super().__init__(function, lanes, address)
        self.stored_gradients = gradients

    def set_value(self, cell: int, value: Real) -> None:
        (self.cells + self.address(cell)).store(value)

    def gradient(self, cell: int) -> Any:
        return (self.stored_gradients + self.address(cell)).load(Real, self.lanes)

    def take_gradient(self, cell: int) -> Any:
        gradient = self.gradient(cell)
        (self.stored_gradients + self.address(cell)).store(self.zero)
        return gradient

    def add_gradient(self, cell: int, term: Any) -> None:
        (self.stored_gradients + self.address(cell)).store(self.gradient(cell) + term)


class _PhraseFrame(Workspace):
    """For a phrase. Only what it shares with the rest of the script touches memory."""

    def __init__(
        self, function: Function, lanes: int, phrase: Phrase, bases: Pointer, gradients: Pointer
    ) -> None:
        self.places, self.stored_gradients = phrase.places, gradients
        self.troubles: list[Real] = []
        self.base = cache(lambda base: 0 if base is None else bases[base] * lanes)
        super().__init__(function, lanes, self._address)

    def _address(self, cell: int) -> Any:
        return self.base(self.places[cell].base) + self.places[cell].offset * self.lanes

    def _at(self, start: Pointer, cell: int) -> Pointer:
        return start + self.base(self.places[cell].base) + self.places[cell].offset * self.lanes

    def value(self, cell: int) -> Real:
        """Loading again at each use is cheaper than spilling a copy."""
        if cell in self.values:
            return self.values[cell]
        if not self.places[cell].shares_value:  # asked for, but then unused: see `accesses`
            return self.zero.like(np.nan)
        return self._at(self.cells, cell).load(Real, self.lanes)

    def set_value(self, cell: int, value: Real) -> None:
        super().set_value(cell, value)
        if self.places[cell].shares_value:
            self._at(self.cells, cell).store(value)

    def gradient(self, cell: int) -> Any:
        if cell in self.gradients or not self.places[cell].shares_gradient:
            return super().gradient(cell)
        return self._at(self.stored_gradients, cell).load(Real, self.lanes)

    def _add_to_status(self, amount: Real) -> None:
        self.troubles.append(amount)

    def finish(self) -> None:
        if self.troubles:
            super()._add_to_status(add_up(self.troubles))
        for cell, gradient in self.gradients.items():
            if self.places[cell].shares_gradient:
                self._at(self.stored_gradients, cell).store(self.zero.like(gradient))


@lru_cache(maxsize=64)
def compile_interpreter(
    opcodes: frozenset[Opcode],
    phrases: tuple[Phrase, ...],
    lanes: int,
    strong_zeros: bool,
    target: Target,
    effort: int,
) -> tuple[Code, dict[Opcode, int]]:
    """The code, and its number for each opcode. Paths with the same opcodes share it."""
    function = begin_run(MathModule(target.lanes), lanes)
    (cells,) = function.parameters
    gradients = cells + cells[_GRADIENTS]
    cases, bases, table = ((cells + at).load(Pointer) for at in (_CASES, _BASES, _TABLE))

    def single(opcode: Opcode, row: Pointer) -> None:
        frame = _MemoryFrame(function, lanes, cache(lambda i: row[1 + i] * lanes), gradients)
        execute(opcode, 0, range(1, 1 + len(opcode.rule.partials)), frame, strong_zeros)

    def perform(phrase: Phrase, row: Pointer) -> None:
        frame = _PhraseFrame(function, lanes, phrase, bases + row[1], gradients)
        for count, (opcode, (cell, *operands)) in enumerate(phrase.instructions, 1):
            execute(opcode, cell, operands, frame, strong_zeros)
            split_if_due(function, count)
        frame.finish()

    numbers = {opcode: number for number, opcode in enumerate(opcodes)}
    with function.loop(cells[_LENGTH], cells[_WIDTH]) as at:
        row = table + at
        bodies = [partial(single, opcode, row) for opcode in numbers]
        function.switch(cases[row[0]], bodies + [partial(perform, x, row) for x in phrases])
    return Code(end_run(function, lanes), target, effort), numbers


class Interpreter:
    """A script with its code."""

    def __init__(
        self, script: Script, lanes: int, strong_zeros: bool, target: Target, effort: int
    ) -> None:
        n_opcodes = len(script.opcodes)
        counts = np.bincount(script.table[:, 0], minlength=n_opcodes)
        used = frozenset([script.opcodes[i] for i in np.flatnonzero(counts[:n_opcodes])])
        self.code, numbers = compile_interpreter(
            used, script.phrases, lanes, strong_zeros, target, effort
        )
        cases = [numbers.get(opcode, 0) for opcode in script.opcodes]
        cases += range(len(used), len(used) + len(script.phrases))
        table = np.ascontiguousarray(script.table)
        self._held: list[Slots] = [np.array(cases, np.int64), script.bases, table]
        self.n_cells = 2 * script.n_cells  # values, and then gradients
        self.header = (
            script.n_cells * lanes,
            *map(address_of, self._held),
            table.shape[1],
            table.size,
        )
