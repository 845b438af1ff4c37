"""The routines that every rolled program is made of, apart from its own arithmetic.

A *script* is a table of records, each a routine's address, the record's length and the routine's
arguments. A routine is called as `routine(arguments, scratch, row, count)`, for the `count` rows of
a tile from `row` on, and returns 0 to go on. `count` is a multiple of the lanes, or else less than
one vector: then the spare lanes repeat the last row.

`scratch` is one thread's memory. It starts with the addresses of the *bases*, so a place in memory
is a base's number and an offset. A *slot* is where in scratch a vector's tile may be put. The cell
before a slot says where the tile really is, since rows that lie side by side are not copied.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count as counting
from typing import Any

from ... import ops
from ..codegen.ir import Function
from ..codegen.real import Real
from ..codegen.registers import Int, Mask, Pointer, vector_of
from ..codegen.shuffles import joined
from ..runtime.status import GUARD_FAILED

COPIES = 4  # of a short scatter's target: rows of one group would each wait for the last
FRAME, SCRATCH, PARTIALS, RESULTS, ARRAYS = range(5)  # the bases
# The frame holds a call's numbers and stored vectors. Before it are these cells.
BAD_INDEX_CELL, BAD_SIZE_CELL = -1, -2
PATIENCE_CELL = -10  # the work until the next look for Ctrl-C
ERROR_CELLS = -13  # three, for what its handler raised
BAD_INDEX, INTERRUPTED, OUT_OF_ROOM = -1, -2, -3  # statuses


class Routine:
    """The function being written. It reads its arguments in order."""

    def __init__(self, function: Function, lanes: int) -> None:
        self.function, self.lanes = function, lanes
        self.record: Pointer = function.parameters[0]
        self.scratch: Pointer = function.parameters[1]
        self.row: Int = function.parameters[2]
        self.count: Int = function.parameters[3]
        self._arguments: Iterator[int] = counting()

    def argument(self) -> Int:
        return self.record[next(self._arguments)]

    def base(self, number: Int | int) -> Pointer:
        return (self.scratch + number).load(Pointer)

    def cell(self) -> Pointer:
        return self.base(FRAME) + self.argument()

    def place(self, dtype: str = "f") -> Pointer:
        return element(self.base(self.argument()), self.argument(), dtype)

    def tile(self) -> Pointer:
        return (self.scratch + self.argument() + -1).load(Pointer)

    def slot(self) -> Pointer:
        slot = self.scratch + self.argument()
        (slot + -1).store(slot)
        return slot

    def padded_rows(self) -> Iterator[tuple[Int, Int]]:
        """A loop over the lanes to fill, each with the row that it shows."""
        with self.function.loop((self.count < self.lanes).choose(self.lanes, self.count)) as i:
            yield i, i.at_most(self.count - 1)


def element(start: Pointer, index: Int, dtype: str) -> Pointer:
    if dtype != "b":
        return start + index
    return start.renamed(start.function.pure(f"getelementptr i8, {start}, {index}"))


def read(start: Pointer, index: Int, dtype: str, lanes: int = 1) -> Real:
    """`dtype` is NumPy's letter for float64, int64 or bool."""
    function, at = start.function, element(start, index, dtype)
    if dtype == "b":
        octets = vector_of("i8", lanes)
        loaded = function.emit(f"load {octets}, {at}, align 1")
        truths = function.emit(f"icmp ne {octets} {loaded}, zeroinitializer")
        to = f"{vector_of('i1', lanes)} {truths} to {vector_of('double', lanes)}"
        return Real(function, function.emit(f"uitofp {to}"), lanes)
    return at.load(Int, lanes).cast("sitofp", Real) if dtype == "i" else at.load(Real, lanes)


def load(r: Routine, dtype: str) -> None:
    """place, step, slot"""
    start, step, slot, function = r.place(dtype), r.argument(), r.slot(), r.function
    start = element(start, r.row * step, dtype)
    with function.when(step.equals(1) & (r.count > r.lanes - 1)):
        if dtype == "f":
            (slot + -1).store(start)
        else:
            with function.loop(r.count, r.lanes) as i:
                (slot + i).store(read(start, i, dtype, r.lanes))
        function.leave(0)
    for i, row in r.padded_rows():
        (slot + i).store(read(start, row * step, dtype))


def load_two(r: Routine) -> None:
    """place, step, slot, slot: two neighbouring columns of floats, transposed in registers."""
    start, step, slots, function = r.place(), r.argument(), (r.slot(), r.slot()), r.function
    start, lanes = start + r.row * step, r.lanes
    with function.when(r.count < lanes):
        for i, row in r.padded_rows():
            for column, slot in enumerate(slots):
                (slot + i).store((start + row * step + column).load(Real))
        function.leave(0)
    with function.loop(r.count, lanes) as i:
        pairs = [(start + i * step + step * row).load(Real, 2) for row in range(lanes)]
        for slot, vector in zip(slots, transposed(pairs), strict=True):
            (slot + i).store(vector)


def transposed(pairs: list[Real]) -> list[Real]:
    """From a pair of numbers for each lane, the vector of first numbers and that of second."""
    lanes, even, odd = len(pairs), joined(pairs[::2]), joined(pairs[1::2])
    firsts = [row // 2 * 2 + row % 2 * lanes for row in range(lanes)]
    return [even.shuffle(odd, [x + column for x in firsts]) for column in range(2)]


def _put(at: Pointer, value: Real, adds: bool) -> None:
    at.store(at.load(Real, value.lanes) + value if adds else value)


def store(r: Routine, adds: bool) -> None:
    """place, step, tile"""
    start, step, tile, function = r.place(), r.argument(), r.tile(), r.function
    start += r.row * step
    with function.when(step.equals(1) & (r.count > r.lanes - 1)):
        if not adds:  # a phrase may have made the tile in place
            here, there = (
                Int(function, function.emit(f"ptrtoint {x} to i64")) for x in (start, tile)
            )
            function.return_if(here.equals(there), 0)
        with function.loop(r.count, r.lanes) as i:
            _put(start + i, (tile + i).load(Real, r.lanes), adds)
        function.leave(0)
    with function.loop(r.count) as i:
        _put(start + i * step, (tile + i).load(Real), adds)


def _checked(r: Routine, at: Pointer, size: Int, index_dtype: str) -> Int:
    return checked_index(r, at.load(Int) if index_dtype == "i" else at.load(Real), size)


def checked_index(r: Routine, given: Int | Real, size: Int) -> Int:
    """The index, counted from the start. If it is out of range, the routine ends."""
    function = r.function

    def refuse(number: Real) -> None:
        (r.base(FRAME) + BAD_INDEX_CELL).store(number)
        (r.base(FRAME) + BAD_SIZE_CELL).store(size)
        function.leave(BAD_INDEX)

    if isinstance(given, Real):
        with function.when(abs(given).compare("fcmp uge", 2.0**62)):  # or nan
            refuse(given)
    index = given.cast("fptosi", Int) if isinstance(given, Real) else given

    def from_the_end() -> Int:
        with function.when((index + size).compare("icmp uge", size)):
            refuse(index.cast("sitofp", Real))
        return index + size

    return function.conditional(index.compare("icmp uge", size), from_the_end, index)


def gather(r: Routine, dtype: str, index_dtype: str) -> None:
    """place, step, size, tile of indices, slot"""
    start, step, size, indices = r.place(dtype), r.argument(), r.argument(), r.tile()
    slot = r.slot()
    with r.function.loop(r.count) as i:
        (slot + i).store(read(start, _checked(r, indices + i, size, index_dtype) * step, dtype))
    with r.function.loop(r.lanes, start=r.count) as i:
        (slot + i).store((slot + (i - 1)).load(Real))


def scatter(r: Routine, index_dtype: str) -> None:
    """place, size, pitch, tile of indices, tile. Rows take turns among copies `pitch` apart."""
    start, size, pitch, indices, tile = r.place(), r.argument(), r.argument(), r.tile(), r.tile()
    with r.function.loop(r.count) as i:
        copy = start + i.binary("and", COPIES - 1) * pitch
        _put(copy + _checked(r, indices + i, size, index_dtype), (tile + i).load(Real), adds=True)


def fill(r: Routine) -> None:
    """place, size, the bits of a number"""
    start, size, bits = r.place(), r.argument(), r.argument()
    whole, vector = size.binary("and", -r.lanes), bits.broadcast(r.lanes)
    with r.function.loop(whole, r.lanes) as i:
        (start + i).store(vector)
    with r.function.loop(size, start=whole) as i:
        (start + i).store(bits)


def combine(r: Routine, kind: str) -> None:
    """place, size, place, pitch, step, terms: `a[i] += b[i * pitch + j * step]` for each term `j`.

    It takes no more terms than `count`, so that the spare lanes of a sum are left out.
    """
    totals, size, start, pitch, step = (
        r.place(),
        r.argument(),
        r.place(),
        r.argument(),
        r.argument(),
    )
    terms, rule = r.argument().at_most(r.count), ops.add if kind == "sum" else ops.maximum
    with r.function.loop(size) as i:

        def include(j: Int, total: list[Any]) -> list[Any]:
            return [rule(total[0], (start + i * pitch + j * step).load(Real))]

        (totals + i).store(r.function.fold(terms, [(totals + i).load(Real)], include)[0])


def transfer(r: Routine, dtype: str, adds: bool) -> None:
    """place, place: one number, to the first from the second."""
    to, start = r.place(), r.place(dtype)
    _put(to, read(start, r.function.integer(0), dtype), adds)


def guard(r: Routine) -> None:
    """cell, outcome"""
    truth = r.cell().load(Real).differs(0.0).cast("zext", Int)
    r.function.return_if(truth.compare("icmp ne", r.argument()), GUARD_FAILED)


def count_work(r: Routine, work: int, between_looks: int) -> None:
    """Now and then, let Python handle its signals. If a handler raises, the routine ends."""
    function, frame = r.function, r.base(FRAME)
    (frame + PATIENCE_CELL).store(left := frame[PATIENCE_CELL] - work)
    is_due = function.external("i1", "llvm.expect.i1", left < 0, "i1 false")
    with function.when(Mask(function, function.emit(is_due))):
        (frame + PATIENCE_CELL).store(function.integer(between_looks))
        lock = function.emit(function.external("i32", "PyGILState_Ensure"))
        answer = function.emit(function.external("i32", "PyErr_CheckSignals"))
        has_raised = Mask(function, function.emit(f"icmp ne i32 {answer}, 0"))
        with function.when(has_raised):
            cells = [frame + (ERROR_CELLS + i) for i in range(3)]
            function.do(function.external("void", "PyErr_Fetch", *cells))
        function.do(function.external("void", "PyGILState_Release", f"i32 {lock}"))
        function.return_if(has_raised, INTERRUPTED)
