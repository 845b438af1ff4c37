"""Which rows `fit` trains on, and which it only measures."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from autograd_core.tape.structure import Slots

from ..data.checks import number_from_zero
from ..data.frames import refuse_reordered
from ..data.nesting import Shape, is_many
from ..data.samples import Samples

_SPLIT_SEED = 271828


@dataclass(frozen=True)
class HeldOut:
    samples: Samples
    rows: Slots


@dataclass(frozen=True)
class Chosen:
    """Which rows to hold out, as a mask."""

    is_held: NDArray[np.bool_]


def stratified(classes: NDArray[Any], fraction: float, seed: int) -> Chosen | float:
    """That fraction of each class. Even a rare one is on both sides, if it has three rows."""
    fraction = number_from_zero("validation_fraction", fraction, below=1)
    is_held, random = np.zeros(len(classes), bool), np.random.default_rng(seed)
    for label in np.unique(classes):
        rows = random.permutation(np.flatnonzero(classes == label))
        count = max(round(fraction * len(rows)), len(rows) > 2 and fraction > 0)
        is_held[rows[: min(count, len(rows) - 1)]] = True
    return Chosen(is_held) if is_held.any() else fraction


def split(
    samples: Samples, validation: Any, shuffle: bool
) -> tuple[Samples, Slots, HeldOut | None]:
    """The samples, the rows of them to train on, and those to validate on. None is copied."""
    rows = np.arange(len(samples.X), dtype=np.int64)
    if validation is None:
        return samples, rows, None
    if isinstance(validation, Chosen):
        return samples, rows[~validation.is_held], HeldOut(samples, rows[validation.is_held])
    if is_many(validation):
        other = _read_like(samples, validation)
        if samples.weights is not None or other.weights is not None:  # one program runs both
            samples, other = _weighted(samples), _weighted(other)
        return samples, rows, HeldOut(other, np.arange(len(other.X), dtype=np.int64))
    count = round(number_from_zero("validation, as a fraction,", validation, below=1) * len(rows))
    if not 0 < count < len(rows):
        raise ValueError(
            f"validation={validation} holds out {count} of {len(rows)} rows, but training and "
            "validation each need at least one"
        )
    if shuffle:
        # Always the same, or a second `fit` would validate on rows that the first trained on.
        # NumPy promises never to change this generator's numbers.
        np.random.RandomState(_SPLIT_SEED).shuffle(rows)
    return samples, np.sort(rows[:-count]), HeldOut(samples, np.sort(rows[-count:]))


def _read_like(samples: Samples, validation: Any) -> Samples:
    X, y, weights = _parts(samples, validation)
    other = Samples.of(X, y, weights, "validation ", samples.dtype)
    _refuse_other_shape("X", samples.x_shape, other.x_shape)
    _refuse_other_shape("y", samples.y_shape or (), other.y_shape or ())
    refuse_reordered(other.columns, samples.columns, "validation X", "X's")
    refuse_reordered(other.y_columns, samples.y_columns, "validation y", "y's")
    return other


def _parts(samples: Samples, validation: Any) -> tuple[Any, ...]:
    if samples.y_shape is None:
        if not isinstance(validation, tuple) or _axes(validation) <= 1 + len(samples.x_shape):
            return validation, None, None
        if len(validation) > 3 or any(y is not None for y in validation[1:2]):
            raise ValueError(
                "with no y, validation must be a fraction, X alone, or (X, None, sample_weight)"
            )
    elif not isinstance(validation, tuple | list):
        raise TypeError(
            f"validation must be a pair (X, y) or a fraction, got {type(validation).__name__}"
        )
    elif len(validation) not in (2, 3):
        raise ValueError(
            f"validation must be a pair (X, y), or (X, y, sample_weight), got {len(validation)} "
            "items"
        )
    elif validation[1] is None:
        raise ValueError("validation needs a y, since fit was given one, got None")
    return (*validation, None, None)[:3]


def _axes(data: Any) -> int:
    if hasattr(data, "shape"):
        return len(data.shape)
    return 1 + _axes(next(iter(data), 0.0)) if isinstance(data, list | tuple) else 0


def _refuse_other_shape(name: str, ours: Shape, theirs: Shape) -> None:
    ours, theirs = ours or (1,), theirs or (1,)
    if len(ours) == len(theirs) == 1 and ours != theirs:
        raise ValueError(f"validation {name} has {theirs[0]} columns but {name} has {ours[0]}")
    if ours != theirs:
        raise ValueError(f"a sample of validation {name} has shape {theirs} but {name}'s is {ours}")


def _weighted(samples: Samples) -> Samples:
    if samples.weights is None:
        return replace(samples, weights=np.ones((len(samples.X), 1)))
    return samples
