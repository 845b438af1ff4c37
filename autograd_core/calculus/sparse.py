"""Jacobians that are mostly zeros: only the entries that the graph has a path for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, chain, compress
from operator import attrgetter
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .. import ops
from ..backward import topological_order
from ..rule import Primitive, flat
from ..support.lazy import cached_property
from ..support.limits import is_tie
from ..tracing.sweep import add_up, reverse_sweep, times
from ..value import Value, numbers_of
from .forms import Array, Container
from .graphs import slopes_as_numbers
from .linearisation import refuse_unless_current

Edges = dict[Value, list[tuple[Value, Any]]]  # each node's operands, with their partials
_FEW_VARIABLES = 32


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


@dataclass(frozen=True)
class SparseSlopes:
    entries: list[Any]  # those that the form does not hold
    form: Sparse
    # The rows that met an inf, a nan or a tie: each output, its variables, and its first entry.
    doubtful: list[tuple[Value, list[Value], int]]
    at_ties: bool = False

    def settle(self, entries: Any) -> None:
        """The dense sweep knows how to name a cause, and how to judge a limit."""
        for output, xs, first in self.doubtful:
            entries[first : first + len(xs)] = slopes_as_numbers([output], xs, self.at_ties)


def sparse_slopes(
    outputs: Sequence[Value], xs: Sequence[Value], as_graph: bool, at_ties: bool
) -> SparseSlopes:
    """Each output's slope for each of `xs` that it has a path to, even where that is 0 just now."""
    edges = edges_between(outputs, xs, as_graph)
    behind_a_pole = _behind_a_limit(edges, outputs if at_ties else [])
    _bypass_shared_nodes(edges, outputs)
    column_of = {x: column for column, x in enumerate(xs)}
    rows, entries, spoiled, hidden = [], [], [], []
    for output in outputs:
        reached = _reached_from(output, edges)
        slopes = reverse_sweep(output, filter(edges.get, reached), edges.__getitem__)
        variables = [node for node in reversed(reached) if node in column_of]
        rows.append([column_of[x] for x in variables])
        entries += (row := [slopes.get(x, 0.0) for x in variables])
        if not math.isfinite(sum(numbers_of(row))):
            spoiled.append((output, variables, len(entries) - len(row)))
        elif output in behind_a_pole:
            hidden.append((output, variables, len(entries) - len(row)))
    pattern = list(chain(*rows)), [0, *accumulate(map(len, rows))]
    fixed = None
    if as_graph:  # a stencil's entries are mostly constants, which the code need not write
        fixed = [x if type(x) is float and math.isfinite(x) else math.nan for x in entries]
        entries = list(compress(entries, map(math.isnan, fixed)))
    form = Sparse.of((len(outputs), len(xs)), *pattern, fixed)
    return SparseSlopes(entries, form, [] if as_graph else spoiled[:1] + hidden, at_ties)


def edges_between(outputs: Sequence[Value], xs: Sequence[Value], as_graph: bool) -> Edges:
    """The edges that lead to `xs` and can pass a gradient. Each node comes after its operands."""
    edges: Edges = {x: [] for x in xs}
    for node in topological_order(outputs, min((x._serial for x in xs), default=math.inf)):
        if node in edges or not node._rule:
            continue
        operands: Any = node._operands
        active = [
            i
            for i in node._input_positions
            if operands[i] in edges and not _is_always_zero(node._rule, operands, i)
        ]
        if not active:
            continue
        if as_graph:
            partials = node._rule.slopes(operands, node, active)
        else:
            stored = dict(zip(node._input_positions, node.partials, strict=True))
            partials = [stored[i] for i in active]
        edges[node] = [(operands[i], partial) for i, partial in zip(active, partials, strict=True)]
    if as_graph:
        refuse_unless_current([node for node in edges if edges[node]])
    return edges


def _is_always_zero(rule: Primitive, operands: Sequence[Any], position: int) -> bool:
    """Whether a partial is 0 at every point: a staircase's, or a product's with a constant 0."""
    if rule is ops.multiply:
        factor = operands[1 - position]
    elif rule is ops.DOT and position < len(operands) - 1:
        count = len(operands) // 2
        factor = operands[(position + count) % (2 * count)]
    elif rule is ops.TAKE:
        return position == 0
    else:
        return rule is ops.PEAK or (not rule.variadic and rule.partials[position] is flat)
    return type(factor) is float and factor == 0.0


def _behind_a_limit(edges: Edges, slopes: Sequence[Value]) -> set[Value]:
    """The nodes that follow from an infinite partial, or from a tie on the way to `slopes`."""
    found: set[Value] = set()
    for node in topological_order(slopes, min((x._serial for x in edges), default=math.inf)):
        if is_tie(node) or not found.isdisjoint(node.inputs):
            found.add(node)
    for node in edges:
        if edges[node] and not (
            found.isdisjoint(node.inputs) and math.isfinite(sum(node.partials))
        ):
            found.add(node)
    return found


def _bypass_shared_nodes(edges: Edges, outputs: Sequence[Value]) -> None:
    """Give a node that several rows share, if it has few variables, edges straight to those.

    This is forward mode. Without it, each row of a long recurrence would sweep all earlier steps.
    """
    shared = -1
    row_of: dict[Value, int] = {}
    for row, output in enumerate(outputs):
        row_of[output] = shared if output in row_of else row
    for node in filter(row_of.__contains__, reversed(edges)):
        for operand, _ in edges[node]:
            if row_of.setdefault(operand, row_of[node]) != row_of[node]:
                row_of[operand] = shared

    gradients = {x: [(x, cast(Any, 1.0))] for x in edges if not edges[x]}
    for node, onward in edges.items():
        if onward and row_of.get(node) == shared and all(x in gradients for x, _ in onward):
            if len({x for operand, _ in onward for x, _ in gradients[operand]}) <= _FEW_VARIABLES:
                terms: dict[Value, list[Any]] = {}
                for operand, partial in onward:
                    for x, slope in gradients[operand]:
                        terms.setdefault(x, []).append(times(partial, slope))
                edges[node] = gradients[node] = [(x, add_up(terms[x])) for x in terms]


def _reached_from(output: Value, edges: Edges) -> list[Value]:
    """The nodes that `output`'s gradient can reach, last first."""
    seen, frontier = {output}, [output]
    for node in frontier:
        for operand, _ in edges.get(node, ()):
            if operand not in seen:
                seen.add(operand)
                frontier.append(operand)
    return sorted(frontier, key=attrgetter("_serial"), reverse=True)
