"""The form of a sparse matrix, from which a compiled function rebuilds it at each call."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Array, Container


@dataclass(frozen=True)
class Sparse(Container):
    """The form of a `csr_array`. Its one part is the stored entries that vary, row by row."""

    shape: tuple[int, int] = (0, 0)
    # Bytes, so that forms compare and hash.
    columns: bytes = field(default=b"", repr=False)
    row_starts: bytes = field(default=b"", repr=False)
    fixed: bytes = field(default=b"", repr=False)  # every entry, with nan for those that vary
    picks: bytes = field(default=b"", repr=False)  # where the part has those, if not in order

    @classmethod
    def of(cls, shape: tuple[int, int], columns: Any, row_starts: Any, fixed: Any = None) -> Sparse:
        from scipy.sparse import csr_array

        fixed = np.full(len(columns), math.nan) if fixed is None else np.asarray(fixed, float)
        columns, row_starts = (np.asarray(x, np.int32).tobytes() for x in (columns, row_starts))
        varying = Array((int(np.isnan(fixed).sum()),))
        return cls(csr_array, (varying,), (...,), shape, columns, row_starts, fixed.tobytes())

    def picking(self, picks: NDArray[np.intp], count: int) -> Sparse:
        """The same matrix, whose varying entries are at `picks` among `count` numbers."""
        if np.array_equal(picks, np.arange(count)):
            return self
        return replace(self, parts=(Array((count,)),), picks=picks.astype(np.intp).tobytes())

    @cached_property
    def _model(self) -> tuple[Any, NDArray[np.intp] | slice]:
        """A matrix that SciPy has checked, and the places of the entries that vary."""
        pattern = [np.frombuffer(x, np.int32) for x in (self.columns, self.row_starts)]
        model = self.kind((np.frombuffer(self.fixed), *pattern), shape=self.shape)
        places = np.flatnonzero(np.isnan(model.data))
        if len(steps := np.unique(np.diff(places))) == 1:  # as one diagonal's are; it is quicker
            return model, slice(places[0], places[-1] + 1, steps[0])
        return model, places

    def holding(self, items: list[Any]) -> Any:
        (entries,) = items
        if entries.ndim > 1:
            raise TypeError(CANNOT_STACK)
        # As unpickling does, this skips the constructor, whose checks outlast most Jacobians.
        (model, places), matrix = self._model, object.__new__(self.kind)
        vars(matrix).update(vars(model))
        # Copies, since SciPy edits even a pattern in place.
        matrix.indices, matrix.indptr = model.indices.copy(), model.indptr.copy()
        matrix.data = model.data.copy()
        matrix.data[places] = entries[np.frombuffer(self.picks, np.intp)] if self.picks else entries
        return matrix


CANNOT_STACK = (
    "map cannot stack sparse matrices. Write [f(row) for row in rows], which is compiled too, or "
    "leave out sparse=True."
)
