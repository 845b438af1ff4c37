"""A model's latest trace, which serves again while all that its code can reach is the same."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from autograd_core.tape.checks import split_checks
from autograd_core.tape.structure import Floats, Tape, numbers_in
from autograd_core.tracing.checking.rehearsal import Rehearsed
from autograd_core.tracing.state.reach import Unwatched

from ..data.samples import Samples
from .objective import Objective


class _Shelf(Unwatched):
    """It is on the model, so that the two are freed together."""

    kept: KeptTrace | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return type(None), ()  # a pickle or a copy of the model has none

    @classmethod
    def of(cls, model: Any) -> _Shelf:
        if not isinstance(shelf := vars(model).get("_shelf"), cls):
            shelf = vars(model)["_shelf"] = cls()
        return shelf


@dataclass(eq=False, repr=False)
class KeptTrace:
    roots: tuple[Any, Any]  # the model and the loss
    form: Hashable  # of a sample
    training: Rehearsed
    validation: Rehearsed | None
    reads_mode: bool
    outputs: list[float]  # of the model, for the first row
    left_with: Floats | None = None  # the weights, when `fit` last returned

    @cached_property
    def _tests(self) -> list[Any]:
        return [x.watch.test() for x in (self.training, self.validation) if x and x.watch]

    @property
    def tapes(self) -> tuple[Tape, Tape | None]:
        return self.training.tape, self.validation.tape if self.validation else None

    @cached_property
    def loss_and_checks(self) -> tuple[Tape, Tape]:
        return split_checks(self.training.tape)

    @cached_property
    def validation_loss(self) -> Tape | None:
        return split_checks(self.validation.tape)[0] if self.validation else None

    def holds(self) -> bool:
        traces = [x for x in (self.training, self.validation) if x]
        return all(x.watch for x in traces) and all(test() for test in self._tests)

    def keep(self) -> None:
        self.left_with = numbers_in(self.training.tape.live)
        _Shelf.of(self.roots[0]).kept = self


def form_of(samples: Samples, validates: bool) -> Hashable:
    has_weights = samples.weights is not None
    return samples.x_shape, samples.y_shape, samples.singles, samples.dtype, has_weights, validates


def trace_from_last_fit(objective: Objective, form: Hashable) -> KeptTrace | None:
    """Other weights are a new start, which a new trace looks over."""
    kept, shelf.kept = (shelf := _Shelf.of(objective.model)).kept, None
    if not (kept and kept.roots[0] is objective.model and kept.roots[1] is objective.loss):
        return None
    now = numbers_in(kept.training.tape.live)
    is_as_left = kept.left_with is not None and np.array_equal(kept.left_with, now)
    return kept if kept.form == form and is_as_left and kept.holds() else None
