"""Runs native calls on several threads. Handing out a round of them takes about a microsecond.

Waking a sleeping thread takes as long as a small batch. So the hand-over is native code too:
workers watch a shared board for a moment after each round, and only then go to sleep.
"""

from __future__ import annotations

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from functools import cache
from queue import SimpleQueue

import numpy as np

from ..codegen.ir import Function, IRModule
from ..codegen.machine import Code, address_of, allocate, entry_of, host
from ..codegen.registers import Int, Pointer

ARGUMENTS = 7  # the most that a shared function may take
_CALLS, _COUNT, _UNCLAIMED, _UNFINISHED, _WORKERS = range(5)  # the board's cells
# The unclaimed calls are counted above these bits, and the workers that may claim one within them.
# So one atomic step checks both, and a worker still awake from a wider round cannot join in.
_WORKER_BITS = 20
_ONE_CALL = 1 << _WORKER_BITS
_PATIENCE = 1000  # looks at an empty board before a worker sleeps


class Round:
    """Independent calls of one native function. It can be run any number of times."""

    def __init__(self, function: Callable[..., int], calls: Sequence[Sequence[int]]) -> None:
        self.function, self.calls = function, calls
        self.is_shareable = len(calls) > 1 and not function.owner.calls_python  # type: ignore[attr-defined]
        if self.is_shareable:
            entry = entry_of(function)
            rows = [[entry, *call] + [0] * (ARGUMENTS - len(call)) for call in calls]
            self.table = np.array(rows, np.int64)
            self.address = address_of(self.table)

    def run(self, threads: int) -> None:
        """Nothing is still running when this returns or raises."""
        with_pool(min(threads, len(self.calls)) if self.is_shareable else 1, self._run_with)

    def _run_with(self, pool: ThreadPool | None) -> None:
        if pool:
            pool.lead(pool.address, self.address, len(self.calls))
        else:
            for arguments in self.calls:
                self.function(*arguments)


def with_pool(threads: int, work: Callable[[ThreadPool | None], object]) -> None:
    """Call `work` with the workers awake; or with None, if one thread is all that there is."""
    if threads < 2:
        work(None)
        return
    pool, ticket = _pool(), object()
    try:
        # Not a lock: Ctrl-C between taking one and the `try` would leave it taken.
        if is_ours := pool.leader.setdefault("now", ticket) is ticket:
            pool.wake(threads - 1)
        work(pool if is_ours else None)
    finally:
        if pool.leader.get("now") is ticket:
            del pool.leader["now"]


class ThreadPool:
    """`lead(board, calls, count)` runs a table of calls, each an address and its arguments."""

    def __init__(self) -> None:
        code = Code(_emit(), host())
        self.lead, self.work = code.function("lead"), code.function("work")
        self.lead_address = entry_of(self.lead)
        self.board = allocate(5)
        self.address = address_of(self.board)
        self._cells = self.board.view(np.int64).data
        self.leader: dict[str, object] = {}
        self.asleep: set[int] = set()
        self.workers: list[tuple[threading.Thread, SimpleQueue[bool]]] = []

    def wake(self, count: int) -> None:
        """Let the first `count` workers take calls, and no others."""
        self._cells[_WORKERS] = count
        for number in range(count):
            if number == len(self.workers):
                self._start_worker(number)
            if number in self.asleep:
                self.asleep.remove(number)
                self.workers[number][1].put(True)

    def _start_worker(self, number: int) -> None:
        alarm: SimpleQueue[bool] = SimpleQueue()

        def serve() -> None:
            while alarm.get():
                self.work(self.address, number + 1)
                self.asleep.add(number)

        worker = threading.Thread(target=serve, name="autograd-core", daemon=True)
        worker.start()
        self.asleep.add(number)
        self.workers.append((worker, alarm))

    def shut_down(self) -> None:
        for worker, alarm in self.workers:
            alarm.put(False)
            worker.join()


@cache
def _pool() -> ThreadPool:
    pool = ThreadPool()
    atexit.register(pool.shut_down)  # no worker may be inside the code when it is freed
    return pool


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads


def _emit() -> IRModule:
    module = IRModule()
    take = module.function("take", "ptr", "i64", internal=True)  # runs one call; 1 if there was any
    board, rank = take.parameters  # the leader's is 0
    offer = _read(board + _UNCLAIMED)
    left = Int(take, take.emit(f"lshr {offer}, {_WORKER_BITS}"))
    take.return_if((left < 1) | (rank > offer - left * _ONE_CALL), 0)
    swap = take.emit(f"cmpxchg {board + _UNCLAIMED}, {offer}, {offer - _ONE_CALL} acq_rel acquire")
    take.return_if(
        Int(take, take.emit(f"extractvalue {{i64, i1}} {swap}, 0")).compare("icmp ne", offer), 1
    )
    call = (board + _CALLS).load(Pointer) + (board[_COUNT] - left) * (1 + ARGUMENTS)
    arguments = ", ".join(str(call[1 + i]) for i in range(ARGUMENTS))
    take.emit(f"call i64 {call.load(Pointer).name}({arguments})")
    take.emit(f"atomicrmw sub {board + _UNFINISHED}, i64 1 acq_rel")
    take.leave(1)

    # The leader works too, so it never waits for a worker that has not begun.
    lead = module.function("lead", "ptr", "ptr", "i64")
    board, calls, count = lead.parameters
    for cell, content in ((_CALLS, calls), (_COUNT, count), (_UNFINISHED, count)):
        (board + cell).store(content)
    offer = count * _ONE_CALL + board[_WORKERS]
    lead.do(f"store atomic {offer}, {board + _UNCLAIMED} release, align 8")
    with lead.forever():
        lead.return_if(_read(board + _UNFINISHED) < 1, 0)
        with lead.when(lead.call(take, board, lead.integer(0)) < 1):
            _give_way(lead)

    worker = module.function("work", "ptr", "i64")
    board, rank = worker.parameters
    with worker.forever():

        def look(_: Int, found: list[Int]) -> list[Int]:
            _give_way(worker)
            return [found[0] + worker.call(take, board, rank)]

        worker.return_if(worker.fold(_PATIENCE, [worker.integer(0)], look)[0] < 1, 0)
    return module


def _read(cell: Pointer) -> Int:
    return Int(cell.function, cell.function.emit(f"load atomic i64, {cell} acquire, align 8"))


def _give_way(function: Function) -> None:
    """If both threads are on one core, let the one that has work run."""
    function.emit(function.external("i32", "SwitchToThread" if os.name == "nt" else "sched_yield"))
