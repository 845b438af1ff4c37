"""The loss of one sample, which both training engines differentiate."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from typing import Any, cast

from autograd_core import Value, ops
from autograd_core.backward import adjoints, topological_order
from autograd_core.rule import as_operand
from autograd_core.support.limits import Limits
from autograd_core.support.modes import in_mode
from autograd_core.support.noise import noise_from
from autograd_core.support.observer import nested

from ..data.nesting import flatten, nest, without_iterators
from ..data.samples import Floats, Samples
from ..losses import Loss
from ..missed import WeightWatch
from ..module import Module
from ..noise import row_noise, seeds_for
from ..prediction import RowRunner, naming_the_data, outputs_of


@dataclass
class Objective:
    model: Module
    loss: Loss
    y_is_flat: bool
    watch: WeightWatch
    run: RowRunner = field(default_factory=RowRunner)
    doubt: str | None = None  # why the latest gradient is nan, if it is a limit
    is_training: bool = False
    reads_mode: bool = False  # so that validation needs a trace of its own
    parts: Sequence[Samples] = ()  # those that get seeds. With none, noise is Python's.
    noise_key: int = 0
    epoch: int = 0

    def reseed(self, is_first: bool = False) -> None:
        for number, part in enumerate(self.parts):
            if is_first or part.seeds is not None:
                seeds = seeds_for(len(part.X), self.noise_key, self.epoch, number, dtype=part.dtype)
                part.seeds = seeds if part.seeds is None else part.seeds
                part.seeds[:] = seeds  # in place, where compiled code reads them

    @contextmanager
    def evaluating(self) -> Iterator[None]:
        was_training, self.is_training = self.is_training, False
        try:
            yield
        finally:
            self.is_training = was_training

    def __call__(self, x: list[Any], target: list[Any] | None) -> Value:
        """With no target, what the model returns is the loss."""
        with nested():
            predicted = without_iterators(self.model(x))
            outputs, is_single = outputs_of(predicted)
            self.watch.outputs = outputs
            if target is None:
                loss = _own_loss(outputs)
            elif is_single:
                if len(cells := flatten(target, "a target")[0]) != 1:
                    raise ValueError(f"the model has 1 output but y has {len(cells)} columns")
                loss = self.loss(predicted, cells[0])
            else:
                is_one_number = self.y_is_flat and len(outputs) > 1
                loss = self.loss(predicted, target[0] if is_one_number else target)
        loss = as_operand(loss, "a sample's loss")
        return loss if isinstance(loss, Value) else Value(loss)

    def of_cells(self, samples: Samples, cells: list[Any], row: int = 0) -> Value:
        """The weighted loss, for numbers that are laid out as `samples.cells` gives them."""
        n_in, shape = samples.X.shape[1], samples.y_shape
        target = None if shape is None else nest(cells[n_in : n_in + samples.y.shape[1]], shape)
        given = cells[n_in + samples.y.shape[1] :][:2]

        def seeds() -> Sequence[Any]:
            if len(given) < 2 and samples.seeds is None:
                self.reseed(is_first=True)
            return given if len(given) == 2 else cast(Floats, samples.seeds)[row].tolist()

        with (
            noise_from(row_noise(seeds, samples.dtype)) if self.parts else nullcontext(),
            in_mode(self.is_training) as mode,
        ):
            loss = self(nest(cells[:n_in], samples.x_shape), target)
        self.reads_mode |= mode.was_read
        # Not `*`: a weight of 0 silences even an infinite loss.
        return loss if samples.weights is None else ops.chain(cells[-1], loss)

    def at(self, samples: Samples, row: int) -> Value:
        cells = samples.cells(row)

        def explain(number: float, error: Exception) -> str:
            return f"{samples.place_of(number, row, cells)} {error}"

        with naming_the_data(explain, (len(samples.X), *samples.x_shape)):
            return self.run(partial(self.of_cells, samples, row=row), cells)

    def gradient_of(self, loss: Value, parameters: Sequence[Value]) -> list[float]:
        """`loss` is the latest result of this objective."""
        order = topological_order([loss])
        self.watch.see(order)
        self.watch.see_late_weights(order)
        slopes = adjoints(order)
        row, self.doubt = Limits(parameters).settled(
            [slopes.get(x, 0.0) for x in parameters], slopes
        )
        return row


def _own_loss(outputs: list[Any]) -> Any:
    if len(outputs) != 1:
        raise ValueError(
            f"with no y, what forward returns is the loss, but it returned {len(outputs)} numbers. "
            "Pass y, or return one number, such as autograd_core.total(losses)."
        )
    return outputs[0]
