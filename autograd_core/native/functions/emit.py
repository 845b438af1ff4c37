"""A program as machine code: straight-line if it is short, else an interpreter for its opcodes.

Both run on a *frame* of cells, each `lanes` wide: two status cells, the results, the tape's
slots, and then (for the interpreter) their gradients.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

from ...sweeps import times
from .. import lowering  # noqa: F401  (teaches registers the primitives)
from ..ir import Function, Int, Module, Pointer
from ..machine import Code, Target
from ..real import Real
from .program import Opcode, Program

OK, GUARD_FAILED, NOT_FINITE = range(3)
FAILED_CELL, NAN_CELL, RESULTS = range(3)
_BLOCK_LENGTH = 64


class _Frame:
    """The interpreter's memory. Its addresses are registers, already counted in float64s."""

    def __init__(self, function: Function, cells: Pointer, lanes: int) -> None:
        self.function, self.cells, self.lanes = function, cells, lanes
        self.zero = Real.constant(function, 0.0, lanes)
        self.gradients = cells

    def value(self, slot: Any) -> Real:
        address: Pointer = self.cells + slot
        return address.load(Real, self.lanes)

    def set_value(self, slot: Any, value: Real) -> None:
        (self.cells + slot).store(value)

    def take_gradient(self, slot: Any) -> Any:
        gradient = (self.gradients + slot).load(Real, self.lanes)
        (self.gradients + slot).store(self.zero)
        return gradient

    def add_gradient(self, slot: Any, term: Any) -> None:
        (self.gradients + slot).store((self.gradients + slot).load(Real, self.lanes) + term)

    def set_result(self, number: Any, value: Any) -> None:
        value = self.zero.like(value)
        (self.cells + number + RESULTS * self.lanes).store(value)
        nan_cell = self.cells + NAN_CELL * self.lanes
        nan_cell.store(nan_cell.load(Real, self.lanes) + (value - value))  # inf - inf is nan


class _Registers(_Frame):
    """Straight-line code's memory: numbers stay in registers, and addresses are the tape's."""

    def __init__(self, frame: _Frame, program: Program, constants: Sequence[float]) -> None:
        super().__init__(frame.function, frame.cells, frame.lanes)
        self.first_slot = RESULTS + program.n_results
        first_constant = program.structure.first_step - len(constants)
        self.values = {slot: self.zero.like(x) for slot, x in enumerate(constants, first_constant)}
        self.slopes: dict[int, Any] = {}

    def value(self, slot: int) -> Real:
        if slot not in self.values:
            self.values[slot] = super().value((self.first_slot + slot) * self.lanes)
        return self.values[slot]

    def set_value(self, slot: int, value: Real) -> None:
        self.values[slot] = value

    def take_gradient(self, slot: int) -> Any:
        return self.slopes.pop(slot, 0.0)

    def add_gradient(self, slot: int, term: Any) -> None:
        self.slopes[slot] = self.slopes[slot] + term if slot in self.slopes else term

    def set_result(self, number: int, value: Any) -> None:
        super().set_result(number * self.lanes, value)


def _execute(opcode: Opcode, slot: Any, operands: Sequence[Any], on: _Frame, careful: bool) -> None:
    function, rule = on.function, opcode.rule
    function.exact = opcode.exact or on.lanes == 1
    match opcode.action:
        case "forward":
            on.set_value(slot, rule(*map(on.value, operands[: len(rule.partials)])))
        case "backward":
            upstream = on.take_gradient(slot)
            arguments = [*map(on.value, operands[: len(rule.partials)]), on.value(slot)]
            for position in opcode.wanted:
                slope = rule.slope(position, *arguments)
                # A plain product gives nan where the zero rule matters, and then we are rerun.
                is_plain = not careful and type(slope) is type(upstream)
                on.add_gradient(
                    operands[position], upstream * slope if is_plain else times(upstream, slope)
                )
        case "guard":
            fails = on.value(slot).equals(0.0 if opcode.outcome else 1.0)
            if on.lanes == 1:
                function.return_if(fails, GUARD_FAILED)
            else:
                on.cells.store(fails.choose(1.0, on.cells.load(Real, on.lanes)))
        case "seed":
            on.add_gradient(slot, 1.0)
        case "output":
            on.set_result(operands[0], on.value(slot))
        case "collect":
            on.set_result(operands[0], on.take_gradient(slot) + 0.0)


def _begin(module: Module, lanes: int) -> _Frame:
    """`run(frame)`. The cells before the frame hold the instructions' address and extent."""
    function = module.function("run", "ptr")
    frame = _Frame(function, function.parameters[0], lanes)
    for cell in (FAILED_CELL, NAN_CELL):
        (frame.cells + cell * lanes).store(frame.zero)
    return frame


def _end(module: Module, frame: _Frame) -> Module:
    if frame.lanes == 1:
        frame.function.return_if((frame.cells + NAN_CELL).load(Real).is_nan(), NOT_FINITE)
    _emit_map(module, frame.function, frame.lanes)
    return module


def emit_straight_line(
    program: Program, constants: Sequence[float], lanes: int, careful: bool
) -> Module:
    module = Module()
    frame = _Registers(_begin(module, lanes), program, constants)
    for count, (opcode, slot, *operands) in enumerate(program.instructions.tolist(), 1):
        _execute(program.opcodes[opcode], slot, operands, frame, careful)
        if count % _BLOCK_LENGTH == 0:
            frame.function.split_block()
    return _end(module, frame)


def emit_interpreter(opcodes: Sequence[Opcode], width: int, lanes: int, careful: bool) -> Module:
    module = Module()
    frame = _begin(module, lanes)
    function = frame.function
    table, length = (frame.cells + -1).load(Pointer), frame.cells[-2]
    frame.gradients = frame.cells + frame.cells[-3]
    with function.loop(length, width) as at:

        def run(opcode: Opcode) -> None:
            slot, *operands = [table[at + i] for i in range(1, width)]
            _execute(opcode, slot, operands, frame, careful)

        function.switch(table[at], [partial(run, opcode) for opcode in opcodes])
    return _end(module, frame)


@lru_cache(maxsize=32)
def compile_interpreter(
    opcodes: tuple[Opcode, ...], width: int, lanes: int, careful: bool, target: Target
) -> Code:
    return Code(emit_interpreter(opcodes, width, lanes, careful), target)


def _emit_map(module: Module, run: Function, lanes: int) -> None:
    """`map(frame, rows, results, statuses, count, row_width, n_results)`."""
    function = module.function("map", "ptr", "ptr", "ptr", "ptr", "i64", "i64", "i64")
    cells, rows, results, statuses, count, width, n_results = function.parameters
    inputs = cells + (n_results + RESULTS) * lanes
    with function.loop(count, lanes) as first:
        with function.loop(width) as column:
            vector = Real.constant(function, math.nan, lanes)
            for lane in range(lanes):  # spare lanes repeat the last row
                row = (first + lane).at_most(count - 1)
                vector = vector.with_lane(lane, (rows + row * width + column).load(Real))
            (inputs + column * lanes).store(vector)
        returned = function.call(run, cells)
        with function.loop((count - first).at_most(lanes)) as lane:
            failed = (cells + lane).load(Real).differs(0.0) | returned.equals(GUARD_FAILED)
            spoiled = (cells + NAN_CELL * lanes + lane).load(Real).is_nan()
            status: Int = failed.choose(
                GUARD_FAILED, spoiled.choose(function.integer(NOT_FINITE), OK)
            )
            (statuses + first + lane).store(status)
            with function.loop(n_results) as i:
                result = (cells + (i + RESULTS) * lanes + lane).load(Real)
                (results + (first + lane) * n_results + i).store(result)
