"""Jacobians that are mostly zeros: only the entries that the graph has a path for."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress
from operator import attrgetter
from typing import Any, cast

from ..backward import topological_order
from ..support.limits import is_tie
from ..tape.sweep import add_up, reverse_sweep, times
from ..tracing.edges import Edges, edges_between
from ..value import Value, numbers_of
from .forms.sparse import Sparse
from .graphs import slopes_as_numbers

_FEW_VARIABLES = 32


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
