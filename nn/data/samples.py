"""Turns the user's data into rows of floats, or says which cell is to blame."""

from __future__ import annotations

import math
import reprlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from autograd_core.rule import REAL_TYPES
from autograd_core.tracing.singles import Single

from .checks import warn, whole_number
from .frames import column_names, warn_if_misaligned
from .nesting import Shape, is_many

Floats = NDArray[np.float64]
# A column's curvature goes as its square, so beyond this no ordinary rate suits every weight.
_LARGEST_SAFE_SCALE = 100.0
_FIELDS = "X", "y", "weights"


@dataclass
class Samples:
    """Each array has a flat row for each sample, whatever shape the sample was given in."""

    X: Floats
    y: Floats  # with no columns, if none was given
    x_shape: Shape  # of one sample
    y_shape: Shape | None
    weights: Floats | None
    scales: Floats  # the root mean square of each column of X, and then of y
    columns: tuple[str, ...]  # X's names for them, if it is a frame
    y_columns: tuple[str, ...]
    role: str  # what messages put before "X" and "y"
    singles: tuple[bool, bool]  # whether X came as float32, and whether y did
    given: tuple[Any, Any, Any]  # the user's own X, y and weights
    dtype: str = "float64"  # to train in. If it is float32, data that came so stays so.
    seeds: Floats | None = None  # once the model has drawn a random number: see noise.py

    @classmethod
    def of(
        cls,
        X: ArrayLike,
        y: ArrayLike | None,
        weights: ArrayLike | None = None,
        role: str = "",
        dtype: str = "float64",
    ) -> Samples:
        inputs, x_shape, scales = read_rows(X, f"{role}X", dtype)
        targets, y_shape = inputs[:, :0], None
        if y is not None:
            targets, y_shape, y_scales = read_rows(y, f"{role}y", dtype)
            scales = np.append(scales, y_scales)
        if len(inputs) != len(targets):
            raise ValueError(f"{role}X has {len(inputs)} rows but {role}y has {len(targets)}")
        if not len(inputs):
            raise ValueError(f"{role}X has no rows")
        warn_if_misaligned(X, y, role)
        warn_if_misaligned(X, weights, role, "sample_weight")
        column = None if weights is None else read_weights(weights, len(inputs), role, dtype)
        names = column_names(X), column_names(y)
        return cls(
            inputs,
            targets,
            x_shape,
            y_shape,
            column,
            scales,
            *names,
            role,
            (is_single(X), is_single(y)),
            (X, y, weights),
            dtype,
        )

    def read_again(self) -> None:
        """Take in a callback's edits, whether or not the data had to be copied."""
        self._converted.clear()
        for field, name, data in zip(_FIELDS, ("X", "y", "sample_weight"), self.given, strict=True):
            if data is None:
                continue
            if field == "weights":
                rows = read_weights(data, len(self.X), self.role, self.dtype)
            else:
                rows = read_rows(data, self.role + name, self.dtype)[0]
            if rows.shape != vars(self)[field].shape:
                raise ValueError(f"a callback may edit {self.role}{name}, but not resize it")
            setattr(self, field, rows)

    @classmethod
    def read(cls, X: ArrayLike, y: ArrayLike) -> Samples:
        """For pictures, which need a `y`, and no more than two axes."""
        if y is None:
            raise ValueError("y must have one row of numbers for each sample, got None")
        samples = cls.of(X, y)
        _refuse_nested(len(samples.X), samples.x_shape, "X")
        _refuse_nested(len(samples.X), samples.y_shape or (), "y")
        samples.warn_of_scale([i for i in samples.large_columns if i < samples.X.shape[1]])
        return samples

    @property
    def y_is_flat(self) -> bool:
        """Whether y was given as one number for each row."""
        return self.y_shape == ()

    @property
    def arrays(self) -> tuple[Floats, ...]:
        """Those of X, y, the seeds and the weights that there are."""
        parts = self.X, self.y, self.seeds, self.weights
        return tuple([x for x in parts if x is not None and x.size])

    @property
    def in_dtype(self) -> tuple[NDArray[Any], ...]:
        """`arrays`, as compiled code reads them."""
        for array in [x for x in self.arrays if id(x) not in self._converted]:
            self._converted[id(array)] = array.astype(self.dtype, copy=False)
        return tuple([self._converted[id(x)] for x in self.arrays])

    @cached_property
    def _converted(self) -> dict[int, NDArray[Any]]:
        return {}

    def cells(self, row: int) -> list[float]:
        """That row of each of `arrays`, end to end."""
        rest = [
            x for part in (self.seeds, self.weights) if part is not None for x in part[row].tolist()
        ]
        return (
            cells_of(self.X[row], self.singles[0]) + cells_of(self.y[row], self.singles[1]) + rest
        )

    @property
    def large_columns(self) -> list[int]:
        return np.flatnonzero(self.scales > _LARGEST_SAFE_SCALE).tolist()

    def column(self, i: int) -> Floats:
        """Counting through X and on into y."""
        return self.X[:, i] if i < self.X.shape[1] else self.y[:, i - self.X.shape[1]]

    def warn_of_scale(self, columns: Sequence[int]) -> None:
        if columns:
            n_in = self.X.shape[1]
            worst = max(columns, key=lambda column: (column < n_in, self.scales[column]))
            if worst < n_in:
                place, kind = f"X's {position_of(worst, self.x_shape, self.columns)}", "inputs"
            else:
                place = f"y's {position_of(worst - n_in, self.y_shape or (), self.y_columns)}"
                kind = "targets"
            also = " The same goes for y." * (worst < n_in <= max(columns))
            warn(
                f"{place} has a typical size of {self.scales[worst]:.3g}, and descent needs {kind} "
                f"near 1. Subtract each column's mean and divide by its standard deviation.{also}"
            )

    def place_of(self, number: float, row: int, cells: Sequence[float]) -> str:
        """The start of a message about `number`, which was refused while running on `cells`."""
        n_in = self.X.shape[1]
        at = find_cell(number, cells, [*range(n_in, n_in + self.y.shape[1]), *range(n_in)])
        if at is None:
            return f"at row {row} of {self.role}X{' and y' * bool(self.y.size)}:"
        name, shape = ("X", self.x_shape) if at < n_in else ("y", self.y_shape or ())
        cell = f"row {row}"
        if math.prod(shape) > 1:
            cell += f", {position_of(at if at < n_in else at - n_in, shape)}"
        return f"{self.role}{name} holds {number:.15g} at {cell}, but"


def is_single(data: Any) -> bool:
    kinds = [data.dtype] if hasattr(data, "dtype") else getattr(data, "dtypes", [None])
    return all(kind == np.dtype(np.float32) for kind in kinds)


def cells_of(row: Floats, is_single: bool) -> list[float]:
    """Those that came as float32 go on comparing as such."""
    cells: list[float] = row.tolist()
    return list(map(Single, cells)) if is_single else cells


def find_cell(number: float, cells: Sequence[float], among: Sequence[int]) -> int | None:
    """The cell that is this very object, since others may be equal to it; or else an equal one."""
    equal = [i for i in among if cells[i] == number]
    return next((i for i in equal if cells[i] is number), equal[0] if equal else None)


def read_weights(given: ArrayLike, n_rows: int, role: str, dtype: str = "float64") -> Floats:
    name = f"{role}sample_weight"
    weights, shape, _ = read_rows(given, name, dtype)
    if weights.shape != (n_rows, 1):
        raise ValueError(
            f"{name} needs one number for each of {role}X's {n_rows} rows, got shape "
            f"{(len(weights), *shape)}"
        )
    for row in np.flatnonzero(weights < 0.0)[:1]:
        raise ValueError(f"{name} holds {weights[row, 0]:g} at row {row}, but must be at least 0")
    if not weights.any():
        raise ValueError(
            f"{name} is 0 for every row, so no row would count: some weight must be above zero"
        )
    return weights


def as_rows(data: ArrayLike, name: str) -> Floats:
    """`data` as a finite, C-ordered float64 matrix. One that already is so is not copied."""
    rows, shape, _ = read_rows(data, name)
    _refuse_nested(len(rows), shape, name)
    return rows


def _refuse_nested(n_rows: int, shape: Shape, name: str) -> None:
    if len(shape) > 1:
        raise ValueError(
            f"{name} must have one row of numbers for each sample, got shape {(n_rows, *shape)}"
        )


def read_rows(data: ArrayLike, name: str, dtype: str = "float64") -> tuple[Floats, Shape, Floats]:
    """A flat row for each sample, the shape of one sample, and each column's root mean square."""
    array = _as_floats(data, name, dtype)
    shape = array.shape[1:]
    if 0 in shape:
        raise ValueError(f"{name} has no columns: its shape is {array.shape}")
    rows = array if array.ndim == 2 else array.reshape(len(array), math.prod(shape))
    # One pass with no temporary array finds both nan and bad scaling.
    with np.errstate(all="ignore"):
        norms = np.sqrt(np.einsum("ij,ij->j", rows, rows), dtype=float)
    most = float(np.finfo(dtype).max)
    for column in np.flatnonzero(~(norms <= most)).tolist():
        for row in np.flatnonzero(~(abs(rows[:, column]) <= most))[:1]:
            advice = "fill in or drop the missing (NaN) and infinite entries"
            if np.isfinite(number := rows[row, column]):
                advice = f"that is past float32's range of {most:.2g}. Scale it, or use float64"
            raise ValueError(
                f"{name} holds {number} at {_cell(data, row, column, shape)}: {advice}"
            )
    scales = norms / math.sqrt(max(1, len(rows)))
    return rows, shape, scales


def _as_floats(data: Any, name: str, dtype: str) -> Floats:
    if hasattr(data, "toarray"):
        raise TypeError(f"{name} is a sparse matrix: pass {name}.toarray()")
    if hasattr(data, "mask") and isinstance(data, np.ndarray):
        data = np.ma.filled(data.astype(float), np.nan)
    try:
        array = np.asarray(data)
        if array.dtype == object and array.ndim == 1 and all(map(is_many, array)):
            array = np.asarray(data := array.tolist())  # such as a column of lists
    except ValueError:
        raise ValueError(_describe_ragged(data, name)) from None
    if not array.ndim:
        raise ValueError(
            f"{name} must have one row of numbers for each sample, got {type(data).__name__}"
        )
    if array.dtype.kind not in "biuf":
        # As objects, since one piece of text would turn every number into text.
        cells = np.asarray(data, dtype=object).reshape(len(array), -1 if array.size else 0)
        for (row, column), cell in np.ndenumerate(cells):
            if array.dtype.kind in "mM" or not isinstance(cell, REAL_TYPES):
                raise ValueError(
                    f"{name} holds {reprlib.repr(cell)} ({type(cell).__name__}) at "
                    f"{_cell(data, row, column, array.shape[1:])}, where a real number is needed"
                )
    return np.ascontiguousarray(array, dtype if array.dtype == dtype else np.float64)


def _describe_ragged(rows: Any, name: str) -> str:
    level: list[tuple[Shape, Any]] = [((i,), row) for i, row in enumerate(rows)]
    while len(set(lengths := [len(x) if is_many(x) else None for _, x in level])) == 1:
        if not lengths[0]:
            break
        level = [((*path, i), x) for path, part in level for i, x in enumerate(part)]
    odd = next((i for i, length in enumerate(lengths) if length != lengths[0]), None)
    if odd is None:
        return f"{name} must hold numbers, but some of its cells are sequences"

    def describe(i: int) -> str:
        row, *inside = level[i][0]
        size = "is one number" if lengths[i] is None else f"has length {lengths[i]}"
        return f"row {row}{''.join(f'[{k}]' for k in inside)} {size}"

    problem = f"{name} is ragged: {describe(odd)} but {describe(0)}."
    if None in lengths:
        return problem
    longest = max(filter(None, lengths))
    return (
        f"{problem} If they are sequences, pad each to the longest, as in [list(row) + [PAD] * "
        f"({longest} - len(row)) for row in rows]. Pad inputs with a valid token, such as 0, and "
        "targets with -1: nn.cross_entropy(logits, target, ignore=-1) gives those no loss."
    )


def position_of(column: int, shape: Shape, names: Sequence[Any] = ()) -> str:
    """Where a column of the flat row is, in a sample of this shape."""
    if len(shape) > 1:
        return f"position {tuple(map(int, np.unravel_index(column, shape)))}"
    return f"column {column}" + (f" ({names[column]!r})" if len(names) else "")


def _cell(data: Any, row: int, column: int, shape: Shape) -> str:
    return f"row {row}, {position_of(column, shape, getattr(data, 'columns', ()))}"


def _check_class_numbers(labels: Floats, n_classes: float, name: str) -> None:
    for row in np.flatnonzero((labels < 0) | (labels >= n_classes) | (labels % 1 != 0))[:1]:
        expected = "from 0 up" if n_classes == np.inf else f"from 0 to {n_classes - 1}"
        raise ValueError(
            f"{name} holds {labels[row]:g} at row {row}, but class numbers are whole numbers "
            f"{expected}"
        )


def one_hot(labels: ArrayLike, n_classes: int | None = None) -> Floats:
    """Turn class numbers into an array of rows, each with 1 in its class's column and 0 elsewhere.

    Args:
        labels: Class numbers, counted from 0. A single number gives a single row.
        n_classes: The number of columns. By default, one more than the largest label.

    >>> import nn
    >>> nn.one_hot([2, 0]).tolist()
    [[0.0, 0.0, 1.0], [1.0, 0.0, 0.0]]
    """
    if np.isscalar(labels):
        return np.array(one_hot(np.array([labels]), n_classes)[0])
    rows = as_rows(labels, "labels")
    if rows.shape[1] != 1:
        raise ValueError(f"labels must have one class number for each row, got shape {rows.shape}")
    numbers = rows[:, 0]
    if n_classes is not None:
        n_classes = whole_number("n_classes", n_classes)
    _check_class_numbers(numbers, n_classes or np.inf, "labels")
    encoded = np.zeros((len(numbers), n_classes or int(numbers.max(initial=-1)) + 1))
    encoded[np.arange(len(numbers)), numbers.astype(int)] = 1.0
    return encoded
