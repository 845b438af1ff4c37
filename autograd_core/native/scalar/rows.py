"""Running a path's code on many rows for `.map`, with a row in each lane."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tape.structure import Floats
from ..codegen.machine import address_of
from ..runtime.cores import available_threads
from ..runtime.pieces import cut, run_pieces
from .tiers import Variant

# In instructions for one row.
_SHORTEST_PIECE, _LONGEST_PIECE = 400_000, 40_000_000
_PYTHON_CALL, _INTERPRETED = 1000, 8


def run_rows(
    variant: Variant, rows: Floats, shared: Floats, calls_python: bool
) -> tuple[Floats, NDArray[Any]]:
    """Each row's results and status."""
    bytecode, (count, width), threads = variant.program.bytecode, rows.shape, available_threads()
    results, statuses = (
        np.empty((count, bytecode.n_results)),
        np.zeros(count + variant.lanes, np.int8),
    )
    cost = (variant.program.weight + 10) * (_PYTHON_CALL if calls_python else 1)
    cost *= _INTERPRETED if variant.is_first else 1
    starts = cut(count, cost, threads, _SHORTEST_PIECE, _LONGEST_PIECE, variant.lanes)
    frames = [variant.frames.take() for _ in starts[:threads]]
    for cells, _ in frames if len(shared) else ():
        cells.reshape(-1, variant.lanes)[bytecode.first_slot + width :][: len(shared)] = shared[
            :, None
        ]
    arrays = [(address_of(x), x[:1].nbytes) for x in (rows, results, statuses)]

    def arguments(frame: tuple[Floats, int], start: int, stop: int) -> list[int]:
        addresses = [at + start * pitch for at, pitch in arrays]
        return [frame[1], *addresses, stop - start, width, bytecode.n_results]

    run_pieces(variant.map, starts, frames, arguments)
    variant.frames += frames
    return results, statuses[:count]
