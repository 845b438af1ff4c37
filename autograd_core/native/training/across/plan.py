"""From a graph's groups to the calls of a plan."""

from __future__ import annotations

from functools import lru_cache
from itertools import accumulate, pairwise
from typing import cast

import numpy as np

from ....tape.structure import Slots, Structure
from ....tracing.trace import collector_paused
from ...codegen.machine import Target
from ..common.context import KernelCall, odd_lines
from ..common.plans import TrainingPlan
from ..common.ties import remaining_updates
from ..common.update import BeginUpdate
from ..structure.graph import Block, Elementwise, GroupedTape, Lookup, Matrix, Products, Reduction
from ..structure.grouping import find_graph
from ..structure.lanes import find_runs
from .blocks import PlacedMatrix
from .costs import forward_cycles, tile_for
from .fusion import fold_into_readers
from .lookups import add_lookup
from .maps import add_run
from .ragged import add_products, add_reduction, copy_cells
from .reuse import share_memory
from .samples import AcrossLayout
from .schedule import Schedule
from .tables import FIRST_INPUT, SEED, ZERO, pack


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
    """The plan with lanes across samples. The arguments are as in choice.py."""
    graph, trained_leaves = find_graph(structure, input_widths), np.frombuffer(trained, np.int64)
    tile = tile_for(batch_size, target)
    schedule = Schedule(structure, graph.size, trained_leaves, target, tile)
    outputs, weights = np.array(graph.outputs, np.int64), schedule.weights
    results = schedule.new(len(outputs))
    n_fixed = schedule.n_cells
    _add_forward(schedule, graph)
    copy_cells(schedule, np.stack([schedule.read(outputs), results], axis=1))
    n_forward = len(schedule.drafts)
    if batch_size:
        schedule.adjoint[outputs] = np.where(schedule.is_active[outputs], SEED, ZERO)
        for add_backward in reversed(schedule.undo):
            add_backward()
    schedule.undo.clear()  # they refer to the schedule, which would wait for the collector
    places = share_memory(schedule.drafts, schedule.n_cells, n_fixed)
    calls = [KernelCall(x.kernel, pack(x.sizes, places[x.cells] * tile)) for x in schedule.drafts]

    weights.place_idle(trained_leaves)
    home_of = weights.homes()
    update = [
        KernelCall(BeginUpdate(), ()),
        *remaining_updates(weights, set(), home_of, clips, True),
    ]
    starts = accumulate(input_widths, initial=FIRST_INPUT)
    layout = AcrossLayout(
        target,
        tile,
        pitch=int(places.max()) + 1,
        adjoints=0,
        cells=odd_lines(max(weights.cells, schedule.reach), target),
        input_widths=input_widths,
        input_offsets=tuple(start * tile for start, _ in pairwise(starts)),
        lookahead=0,
    )
    return TrainingPlan(
        layout,
        calls[:n_forward],
        calls[n_forward:],
        update if batch_size else [],
        weights.leaves(),
        home_of[trained_leaves],
        (n_fixed - len(outputs)) * tile,
        SEED * tile,
        forward_cycles(graph, structure.n_inputs, target.lanes),
    )


def _add_forward(schedule: Schedule, graph: GroupedTape) -> None:
    reads: Slots = graph.count_reads()
    matrices: dict[Matrix, PlacedMatrix] = {}
    for run in fold_into_readers(find_runs(graph.groups), reads):
        match group := run[0]:
            case Elementwise():
                add_run(schedule, cast(list[Elementwise], run), reads)
            case Block():
                if group.matrix not in matrices:
                    matrices[group.matrix] = PlacedMatrix(schedule, group.matrix)
                matrices[group.matrix].add_block(group)
            case Reduction():
                add_reduction(schedule, group)
            case Products():
                add_products(schedule, group)
            case Lookup():
                add_lookup(schedule, group)
