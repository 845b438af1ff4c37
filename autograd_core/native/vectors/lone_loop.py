"""Runs one loop by itself, for a trace that needs its numbers or a call that needs explaining."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from ...tape.builder import Builder
from ...tracing.vectors.loop import Loop
from ...tracing.vectors.moves import move
from ..codegen.machine import Target, current_target
from .stages import Stages


def run_alone(loop: Loop, operands: Sequence[Any], wanted: tuple[int, ...]) -> list[Any]:
    arrays = [np.ascontiguousarray(x, np.float64) for x in operands if np.ndim(x)]
    lengths = tuple([len(x) if np.ndim(x) else None for x in operands])
    stages = _stages(loop, lengths, wanted, current_target())
    _, results = stages.run(np.array([x for x in operands if not np.ndim(x)], np.float64), arrays)
    sizes = stages.variant.result_lengths
    parts = np.split(results, np.cumsum([size or 1 for size in sizes]))
    return [part if size else part.item() for part, size in zip(parts, sizes, strict=False)]


@lru_cache(maxsize=16)
def _stages(
    loop: Loop, lengths: tuple[int | None, ...], wanted: tuple[int, ...], _: Target
) -> Stages:
    builder, numbers = Builder(lengths.count(None)), iter(range(len(lengths)))
    operands, arrays = [], list[np.dtype[Any]]()
    for length in lengths:
        operands.append(
            builder.add(move("source", None, length, len(arrays))) if length else next(numbers)
        )
        arrays += [np.dtype(float)] if length else []
    node = builder.add(loop, *operands)
    structure = builder.structure([builder.add(loop.part(index), node) for index in wanted])
    return Stages(structure, np.empty(0), (), arrays, is_checked=False)
