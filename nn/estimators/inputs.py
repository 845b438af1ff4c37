"""Turns an estimator's sparse matrices, weights and labels into arrays for `fit`."""

from __future__ import annotations

import math
import reprlib
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..data.samples import Floats, read_weights

MAX_SPARSE_CELLS = 50_000_000


def refuse_large_sparse(data: Any, name: str) -> None:
    if hasattr(data, "toarray") and math.prod(data.shape) > MAX_SPARSE_CELLS:
        raise ValueError(
            f"{name} is a sparse matrix of shape {data.shape}, and the network needs it dense, so "
            f"the limit is {MAX_SPARSE_CELLS:,} cells, zeros included. Give partial_fit and "
            "predict fewer rows at a time, or make fewer columns, as TruncatedSVD does."
        )


def dense(data: Any) -> Any:
    return data.toarray() if hasattr(data, "toarray") else data


def rows_that_count(
    X: Floats, y: NDArray[Any], sample_weight: ArrayLike | None
) -> tuple[Floats, NDArray[Any], Floats | None]:
    """Without the rows of weight 0, and with weights whose mean is 1, or None if all are equal."""
    if sample_weight is None:
        return X, y, None
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(X), sample_weight)
    weights = read_weights(sample_weight, len(X), "")[:, 0]
    if not (counts := weights > 0.0).all():
        X, y, weights = X[counts], y[counts], weights[counts]
    weights = weights / weights.max()  # so that their sum cannot overflow
    return X, y, None if weights.min() == 1.0 else weights / weights.mean()


def indicators(y: NDArray[Any]) -> Floats:
    if len(wrong := np.argwhere((y != 0) & (y != 1))):
        row, column = wrong[0]
        raise ValueError(
            f"a y with several columns is multilabel, and holds only 0 and 1, but row {row}, "
            f"column {column} is {y.item(row, column)!r}. Encode it with MultiLabelBinarizer, or "
            "use MultiOutputClassifier."
        )
    return y.astype(np.float64)


def class_numbers(labels: NDArray[Any], classes: NDArray[Any]) -> NDArray[np.intp]:
    if len(classes) < 2:
        raise ValueError(f"a classifier needs two or more classes, but y has one class: {classes}")
    numbers = {label: number for number, label in enumerate(classes.tolist())}
    present, places = np.unique(labels, return_inverse=True)
    if unknown := [label for label in present.tolist() if label not in numbers]:
        raise ValueError(
            f"y holds {reprlib.repr(unknown)}, but the classes are {reprlib.repr(list(numbers))}. "
            "The first call to partial_fit must name them all."
        )
    return np.array([numbers[label] for label in present.tolist()], np.intp)[places]
