"""`accuracy`, a measure for `fit(metrics=...)` and for a step of your own."""

from __future__ import annotations

from typing import Any

import numpy as np

from autograd_core import array, ops
from autograd_core.support.observer import current_observer
from autograd_core.value import numbers_of


def accuracy(targets: Any, predictions: Any) -> Any:
    """The share of the predictions that name the right class, from 0 to 1.

    Pass it to `fit` as `metrics=[nn.accuracy]`, or call it yourself.

    Args:
        targets: The right answers. For a model with several outputs, they are class numbers or
            one-hot rows, and a negative class number is padding, which is not counted. For a model
            with one output, they are 0 and 1, or −1 and 1.
        predictions: The model's outputs for each sample. Of several outputs, the largest names the
            class. A single output is compared with ½ if no target is negative and every prediction
            is from 0 to 1, and otherwise with 0.

    >>> import nn
    >>> nn.accuracy([1, 0], [[0.2, 0.9], [0.1, 0.3]]), nn.accuracy([1, 0], [0.6, 0.4])
    (0.5, 1.0)
    """
    y, z = _as_array(targets), _as_array(predictions)
    is_single = z.size == y.size and (z.ndim == 1 or z.shape[-1] == 1)
    if not z.size or not (is_single or y.size in (z.size, z.size // z.shape[-1])):
        raise ValueError(f"accuracy got targets of shape {y.shape} for predictions of {z.shape}")
    # Sums of comparisons, with no branch, so that a step compiles once.
    if is_single:
        y, z = y.ravel(), z.ravel()
        is_signed = _count(y < 0.0) + _count(z < 0.0) + _count(z > 1.0)
        is_positive = z > 0.5 * ops.equal(is_signed, 0.0)
        return _count((is_positive == (y > 0.5)) & (z == z)) / len(y)
    z = z.reshape(-1, count := z.shape[-1])
    classes = np.arange(float(count))
    y = _is_first_largest(y.reshape(z.shape)) @ classes if y.size == z.size else y.ravel()
    is_right = (_is_first_largest(z) @ classes == y) & (z.sum(axis=1) == z.sum(axis=1))
    return ops.divide(_count(is_right), _count(y >= 0.0))


def _as_array(numbers: Any) -> Any:
    if current_observer.get():
        return array([x if np.ndim(x) == 0 else list(x) for x in numbers])
    if (cells := np.asarray(numbers)).dtype == object:
        cells = np.reshape(numbers_of([*cells.flat]), cells.shape)
    return cells.astype(float)


def _count(conditions: Any) -> Any:
    count = (conditions * 1.0).sum()
    return float(count) if isinstance(count, float) else count


def _is_first_largest(rows: Any) -> Any:
    is_largest = (rows == rows.max(axis=1, keepdims=True)) * 1.0
    return is_largest * (np.cumsum(is_largest, axis=1) == 1.0)
