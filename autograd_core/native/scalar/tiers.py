"""A trace is interpreted at first, and compiled once it has been called often enough.

Work is counted and never timed, so that runs repeat. Its unit is about a microsecond.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from ...tape.structure import Floats
from ..codegen.lowering import is_quick
from ..codegen.machine import CACHE_LINE, Code, Target, address_of, allocate
from ..runtime.frames import Frames
from ..runtime.retry import Retrying
from .bytecode import Bytecode
from .emit import emit_straight_line
from .interpreter import Interpreter
from .script import phrased_script, plain_script

EAGER_CALL, EAGER_INSTRUCTION = 30, 0.4
COMPILED_INSTRUCTION = 100
_MODULE = 200  # any module takes as long to compile as this many instructions
# LLVM's time grows with a line's length times its results and calls, which keep numbers alive.
_MOST_CROWDING = 1_600_000
_WIDEST, _LONGEST_WIDE = 16, 200  # lanes, and the weight of a program that gets so many


class Blueprint:
    """What every tier of a path is made from."""

    def __init__(self, bytecode: Bytecode, constants: Floats, target: Target, budget: int) -> None:
        self.bytecode, self.constants, self.target = bytecode, constants, target
        self.budget, self.length = budget, len(bytecode.instructions)
        is_slow = np.array([not is_quick(opcode.rule) for opcode in bytecode.opcodes], bool)
        self.calls = int(is_slow[bytecode.instructions[:, 0]].sum())
        # Across lanes, exp and its like are spelled out, and each is long to compile and to run.
        self.weight = self.length + 29 * self.calls

    @property
    def map_lanes(self) -> int:
        """A short function takes several vectors at once, or each step would wait for the last."""
        return max(self.target.lanes, _WIDEST if self.weight <= _LONGEST_WIDE else 0)

    def is_straight(self, lanes: int) -> bool:
        """Whether its best code is one straight line, and not phrases."""
        if lanes > 1:
            return self.weight <= self.budget
        crowding = (4 * self.calls + self.bytecode.n_results) * self.length
        return self.length <= self.budget and crowding <= _MOST_CROWDING


class Variant:
    """A path's code for some number of lanes, and the frames that it runs on."""

    def __init__(self, program: Blueprint, lanes: int, strong_zeros: bool, is_first: bool) -> None:
        self.program, self.lanes = program, lanes
        self.strong_zeros, self.is_first = strong_zeros, is_first
        bytecode, target = program.bytecode, program.target
        self.interpreter = None
        if not is_first and program.is_straight(lanes):
            constants = program.constants.tolist()
            module = emit_straight_line(bytecode, constants, lanes, strong_zeros, target)
            code = Code(module, target)
        else:
            compiles_all = lanes == 1 and program.length <= program.budget
            script = plain_script(bytecode) if is_first else phrased_script(bytecode, compiles_all)
            self.interpreter = Interpreter(
                script, lanes, strong_zeros, target, 0 if is_first else 2
            )
            code = self.interpreter.code
        self.run, self.map = code.function("run"), code.function("map")
        self.run.tables = self.interpreter  # type: ignore[attr-defined]  # a shortcut holds only `run`
        self.frames = Frames(partial(_new_frame, program, lanes, self.interpreter))


def _new_frame(
    program: Blueprint, lanes: int, interpreter: Interpreter | None
) -> tuple[Floats, int]:
    bytecode, constants = program.bytecode, program.constants
    first_step = bytecode.first_slot + bytecode.structure.first_step
    memory = allocate(CACHE_LINE + (interpreter.n_cells if interpreter else first_step) * lanes)
    header, cells = memory[:CACHE_LINE].view(np.int64), memory[CACHE_LINE:]
    if interpreter:
        header[-len(interpreter.header) :] = interpreter.header
        cells.reshape(-1, lanes)[first_step - len(constants) : first_step] = constants[:, None]
    return cells, address_of(cells)


class Tiers(Retrying):
    """The variant in use for some number of lanes, and what its calls have earned."""

    def __init__(self, program: Blueprint, lanes: int) -> None:
        self._make = partial(Variant, program, lanes)
        size = program.length if lanes == 1 else program.weight
        self._price: float = COMPILED_INSTRUCTION * (_MODULE + min(size, 8000))
        self._worth = EAGER_CALL + EAGER_INSTRUCTION * program.length
        self._has_run = False
        self.variant: Variant | None = None  # until it is first needed

    def compile(self, strong_zeros: bool) -> Any:
        self.variant = self._make(strong_zeros, self.awaits_promotion)
        return self.variant

    @property
    def awaits_promotion(self) -> bool:
        return self._price > 0

    def would_repay(self, rows: float) -> bool:
        return 0 < self._price <= self._worth * (rows - 1)

    def earn(self, rows: int, early_compiles: Iterator[bool]) -> None:
        """A row earns what eager work would have cost, except the first, which pays for the trace.

        A function's first three reused traces are compiled at once: those are `early_compiles`.
        """
        had_run, self._has_run = self._has_run, True
        self._price -= self._worth * (rows - (not had_run))
        if self._price <= 0 or (had_run and next(early_compiles, False)):
            self.promote()

    def promote(self) -> None:
        self._price = 0
        self.compile(self.strong_zeros)
