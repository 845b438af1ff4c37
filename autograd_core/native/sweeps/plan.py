"""Each kind of sweep, as terms `node += weight * source`. Sources are numbered before their users.

The first nodes are *seeds*: seed `i` is 1 in direction `i`, and 0 in the others. A weight is a
slot of the tape, or past those, a cotangent from the first reverse sweep.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...tape.structure import Floats, Slots, Tape
from .partials import Edges, GrowingTape
from .reach import spread

_RING = 1024  # cells, which stay in the cache


class SweepTerms(NamedTuple):
    node: Slots
    weight: Slots
    source: Slots


@dataclass(frozen=True)
class Sweep:
    """Cell 0 is zero, and then come the seeds. Sources and outputs are cells."""

    n_seeds: int
    cells: Slots  # where each sum is put
    starts: Slots  # of each sum's terms
    weights: Slots
    sources: Slots
    outputs: Slots
    seeds_are_rows: bool = False  # of the result; otherwise they are its columns


@dataclass(frozen=True)
class SweepPlan:
    tape: Tape  # with its partials, and no outputs yet
    moved: Slots  # where each of the original's slots now is
    sweep: Sweep
    gradient: Sweep | None = None  # to be run first: its outputs are weights of `sweep`


def plan_jacobian(tape: Tape, targets: Slots, variables: Slots) -> SweepPlan:
    """Forward from each variable, or back from each target: whichever are fewer."""
    growing = GrowingTape(tape, variables)
    edges, one = growing.edges(targets), growing.slots_of(1.0, 1)
    tape, moved = growing.tape(growing.original)
    edges, known = Edges(*[moved[x] for x in edges]), _known(tape)
    if len(variables) > len(targets):
        sweep = _reverse(edges, moved[targets], moved[variables], moved[one], known)
        return SweepPlan(tape, moved, sweep)
    tangent = len(variables) + np.arange(len(known))
    terms = [_seeds(tangent[moved[variables]], moved[one]), _forward(edges, tangent)]
    return SweepPlan(tape, moved, _listed(len(variables), terms, tangent[moved[targets]], known))


def plan_hessian(tape: Tape, target: Slots, variables: Slots, direction: Slots | None) -> SweepPlan:
    """The forward sweep of the reverse one: along each variable, or only along `direction`."""
    growing, n_added = GrowingTape(tape, variables), -tape.structure.size
    edges, one = growing.edges(target), growing.slots_of(1.0, 1)
    inner, n_added = growing.edges_of_partials(edges), n_added + growing.size
    tape, moved = growing.tape(growing.original)
    edges, inner = (Edges(*[moved[x] for x in each]) for each in (edges, inner))
    target, variables, one, known = moved[target], moved[variables], moved[one], _known(tape)

    size, n_seeds = len(known), len(variables) if direction is None else 1
    cotangent = n_seeds + size + _turns(edges, inner, size, size - n_added)
    tangent = np.append(n_seeds + np.arange(size - n_added), cotangent[size - n_added :])
    seeds = _seeds(tangent[variables], one)
    if direction is not None:
        seeds = SweepTerms(seeds.node, moved[direction], np.zeros_like(direction))
    # The reverse sweep adds `partial * cotangent` to an operand's, and both factors move.
    curvature = SweepTerms(cotangent[edges.operand], size + edges.step, tangent[edges.partial])
    moves = spread(np.isin(np.arange(size), variables), edges.operand, edges.step)
    moves = spread(moves, inner.operand, inner.step)[edges.partial]
    terms = [seeds, _forward(edges, tangent), _forward(inner, tangent), _backward(edges, cotangent)]
    terms.append(SweepTerms(*[column[moves] for column in curvature]))
    sweep = _listed(n_seeds, terms, cotangent[variables], np.append(known, np.full(size, np.nan)))
    steps = distinct(sweep.weights[sweep.weights >= size] - size)
    return SweepPlan(tape, moved, sweep, _reverse(edges, target, steps, one, known))


def _turns(edges: Edges, inner: Edges, size: int, first_added: int) -> Slots:
    """Each slot's turn on the way back. A partial's tangent waits until it is first needed."""
    due = np.append(np.arange(first_added), np.zeros(size - first_added, np.int64))
    is_added = edges.partial >= first_added
    np.maximum.at(due, edges.partial[is_added], edges.step[is_added])
    users, operands = (x[inner.operand >= first_added] for x in (inner.step, inner.operand))
    while (due[operands] < due[users]).any():
        np.maximum.at(due, operands, due[users])
    turns = np.empty(size, np.int64)
    turns[np.argsort(-due, kind="stable")] = np.arange(size)
    return turns


def _reverse(edges: Edges, targets: Slots, wanted: Slots, one: Slots, known: Floats) -> Sweep:
    cotangent = len(targets) + np.arange(len(known))[::-1]
    terms = [_seeds(cotangent[targets], one), _backward(edges, cotangent)]
    return replace(_listed(len(targets), terms, cotangent[wanted], known), seeds_are_rows=True)


def distinct(slots: Slots) -> Slots:
    """`np.unique`, without its sort."""
    return np.flatnonzero(np.bincount(slots))


def _seeds(nodes: Slots, one: Slots) -> SweepTerms:
    return SweepTerms(nodes, one.repeat(len(nodes)), np.arange(len(nodes)))


def _forward(edges: Edges, tangent: Slots) -> SweepTerms:
    return SweepTerms(tangent[edges.step], edges.partial, tangent[edges.operand])


def _backward(edges: Edges, cotangent: Slots) -> SweepTerms:
    step, operand, partial = (column[::-1] for column in edges)
    return SweepTerms(cotangent[operand], partial, cotangent[step])


def _known(tape: Tape) -> Floats:
    """Each slot's number if it is a constant, and otherwise nan."""
    structure = tape.structure
    before, after = structure.n_inputs + structure.n_live, len(structure.rules)
    return np.pad(tape.constants, (before, after), constant_values=np.nan)


def _listed(n_seeds: int, parts: list[SweepTerms], outputs: Slots, known: Floats) -> Sweep:
    """The sums in order, less those that are always zero, are not needed, or only copy."""
    nodes, weights, sources = map(np.concatenate, zip(*parts, strict=True))
    size = 1 + max(nodes.max(initial=n_seeds), sources.max(initial=0), outputs.max(initial=0))
    kept = np.argsort(nodes, kind="stable")
    kept = kept[(known != 0.0)[weights[kept]]]
    nodes, weights, sources = nodes[kept], weights[kept], sources[kept]
    is_kept = spread(np.arange(size) < n_seeds, sources, nodes)[sources]
    is_needed = np.bincount(outputs, minlength=size) > 0
    is_kept &= spread(is_needed, nodes[::-1], sources[::-1])[nodes]

    is_lone = np.bincount(nodes[is_kept], minlength=size) == 1
    is_copy = is_kept & is_lone[nodes] & (known == 1.0)[weights]
    original, copies = np.arange(size), nodes[is_copy]
    original[copies] = sources[is_copy]
    while len(copies := copies[original[original[copies]] != original[copies]]):
        original[copies] = original[original[copies]]
    kept = np.flatnonzero(is_kept & ~is_copy)
    terms = SweepTerms(nodes[kept], weights[kept], original[sources[kept]])
    return _in_cells(n_seeds, terms, original[outputs], size)


def _in_cells(n_seeds: int, terms: SweepTerms, outputs: Slots, size: int) -> Sweep:
    """Most sums are used up at once, and take turns in a ring of cells. The rest get their own."""
    starts = np.append(np.flatnonzero(np.diff(terms.node, prepend=-1)), len(terms.node))
    sums = terms.node[starts[:-1]]
    turns = np.zeros(size, np.int64)
    turns[sums] = np.arange(len(sums))
    lasts = np.zeros(size, bool)
    lasts[terms.source[turns[terms.node] - turns[terms.source] > _RING]] = lasts[outputs] = True
    lasts = lasts[sums]
    cells = np.zeros(size, np.int64)
    cells[:n_seeds] = 1 + np.arange(n_seeds)
    cells[sums] = 1 + n_seeds + np.where(lasts, _RING + lasts.cumsum(), turns[sums] % _RING)
    return Sweep(n_seeds, cells[sums], starts, terms.weight, cells[terms.source], cells[outputs])
