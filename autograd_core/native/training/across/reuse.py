"""Giving cells addresses. Memory is handed on after a cell's last use, while it is in the cache."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ....tape.structure import Slots
from .schedule import Draft


def share_memory(drafts: Sequence[Draft], n_cells: int, n_fixed: int) -> Slots:
    """Each cell's place. The first `n_fixed` stay where they are, and are never shared."""
    last_use = np.full(n_cells, -1)
    for time, draft in enumerate(drafts):
        last_use[draft.cells] = time
    last_use[:n_fixed] = len(drafts)
    place = np.full(n_cells, -1)
    place[:n_fixed] = np.arange(n_fixed)
    uses = np.zeros(n_cells, np.int64)
    free, n_free, n_places = np.empty(n_cells, np.int64), 0, n_fixed  # a stack
    for time, draft in enumerate(drafts):
        cells, counts = np.unique(draft.cells, return_counts=True)
        uses[cells] = counts
        for news, olds in draft.overwrites:
            passes = (last_use[olds] == time) & (uses[olds] == 1) & (place[news] < 0)
            place[news[passes]], last_use[olds[passes]] = place[olds[passes]], -1

        born = cells[place[cells] < 0]
        n_reused = min(len(born), n_free)
        n_free -= n_reused
        place[born[:n_reused]] = np.sort(free[n_free : n_free + n_reused])
        place[born[n_reused:]] = n_places + np.arange(len(born) - n_reused)
        n_places += len(born) - n_reused

        ended = place[cells[last_use[cells] == time]]
        free[n_free : n_free + len(ended)] = ended
        n_free += len(ended)
    return place
