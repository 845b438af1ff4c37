"""Trains on standardised data, and keeps the network in the data's own units between calls."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from autograd_core import Value
from autograd_core.native.runtime.cores import available_threads
from autograd_core.support.pickles import stored
from autograd_core.tape.structure import numbers_in, serials_of

from ..data.checks import generator
from ..data.samples import Floats, Samples
from ..history import History
from ..layers import MLP, Layer
from ..losses import Loss
from ..missed import WeightWatch
from ..optimizers import Adam
from ..training.engines import Engine, NativeEngine, Task
from ..training.epochs import Training
from ..training.fitting import fit
from ..training.objective import Objective

_SMALL_BATCH = 256  # code for this many rows serves for any fewer


@stored
@dataclass(frozen=True)
class Scaling:
    """Each column's mean and standard deviation."""

    mean: Floats
    scale: Floats

    def standardise(self, rows: Floats) -> Floats:
        return (rows - self.mean) / self.scale


@dataclass(frozen=True)
class Settings:
    loss: Loss
    lr: float
    weight_decay: float
    batch_size: int
    dtype: str


@stored
class StandardisedTraining:
    """What one spell of training hands on to the next. Classes have no scaling of `targets`."""

    _compiled: tuple[object, Engine] | None = None  # with all that the code depends on

    def __init__(self, inputs: Scaling, targets: Scaling | None, seed: int) -> None:
        self.inputs, self.targets, self.seed = inputs, targets, seed
        self.memory: Floats | None = None  # Adam's
        self.steps = 0

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_compiled": None}

    def run(
        self,
        model: MLP,
        is_new: bool,
        data: tuple[Floats, Any, Floats | None],
        settings: Settings,
        stopping: dict[str, Any] | None,
    ) -> History:
        """One epoch, unless `stopping` tells `fit` more. A new model is in standard units."""
        X, y, weights = data
        X, y = self.inputs.standardise(X), self.targets.standardise(y) if self.targets else y
        with self._in_standard_units(model, is_new):
            if not stopping:
                samples = Samples.of(X, y, weights, dtype=settings.dtype)
                loss = self._quick_epoch(model, samples, settings)
                if math.isfinite(loss):
                    return History([loss])
            adam = self._adam(model, settings)
            try:
                return fit(
                    model,
                    X,
                    y,
                    loss=settings.loss,
                    sample_weight=weights,
                    optimizer=adam,
                    batch_size=settings.batch_size,
                    seed=self.seed + self.steps,  # so that each spell shuffles differently
                    progress=False,
                    dtype=settings.dtype,
                    **stopping or {"epochs": 1},
                )
            finally:
                self.memory, self.steps = adam.memory, adam.steps

    def _adam(self, model: MLP, settings: Settings) -> Adam:
        adam = Adam(model.parameters(), settings.lr, weight_decay=settings.weight_decay)
        if self.memory is not None:
            adam.memory, adam.steps = self.memory, self.steps
        return adam

    def _quick_epoch(self, model: MLP, samples: Samples, settings: Settings) -> float:
        """The mean loss, with no new trace. After a nan, nothing has changed: `fit` must do it."""
        if not isinstance(engine := self._engine(model, samples, settings), NativeEngine):
            return math.nan
        adam, order = engine.task.optimizer, np.arange(len(samples.X), dtype=np.int64)
        if self.memory is not None:
            adam.memory, adam.steps = self.memory, self.steps
        if settings.batch_size < len(order):
            generator(self.seed + self.steps).shuffle(order)
        engine.resume_on(samples)
        if math.isfinite(loss_sum := engine.run(order)):
            engine.state().write_to(adam)
            self.memory, self.steps = adam.memory, adam.steps
        else:
            self._compiled = None
        return loss_sum / len(order)

    def _engine(self, model: MLP, samples: Samples, settings: Settings) -> Engine:
        size = min(settings.batch_size, max(len(samples.X), _SMALL_BATCH))
        threads = available_threads()
        network = [
            (serials_of(_weights_in(layer)).tobytes(), [x.activation for x in layer.neurons])
            for layer in model.layers
        ]
        key = network, settings, size, threads, samples.weights is None
        if self._compiled is None or self._compiled[0] != key:
            adam = self._adam(model, settings)
            watch = WeightWatch(model, adam.params, adam.params)
            objective = Objective(model, settings.loss, samples.y_is_flat, watch)
            task = Task(objective, adam, samples, size, True, threads)
            self._compiled = key, Training(task, "native", None, None).engine
        return self._compiled[1]

    @contextmanager
    def _in_standard_units(self, model: MLP, is_already: bool) -> Iterator[None]:
        """Scaling is linear, so the first and last layers can take it in and give it back."""
        first, last, x, y = model.layers[0], model.layers[-1], self.inputs, self.targets
        if not is_already:
            if y:
                weight, bias = _get(last)
                _set(last, weight / y.scale[:, None], (bias - y.mean) / y.scale)
            weight, bias = _get(first)
            _set(first, weight * x.scale, bias + weight @ x.mean)
        try:
            yield
        finally:
            weight, bias = _get(first)
            weight = weight / x.scale
            _set(first, weight, bias - weight @ x.mean)
            if y:
                weight, bias = _get(last)
                _set(last, weight * y.scale[:, None], bias * y.scale + y.mean)


def _weights_in(layer: Layer) -> list[Value]:
    """`parameters()` and `state_dict()` search the attributes, which takes longer than a batch."""
    return [weight for neuron in layer.neurons for weight in (*neuron.w, neuron.b)]


def _get(layer: Layer) -> tuple[Floats, Floats]:
    table = numbers_in(_weights_in(layer)).reshape(len(layer.neurons), -1)
    return table[:, :-1].copy(), table[:, -1]


def _set(layer: Layer, weight: Floats, bias: Floats) -> None:
    numbers = np.column_stack([weight, bias]).ravel().tolist()
    for value, number in zip(_weights_in(layer), numbers, strict=True):
        value._number = number
