"""Fills a form from a list in which one item may be a whole vector."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any

import numpy as np

from ...arrays.vectors import is_long, stand_in_of_flat
from ...functions import Number, total
from ...tracing.vectors.moves import move
from ...tracing.vectors.rolling import Rolling, current_rolling
from ...value import Value
from ..forms import Array, Container, Form, Wrapped, boxed, named_parts, reader, size_of


def rolled_trace() -> Rolling | None:
    """The trace in progress, if it holds a vector."""
    rolling = current_rolling()
    return rolling if rolling and rolling.has_rolled else None


def unroll_for(call: str) -> None:
    """`call` needs every number apart, so the trace in progress must hold no vector."""
    if rolling := rolled_trace():
        rolling.unroll(max(rolling.lengths.values(), default=rolling.shortest), call)


def rebuilt(form: Form, leaves: Sequence[Number]) -> Any:
    """What was flattened, with a stand-in for each array that has a vector among its leaves."""
    rolling = rolled_trace()
    if not (rolling and any(map(rolling.length_of, leaves))):
        return reader(form)(boxed(list(leaves)))
    if isinstance(form, Array):
        return stand_in_of_flat(_joined(rolling, leaves), form.shape)
    parts: Any = form
    rest = iter(leaves)
    return parts.holding([rebuilt(part, take(rolling, rest, part)) for part in parts.parts])


def blocks_of(
    rolling: Rolling, form: Form, leaves: Iterator[Number], name: str
) -> Iterator[tuple[str, Form, list[Number]]]:
    """Each array in `form`, with its name and its leaves."""
    if isinstance(form, Container) and not isinstance(form, Wrapped):
        for its_name, part in named_parts(form, name):
            yield from blocks_of(rolling, part, leaves, its_name)
    elif size_of(form):
        yield name, form, take(rolling, leaves, form)


def with_constants_rolled(form: Form, leaves: list[Number]) -> list[Number]:
    """Under a trace, one vector in place of each long array of plain floats."""
    rolling = current_rolling()
    if not rolling or len(leaves) < rolling.shortest:
        return leaves
    found: list[Number] = []
    for _, block, own in blocks_of(rolling, form, iter(leaves), ""):
        is_plain = not any(isinstance(x, Value) for x in own)
        if is_plain and isinstance(block, Array) and is_long(block.shape, rolling.shortest):
            own = [_joined(rolling, own)]
        found += own
    return found


def cut_like(rolling: Rolling, leaves: list[Number], models: Sequence[Number]) -> list[Number]:
    """The same cells, in leaves as long as `models`."""
    lengths = list(map(rolling.length_of, models))
    if lengths == list(map(rolling.length_of, leaves)):
        return leaves
    whole, start, pieces = _joined(rolling, leaves), 0, []
    size = rolling.length_of(whole)
    for length in lengths:
        rule = move("pick" if length else "entry", size, length, start)
        pieces.append(whole if length == size else rolling.moved(rule, whole))
        start += length or 1
    return list(pieces)


def take(rolling: Rolling | None, leaves: Iterator[Number], form: Form) -> list[Number]:
    taken, left = [], size_of(form)
    while left:
        taken.append(leaf := next(leaves))
        left -= (rolling.length_of(leaf) if rolling else 1) or 1
    return taken


def _joined(rolling: Rolling, leaves: Sequence[Number]) -> Value:
    """One vector of the leaves, end to end."""
    pieces: list[Any] = []
    for are_nodes, run in groupby(leaves, lambda x: isinstance(x, Value)):
        listed = list(run)
        pieces += listed if are_nodes else [rolling.source(np.array(listed))]
    lengths = list(map(rolling.length_of, pieces))
    size, start, placed = sum([length or 1 for length in lengths]), 0, []
    for piece, length in zip(pieces, lengths, strict=True):
        rule = move("place" if length else "unit", length, size, start)
        placed.append(piece if length == size else rolling.moved(rule, piece))
        start += length or 1
    return placed[0] if len(placed) == 1 else total(placed)
