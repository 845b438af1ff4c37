"""`StepPath` runs a compiled training step: it reads the weights, and afterwards replaces them."""

from __future__ import annotations

import random
from collections.abc import Iterator
from dataclasses import replace
from itertools import accumulate
from typing import Any, NoReturn

import numpy as np

from ..calculus.forms import NUMBER, Array, Container, Form, reader
from ..native.runtime.path import MISS, Path
from ..native.runtime.status import AT_A_POLE, OK
from ..tape.structure import Floats
from ..tracing.steps.carried import Carried, Draws, Fields, write_all
from ..tracing.trace import Trace
from .diagnosis import examine


class StepPlan:
    """Where a step's extra inputs come from, and where its last outputs go."""

    def __init__(self, traced: Trace, reads: list[Any], writes: list[Any], form: Form) -> None:
        """Each of `reads` and `writes` is a place with its nodes. `form` is that of the result."""
        tape, structure = traced.tape, traced.tape.structure
        self.sizes = [len(nodes) for _, nodes in reads]
        is_used = structure.marks(np.append(structure.operands, structure.outputs).astype(int))
        starts = accumulate(self.sizes, initial=structure.n_inputs - sum(self.sizes))
        self.reads: list[Carried | Floats] = [
            place if type(place) is Draws or is_used[at : at + size].any() else np.zeros(size)
            for (place, _), at, size in zip(reads, starts, self.sizes, strict=False)
        ]
        # As inputs and variables, the weights can be nudged to judge a limit of 0 × ∞.
        self.reads.append(Fields(tape.live, "_number"))
        self.sizes.append(structure.n_live)
        weights = range(structure.n_inputs, structure.n_inputs + structure.n_live)
        structure = replace(structure, n_inputs=weights.stop, n_live=0)
        tape = replace(tape, structure=structure, live=[], live_serials=tape.live_serials[:0])
        if writes:
            tape = replace(tape, variables=(*tape.variables, *weights), first_slope=0)
        self.trace, self.form = replace(traced, tape=tape), form
        self.writes = [(place, len(nodes)) for place, nodes in writes]


class StepPath(Path):
    """A call that is not finite counts as a miss. Nothing is written, and Python runs the step."""

    can_map = False

    def __init__(self, inner: Path, plan: StepPlan) -> None:
        super().__init__(plan.trace)
        self._inner, self._reads, self._read = inner, plan.reads, reader(plan.form)
        ends = [*accumulate([-size for _, size in plan.writes[::-1]], initial=0)][::-1]
        spans = map(slice, ends, [*ends[1:-1], None])
        self._writes = [(place, span) for (place, _), span in zip(plan.writes, spans, strict=False)]
        self._draws = any(type(x) is Draws for x in plan.reads)

    def share_allowance(self, early_compiles: Iterator[bool]) -> None:
        self._inner.share_allowance(early_compiles)

    @property
    def awaits_promotion(self) -> bool:  # type: ignore[override]
        return self._inner.awaits_promotion

    def call(self, inputs: list[Any], is_flat: bool = False) -> Any:
        before = self._draws and random.getstate()
        inputs = inputs + [x if type(x) is np.ndarray else x.read() for x in self._reads]  # type: ignore[union-attr]
        after = self._draws and random.getstate()
        answer = self._inner.call(inputs, is_flat=True)
        numbers, status = (None, None) if answer is MISS else answer
        if status == AT_A_POLE and not examine(self._inner, inputs, numbers, status)[1]:  # type: ignore[arg-type]
            status = OK
        if status != OK:
            if before and random.getstate() == after:  # no other thread has drawn since
                random.setstate(before)
            return MISS
        result = self._read(numbers)  # type: ignore[arg-type]
        write_all([(place, numbers[span]) for place, span in self._writes])  # type: ignore[index]
        return result, OK


class Detached(float):
    """What a compiled function returns in place of a `Value` that follows from weights."""

    __slots__ = ()

    def backward(self) -> NoReturn:
        raise TypeError(
            "a compiled function returns plain numbers, with no graph to go back through. Put the "
            "whole step inside it:\n\n    @jit\n    def step(X, y):\n        loss = ...\n"
            "        optimizer.zero_grad()\n        loss.backward()\n        optimizer.step()\n"
            "        return loss"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (float(self),)


def detached(form: Form) -> Form:
    """The same, with `Detached` for the result, or for the first of several, if that is a float."""
    if type(form) is Container and form.kind is tuple and form.parts:
        return replace(form, parts=(detached(form.parts[0]), *form.parts[1:]))
    return Array((), Detached) if form == NUMBER else form
