"""A model's forward and backward passes as JavaScript, for web/model.js."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from autograd_core import Value, ops
from autograd_core.support.observer import nested
from autograd_core.tape.builder import with_leaves
from autograd_core.tape.checks import split_checks
from autograd_core.tape.on_arrays import failing_rows
from autograd_core.tape.source.script import JavaScript
from autograd_core.tape.source.writer import Number
from autograd_core.tape.structure import Tape, numbers_in, positions_in, serials_of
from autograd_core.tracing.recorder import Untraceable
from autograd_core.tracing.trace import Traceable

from ..data.samples import Samples
from ..prediction import CATCHES_REFUSAL, outputs_of, trace_one_path
from ..training.objective import Objective

MAX_OPERANDS = 20_000


def write_passes(
    objective: Objective,
    samples: Samples,
    weights: Sequence[Value],
    run: Callable[[list[Any]], tuple[Any, list[Value]]],
) -> dict[str, str]:
    """Three functions. `run(x)` gives what the model does, and the nodes that the page shows.

    `forward` writes the outputs and the nodes. `learn` writes the loss and each weight's gradient.
    `backward` writes those, the nodes and their gradients. Each ends with whether its checks held.
    """
    model, n_in = objective.model, samples.X.shape[1]

    def record(function: Traceable, numbers: list[float]) -> tuple[Tape, int]:
        """The tape, and how many of its outputs come before the checks."""
        traced = trace_one_path(function, numbers, model, objective.loss)
        tape, size = traced.tape, len(traced.tape.structure.operands)
        if size > MAX_OPERANDS:
            raise ValueError(
                f"one sample's graph has {size:,} edges, and a playground's limit is "
                f"{MAX_OPERANDS:,}. Use a smaller model, or train this one with nn.fit."
            )
        if any(value.inputs for value in tape.live):
            raise Untraceable("uses a Value that was computed before the call")
        return _reading(tape, weights), len(tape.structure.outputs) - len(traced.outcomes)

    def loss_and_nodes(inputs: list[Value]) -> tuple[list[Value], None]:
        with nested():
            predicted, nodes = run(inputs[:n_in])
        answer: Any = lambda _: predicted  # noqa: E731  (a model that has already run)
        return [replace(objective, model=answer)(inputs[:n_in], inputs[n_in:]), *nodes], None

    def outputs_and_nodes(inputs: list[Value]) -> tuple[list[Value], None]:
        predicted, nodes = run(inputs)
        return [*outputs_of(predicted)[0], *nodes], None

    x, target = samples.X[0].tolist(), samples.y[0].tolist()
    tape, count = record(loss_and_nodes, x + target)
    _check_every_row(tape, count, objective, samples)
    script = JavaScript(tape)
    loss, *shown = script.outputs[:count]
    gradients, first = script.gradients(loss), tape.structure.n_inputs
    learnt = [script.values[loss], *[gradients.get(first + i, 0.0) for i in range(len(weights))]]
    inner = [script.values[slot] for slot in shown] + [gradients.get(slot, 0.0) for slot in shown]

    tape, n_results = record(outputs_and_nodes, x)
    forward = JavaScript(tape)
    results = [forward.values[slot] for slot in forward.outputs[:n_results]]
    return {
        "forward": _function(forward, results, n_results),
        "learn": _function(script, learnt, count),
        "backward": _function(script, learnt + inner, count),
    }


def _function(script: JavaScript, results: list[Number], first_check: int) -> str:
    held: Number = 1.0
    for slot in script.outputs[first_check:]:
        held = script.apply(ops.multiply, [held, script.values[slot]])
    return script.function([*results, held])


def _check_every_row(tape: Tape, first_check: int, objective: Objective, samples: Samples) -> None:
    outputs = tape.structure.outputs
    structure = replace(tape.structure, outputs=(outputs[0], *outputs[first_check:]))
    _, checks = split_checks(replace(tape, structure=structure))
    for row in failing_rows(checks, (samples.X, samples.y)):
        objective.at(samples, row)  # raises the eager error
        raise Untraceable(CATCHES_REFUSAL)


def _reading(tape: Tape, weights: Sequence[Value]) -> Tape:
    """The same tape with `weights`, in order, as its live `Value`s. Any others become constants."""
    old, serials = tape.structure, serials_of(weights)
    place = positions_in(serials, tape.live_serials)
    place = np.where(place < 0, len(weights) + np.arange(old.n_live), place)
    leaves = np.append(place, len(weights) + old.n_live + np.arange(old.n_constants))
    structure = with_leaves(old, old.n_inputs + leaves, len(weights), old.n_live + old.n_constants)
    return Tape(structure, list(weights), serials, np.append(numbers_in(tape.live), tape.constants))
