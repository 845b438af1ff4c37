"""Cutting long work into pieces. Threads share them, and Python notices Ctrl-C between them."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from ..codegen.machine import round_up
from .threads import Round


def cut(count: int, cost: float, threads: int, least: float, most: float, grain: int) -> range:
    """Where each piece starts, for `count` items that each `cost` so much.

    A piece is a thread's share, but from `least` to `most` in cost, and whole `grain`s of items.
    """
    share = max(least, min(most, cost * count / threads))
    return range(0, count, round_up(math.ceil(share / cost), grain) or grain)


def run_pieces(
    function: Callable[..., int],
    starts: range,
    frames: Sequence[Any],
    arguments: Callable[[Any, int, int], Sequence[int]],
) -> None:
    """Call `function(*arguments(frame, start, stop))` for each, with a thread for each frame."""
    for first in range(0, len(starts), len(frames) or 1):
        pairs = zip(frames, starts[first:], strict=False)
        calls = [arguments(x, start, min(start + starts.step, starts.stop)) for x, start in pairs]
        Round(function, calls).run(len(frames))
