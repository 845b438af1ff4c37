"""Irregular copies, sums and sums of products, as vector code that follows a table.

Each is a list of terms `destination += a` or `destination += a * b`, and so is its gradient, with
the roles exchanged. Terms make one vector operation where each of their cells either moves on by
one from term to term, or stays put. A factor that stays put is broadcast, and a destination that
stays put gets the sum of the lanes.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from .... import ops
from ....tape.structure import Slots
from ...codegen.real import Real
from ...codegen.registers import Int, Pointer
from ..common.context import Context, KernelCall

Buffer = Literal["work", "store", "grads"]
_LEAST_SHARE = 1 / 8  # of the terms that are left; fewer do not repay compiling another kernel
_FEWEST_NARROW = 64  # terms that repay a kernel for part of a vector


@dataclass(frozen=True)
class Gather:
    """Combine terms into their destinations.

    Arguments: a count, and that many rows of (destination, *factors). If `is_ragged`, a row is
    (destination, start, stop), and its terms' factors lie between those arguments.
    """

    action: Literal["copy", "add", "maximum"]
    source: Buffer = "work"
    destination: Buffer = "work"
    backward: bool = False
    zero_factors: bool = False
    lanes: tuple[int, ...] = ()  # of the destination, and of each factor
    is_ragged: bool = False

    def emit(self, context: Context) -> None:
        function, columns = context.function, 3 if self.is_ragged else len(self.lanes)
        combine = ops.maximum if self.action == "maximum" else ops.add
        end = context.arguments[0] * columns + 1
        with function.loop(context.rows) as sample, function.loop(end, columns, 1) as entry:
            source, destination = (
                context.row(sample) if name == "work" else getattr(context, name)
                for name in (self.source, self.destination)
            )
            row = context.arguments + entry
            if self.is_ragged:
                start, step = row[1], len(self.lanes) - 1
                (result,) = function.fold(
                    row[2],
                    [self._term(context, source, start, None)],
                    lambda at, so_far: [self._term(context, source, at, so_far[0])],
                    step,
                    start + step,
                )
            else:
                result = self._term(context, source, entry + 1, None)
            if self.lanes[0] == 1:
                result = result.across(combine)
            destination += row[0]
            if self.action != "copy":
                result = combine(destination.load(Real, result.lanes), result)
            destination.store(result)

    def _term(self, context: Context, source: Pointer, at: Int, so_far: Real | None) -> Real:
        """The term whose factors are listed `at` an argument, combined with those `so_far`."""
        term, *others = (
            (source + (context.arguments + at)[i]).load(Real, lanes)
            for i, lanes in enumerate(self.lanes[1:])
        )
        term, *others = (
            x.broadcast(max(self.lanes)) if x.lanes == 1 else x for x in (term, *others)
        )
        if others and (self.zero_factors or (self.backward and context.strong_zeros)):
            term = term.like(ops.chain(term, others[0]))
        elif others:
            return term * others[0] if so_far is None else term.fma(others[0], so_far)
        if so_far is None:
            return term
        return term.like(ops.maximum(so_far, term) if self.action == "maximum" else so_far + term)


@dataclass(frozen=True)
class Fill:
    """What sums or maxima start from. Offsets: start, stop."""

    number: float
    lanes: int

    def emit(self, context: Context) -> None:
        function, (start, stop) = context.function, context.offsets(2)
        with function.loop(context.rows) as sample, function.loop(stop, self.lanes, start) as cell:
            (context.row(sample) + cell).store(context.zero(self.lanes).like(self.number))


def gather_calls(kernel: Gather, terms: Slots, lanes: int) -> list[KernelCall]:
    """The calls for `terms`, which has a row of destinations and a row for each factor."""
    calls = []
    for widths, firsts in bundles(terms, lanes):
        firsts = firsts[:, np.argsort(firsts[0], kind="stable")]
        destinations, starts = np.unique(firsts[0], return_index=True)
        count, n_terms = len(destinations), firsts.shape[1]
        is_ragged = n_terms > 1.5 * count
        if is_ragged:
            bounds = 1 + 3 * count + np.append(starts, n_terms) * (len(firsts) - 1)
            rows = np.stack([destinations, bounds[:-1], bounds[1:]], axis=1)
            table = [count, *rows.ravel().tolist(), *firsts[1:].T.ravel().tolist()]
        else:
            table = [n_terms, *firsts.T.ravel().tolist()]
        calls.append(KernelCall(replace(kernel, lanes=widths, is_ragged=is_ragged), table))
    return calls


def bundles(terms: Slots, lanes: int) -> Iterator[tuple[tuple[int, ...], Slots]]:
    """Cover `terms` with vectors, widest first: yields each row's lanes, and the first terms."""
    patterns = [steps for steps in product((1, 0), repeat=len(terms)) if any(steps)]
    patterns.sort(key=sum, reverse=True)  # the fewer broadcasts, the less is read twice
    width = lanes
    while width > 1:
        for steps in patterns:
            fewest = max(width if width == lanes else _FEWEST_NARROW, _LEAST_SHARE * terms.shape[1])
            if terms.shape[1] < fewest:
                break
            firsts, rest = _vectors(terms, steps, width)
            if firsts.shape[1] * width >= fewest:
                yield tuple(width if step else 1 for step in steps), firsts
                terms = rest
        width //= 2
    if terms.size:
        yield (1,) * len(terms), terms


def _vectors(terms: Slots, steps: tuple[int, ...], width: int) -> tuple[Slots, Slots]:
    """The first of each `width` terms whose cells move on by `steps`, and the terms left over."""
    along = terms[steps.index(1)]
    lines = terms - np.outer(steps, along)  # the same for all the terms of a run
    terms = terms[:, np.lexsort([along, *lines])]
    follows = (np.diff(terms) == np.array(steps)[:, None]).all(axis=0)
    starts = np.flatnonzero(np.append(True, ~follows))
    lengths = np.diff(starts, append=terms.shape[1])
    position = np.arange(terms.shape[1]) - np.repeat(starts, lengths)
    is_covered = position < np.repeat(lengths - lengths % width, lengths)
    return terms[:, is_covered & (position % width == 0)], terms[:, ~is_covered]
