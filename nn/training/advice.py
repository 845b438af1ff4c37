"""Saying why training diverged, or why it cannot move."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

import autograd_core
from autograd_core import Value

from ..data.checks import warn
from .engines import Task

if TYPE_CHECKING:
    from autograd_core.show.diagnosis import Finding

_ROWS_TO_INSPECT = 32


def explain_divergence(epoch: int, suspects: Sequence[tuple[int, Value]], task: Task) -> str:
    if doubt := task.objective.doubt:
        return f"training stopped in epoch {epoch}, since {doubt} Or start from other weights."
    cause = "the numbers grew until they overflowed"
    for row, loss in suspects:
        if details := [f.detail for f in _findings(loss) if f.kind == "non-finite"]:
            cause = f"for row {row}, {details[0]}"
            break
    remedy = f"Try a smaller learning rate than {task.optimizer.lr:g}, or scale X and y to about 1."
    if task.samples.dtype == "float32":
        remedy += " Or use float64, since float32 ends at 3e38 and takes 1e-38 for 0."
    if "logarithm" in cause:
        remedy = (
            "If the output is not a probability, or has saturated at 0 or 1, return logits and use "
            f"binary_cross_entropy_with_logits or cross_entropy. {remedy}"
        )
    return (
        f"training diverged in epoch {epoch}: {cause}. {remedy} The model is as it was before "
        "that epoch."
    )


def refuse_foreign_optimizer(task: Task, used: Sequence[Value]) -> None:
    """`used` are the nodes behind a sample's loss."""
    parameters, trained = task.objective.watch.parameters, task.optimizer.params
    if parameters is not trained and set(trained).isdisjoint(chain(parameters, used)):
        raise ValueError(
            "the optimizer holds none of this model's parameters. A model that is built or "
            "loaded anew needs a new optimizer, or use nn.load(path, into=model)."
        )


def find_blocked_loss(task: Task) -> Value | None:
    """A loss that is not 0, if no sample gives any weight a gradient."""
    n_rows, blocked = len(task.samples.X), None
    for row in np.linspace(0, n_rows - 1, min(n_rows, _ROWS_TO_INSPECT), dtype=int):
        loss = task.objective.at(task.samples, row)
        if any(task.objective.gradient_of(loss, task.optimizer.params)):
            return None
        blocked = loss if loss.data else blocked
    return blocked


def warn_of_no_gradient(blocked: Value | None) -> None:
    if blocked is not None:
        reasons = [f"{f.kind}: {f.detail}. {f.advice}" for f in _findings(blocked)]
        reasons = reasons or ["Check that the loss depends on the optimizer's parameters."]
        warn(f"no weight gets any gradient, so fit cannot learn. {' '.join(reasons)}")


def _findings(loss: Value) -> Sequence[Finding]:
    try:
        return autograd_core.diagnose(loss).findings
    except ValueError:  # a stale graph: the model edits .data as it runs
        return ()


def warn_of_computed_weight(node: Value, reason_for_eager: Exception | None) -> None:
    """A node such as `Value(r) * 0.1` that the model holds looks like a weight, but is none."""
    warn(
        f"the model uses {node!r}, a result of {node.op} from before this call. Only leaves are "
        "trained, so it will stay as it is. To train it, store Value(x.data) instead; to derive "
        "it from other weights, compute it inside forward."
        + (f" fit is running node by node: the code {reason_for_eager}" if reason_for_eager else "")
    )
