"""The machine code that runs a script, and shares a pass's rows among threads.

A pass is cut into *chunks* of a fixed number of rows. Each has its own partial sums, which are
added in order afterwards, so it does not matter which thread takes which.
"""

from __future__ import annotations

from ..codegen.ir import Function
from ..codegen.registers import Int, Pointer
from .routines import FRAME, PARTIALS, SCRATCH, Routine

# More of the cells before the frame. Threads contend for the last, so it has its own cache line.
STATUS, THREADS, LEAD, BOARD, CALLS, N_BASES, NEXT_CHUNK = -3, -4, -5, -6, -7, -8, -9
HEADER = 16


def _call(function: Function, address: Pointer, *arguments: object) -> Int:
    return Int(
        function, function.emit(f"call i64 {address.name}({', '.join(map(str, arguments))})")
    )


def _perform(script: Pointer, scratch: Pointer, row: Int, count: Int) -> Int:
    """A script starts with its own length. It stops at the first routine that does not give 0."""
    function = script.function

    def next_record(_: Int, state: list[Int]) -> list[Int]:
        record = script + state[0]
        status = _call(function, record.load(Pointer), record + 2, scratch, row, count)
        return [state[0] + record[1], status]

    end, start = script[0], [function.integer(1), function.integer(0)]
    return function.fold(
        end - 1, start, next_record, 0, only_while=lambda x: (x[0] < end) & x[1].equals(0)
    )[1]


def perform(r: Routine) -> None:
    """Its record is a whole script."""
    r.function.leave(_perform(r.record, r.scratch, r.row, r.count))


def run_round(r: Routine) -> None:
    """threads, the first chunk, and then what `take_chunks` reads."""
    function, frame = r.function, r.base(FRAME)
    threads = r.argument().at_most(frame[THREADS])
    (frame + NEXT_CHUNK).store(r.argument())
    calls = (frame + CALLS).load(Pointer)  # a row for each thread: an address, and its arguments
    with function.loop(threads) as thread:
        (calls + thread * 8 + 1).store(r.record + 2)
    with function.when(threads > 1):
        _call(function, (frame + LEAD).load(Pointer), frame[BOARD], calls, threads)
        function.leave(frame[STATUS])
    _call(function, calls.load(Pointer), *[calls[i] for i in range(1, 5)])
    function.leave(frame[STATUS])


def take_chunks(r: Routine) -> None:
    """One thread's part in a round. Chunk `k` starts at row `origin + k * chunk_rows`."""
    function, scratch, frame = r.function, r.scratch, r.base(FRAME)
    stop, stride, origin, last_row, chunk_rows, tile_rows, partials, pitch = (
        r.argument() for _ in range(8)
    )
    scripts = [r.record + r.argument() for _ in range(3)]  # to open, for each tile, and to close
    with function.loop(frame[N_BASES], start=PARTIALS + 1) as base:
        (scratch + base).store(frame[base])
    (scratch + SCRATCH).store(scratch)
    with function.forever():
        chunk = Int(
            function, function.emit(f"atomicrmw add {frame + NEXT_CHUNK}, {stride} monotonic")
        )
        function.return_if(chunk > stop - 1, 0)
        (scratch + PARTIALS).store(frame + partials + chunk * pitch)
        first = origin + chunk * chunk_rows
        end = (first + chunk_rows).at_most(last_row)
        _perform(scripts[0], scratch, first, end - first)
        with function.loop(end, tile_rows, first) as row:
            status = _perform(scripts[1], scratch, row, (end - row).at_most(tile_rows))
            with function.when(status.compare("icmp ne", 0)):
                (frame + STATUS).store(status)
                function.leave(0)
        _perform(scripts[2], scratch, first, end - first)
