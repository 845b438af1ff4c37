"""The sparse Jacobian of a stencil on a long array, found one diagonal at a time.

Slices and `concatenate` move whole diagonals, and every other rule scales and adds them. So the
pattern is known from the moves, and each diagonal is a vector that is computed across lanes.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ... import ops
from ...backward import topological_order
from ...tape.sweep import add_up, times
from ...tracing.edges import edges_between
from ...tracing.vectors.moves import Move, move
from ...tracing.vectors.rolling import Rolling
from ...value import Value
from ..forms.sparse import Sparse

Line = tuple[Fraction, Fraction]  # (a, b): row i's entry is in column a + b * i
_MOST_DIAGONALS = 32
_MOST_PRODUCTS = 2000  # each is compiled into a loop's body


class Diagonal(NamedTuple):
    slopes: Any  # a vector, or a float for every row
    is_stored: NDArray[np.bool_]  # the slopes of other rows are 0
    fixed: NDArray[np.float64]  # the slopes, with nan for those that vary


def stencil_slopes(
    rolling: Rolling, outputs: Sequence[Value], xs: Sequence[Value]
) -> tuple[list[Any], Sparse] | None:
    """What `sparse_slopes` would find after unrolling, or None if this is no stencil."""
    if len(outputs) != 1 or len(xs) != 1:
        return None
    height, width = rolling.length_of(outputs[0]), rolling.length_of(xs[0])
    if not (height and width):
        return None
    edges = edges_between(outputs, xs, as_graph=True)
    has_constants = _with_constant_rows(rolling, outputs[0], xs[0])
    identity = Diagonal(1.0, np.ones(width, bool), np.ones(width))
    found, products = {xs[0]: {(Fraction(0), Fraction(1)): identity}}, 0
    for node in filter(edges.get, edges):
        rule = node._rule
        if isinstance(rule, Move):
            if rule.kind not in ("pick", "place"):
                return None
            found[node] = dict(_moved(rolling, rule, *x) for x in found[edges[node][0][0]].items())
            continue
        # Unrolled, a constant 0 or a constant condition would take entries out of the pattern.
        is_sum = rule in (ops.add, ops.subtract, ops.TOTAL)
        if not is_sum and len(node.inputs) > 1 and not has_constants.isdisjoint(node.inputs):
            return None
        terms: dict[Line, list[Diagonal]] = {}
        for operand, partial in edges[node]:
            products += len(found[operand])
            for line, diagonal in found[operand].items():
                terms.setdefault(line, []).append(_scaled(diagonal, partial))
        if len(terms) > _MOST_DIAGONALS or products > _MOST_PRODUCTS:
            return None
        found[node] = {line: _added(parts) for line, parts in terms.items()}
    return _laid_out(rolling, found.get(outputs[0], {}), (height, width))


def _rows_of(rule: Move, count: int) -> NDArray[np.intp]:
    return rule.start + rule.step * np.arange(count)


def _applied(rule: Move, array: NDArray[Any]) -> NDArray[Any]:
    """A pick or a place, on numbers that are known."""
    assert rule.length
    if rule.kind == "pick":
        return array[_rows_of(rule, rule.length)]
    placed = np.zeros(rule.length, array.dtype)
    placed[_rows_of(rule, len(array))] = array
    return placed


def _with_constant_rows(rolling: Rolling, output: Value, x: Value) -> set[Value]:
    """The vectors of which some row might be a plain float, if they were unrolled."""
    traced: dict[Value, NDArray[np.bool_]] = {}
    for node in topological_order([output]):
        if length := rolling.length_of(node):
            rule, known = node._rule, [traced[a] for a in node.inputs if a in traced]
            kind = rule.kind if isinstance(rule, Move) else None
            if node is x or (kind == "spread" and node.inputs):
                traced[node] = np.ones(length, bool)
            elif isinstance(rule, Move) and kind in ("pick", "place") and known:
                traced[node] = _applied(rule, known[0])
            elif kind or (rule is ops.select and not all(a.all() for a in known)):
                traced[node] = np.zeros(length, bool)
            else:
                traced[node] = np.any(known, axis=0)
    return {node for node, rows in traced.items() if not rows.all()}


def _moved(rolling: Rolling, rule: Move, line: Line, given: Diagonal) -> tuple[Line, Diagonal]:
    (a, b), slopes = line, given.slopes
    if rule.kind == "pick":
        line = a + b * rule.start, b * rule.step
    else:
        line = a - b * rule.start / rule.step, b / rule.step
    if rule.kind == "place" or isinstance(slopes, Value):
        slopes = rolling.moved(rule, slopes)
    return line, Diagonal(slopes, _applied(rule, given.is_stored), _applied(rule, given.fixed))


@np.errstate(all="ignore")
def _scaled(given: Diagonal, partial: Any) -> Diagonal:
    factor = math.nan if isinstance(partial, Value) else partial
    fixed = np.where(given.is_stored, factor * given.fixed, 0.0)
    return Diagonal(times(partial, given.slopes), given.is_stored, fixed)


@np.errstate(all="ignore")
def _added(parts: list[Diagonal]) -> Diagonal:
    slopes, is_stored, fixed = zip(*parts, strict=True)
    return Diagonal(add_up(list(slopes)), np.any(is_stored, axis=0), np.sum(fixed, axis=0))


def _laid_out(
    rolling: Rolling, diagonals: dict[Line, Diagonal], shape: tuple[int, int]
) -> tuple[list[Any], Sparse] | None:
    """Only the diagonals that vary are computed, and the form puts their rows in place."""
    height, width = shape
    vectors: list[Value] = []
    cells, fixed, origins = [], [], []
    for (a, b), (slopes, is_stored, known) in diagonals.items():
        rows, scale = np.flatnonzero(is_stored), math.lcm(a.denominator, b.denominator)
        cells.append(rows * width + (int(a * scale) + int(b * scale) * rows) // scale)
        fixed.append(np.where(np.isfinite(known), known, math.nan)[rows])
        origins.append(len(vectors) * height + rows)
        if np.isnan(fixed[-1]).any():
            spread = move("spread", None, height)
            vectors.append(slopes if isinstance(slopes, Value) else rolling.moved(spread, slopes))
    if not cells:
        return None
    stored, order = np.unique(np.concatenate(cells), return_index=True)
    if len(stored) < sum(map(len, cells)):  # two diagonals cross, as in x + x[::-1]
        return None
    entries = np.concatenate(fixed)[order]
    row_starts = np.searchsorted(stored, width * np.arange(height + 1))
    picks = np.concatenate(origins)[order][np.isnan(entries)]
    form = Sparse.of(shape, stored % width, row_starts, entries)
    return vectors, form.picking(picks, len(vectors) * height)
