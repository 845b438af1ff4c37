"""One derivative, beside the quickest of a peer's forms: each call, and the first result.

All work happens in forked children of a process that has only imported, so that no first result
gains from what was compiled before it.
"""

from __future__ import annotations

import argparse
import multiprocessing
import time
import timeit
import warnings
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import llvmlite.binding  # noqa: F401 (imports are not timed)
import numpy as np
from harness import print_header, print_row, race, ratio, repeated

from autograd_core import EagerWarning

jax.config.update("jax_enable_x64", True)
Call = Callable[[], Any]
Form = Callable[[], Call]  # does what is not timed, such as moving data, but compiles nothing


@dataclass(frozen=True)
class Contest:
    """The peer's first form is the plain one, whose first result is timed."""

    ours: Call
    forms: Mapping[str, Form]
    dense: Callable[[Any], Any] = np.asarray


def in_jax(function: Callable[..., Any], *args: Any) -> Form:
    def form() -> Call:
        compiled = jax.jit(function)
        moved = jax.block_until_ready(jax.device_put(args))
        return lambda: compiled(*moved).block_until_ready()

    return form


def afresh(work: Callable[[], Any]) -> Any:
    """What `work` returns in a child process."""
    context = multiprocessing.get_context("fork")
    receiver, sender = context.Pipe(duplex=False)
    child = context.Process(target=lambda: sender.send(work()), daemon=True)
    child.start()
    sender.close()
    try:
        return receiver.recv()
    except EOFError:
        raise SystemExit("The benchmark failed.") from None
    finally:
        child.join()


def seconds_of(call: Call) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def seconds_a_call(calls: Mapping[str, Call]) -> list[float]:
    counts = [max(1, int(0.05 / _least(call))) for call in calls.values()]
    turns = dict(zip(calls, map(repeated, calls.values(), counts), strict=True))
    return [total / count for total, count in zip(race(turns).values(), counts, strict=True)]


def _least(call: Call) -> float:
    return min(timeit.repeat(call, number=1, repeat=5))


def assert_equal(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-11 * np.abs(expected).max())


def _warm(contest: Contest) -> tuple[float, float, str]:
    warnings.simplefilter("error", EagerWarning)
    answer = contest.dense(contest.ours())
    calls = {name: form() for name, form in contest.forms.items()}
    for call in calls.values():
        assert_equal(answer, contest.dense(call()))
    best = min(calls, key=lambda name: _least(calls[name]))
    for _ in range(int(min(2000, 0.5 / _least(contest.ours)))):  # code in use is compiled better
        contest.ours()
    ours, theirs = seconds_a_call({"ours": contest.ours, "theirs": calls[best]})
    return ours, theirs, best


def print_contests(peer: str, contests: Mapping[str, Callable[[], Contest]]) -> None:
    if not contests:
        return
    print_header(
        f"Beside {peer}, in float64. A first result includes tracing and compiling.",
        ["Work", "Ours, ms", f"{peer}, ms", "Speed", "First, s", f"{peer}, s", "Speed", "Its form"],
    )
    for name, make in contests.items():
        contest = make()
        first = afresh(partial(seconds_of, contest.ours))
        plain = next(iter(contest.forms.values()))
        their_first = afresh(lambda plain=plain: seconds_of(plain()))
        ours, theirs, form = afresh(partial(_warm, contest))
        firsts = first, their_first, ratio(their_first, first)
        print_row(name, 1e3 * ours, 1e3 * theirs, ratio(theirs, ours), *firsts, form)


def chooser(description: str | None, names: Collection[str]) -> Callable[[Mapping], dict]:
    """Reads `--only`, and gives a function that keeps those entries of a table."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "--only", default="", metavar="NAME", help=f"any part of: {'; '.join(names)}"
    )
    only = parser.parse_args().only.lower()
    if not any(only in name.lower() for name in names):
        parser.error(f"{only!r} is not part of any of: {'; '.join(names)}")
    return lambda table: {name: x for name, x in table.items() if only in name.lower()}
