"""Give every number a place, and list the kernel calls that compute them."""

from __future__ import annotations

from collections import Counter
from functools import lru_cache

import numpy as np

from ....tape.structure import Structure
from ....tracing.trace import collector_paused
from ...codegen.machine import Target, round_up
from ..common.context import KernelCall, Layout, odd_lines
from ..common.plans import TrainingPlan, reuses_weights
from ..common.ties import remaining_updates
from ..common.update import BeginUpdate
from ..structure.graph import Block, Elementwise, Lookup, Products, Reduction
from ..structure.grouping import find_graph
from ..structure.lanes import find_runs
from .calls import add_lookup, add_map, add_products, add_reduction
from .dense_calls import add_dense
from .placement import Placement
from .schedule import fuse_updates, look_ahead
from .uses import by_longer_side, join_outers

_TILE_ROWS = 24  # many register tiles divide it
_LONGEST_WHOLE_BATCH = 128  # one that is worth keeping in one tile, to fuse its update
_WORTH_TWO_THREADS = 5000  # cycles for a sample
_TILE_LINES = 2**14  # a tile's rows should stay in the second-level cache


@lru_cache(maxsize=8)
@collector_paused()
def make_plan(
    structure: Structure,
    input_widths: tuple[int, ...],
    trained: bytes,
    batch_size: int | None,
    target: Target,
    clips: bool = False,
) -> TrainingPlan:
    """The plan with a row for each sample. The arguments are as in choice.py."""
    trained_leaves = np.frombuffer(trained, np.int64)
    graph = find_graph(structure, input_widths)
    place = Placement(structure, graph.size, trained_leaves, target)
    inputs = np.split(np.arange(structure.n_inputs), np.cumsum(input_widths)[:-1])
    input_offsets = tuple(place.define(slots, False, target.lanes).offset for slots in inputs)
    whole_batch = batch_size if batch_size and batch_size <= _LONGEST_WHOLE_BATCH else 0

    reads = graph.count_reads()
    blocks_of = Counter(group.matrix for group in graph.groups if isinstance(group, Block))
    lookahead = first_product = 0
    for run in find_runs(graph.groups):
        match group := run[0]:
            case Elementwise():
                add_map(place, [x for x in run if isinstance(x, Elementwise)], reads)
            case Reduction():
                add_reduction(place, group)
            case Products():
                add_products(place, group)
            case Lookup():
                add_lookup(place, group)
            case Block():
                is_only = blocks_of[group.matrix] == 1
                row_width = 0 if lookahead else input_widths[0]  # one block prefetches
                if prefetcher := add_dense(place, group, row_width, whole_batch, is_only):
                    lookahead, first_product = prefetcher
    outputs = place.side_by_side(np.array(structure.outputs, np.int64))
    place.place_idle(trained_leaves)

    adjoints = round_up(place.adjoints, target.line)
    pitch = odd_lines(adjoints + place.row_size + target.lanes, target)
    most_rows = max(1, _TILE_LINES * target.line // pitch)
    usual_rows = _TILE_ROWS * (2 if target.has_avx512 else 1)  # such machines have larger caches
    tile = whole_batch if 0 < whole_batch <= most_rows else min(usual_rows, most_rows)
    cells = odd_lines(place.cells + target.lanes, target)  # a run of weights may start anywhere
    if batch_size and reuses_weights(place.cost, cells) and place.cost > _WORTH_TWO_THREADS:
        half = -(-batch_size // 2)
        tile = -(-half // -(-half // min(usual_rows, most_rows)))
    layout = Layout(target, tile, pitch, adjoints, cells, input_widths, input_offsets, lookahead)

    home_of = place.homes()
    forward = list(by_longer_side(place.forward, tile))
    backward, update = list(by_longer_side(join_outers(place.backward[::-1]), tile)), []
    if batch_size:
        fused = fuse_updates(place, backward, tile) if tile == batch_size and not clips else set()
        update = remaining_updates(place, fused, home_of, clips, halves=clips)
        if batch_size == 1 and lookahead:
            look_ahead(forward, backward, first_product)
        (backward if tile == batch_size else update).insert(0, KernelCall(BeginUpdate(), ()))
    return TrainingPlan(
        layout,
        forward,
        backward,
        update,
        place.leaves(),
        home_of[trained_leaves],
        outputs.offset,
        outputs.adjoint,
        place.cost,
    )
