"""The reverse and forward sweeps, for `Value`s, machine registers and formulas."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterable, Mapping
from typing import Any, TypeVar

from .. import ops

Key = TypeVar("Key", bound=Hashable)  # a node of a graph, or a slot of a tape


def times(a: Any, b: Any) -> Any:
    """The chain rule's product, with no test for zero where a factor is a known number."""
    for known, other in ((a, b), (b, a)):
        if type(known) is float and math.isfinite(known):
            return other if known == 1.0 else known * other if known else 0.0
    return ops.chain(a, b)


def add_up(terms: list[Any]) -> Any:
    return sum(terms[1:], terms[0])


def reverse_sweep(
    output: Key,
    last_first: Iterable[Key],
    edges: Callable[[Key], Iterable[tuple[Key, Any]]],
    total: Callable[[list[Any]], Any] = add_up,
    through: Callable[[Any, Any], Any] = times,
) -> dict[Key, Any]:
    """The cotangent ∂output/∂node of each node that a gradient reaches.

    `last_first` lists the nodes to pass through, each before its operands. `edges(node)` gives
    those operands with their partials. `total` adds the two or more terms that meet at a fork.
    `through(cotangent, partial)` is one term, for a caller whose partials are not all numbers.
    """
    arrived: dict[Key, list[Any]] = {output: [1.0]}
    cotangents: dict[Key, Any] = {}

    def settle(node: Key) -> Any:
        terms = arrived.pop(node)
        cotangents[node] = terms[0] if len(terms) == 1 else total(terms)
        return cotangents[node]

    for node in filter(arrived.__contains__, last_first):
        upstream = settle(node)
        for operand, partial in edges(node):
            term = through(upstream, partial)
            if type(term) is not float or term:
                arrived.setdefault(operand, []).append(term)
    for end in list(arrived):
        settle(end)
    return cotangents


def forward_sweep(
    seeds: Mapping[Key, Any],
    in_order: Iterable[Key],
    edges: Callable[[Key], Iterable[tuple[Key, Any]]],
    total: Callable[[list[Any]], Any] = add_up,
    through: Callable[[Any, Any], Any] = times,
) -> dict[Key, Any]:
    """The tangent of each node that moves when the variables move at the rates in `seeds`.

    `in_order` lists the nodes to pass through, each after its operands. The rest is as above.
    """
    tangents = dict(seeds)
    for node in in_order:
        terms = [through(tangents[x], partial) for x, partial in edges(node) if x in tangents]
        if terms := [term for term in terms if type(term) is not float or term]:
            tangents[node] = terms[0] if len(terms) == 1 else total(terms)
    return tangents
