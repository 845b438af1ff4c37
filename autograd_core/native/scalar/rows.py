"""Running a path's code on many rows for `.map`, with a row in each lane."""

from __future__ import annotations

import numpy as np

from ...tape.structure import Floats, Slots
from ..codegen.machine import address_of
from ..runtime.cores import available_threads
from ..runtime.pieces import cut, run_pieces
from .tiers import Variant

# In instructions for one row.
_SHORTEST_PIECE, _LONGEST_PIECE = 400_000, 10_000_000
_PYTHON_CALL, _INTERPRETED = 1000, 8


def run_rows(
    variant: Variant, rows: Floats, shared: Floats, calls_python: bool
) -> tuple[Floats, Slots]:
    """Each row's results and status."""
    bytecode, (count, width), threads = variant.program.bytecode, rows.shape, available_threads()
    results, statuses = np.empty((count, bytecode.n_results)), np.empty(count, np.int64)
    cost = (variant.program.weight + 20) * (_PYTHON_CALL if calls_python else 1)
    cost *= _INTERPRETED if variant.is_first else 1
    starts = cut(count, cost, threads, _SHORTEST_PIECE, _LONGEST_PIECE, variant.lanes)
    frames = [variant.frames.take() for _ in starts[:threads]]
    for cells, _ in frames if len(shared) else ():
        cells.reshape(-1, variant.lanes)[bytecode.first_slot + width :][: len(shared)] = shared[
            :, None
        ]
    arrays = [(address_of(x), x.size // (count or 1)) for x in (rows, results, statuses)]

    def arguments(frame: tuple[Floats, int], start: int, stop: int) -> list[int]:
        addresses = [at + 8 * start * pitch for at, pitch in arrays]
        return [frame[1], *addresses, stop - start, width, bytecode.n_results]

    run_pieces(variant.map, starts, frames, arguments)
    variant.frames += frames
    return results, statuses
