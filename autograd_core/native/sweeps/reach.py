"""`tape.flow.spread` in machine code: a plan has several times as many edges as its tape."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from ...tape.structure import Marks, Slots
from ..codegen.ir import IRModule
from ..codegen.machine import Code, address_of, host


def spread(marks: Marks, sources: Slots, targets: Slots) -> Marks:
    """Go through the edges in order, and mark the target of each whose source is marked."""
    arrays = [marks.astype(np.int64), *map(np.ascontiguousarray, (sources, targets))]
    _kernel()(*map(address_of, arrays), len(sources))
    return arrays[0].astype(bool)


@cache
def _kernel() -> Callable[..., int]:
    function = IRModule().function("spread", "ptr", "ptr", "ptr", "i64")
    marks, sources, targets, count = function.parameters
    with function.loop(count) as i:
        target = targets[i]
        (marks + target).store(marks[target].binary("or", marks[sources[i]]))
    return Code(function.module, host()).function("spread")
