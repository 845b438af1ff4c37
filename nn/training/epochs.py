"""One training run's bookkeeping: its history, its snapshots and its choice of engine."""

from __future__ import annotations

import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from autograd_core import Value
from autograd_core.backward import topological_order
from autograd_core.native.runtime.availability import can_compile
from autograd_core.rule import as_real
from autograd_core.support.noise import noise_from
from autograd_core.tape.structure import Floats, Slots, numbers_in, positions_in, serials_of
from autograd_core.tracing.recorder import Untraceable

from ..history import DivergenceError, History
from ..module import Module
from ..prediction import is_about_an_index, logs_of, warn_of_eager_run
from ..settings import Setting, restore, settings_of
from . import advice
from .columns import refuse_bad_rows_early, warn_if_badly_scaled
from .engines import EagerEngine, Engine, NativeEngine, State, Task
from .validation import HeldOut

Callback = Callable[[int, History], object]
Metric = Callable[[Any, Any], float]
MAX_RECORDED_WEIGHTS = 200_000_000


class Training:
    def __init__(
        self, task: Task, engine: str, held_out: HeldOut | None, patience: int | None
    ) -> None:
        self.task, self.held_out, self.patience = task, held_out, patience
        self.history = History()
        self.engine = self._start_engine(native=engine == "native")
        tape = self.engine.tape if isinstance(self.engine, NativeEngine) else None
        if tape is None:
            refuse_bad_rows_early(task, held_out.samples if held_out else None)
        self._is_badly_scaled = warn_if_badly_scaled(task, tape)
        if isinstance(self.engine, NativeEngine) and self.engine.meets_a_pole:
            task.objective.gradient_of(task.objective.at(task.samples, 0), task.optimizer.params)
            if task.objective.doubt:  # compiled code would take it for 0, and never move
                raise DivergenceError(advice.explain_divergence(0, [], task), self.history)
        self._settings: dict[str, Setting] = {}  # the model's, as of the snapshot
        self._take_snapshot(is_edited=True)
        self.best: tuple[State, dict[str, Setting]] | None = None
        self.best_epoch = -1
        self._recorded: list[Value] | None = None
        self._metrics: dict[str, Metric] = {}

    def _take_snapshot(self, is_edited: bool = False) -> None:
        """Compiled code changes nothing that `forward` reads, but for the weights."""
        self._snapshot = self.engine.snapshot()
        if isinstance(self.engine, EagerEngine) or (is_edited and self.patience):
            self._settings = settings_of(self.task.objective.model)

    def _start_engine(self, native: bool) -> Engine:
        task, reason = self.task, None
        if native and can_compile():
            try:
                other = self.held_out.samples if self.held_out else None
                engine = NativeEngine(task, other)
                advice.refuse_foreign_optimizer(task, engine.tape.live)
                return engine
            except Untraceable as error:
                reason = error
                if hasattr(error.__cause__, "refused"):
                    task.objective.at(task.samples, 0)  # raises, with the place in the data
                task.objective.run.gives_ints |= is_about_an_index(error.__cause__)
        if native:
            task.objective.run.logs = logs_of(task.objective.model, task.objective.loss)

        # Only after a sample has run, so that a fault in the user's code raises before any warning.
        def advise(loss: Value, since: int) -> None:
            older = [x for x in topological_order([loss], since) if x._serial < since]
            if (computed := next((x for x in older if x.inputs), None)) is not None:
                advice.warn_of_computed_weight(computed, reason)
            elif reason:
                warn_of_eager_run("fit", reason)
            advice.refuse_foreign_optimizer(task, topological_order([loss]))

        return EagerEngine(task, advise)

    def record_updates(self, n_updates: int) -> None:
        self._recorded = self.task.objective.model.parameters()
        self.history._first_weights = numbers_in(self._recorded)
        if n_updates * len(self._recorded) > MAX_RECORDED_WEIGHTS:
            raise ValueError(
                f"record='updates' would keep {n_updates:,} rows of {len(self._recorded):,} "
                f"weights, past the limit of {MAX_RECORDED_WEIGHTS:,} numbers. Use fewer epochs, "
                "larger batches or record='epochs'."
            )

    @contextmanager
    def leaving_last_finite_state(self) -> Iterator[None]:
        try:
            yield
            self.engine.leave_stores()
        except BaseException:
            restore(self.task.objective.model, self._settings)
            raise
        finally:
            self.engine.restore(self._snapshot)
            self.engine.state().write_to(self.task.optimizer)

    def run_epoch(self, epoch: int, order: Slots) -> None:
        engine, history = self.engine, self.history
        self.task.objective.epoch = epoch
        self.task.objective.reseed()
        before = engine.state().weights if epoch == 0 else None
        self.task.objective.watch.report()
        loss_sum, updates = self._descend(order)
        self.task.objective.watch.report()  # the eager engine finds them as it goes
        # Dense kernels skip the test for a zero factor, which matters only beside an inf or nan.
        if not math.isfinite(loss_sum) and isinstance(engine, NativeEngine):
            if engine.descent.should_retry(engine.descent.strong_zeros):
                engine.restore(self._snapshot)
                loss_sum, updates = self._descend(order)
        if not math.isfinite(loss_sum):
            suspects = engine.suspects(order, self._snapshot)
            raise DivergenceError(advice.explain_divergence(epoch, suspects, self.task), history)
        if self.held_out:
            history.val_loss.append(engine.mean_loss(self.held_out.samples, self.held_out.rows))
        measured = self._measure()
        self._take_snapshot()
        best_loss = history.val_loss[self.best_epoch] if self.best else math.inf
        if self.patience and history.val_loss[-1] < best_loss:
            self.best_epoch = epoch
            self.best = engine.state(), self._settings
        history.loss.append(loss_sum / len(order))
        for name, number in measured.items():
            history.metrics[name].append(number)
        for loss, weights in updates:
            history.update_loss.append(loss)
            history._weight_rows.append(weights)
        if before is not None and not self._is_badly_scaled:  # which was warned of
            self._check_for_gradient(before)

    def use_metrics(self, metrics: dict[str, Metric]) -> None:
        self._metrics, self.history.metrics = metrics, {name: [] for name in metrics}

    def _measure(self) -> dict[str, float]:
        if not self._metrics:
            return {}
        task, objective = self.task, self.task.objective
        samples = self.held_out.samples if self.held_out else task.samples
        rows: Any = self.held_out.rows if self.held_out else slice(None)
        X = samples.X[rows].reshape(-1, *samples.x_shape)
        self.engine.state().write_to(task.optimizer)
        noise = random.Random(objective.noise_key + objective.epoch)
        with noise_from(noise.random):
            predictions = Module.predict(
                objective.model,
                X.astype(np.float32) if samples.singles[0] else X,
                threads=task.threads,
            )
        targets = samples.y[rows].reshape(-1, *samples.y_shape or ())
        return {
            name: as_real(
                metric(targets.copy(), predictions.copy()), f"the result of the metric {name}"
            )
            for name, metric in self._metrics.items()
        }

    def _descend(self, order: Slots) -> tuple[float, list[tuple[float, Floats]]]:
        if self._recorded is None:
            return self.engine.run(order), []
        loss_sum, updates = 0.0, []
        untrained = numbers_in(self._recorded)
        place = positions_in(serials_of(self.task.optimizer.params), serials_of(self._recorded))
        for start in range(0, len(order), self.task.batch_size):
            batch = order[start : start + self.task.batch_size]
            loss = self.engine.run(batch)
            loss_sum += loss
            if not math.isfinite(loss_sum):
                break
            weights = np.where(place < 0, untrained, self.engine.state().weights[place])
            updates.append((loss / len(batch), weights))
        return loss_sum, updates

    def _check_for_gradient(self, before: Floats) -> None:
        if isinstance(self.engine, EagerEngine):
            if not self.engine.has_gradient:
                advice.warn_of_no_gradient(self.engine.blocked)
            return
        state = self.engine.state()
        # Decay moves weights that have no gradient, so then stillness is no test.
        decay = getattr(self.task.optimizer, "weight_decay", 0.0)
        if decay or np.array_equal(before, state.weights):
            state.write_to(self.task.optimizer)
            advice.warn_of_no_gradient(advice.find_blocked_loss(self.task))

    def call_back(self, callback: Callback, epoch: int) -> bool:
        """Show the callback the current weights and take in its edits. False means stop."""
        optimizer = self.task.optimizer
        self.engine.leave_stores()
        self.engine.state().write_to(optimizer)
        trained = list(optimizer.params)
        try:
            verdict = callback(epoch, self.history)
            if not np.array_equal(serials_of(trained), serials_of(optimizer.params)):
                raise ValueError(
                    "a callback may not change which parameters the optimizer holds. To freeze "
                    "or unfreeze weights, call fit again with a new optimizer."
                )
        finally:
            optimizer.params = trained
        self.task.samples.read_again()
        if self.held_out and self.held_out.samples is not self.task.samples:
            self.held_out.samples.read_again()
        self.take_in_edits()
        return not isinstance(verdict, bool | np.bool_) or bool(verdict)

    def take_in_edits(self) -> None:
        if isinstance(self.engine, NativeEngine) and not self.engine.catch_up():
            self.engine = self._start_engine(native=True)
        self._take_snapshot(is_edited=True)

    @property
    def has_stalled(self) -> bool:
        return bool(self.patience and len(self.history.loss) - 1 - self.best_epoch >= self.patience)

    def finish(self) -> None:
        if self.best:
            self.best[0].write_to(self.task.optimizer)
            restore(self.task.objective.model, self.best[1])
        if isinstance(self.engine, NativeEngine):
            self.engine.keep_traces()
