"""Sharing independent pieces of native work among threads."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import TypeVar

Piece = TypeVar("Piece")


def available_threads() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(64, thread_name_prefix="autograd-core")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)  # a child inherits no threads


def share(work: Callable[[Piece, int], object], pieces: Sequence[Piece], threads: int) -> None:
    """Call `work(piece, worker)` for each piece, `worker` being a number below `threads`.

    The caller works too and never waits for a helper that has not begun, so a slow wake-up
    costs little. Nothing is still running when this returns or raises.
    """
    remaining = list(reversed(pieces))

    def drain(worker: int) -> None:
        while True:
            try:
                piece = remaining.pop()
            except IndexError:
                return
            work(piece, worker)

    helpers = []
    try:
        for worker in range(1, min(threads, len(pieces))):
            helpers.append(_pool().submit(drain, worker))
        drain(0)
    finally:
        remaining.clear()
        started = [helper for helper in helpers if not helper.cancel()]
        if started:
            wait(started)
    for helper in started:
        helper.result()
