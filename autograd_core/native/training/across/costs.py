"""Estimates from a graph's shape: the work for a sample, and the best width for a tile."""

from __future__ import annotations

from ...codegen.machine import Target, round_up
from ..structure.graph import Block, Elementwise, Group, GroupedTape, Lookup
from .formulas import is_cheap

_USUAL_VECTORS, _USUAL_LINES = 4, 2  # in a tile
_MANY_TILES = 16
_FOR_A_TILE = 0.7  # what is spent once on each, in vectors of work


def vector_cycles(group: Group) -> float:
    """Rough cycles for a group's forward pass over one vector of samples."""
    if isinstance(group, Block):
        return group.slots.size * (1 + len(group.inputs.T) / 2)
    if isinstance(group, Elementwise):
        return len(group.slots) * (1.5 if is_cheap(group.rule) else 25)
    return 2 * group.slots.size if isinstance(group, Lookup) else len(group.reads)


def forward_cycles(graph: GroupedTape, n_inputs: int, lanes: int) -> float:
    """Rough cycles for one sample's forward pass."""
    return 4 + (2 * n_inputs + sum(5 + vector_cycles(group) for group in graph.groups)) / lanes


def batch_cycles(
    graph: GroupedTape, n_inputs: int, batch_size: int | None, target: Target
) -> float:
    """`forward_cycles`, with a sample's share of what is spent once on a tile, or on spare lanes.

    The weights' gradient adds up lanes, which counts for a third, as one of three passes.
    """
    tile = tile_for(batch_size, target)
    matrices = {group.matrix for group in graph.groups if isinstance(group, Block)}
    n_weights = sum(matrix.weights.size for matrix in matrices)
    cycles = forward_cycles(graph, n_inputs, target.lanes)
    if not batch_size:
        return cycles + n_weights / 4 / tile
    return (cycles + n_weights * 0.7 / tile) * round_up(batch_size, 2 * tile) / batch_size


def tile_for(batch_size: int | None, target: Target) -> int:
    """The width at which two threads finish a batch soonest, counting the lanes left idle.

    A wide tile reads the tables and adds up lanes less often. That pays even where it overflows
    the second-level cache, since most passes go through memory in order.
    """
    usual = min(_USUAL_VECTORS, _USUAL_LINES * target.line // target.lanes)
    if not batch_size or batch_size > _MANY_TILES * usual * target.lanes:
        return usual * target.lanes

    def cycles(vectors: int) -> float:
        return -(-(batch_size or 1) // (2 * vectors * target.lanes)) * (vectors + _FOR_A_TILE)

    return min(range(1, usual + 1), key=cycles) * target.lanes
