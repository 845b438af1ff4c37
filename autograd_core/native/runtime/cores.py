"""Decides how many threads a call may use."""

from __future__ import annotations

import numbers
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, lru_cache
from pathlib import Path

_ROOT = Path("/")
_chosen: ContextVar[int | None] = ContextVar("threads", default=None)


def available_threads() -> int:
    if chosen := _chosen.get():
        return chosen
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return _least(cores or 1, os.environ.get("OMP_NUM_THREADS", ""), _ROOT)


def thread_count(threads: int | None) -> int:
    """What a user's `threads` argument comes to."""
    if threads is None:
        return available_threads()
    if isinstance(threads, bool) or not isinstance(threads, numbers.Integral):
        raise TypeError(f"threads must be a whole number, got {threads!r}")
    if threads < 1:
        raise ValueError(f"threads must be at least 1, got {threads}")
    return int(threads)


@contextmanager
def using_threads(threads: int | None) -> Iterator[None]:
    """Make this the number for all that runs inside, such as a compiled function in a model."""
    token = _chosen.set(thread_count(threads))
    try:
        yield
    finally:
        _chosen.reset(token)


@lru_cache(16)
def _least(cores: int, omp_num_threads: str, root: Path) -> int:
    limits = [cores, *_quotas(root)]
    with suppress(ValueError):  # in a list, the later numbers are for nested loops
        limits.append(int(omp_num_threads.partition(",")[0]))
    return min(limit for limit in limits if limit > 0)


@cache
def _quotas(root: Path) -> list[int]:
    """The CPU quotas of this process's control groups and their parents, in whole cores."""
    quotas = []
    for line in _read(root / "proc/self/cgroup").splitlines():
        controllers, _, name = line.partition(":")[2].partition(":")
        if not controllers:  # version 2
            mount, files = "", ["cpu.max"]
        elif "cpu" in controllers.split(","):
            mount, files = "cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
        else:
            continue
        # A container may see its own group at the top, whatever the group's name.
        for group in (own := Path(name.lstrip("/")), *own.parents):
            folder = root / "sys/fs/cgroup" / mount / group
            with suppress(ValueError, ZeroDivisionError):  # no quota is "max", or no file
                quota, period = map(int, " ".join(_read(folder / x) for x in files).split())
                quotas.append(-(-quota // period))
    return quotas


def _read(file: Path) -> str:
    try:
        return os.fsdecode(file.read_bytes())
    except OSError:
        return ""
