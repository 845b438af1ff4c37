"""`Stages`: a rolled tape, ready to run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...tracing.rows.moves import lengths_of
from ...tracing.rows.whole import apply
from ...tracing.tape import Floats, Structure
from ..functions.emit import GUARD_FAILED, NOT_FINITE, OK


class Stages:
    def __init__(
        self,
        structure: Structure,
        constants: Floats,
        outcomes: Sequence[bool],
        dtypes: Sequence[np.dtype[Any]],
    ) -> None:
        self.structure, self.constants, self.outcomes = structure, constants, outcomes

    def run(self, numbers: Floats, arrays: Sequence[NDArray[Any]]) -> tuple[int, Floats]:
        held: list[Any] = [*numbers.tolist(), *self.constants.tolist()]
        outputs, lengths = self.structure.outputs, lengths_of(self.structure)
        count = len(outputs) - len(self.outcomes)
        guards = list(zip(outputs[count:], self.outcomes, strict=True))
        try:
            for _, rule, operands in self.structure.steps():
                held.append(apply(rule, [held[x] for x in operands], arrays))
        except IndexError:
            if all(bool(held[x]) == way for x, way in guards if x < len(held)):
                raise
        if any(bool(held[x]) != way for x, way in guards if x < len(held)):
            return GUARD_FAILED, np.empty(0)
        parts = [np.broadcast_to(held[x], lengths[x] or 1) for x in outputs[:count]]
        results = np.concatenate([np.empty(0), *parts])
        return OK if np.isfinite(results).all() else NOT_FINITE, results
