"""The form of a Jacobian or Hessian whose variables, or results, are a structure."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate
from typing import Any

from . import Array, Constant, Container, Form, Wrapped, size_of


@dataclass(frozen=True)
class InBlocks(Container):
    """One matrix, cut up as JAX does: the structure of `rows`, and within it of `columns`."""

    rows: Form
    columns: Form

    def holding(self, items: list[Any]) -> Any:
        (matrix,) = items

        def block(rows: slice, height: Any, columns: slice, width: Any) -> Any:
            return matrix[..., rows, columns].reshape(matrix.shape[:-2] + height + width)[()]

        return _filled(self.rows, 0, lambda *x: _filled(self.columns, 0, lambda *y: block(*x, *y)))


def matrix_form(rows: Form, columns: Form) -> Form:
    if isinstance(rows, Array) and isinstance(columns, Array):
        return Array(rows.shape + columns.shape)
    return InBlocks(tuple, (Array((size_of(rows), size_of(columns))),), (...,), rows, columns)


def _filled(form: Form, start: int, leaf: Callable[[slice, tuple[int, ...]], Any]) -> Any:
    if isinstance(form, Constant):
        return form.thing
    if isinstance(form, Array):
        return leaf(slice(start, start + size_of(form)), form.shape)
    starts = accumulate(map(size_of, form.parts), initial=start)
    parts = [_filled(part, at, leaf) for part, at in zip(form.parts, starts, strict=False)]
    return parts[0] if isinstance(form, Wrapped) else form.holding(parts)
