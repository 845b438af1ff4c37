"""Folding a run into the one run that reads it, as a ReLU into the pooling after it.

Through tables, members need not line up: the reader gets a copy of the steps for each operand.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import cast

import numpy as np

from ....tape.structure import Slots
from ..structure.graph import Elementwise, Group

_MOST_STEPS = 24


def fold_into_readers(runs: Sequence[Sequence[Group]], reads: Slots) -> list[Sequence[Group]]:
    result = list(runs)
    # For each slot, the elementwise run that ends with it, and its member there.
    maker, member = np.full(len(reads), -1), np.zeros(len(reads), np.int64)
    for index, groups in enumerate(runs):
        if not isinstance(groups[0], Elementwise):
            continue
        run = cast(list[Elementwise], list(groups))
        rows = np.concatenate([group.operands for group in run])
        for source in sorted(set(maker[rows[:, 0]].tolist()) - {-1}):
            earlier = cast(list[Elementwise], result[source])
            chosen = rows[(maker[rows] == source).all(axis=1)]
            distinct = list({row.tobytes(): row for row in chosen}.values())
            if (
                earlier
                and len(run) + len(distinct) * len(earlier) <= _MOST_STEPS
                and len(distinct) * rows.shape[1] == len(earlier[-1].slots)
                and _are_only_readers(earlier, chosen, reads)
            ):
                run[:0] = [_part(group, member[row]) for row in distinct for group in earlier]
                result[source] = []
        result[index] = run
        maker[run[-1].slots], member[run[-1].slots] = index, np.arange(len(run[-1].slots))
    return [run for run in result if run]


def _are_only_readers(run: list[Elementwise], rows: Slots, reads: Slots) -> bool:
    """Whether `rows` read every result of `run`, and nothing else reads any of its steps."""
    made = np.concatenate([group.slots for group in run])
    inside = sum(int(np.isin(group.operands, made).sum()) for group in run)
    return len(np.unique(rows)) == len(run[-1].slots) and reads[made].sum() == inside + rows.size


def _part(group: Elementwise, members: Slots) -> Elementwise:
    return replace(group, operands=group.operands[:, members], slots=group.slots[members])
