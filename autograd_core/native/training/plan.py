"""Step 3: give every number a place, and list the kernel calls that compute them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ...tracing.lookups import without_lookups
from ...tracing.tape import Slots, Structure
from ...tracing.trace import collector_paused
from ..codegen.machine import CACHE_LINE, Target, round_up
from .calls import add_map, add_reduction
from .context import Call, Kernel, Layout
from .dense_calls import add_dense
from .groups import Group, find_groups, fuse
from .kernels import Map
from .placement import Placement
from .schedule import fuse_updates, look_ahead, remaining_updates
from .sums import Node, Step, WeightedSum, find_sums
from .update import BeginUpdate

_TILE_ROWS = 24  # many register tiles divide it
_LONGEST_WHOLE_BATCH = 128  # one that is worth keeping in one tile, to fuse its update
_TILE_CELLS = 2**17  # a tile's rows should stay in the second-level cache


@dataclass(frozen=True)
class Plan:
    layout: Layout
    forward: list[Call]
    backward: list[Call]
    update: list[Call]
    leaves: Slots  # the live Value or constant in each cell of the weights, or PADDING
    homes: Slots  # the cell of each trained leaf; any other cell of that leaf is a copy
    output: int  # the offset of the outputs in a row
    output_adjoint: int  # and of their gradient, or 0 if none reaches a trained leaf
    cost: float  # rough cycles for one sample's forward pass

    def __str__(self) -> str:
        lines = [f"tiles of {self.layout.tile} samples, {self.layout.target.lanes} lanes"]
        for title, calls in [
            ("forward", self.forward),
            ("backward", self.backward),
            ("update", self.update),
        ]:
            lines += [f"{title}:", *[f"  {_describe(call.kernel)}" for call in calls]] * bool(calls)
        return "\n".join(lines)


def _describe(kernel: Kernel) -> str:
    if isinstance(kernel, Map):
        return f"Map(width={kernel.width}): {', '.join(rule.name for _, rule, _ in kernel.steps)}"
    settings = [f"{name}={x!r}" for name, x in vars(kernel).items() if not isinstance(x, bool)]
    return f"{type(kernel).__name__}({', '.join(settings)})"


@lru_cache(maxsize=8)
@collector_paused()
def make_plan(
    structure: Structure,
    input_widths: tuple[int, ...],
    trained: bytes,
    batch_size: int | None,
    target: Target,
) -> Plan:
    """Plan `structure` for batches of `batch_size`, or for the forward pass alone.

    `trained` is an int64 array of leaves. Leaves count through the tape's live `Value`s, its
    constants, and then any trained `Value`s that it does not use.
    """
    structure = without_lookups(structure)
    trained_leaves = np.frombuffer(trained, np.int64)
    place = Placement(structure, trained_leaves, target.lanes)
    input_offsets = tuple(place.define_inputs(width) for width in input_widths)
    whole_batch = batch_size if batch_size and batch_size <= _LONGEST_WHOLE_BATCH else 0

    nodes = find_sums(structure)
    runs = fuse(find_groups(nodes, input_widths))
    uses = _count_uses(structure, nodes, runs)
    lookahead = first_product = 0
    for run in runs:
        if run[0].is_elementwise:
            add_map(place, run, uses)
        elif isinstance(run[0].nodes[0], Step):
            add_reduction(place, run[0])
        elif prefetcher := add_dense(place, run[0], input_widths[0], whole_batch):
            lookahead, first_product = prefetcher
    outputs = place.side_by_side(structure.outputs)
    # Decay and momentum move a weight even if the tape never uses it.
    if len(idle := trained_leaves[place.copies()[trained_leaves] == 0]):
        place.region(idle + structure.n_inputs)

    adjoints = round_up(place.adjoints, CACHE_LINE)
    pitch = _odd_lines(adjoints + place.row_size + target.lanes)
    most_rows = max(1, _TILE_CELLS // pitch)
    usual_rows = _TILE_ROWS * (2 if target.lanes == 8 else 1)  # such machines have larger caches
    tile = whole_batch if 0 < whole_batch <= most_rows else min(usual_rows, most_rows)
    cells = _odd_lines(place.cells)
    layout = Layout(target, tile, pitch, adjoints, cells, input_widths, input_offsets, lookahead)

    leaves = place.leaves()
    home_of = np.zeros(len(place.is_trained), np.int64)
    home_of[leaves] = np.arange(len(leaves))
    forward, backward, update = place.forward, place.backward[::-1], []
    if batch_size:
        fused = fuse_updates(place, backward) if tile == batch_size else set()
        update = remaining_updates(place, fused, home_of)
        if batch_size == 1 and lookahead:
            look_ahead(forward, backward, first_product)
        (backward if tile == batch_size else update).insert(0, Call(BeginUpdate(), ()))
    homes = home_of[trained_leaves]
    return Plan(
        layout,
        forward,
        backward,
        update,
        leaves,
        homes,
        outputs.offset,
        outputs.adjoint,
        place.cost,
    )


def _count_uses(
    structure: Structure, nodes: Mapping[int, Node], runs: list[list[Group]]
) -> Counter[int]:
    uses = Counter(structure.outputs)
    for node in nodes.values():
        uses.update(node.operands if isinstance(node, Step) else ())
    for run in runs:
        if isinstance(first := run[0].nodes[0], WeightedSum):  # a block reads its inputs once
            uses.update(first.inputs.tolist())
    return uses


def _odd_lines(cells: int) -> int:
    """An odd number of cache lines, so that successive rows fall in different cache sets."""
    return round_up(cells, CACHE_LINE) | CACHE_LINE
