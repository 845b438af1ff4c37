"""Writes machine code for each instruction. Short bytecode becomes one straight line of it."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from operator import and_
from typing import Any

from ... import ops
from ...tape.rules import KINK_SLOPES, rules_in_partials
from ...tape.sweep import times
from ..codegen.branches import any_lane
from ..codegen.ir import Function, IRModule, Mode
from ..codegen.lowering import MathModule, is_quick
from ..codegen.machine import Target
from ..codegen.real import Real
from ..codegen.registers import Int, Int8, Mask, Pointer
from ..runtime.status import AT_A_POLE as AT_A_POLE
from ..runtime.status import GUARD_FAILED as GUARD_FAILED
from ..runtime.status import NOT_FINITE as NOT_FINITE
from ..runtime.status import OK as OK
from .bytecode import FAILED_CELL, NAN_CELL, RESULTS, Bytecode, Opcode

_BLOCK_LENGTH = 256


class Workspace:
    """The numbers that instructions work on. They stay in registers once they are there."""

    def __init__(self, function: Function, lanes: int, address: Callable[[int], Int | int]) -> None:
        self.function, self.lanes, self.address = function, lanes, address
        self.cells: Pointer = function.parameters[0]
        self.zero = Real.constant(function, 0.0, lanes)
        self.values: dict[int, Real] = {}
        self.gradients: dict[int, Any] = {}

    def value(self, cell: int) -> Real:
        if cell not in self.values:
            self.values[cell] = (self.cells + self.address(cell)).load(Real, self.lanes)
        return self.values[cell]

    def set_value(self, cell: int, value: Real) -> None:
        self.values[cell] = value

    def gradient(self, cell: int) -> Any:
        return self.gradients.get(cell, 0.0)

    def take_gradient(self, cell: int) -> Any:
        gradient, self.gradients[cell] = self.gradient(cell), 0.0
        return gradient

    def add_gradient(self, cell: int, term: Any) -> None:
        so_far = self.gradient(cell)
        self.gradients[cell] = term if type(so_far) is float and not so_far else so_far + term

    def set_result(self, cell: int, value: Any) -> None:
        value = self.zero.like(value)
        (self.cells + self.address(cell)).store(value)
        self._add_to_status(value - value)  # inf - inf is nan

    def note_pole(self, is_pole: Mask) -> None:
        self._add_to_status(is_pole.choose(self.zero.like(1.0), 0.0))

    def _add_to_status(self, amount: Real) -> None:
        """The cell ends as nan if a result is not finite, and otherwise counts the poles."""
        nan_cell = self.cells + NAN_CELL * self.lanes
        nan_cell.store(nan_cell.load(Real, self.lanes) + amount)


def execute(
    opcode: Opcode, slot: int, operands: Sequence[int], on: Workspace, strong_zeros: bool
) -> None:
    function, rule = on.function, opcode.rule
    mode = Mode(exact=opcode.exact or on.lanes == 1)
    match opcode.action:
        case "forward":
            with function.using(mode):
                on.set_value(slot, rule(*map(on.value, operands[: len(rule.partials)])))
        case "watch":
            numbers = list(map(on.value, operands[: len(rule.partials)]))
            if rule in KINK_SLOPES:
                on.note_pole(numbers[0].equals([*numbers, on.zero][1]))
            else:
                on.note_pole(_is_pole(on.value(slot), numbers))
        case "backward":
            with function.using(mode):
                _pass_back(opcode, slot, operands, on, strong_zeros)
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


def _pass_back(
    opcode: Opcode, slot: int, operands: Sequence[int], on: Workspace, strong_zeros: bool
) -> None:
    """One turn of `reverse_sweep`. Its terms meet in the frame, since a phrase may end here."""
    rule, upstream = opcode.rule, on.take_gradient(slot)
    arguments = [*map(on.value, operands[: len(rule.partials)]), on.value(slot)]
    for position in opcode.active:
        slope = rule.slope(position, *arguments)
        # A plain product gives nan where 0 meets inf, and then we are rerun with strong zeros.
        is_plain = not strong_zeros and type(slope) is type(upstream)
        term = upstream * slope if is_plain else times(upstream, slope)
        on.add_gradient(operands[position], term)
        if strong_zeros and isinstance(slope, Real):
            if any(x is ops.divide or not is_quick(x) for x in rules_in_partials(rule)):
                on.note_pole(_is_pole(slope, arguments[:-1]))


def _is_pole(number: Real, operands: Sequence[Real]) -> Mask:
    """This rules out an inf or a nan that is only passed on. The diagnosis rules out overflows."""
    return reduce(and_, [abs(x) < math.inf for x in operands], _not_finite(number))


def _not_finite(x: Real) -> Mask:
    difference: Real = x - x
    return difference.is_nan()


def split_if_due(function: Function, count: int) -> None:
    """LLVM's time grows faster than a block's length, and it merges blocks that no test parts."""
    if count % _BLOCK_LENGTH == 0:
        never = function.parameters[0][FAILED_CELL].equals(-count)
        function.return_if(never, GUARD_FAILED)


def begin_run(module: IRModule, lanes: int) -> Function:
    function = module.function("run", "ptr")
    for cell in (FAILED_CELL, NAN_CELL):
        (function.parameters[0] + cell * lanes).store(Real.constant(function, 0.0, lanes))
    return function


def end_run(function: Function, lanes: int) -> IRModule:
    if lanes == 1:
        trouble = (function.parameters[0] + NAN_CELL).load(Real)
        function.return_if(trouble.is_nan(), NOT_FINITE)
        function.return_if(trouble > 0.0, AT_A_POLE)
    _emit_map(function.module, function, lanes)
    return function.module


def emit_straight_line(
    bytecode: Bytecode, constants: Sequence[float], lanes: int, strong_zeros: bool, target: Target
) -> IRModule:
    function = begin_run(MathModule(target.lanes), lanes)
    frame = Workspace(function, lanes, lambda cell: cell * lanes)
    first_constant = bytecode.first_slot + bytecode.structure.first_step - len(constants)
    frame.values = {cell: frame.zero.like(x) for cell, x in enumerate(constants, first_constant)}
    for count, (opcode, cell, *operands) in enumerate(bytecode.instructions.tolist(), 1):
        execute(bytecode.opcodes[opcode], cell, operands, frame, strong_zeros)
        split_if_due(function, count)
    return end_run(function, lanes)


def _emit_map(module: IRModule, run: Function, lanes: int) -> None:
    """`map(frame, rows, results, statuses, count, row_width, n_results)`.

    A status is one byte. They must start as `OK`, with room for a whole vector of them.
    """
    function = module.function("map", "ptr", "ptr", "ptr", "ptr", "i64", "i64", "i64")
    cells, rows, results, statuses, count, width, n_results = function.parameters
    inputs, outputs = cells + (n_results + RESULTS) * lanes, cells + RESULTS * lanes

    def pairs(
        table: Pointer, size: Int, frame: Pointer, first: Int
    ) -> Iterator[tuple[Pointer, Pointer, int]]:
        """Loops over places in the table and in the frame, each with so many numbers in a run."""
        is_run = size.equals(1) & (first + lanes < count + 1)
        with function.when(is_run):
            yield table + first, frame, lanes
        columns, step = is_run.choose(0, size), min(lanes, 4)
        with function.loop(columns) as column, function.loop(lanes, step) as start:
            for lane in [start + i for i in range(step)]:  # spare ones repeat the last row
                row = (first + lane).at_most(count - 1)
                yield table + row * size + column, frame + column * lanes + lane, 1

    with function.loop(count, lanes) as first:
        for place, cell, length in pairs(rows, width, inputs, first):
            cell.store(place.load(Real, length))
        has_returned = function.call(run, cells).equals(GUARD_FAILED)
        for place, cell, length in pairs(results, n_results, outputs, first):
            place.store(cell.load(Real, length))
        failed, trouble = [(cells + x * lanes).load(Real, lanes) for x in (FAILED_CELL, NAN_CELL)]
        place = statuses.renamed(function.pure(f"getelementptr i8, {statuses}, {first}"))
        with function.when(has_returned | any_lane((failed + trouble).differs(0.0))):
            status = (trouble > 0.0).choose(trouble.like(AT_A_POLE), OK)
            status = trouble.is_nan().choose(NOT_FINITE, status)
            has_failed = has_returned if lanes == 1 else failed.differs(0.0)
            place.store(has_failed.choose(GUARD_FAILED, status).cast("fptosi", Int8))
