"""What a model's outputs mean, so that a playground draws the right picture of them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from autograd_core import Value
from autograd_core.rule import as_operand

from ..data.samples import Samples
from ..losses import cross_entropy
from ..prediction import outputs_of
from ..training.objective import Objective


def reading_of(objective: Objective, samples: Samples) -> dict[str, Any] | None:
    """None for a regression. Otherwise the classes' `names`, and each row's class in `labels`.

    One output is divided at `cut`, and several vote by the largest.
    """
    y, levels = samples.y, np.unique(samples.y)
    outputs, is_single = outputs_of(objective.model(samples.X[0].tolist()))
    if (n_outputs := len(outputs)) == 1:
        if y.shape[1] > 1 or len(levels) != 2:
            return None
        low, high = levels.tolist()
        cut = _cut(objective, is_single, low, high)
        return {
            "names": [f"{low:g}", f"{high:g}"],
            "labels": (y[:, 0] == high).astype(int).tolist(),
            "levels": [low, high],
            "cut": cut,
            "isLogit": cut == 0 and (low, high) == (0, 1),
        }
    is_cross_entropy = objective.loss is cross_entropy
    if y.shape[1] == 1 and np.isin(levels, range(n_outputs)).all():
        labels, is_logit = y[:, 0].astype(int), True
    elif y.shape[1] == n_outputs and (
        is_cross_entropy or (len(levels) == 2 and ((y == levels[1]).sum(axis=1) == 1).all())
    ):
        labels, is_logit = y.argmax(axis=1), is_cross_entropy
    else:
        return None
    names = samples.y_columns if len(samples.y_columns) == n_outputs else range(n_outputs)
    return {"names": list(map(str, names)), "labels": labels.tolist(), "isLogit": is_logit}


def _cut(objective: Objective, is_single: bool, low: float, high: float) -> float:
    """The output at which the loss favours neither label: their middle, or 0 for a logit."""

    def loss(output: float, target: float) -> float:
        pair = (Value(output), target) if is_single else ([Value(output)], [target])
        try:
            result = as_operand(objective.loss(*pair), "a sample's loss")
        except Exception:  # such as a logarithm's, at an output that the model never gives
            return math.nan
        return result.data if isinstance(result, Value) else result

    middle = low / 2 + high / 2
    for cut in (middle, 0.0, 0.5):
        if math.isfinite(loss(cut, low)) and math.isclose(loss(cut, low), loss(cut, high)):
            return cut
    # A loss that weights the classes is even at none of those. A logit's falls without end.
    return 0.0 if loss(high + 2, high) < loss(high + 1, high) < loss(high, high) else middle
