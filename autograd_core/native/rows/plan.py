"""Step 3: give every number a place, and list the kernel calls that compute them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import pairwise

import numpy as np

from ... import ops
from ..lowering import is_quick
from ..machine import CACHE_LINE, Target, round_up
from ..tape import Slots, Structure
from ..trace import collector_paused
from .context import Kernel, Layout, lanes_for
from .dense import Dots, Outer, Product
from .groups import Group, find_groups, fuse
from .kernels import Accumulate, Distribute, Map, Move, Reduce, Source, reached_from
from .lookahead import FinishProduct, UpdateAndLookAhead
from .sums import Step, WeightedSum, find_sums
from .update import BeginUpdate, Update

PADDING = -1
_TILE_ROWS = 48  # many register tiles divide it
_LONGEST_WHOLE_BATCH = 128
_LONGEST_EARLY_PREFETCH = 32  # a longer row would stall, if asked for all at once
_SHORTEST_SHARED_BLOCK = 12_000  # cycles
_TILE_CELLS = 2**17  # a tile's rows should stay in the second-level cache


@dataclass(frozen=True)
class Call:
    kernel: Kernel
    arguments: Sequence[int]
    beside_last: bool = False  # whether another thread may run it during the call before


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
        return f"Map(width={kernel.width}): {', '.join(rule.name for rule, _ in kernel.steps)}"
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
    leaves = np.frombuffer(trained, np.int64)
    return _Planner(structure, input_widths, leaves, batch_size or 0, target).finish()


@dataclass(frozen=True)
class _Run:
    """Adjacent cells of a row. `adjoint` is 0 where no gradient is needed."""

    offset: int
    adjoint: int


class _Planner:
    def __init__(
        self,
        structure: Structure,
        input_widths: tuple[int, ...],
        trained: Slots,
        batch_size: int,
        target: Target,
    ) -> None:
        self.structure, self.input_widths = structure, input_widths
        self.trained, self.batch_size, self.target = trained, batch_size, target
        self.lanes = lanes = target.lanes
        self.is_trained = np.zeros(structure.first_step + len(trained) + 1, dtype=bool)
        self.is_trained[trained] = True
        self.row_size = self.adjoints = self.cells = 0
        self.cost = 4.0 + structure.n_inputs / lanes
        self.places: dict[int, tuple[_Run, int]] = {}  # slot -> its run, and its lane there
        self.regions: dict[int, Slots] = {}  # first cell -> the leaf in each cell
        self.forward: list[Call] = []
        self.backward: list[Call] = []  # in forward order until `finish`

        self.notes = self.first_product = 0
        self.input_offsets = []
        for width in input_widths:
            slots = range(len(self.places), len(self.places) + width)
            self.input_offsets.append(self._define(slots, active=False, lanes=lanes).offset)
        nodes = find_sums(structure)
        runs = fuse(find_groups(nodes, input_widths))
        self.uses = Counter(structure.outputs)
        for node in nodes.values():
            self.uses.update(node.operands if isinstance(node, Step) else ())
        for run in runs:
            if isinstance(first := run[0].nodes[0], WeightedSum):
                self.uses.update(first.inputs.tolist())
        for run in runs:
            if run[0].is_elementwise:
                self._map(run)
            elif isinstance(run[0].nodes[0], Step):
                self._reduce(run[0])
            else:
                self._dense(run[0])
        self.outputs = self._side_by_side(structure.outputs)

    # Places

    def _allocate(self, width: int, active: bool, lanes: int | None = None) -> _Run:
        lanes = lanes or lanes_for(width, self.lanes)
        offset = round_up(self.row_size, lanes)
        self.row_size = offset + round_up(width, lanes)
        if active:
            self.adjoints = round_up(self.adjoints + width, lanes)
        return _Run(offset, -self.adjoints if active else 0)

    def _define(self, slots: Sequence[int], active: bool, lanes: int | None = None) -> _Run:
        run = self._allocate(len(slots), active, lanes)
        self.places |= {slot: (run, lane) for lane, slot in enumerate(slots)}
        return run

    def _is_weight(self, slot: int) -> bool:
        return self.structure.n_inputs <= slot < self.structure.first_step

    def _region(self, slots: Slots | Sequence[int]) -> _Run:
        """Cells of the weights for `slots`, a vector or matrix. Its `adjoint` is a mere flag."""
        matrix = np.atleast_2d(slots)
        padded = np.full((len(matrix), round_up(matrix.shape[1], self.lanes)), PADDING)
        padded[:, : matrix.shape[1]] = np.maximum(matrix - self.structure.n_inputs, PADDING)
        offset, self.cells = self.cells, self.cells + padded.size
        self.regions[offset] = padded.ravel()
        return _Run(offset, bool(self.is_trained[padded].any()))

    def _side_by_side(self, slots: Sequence[int]) -> _Run:
        """A run of the row that holds `slots`: the place where they are, or else a copy."""
        if weights := list(dict.fromkeys(filter(self._is_weight, slots))):
            self._lift(weights)
        places = [self.places[slot] for slot in slots]
        home, first = places[0]
        if all(run is home and lane == first + i for i, (run, lane) in enumerate(places)):
            return _Run(home.offset + first, home.adjoint and home.adjoint + first)
        copy = self._allocate(len(slots), active=any(run.adjoint for run, _ in places))
        there = [(run.offset + lane, copy.offset + i) for i, (run, lane) in enumerate(places)]
        back = [
            (copy.adjoint + i, run.adjoint + lane)
            for i, (run, lane) in enumerate(places)
            if run.adjoint
        ]
        self.forward += _moves(Move("work", adds=False), there)
        self.backward += _moves(Move("work", adds=True), back)
        self.cost += 2 * len(slots)
        return copy

    def _lift(self, weights: list[int]) -> None:
        """Copy weights into the row, for a kernel that reads only from there."""
        region = self._region(weights)
        run = self._define(weights, bool(region.adjoint))
        copy = Map(len(weights), ("weights",), (), (0,), ())
        self.forward.append(Call(copy, (region.offset, run.offset)))
        self._pass_to_weights(run, region, len(weights))

    def _pass_to_weights(self, run: _Run, region: _Run, width: int) -> None:
        if region.adjoint:
            kernel = Accumulate(width, "weights", has_slope=False)
            self.backward.append(Call(kernel, (run.adjoint, region.offset, 0)))

    # Blocks

    def _operand(self, column: tuple[int, ...]) -> tuple[Source, _Run]:
        if self._is_weight(column[0]):
            return "weights", self._region(column)
        if len(column) > 1 and len(set(column)) == 1:
            return "one", self._side_by_side(column[:1])
        return "row", self._side_by_side(column)

    def _map(self, groups: list[Group]) -> None:
        width = len(groups[0].slots)
        made = [tuple(group.slots) for group in groups]
        read = [column for group in groups for column in group.columns]
        outside = [column for column in dict.fromkeys(read) if column not in made]
        operands = [self._operand(column) for column in outside]
        number = {column: i for i, column in enumerate(outside + made)}
        steps = tuple((g.steps[0].rule, tuple(map(number.__getitem__, g.columns))) for g in groups)
        outputs = [c for c in made if any(self.uses[slot] > read.count(c) for slot in c)]
        slopes = [
            (number[output], i)
            for i, (_, run) in enumerate(operands)
            if run.adjoint and (reached := reached_from(i, len(operands), steps))
            for output in outputs
            if number[output] in reached
        ]
        results = {
            number[c]: self._define(c, any(output == number[c] for output, _ in slopes))
            for c in outputs
        }
        offsets = [run.offset for run in [*[run for _, run in operands], *results.values()]]
        for output, i in slopes:
            offsets.append(self._allocate(width, active=False).offset)
            source, run = operands[i]
            destination = run.offset if source == "weights" else run.adjoint
            arguments = (results[output].adjoint, destination, offsets[-1])
            self.backward.append(Call(Accumulate(width, source), arguments))
        sources = tuple(source for source, _ in operands)
        self.forward.append(
            Call(Map(width, sources, steps, tuple(results), tuple(slopes)), offsets)
        )
        self.cost += sum(3 if is_quick(rule) else 25 for rule, _ in steps) * -(-width // self.lanes)

    def _reduce(self, group: Group) -> None:
        rule, count, terms = group.steps[0].rule, len(group.slots), len(group.steps[0].operands)
        source = self._side_by_side([slot for step in group.steps for slot in step.operands])
        result = self._define(group.slots, bool(source.adjoint) and rule is ops.TOTAL)
        self.forward.append(Call(Reduce(rule, count, terms), (source.offset, result.offset)))
        if result.adjoint:
            self.backward.append(Call(Distribute(count, terms), (result.adjoint, source.adjoint)))
        self.cost += count * (5 + terms / self.lanes)

    def _dense(self, group: Group) -> None:
        sums = [node for node in group.nodes if isinstance(node, WeightedSum)]
        source = self._side_by_side(sums[0].inputs.tolist())
        weights = np.stack([node.weights for node in sums])
        n_out, n_in = weights.shape
        by_output = _is_better_by_output(n_in, n_out, self.lanes, bool(source.adjoint))
        biases = [PADDING if node.bias is None else node.bias for node in sums]
        leaves = np.concatenate([weights.ravel(), biases]) - self.structure.n_inputs
        is_trained = self.is_trained[np.maximum(leaves, PADDING)].any()
        result = self._define(group.slots, bool(source.adjoint or is_trained), self.lanes)
        cycles = n_in * n_out / self.lanes / 2
        self.cost += cycles

        # A batch that is too small to share by rows can still be shared by neurons.
        is_shared = 1 < self.batch_size <= _LONGEST_WHOLE_BATCH and not by_output
        is_shared &= n_out > 2 * CACHE_LINE and cycles * self.batch_size > _SHORTEST_SHARED_BLOCK
        cuts = [0, round_up(n_out // 2, CACHE_LINE), n_out] if is_shared else [0, n_out]
        there, back = (Dots, Product) if by_output else (Product, Dots)
        zero_factors = sums[0].product is ops.chain
        reads_all_inputs = (source.offset, n_in) == (0, self.input_widths[0])
        prefetches = reads_all_inputs and n_in > _LONGEST_EARLY_PREFETCH
        prefetches &= not (by_output or zero_factors)
        outers, to_inputs = [], []
        for start, stop in pairwise(cuts):
            part, width = _Run(result.offset + start, result.adjoint + start), stop - start
            matrix = self._region(weights[start:stop] if by_output else weights[start:stop].T)
            bias = self._region(biases[start:stop])
            offsets = (source.offset, matrix.offset, part.offset, bias.offset)
            self.forward.append(Call(there(n_in, width, False, zero_factors), offsets, start > 0))
            self._pass_to_weights(part, bias, width)
            if matrix.adjoint:
                order = slice(None, None, -1 if by_output else 1)
                shape, factors = (n_in, width)[order], (source.offset, part.adjoint)[order]
                if prefetches and not start:
                    self.notes = self._allocate(3, active=False).offset
                    self.first_product = len(self.forward) - 1
                outer = Outer(shape[0], shape[1], False, prefetches and not start)
                outers.append(Call(outer, (*factors, matrix.offset), bool(outers)))
            if source.adjoint:
                offsets = (part.adjoint, matrix.offset, source.adjoint, 0)
                to_inputs.append(Call(back(width, n_in, backward=True), offsets))
        self.backward += outers[::-1] + to_inputs  # the inputs' first: `outers` may update

    # The whole

    def finish(self) -> Plan:
        batch_size, target = self.batch_size, self.target
        used = np.concatenate([np.empty(0, np.int64), *self.regions.values()])
        counts = np.bincount(used[used != PADDING], minlength=len(self.is_trained))
        if len(idle := self.trained[counts[self.trained] == 0]):  # decay and momentum move these
            self._region(idle + self.structure.n_inputs)
        leaves = np.concatenate([np.empty(0, np.int64), *self.regions.values()])
        home_of = np.zeros(len(self.is_trained), np.int64)
        home_of[leaves] = np.arange(len(leaves))

        adjoints = round_up(self.adjoints, CACHE_LINE)
        pitch = _odd_lines(adjoints + self.row_size + self.lanes)
        tile = max(1, min(_TILE_ROWS, _TILE_CELLS // pitch))
        if batch_size and batch_size <= max(tile, min(_LONGEST_WHOLE_BATCH, _TILE_CELLS // pitch)):
            tile = batch_size
        layout = Layout(
            target,
            tile,
            pitch,
            adjoints,
            _odd_lines(self.cells),
            self.input_widths,
            tuple(self.input_offsets),
            self.notes,
        )

        backward, update = self.backward[::-1], []
        if batch_size:
            is_alone = self.is_trained & (counts == 1)
            is_alone[PADDING] = True
            update = self._plan_update(
                backward,
                leaves,
                home_of,
                lambda region: tile == batch_size and bool(is_alone[region].all()),
            )
            if batch_size == 1:
                self._look_ahead(backward)
            (backward if tile == batch_size else update).insert(0, Call(BeginUpdate(), ()))
        return Plan(
            layout,
            self.forward,
            backward,
            update,
            leaves,
            home_of[self.trained],
            self.outputs.offset,
            self.outputs.adjoint,
            self.cost,
        )

    def _look_ahead(self, backward: list[Call]) -> None:
        for index, call in enumerate(backward):
            if isinstance(outer := call.kernel, Outer) and outer.updates and outer.prefetches:
                offsets = self.forward[self.first_product].arguments
                shape = (outer.height, outer.width)
                self.forward[self.first_product] = Call(FinishProduct(*shape), offsets)
                backward[index] = Call(UpdateAndLookAhead(*shape), (*call.arguments, offsets[2]))

    def _plan_update(
        self, backward: list[Call], leaves: Slots, home_of: Slots, can_fuse: Callable[[Slots], bool]
    ) -> list[Call]:
        """Fuse what updates we can into `backward`, and return the calls for the rest."""
        waiting = {
            at: region for at, region in self.regions.items() if self.is_trained[region].any()
        }
        for index, call in enumerate(backward):
            if isinstance(outer := call.kernel, Outer) and can_fuse(waiting[call.arguments[-1]]):
                backward[index] = replace(call, kernel=replace(outer, updates=True))
                del waiting[call.arguments[-1]]
        ranges: list[list[int]] = []
        for start, region in waiting.items():
            if ranges and ranges[-1][1] == start:
                ranges[-1][1] += len(region)
            else:
                ranges.append([start, start + len(region)])
        # A tied weight has a cell for each use. Their gradients meet at its home.
        homes = home_of[leaves]
        copies = np.flatnonzero(self.is_trained[leaves] & (homes != np.arange(len(leaves))))
        pairs = np.stack([copies, homes[copies]], axis=1)
        return [
            *_moves(Move("grads", adds=True), pairs),
            *[Call(Update(), cells) for cells in ranges],
            *_moves(Move("store", adds=False), pairs[:, ::-1]),
        ]


def _moves(kernel: Move, pairs: Slots | Sequence[tuple[int, int]]) -> list[Call]:
    return [Call(kernel, [len(pairs), *np.ravel(pairs).tolist()])] if len(pairs) else []


def _is_better_by_output(n_in: int, n_out: int, lanes: int, needs_input_gradient: bool) -> bool:
    """Whether a matrix with a row for each output takes fewer vector operations."""
    products = 3 if needs_input_gradient else 2
    summing_lanes = 3  # the extra operations for each result of `Dots`
    by_input = products * n_in * -(-n_out // lanes) + needs_input_gradient * summing_lanes * n_in
    by_output = products * n_out * -(-n_in // lanes) + summing_lanes * n_out
    return by_output < 0.85 * by_input  # Product is the more efficient kernel


def _odd_lines(cells: int) -> int:
    """An odd number of cache lines, so that successive rows fall in different cache sets."""
    return round_up(cells, CACHE_LINE) | CACHE_LINE
