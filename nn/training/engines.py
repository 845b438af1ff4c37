"""The two ways to run the same descent: node by node, and as machine code."""

from __future__ import annotations

import math
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from autograd_core import Value
from autograd_core.native.training.runner import Descent, Evaluator
from autograd_core.rule import as_operand
from autograd_core.support.observer import report_edits
from autograd_core.tape.checks import checks_of_singles
from autograd_core.tape.on_arrays import failing_rows
from autograd_core.tape.structure import Floats, Slots, Tape, numbers_in
from autograd_core.tracing.recorder import Untraceable
from autograd_core.value import next_serial, numbers_of

from ..data.samples import Samples
from ..optimizers import Optimizer, clip_grad_norm
from ..prediction import CATCHES_REFUSAL, trace_one_path
from .objective import Objective
from .reuse import KeptTrace, form_of, trace_from_last_fit

_ROWS_TO_INSPECT = 32


@dataclass(frozen=True)
class Task:
    objective: Objective
    optimizer: Optimizer
    samples: Samples
    batch_size: int
    averages: bool
    threads: int
    clip_norm: float | None = None

    def sample_loss(self, inputs: list[Value]) -> tuple[list[Value], None]:
        """The function to trace."""
        return [self.objective.of_cells(self.samples, inputs)], None


@dataclass(frozen=True)
class State:
    """All that training changes."""

    weights: Floats
    memory: Floats
    steps: int

    @classmethod
    def of(cls, optimizer: Optimizer) -> State:
        return cls(numbers_in(optimizer.params), optimizer.memory.copy(), optimizer.steps)

    def write_to(self, optimizer: Optimizer) -> None:
        report_edits(optimizer.params, "calls fit")
        for parameter, weight in zip(optimizer.params, self.weights.tolist(), strict=True):
            parameter._number = weight
        optimizer.memory, optimizer.steps = self.memory.copy(), self.steps


class Engine(Protocol):
    def run(self, order: Slots) -> float:
        """Train on these rows. Returns the sum of their losses, or nan if anything diverged."""

    def mean_loss(self, samples: Samples, rows: Slots) -> float: ...

    def leave_stores(self) -> None: ...

    def state(self) -> State: ...

    def snapshot(self) -> Any:
        """`state`, in whatever form is quickest to take."""

    def restore(self, snapshot: Any) -> None: ...

    def suspects(self, order: Slots, snapshot: Any) -> list[tuple[int, Value]]:
        """The rows and losses of the batch at which `run(order)` from `snapshot` diverged."""


class EagerEngine:
    """It calls the model once for each sample and never besides, since a call may have effects."""

    def __init__(self, task: Task, on_first_loss: Callable[[Value, int], None]) -> None:
        """`on_first_loss` also gets the serial number from before that loss was computed."""
        self.task, self._on_first_loss = task, [on_first_loss]
        self.has_gradient = False  # in any sample so far
        self.blocked: Value | None = None  # the latest loss that was not 0, and gave none
        self._suspects: list[tuple[int, Value]] = []

    def run(self, order: Slots) -> float:
        task, parameters = self.task, self.task.optimizer.params
        loss_sum = 0.0
        for start in range(0, len(order), task.batch_size):
            batch = order[start : start + task.batch_size].tolist()
            gradient = np.zeros(len(parameters))
            for row in batch:
                since, loss = next_serial(), self._loss_at(row)
                if self._on_first_loss:
                    self._on_first_loss.pop()(loss, since)
                loss_sum += loss.data
                with np.errstate(all="ignore"):
                    gradient += (slopes := task.objective.gradient_of(loss, parameters))
                if not self.has_gradient:
                    self.has_gradient = any(slopes)
                    self.blocked = loss if loss.data and not any(slopes) else self.blocked
                if not (math.isfinite(loss_sum) and np.isfinite(gradient).all()):
                    self._suspects = [(row, loss)]
                    return math.nan
            self._step(gradient / len(batch) if task.averages else gradient)
            state = self.state()
            if not (np.isfinite(state.weights).all() and np.isfinite(state.memory).all()):
                return math.nan
        return loss_sum

    def _loss_at(self, row: int) -> Value:
        try:
            return self.task.objective.at(self.task.samples, row)
        except Exception as error:
            if "refused" not in vars(error):
                raise
            refusal = error
        for earlier in range(row):  # name the first bad row, however they were shuffled
            self.task.objective.at(self.task.samples, earlier)
        raise refusal

    def _step(self, gradient: Floats) -> None:
        parameters = self.task.optimizer.params
        users_grads = [parameter.grad for parameter in parameters]
        try:
            for parameter, grad in zip(parameters, gradient.tolist(), strict=True):
                parameter.grad = grad
            if self.task.clip_norm is not None:
                clip_grad_norm(parameters, self.task.clip_norm)
            self.task.optimizer.step()
        finally:
            for parameter, grad in zip(parameters, users_grads, strict=True):
                parameter.grad = grad

    def mean_loss(self, samples: Samples, rows: Slots) -> float:
        with self.task.objective.evaluating():
            return sum(self.task.objective.at(samples, row).data for row in rows) / len(rows)

    def state(self) -> State:
        return State.of(self.task.optimizer)

    snapshot = state

    def leave_stores(self) -> None:
        """They are there already."""

    def restore(self, snapshot: State) -> None:
        snapshot.write_to(self.task.optimizer)

    def suspects(self, order: Slots, snapshot: State) -> list[tuple[int, Value]]:
        return self._suspects


class NativeEngine:
    """Raises `Untraceable` if the model, the loss or the update cannot be compiled."""

    meets_a_pole = False

    def __init__(self, task: Task, validation: Samples | None) -> None:
        """`validation` may be the task's own samples."""
        self.task, samples, optimizer = task, task.samples, task.optimizer
        if type(optimizer).step is not Optimizer.step:
            raise Untraceable(f"overrides step() in {type(optimizer).__name__}, not just update()")
        self._validates = validation is not None
        self._traces = self._first_traces()
        self.tape, self._evaluation = self._traces.tapes
        self._data = samples.in_dtype
        self._last: tuple[Samples, int, Any] | None = None  # sample, and weights that it met
        if any(map(attrgetter("_rule"), self.tape.live)):
            raise Untraceable("uses a Value that was computed before the call")
        loss, self._checks = self._traces.loss_and_checks
        n_checks = len(self.tape.structure.outputs) - 1
        self._has_checks_of_weights = len(self._checks.structure.outputs) < n_checks
        self._parts = (
            [samples] if validation is None or validation is samples else [samples, validation]
        )
        self._check_rows()
        widths, other = [array.shape[1] for array in self._data], self._traces.validation_loss
        self._evaluator = other and Evaluator(other, widths, task.threads, dtype=samples.dtype)
        self.descent = Descent(
            loss,
            widths,
            task.threads,
            optimizer.params,
            self._trace_update(),
            task.batch_size,
            task.averages,
            task.clip_norm,
            samples.dtype,
        )
        task.objective.watch.see(self.descent.untrained)
        self.descent.set_memory(optimizer.memory, optimizer.steps)
        self.snapshot, self.restore = self.descent.snapshot, self.descent.restore

    def _check_rows(self) -> None:
        for part in self._parts:
            for row in failing_rows(self._checks, part.arrays):
                self.task.objective.at(part, row)  # raises the eager error
                raise Untraceable(CATCHES_REFUSAL)
            if part.dtype == "float32":
                _refuse_unless_singles_do(self.tape, part)

    def _first_traces(self) -> KeptTrace:
        objective, samples = self.task.objective, self.task.samples
        if kept := trace_from_last_fit(objective, form_of(samples, self._validates)):
            objective.reads_mode, objective.watch.outputs = kept.reads_mode, kept.outputs
            if kept.training.tape.structure.n_inputs > len(samples.cells(0)):
                objective.reseed(is_first=True)
            return kept
        had_seeds, traces = samples.seeds is not None, self._trace_both(is_compared=True)
        is_short = not had_seeds and samples.seeds is not None  # they are two more inputs
        return self._trace_both(is_compared=True) if is_short else traces

    def _trace_both(self, is_compared: bool = False) -> KeptTrace:
        """The second is for validation, if the model then does something else."""
        task, objective, other = self.task, self.task.objective, None
        roots, first = (objective.model, objective.loss), task.samples.cells(0)
        traced = trace_one_path(task.sample_loss, first, *roots, is_compared=is_compared)
        objective.run.logs, self.meets_a_pole = traced.stores, traced.meets_a_pole
        if self._validates and objective.reads_mode:
            with objective.evaluating():
                other = trace_one_path(task.sample_loss, task.samples.cells(0), *roots)
        form, outputs = form_of(task.samples, self._validates), numbers_of(objective.watch.outputs)
        return KeptTrace(roots, form, traced, other, objective.reads_mode, outputs)

    def keep_traces(self) -> None:
        """For the next `fit`; unless that should find a missed weight again, and warn of it."""
        if "_missed_weights" not in vars(self.task.objective.model):
            self._traces.keep()

    def _trace_update(self) -> Tape:
        optimizer = self.task.optimizer

        def update(inputs: list[Value]) -> tuple[list[Any], None]:
            results = optimizer._checked_update(*inputs)
            return [as_operand(x, "an update's result") for x in results], None

        traced = trace_one_path(update, [1.0] * (3 + len(optimizer.memory)), optimizer.update)
        if traced.stores:
            raise Untraceable(f"stores {traced.stores[0].place.route} inside an update")
        if traced.guard_lines:
            raise Untraceable(f"makes a check inside an update at {traced.guard_lines[0]}")
        return traced.tape

    def catch_up(self) -> bool:
        """Take in what a callback did to the numbers. False if it changed the computation too."""
        try:
            self._traces = self._traces if self._traces.holds() else self._trace_both()
            (tape, other), update = self._traces.tapes, self._trace_update()
            if other and not (self._evaluation and other.same_as(self._evaluation)):
                return False
            if not tape.same_as(self.tape) or update.structure != self.descent.update.structure:
                return False
            self._check_rows()
        except Untraceable:
            return False
        self.descent.use_update(update)
        self.resume_on(self.task.samples)
        return True

    def resume_on(self, samples: Samples) -> None:
        """Go on from the optimiser's state, with rows that have the same layout and are checked."""
        self._data = samples.in_dtype
        self.descent.read_values()
        self.descent.set_memory(self.task.optimizer.memory, self.task.optimizer.steps)

    def run(self, order: Slots) -> float:
        loss_sum = 0.0
        if self.task.objective.run.logs:
            last = (len(order) - 1) // self.task.batch_size * self.task.batch_size
            loss_sum, order = self.descent.run(self._data, order[:last]), order[last:]
            self._last = self.task.samples, int(order[-1]), self.snapshot()
        loss_sum += self.descent.run(self._data, order)
        return loss_sum if self.descent.is_finite() else math.nan

    def leave_stores(self) -> None:
        """Let `forward` store what it would have for the last sample. This moves the `Value`s."""
        if self._last:
            (samples, row, then), now, self._last = self._last, self.snapshot(), None
            self.restore(then)
            self.state().write_to(self.task.optimizer)
            self.restore(now)
            with self.task.objective.evaluating() if self._validates else nullcontext():
                self.task.objective.at(samples, row)

    def mean_loss(self, samples: Samples, rows: Slots) -> float:
        if self._evaluator:
            self.state().write_to(self.task.optimizer)
            self._evaluator.read_values()
        losses = (self._evaluator or self.descent).evaluate(samples.in_dtype, rows)[:, 0]
        if self.task.objective.run.logs:
            self._last = samples, int(rows[-1]), self.snapshot()
        if self._has_checks_of_weights:
            for row in rows[~np.isfinite(losses)].tolist():
                self.state().write_to(self.task.optimizer)
                self.task.objective.at(samples, row)  # raises, if a check spoiled the loss
        with np.errstate(all="ignore"):
            return float(losses.mean())

    def state(self) -> State:
        table, steps = self.descent.state
        return State(table[0], table[1:], steps)

    def suspects(self, order: Slots, snapshot: Any) -> list[tuple[int, Value]]:
        size = self.task.batch_size
        while len(order) > size:  # bisect for the batch
            half = max(1, len(order) // size // 2) * size
            self.restore(snapshot)
            if math.isfinite(self.run(order[:half])):
                order, snapshot = order[half:], self.snapshot()
            else:
                order = order[:half]
        self.restore(snapshot)
        spoiled = order[~np.isfinite(self.descent.evaluate(self._data, order)[:, 0])]
        self.state().write_to(self.task.optimizer)
        rows = (spoiled[:1] if len(spoiled) else order[:_ROWS_TO_INSPECT]).tolist()
        return [(row, self.task.objective.at(self.task.samples, row)) for row in rows]


def _refuse_unless_singles_do(tape: Tape, samples: Samples) -> None:
    for row in failing_rows(checks_of_singles(tape), samples.arrays):
        raise ValueError(
            f"at row {row} of {samples.role}X, float32 would look up another entry than float64: "
            "it has whole numbers only up to 16,777,216. Work out the index first, or use float64."
        )
    if (largest := abs(numbers_in(tape.live)).max(initial=0.0)) > float(np.finfo("float32").max):
        raise ValueError(f"a weight of size {largest:g} is past float32's range: use float64")
