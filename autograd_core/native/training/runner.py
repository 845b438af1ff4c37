"""Own the buffers, and call the code in pieces short enough for Ctrl-C."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial
from itertools import compress
from typing import Any

import numpy as np

from ...tape.constants import merge_constants
from ...tape.structure import Floats, Slots, Tape, numbers_in, positions_in, serials_of
from ...value import Value
from ..codegen.machine import address_of, allocate, current_target, round_up
from ..codegen.real import as_float32
from ..runtime.pieces import cut, run_pieces
from ..runtime.retry import Retrying
from ..runtime.threads import ARGUMENTS, Round, ThreadPool, with_pool
from .choice import make_plan
from .common.plans import reuses_weights
from .common.update import CLIPPING_CELLS, MAX_NORM, STEP, mask_offset, memory_size, scalars_offset
from .driver import Job, TrainingProgram, compile_program, encode_calls, entry_name

# All in the plan's rough cycles.
_LONGEST_CALL = 5e6
_SHORTEST_SHARE = 2e4  # worth a second thread
_SHORTEST_SHARD = 4e5  # worth a third buffer of gradients, and more
_PYTHON_CALL = 3e3
_MOST_SHARDS = 8


class Evaluator(Retrying):
    """A tape, ready to run on rows of data. Its inputs are the columns of one or more arrays."""

    def __init__(
        self,
        tape: Tape,
        input_widths: Sequence[int],
        threads: int,
        trained: Sequence[Value] = (),
        batch_size: int | None = None,
        update: Tape | None = None,
        clips: bool = False,
        dtype: Any = np.float64,
    ) -> None:
        tape, self.dtype, target = merge_constants(tape), np.dtype(dtype), current_target()
        self.tape, self.threads, self.update = tape, threads, update
        leaves = positions_in(tape.live_serials, serials_of(trained))
        is_untrained = np.bincount(leaves[leaves >= 0], minlength=len(tape.live)) == 0
        self.untrained = list(compress(tape.live, is_untrained.tolist()))
        unused = np.flatnonzero(leaves < 0)
        leaves[unused] = len(tape.live) + len(tape.constants) + np.arange(len(unused))
        self._unused = [trained[i] for i in unused.tolist()]
        self.plan = plan = make_plan(
            tape.structure,
            tuple(input_widths),
            leaves.tobytes(),
            batch_size,
            target.in_singles() if self.dtype == np.float32 else target,
            clips,
        )
        calls = [*plan.forward, *plan.backward, *plan.update]
        self._kernels = tuple(dict.fromkeys(call.kernel for call in calls))
        passes = (plan.forward, plan.backward, plan.update)
        self._calls, self._pass_ends = encode_calls(passes, self._kernels)
        self._has_pairs = any(call.beside_last for call in calls)

        extra = 0
        if update:
            words = update.structure.size + CLIPPING_CELLS
            extra = scalars_offset(plan.layout, update.structure) + words * 8 // self.dtype.itemsize
        self.store = allocate(max(plan.layout.cells, extra), dtype)
        self._jobs: list[_Job] = []
        self.compile(strong_zeros=False)
        self.read_values()

    def compile(self, strong_zeros: bool) -> None:
        update = self.update.structure if self.update else None
        self.program = TrainingProgram(self.plan.layout, self._kernels, update, strong_zeros)
        self.code = compile_program(self.program)
        self._evaluate = self._function("evaluate")
        self.cost = self.plan.cost * (_PYTHON_CALL if self.code.calls_python else 1)

    def _function(self, name: str) -> Callable[..., int]:
        return self.code.function(entry_name(name, self.plan.layout))

    def read_values(self) -> None:
        """Copy in the numbers that the tape's `Value`s hold now."""
        parts = [numbers_in(self.tape.live), self.tape.constants, numbers_in(self._unused)]
        leaves = np.concatenate([*parts, np.zeros(1)])  # padding is leaf -1
        leaves = as_float32(leaves) if self.dtype == np.float32 else leaves
        self.store[: len(self.plan.leaves)] = leaves[self.plan.leaves]

    def jobs(self, count: int, data: Sequence[Floats], order: Slots) -> list[_Job]:
        """`count` sets of working buffers, pointed at the rows of `data` listed in `order`."""
        for array, width in zip(data, self.plan.layout.input_widths, strict=True):
            is_plain = array.dtype == self.dtype and array.flags.c_contiguous
            if not is_plain or array.shape != (len(data[0]), width):
                raise ValueError(
                    f"expected C-ordered {self.dtype} rows of {width}, got {array.shape}"
                )
        self._jobs += [_Job(self) for _ in range(count - len(self._jobs))]
        for job in self._jobs[:count]:
            job.point_at(data, order)
        return self._jobs[:count]

    def evaluate(self, data: Sequence[Floats], order: Slots | None = None) -> Floats:
        """The outputs for every row of `data`, or for those in `order`."""
        order = np.arange(len(data[0])) if order is None else order
        results = np.empty((len(order), len(self.tape.structure.outputs)))
        tile = self.plan.layout.tile
        starts = cut(len(order), self.cost, self.threads, _SHORTEST_SHARD, _LONGEST_CALL, tile)
        jobs = self.jobs(min(self.threads, len(starts)), data, order)

        def arguments(job: _Job, start: int, stop: int) -> tuple[int, ...]:
            return job.address, start, stop, address_of(results[start:])

        run_pieces(self._evaluate, starts, jobs, arguments)
        return results

    def rows_within(self, cycles: float) -> int:
        return round_up(math.ceil(cycles / self.cost), self.plan.layout.tile)


class _Job:
    def __init__(self, owner: Evaluator) -> None:
        plan, layout = owner.plan, owner.plan.layout
        # Twice the tile: dense kernels round their row count up.
        self.work = allocate(2 * layout.tile * layout.pitch, owner.dtype)
        self.floats = allocate(Job.DATA + len(layout.input_widths))
        self.cells = cells = self.floats.view(np.int64)
        self.address = address_of(cells)
        cells[Job.WORK] = address_of(self.work[layout.adjoints :])
        cells[Job.STORE] = address_of(owner.store)
        cells[Job.CALLS] = address_of(owner._calls)
        cells[[Job.BACKWARD, Job.UPDATE, Job.END]] = owner._pass_ends
        cells[Job.OUTPUT], cells[Job.OUTPUT_ADJOINT] = plan.output, plan.output_adjoint
        cells[Job.N_OUTPUTS] = len(owner.tape.structure.outputs)
        self._held: tuple[object, ...] = ()

    def point_at(self, data: Sequence[Floats], order: Slots) -> None:
        if not self._held or self._held[0] is not data:
            self.cells[Job.DATA :] = list(map(address_of, data))
        if not self._held or self._held[1] is not order:
            self.cells[Job.ORDER], self.cells[Job.N_ROWS] = address_of(order), len(order)
        self._held = (data, order)


class Descent(Evaluator):
    """Gradient descent on a tape whose one output is a sample's loss."""

    update: Tape

    def __init__(
        self,
        tape: Tape,
        input_widths: Sequence[int],
        threads: int,
        trained: Sequence[Value],
        update: Tape,
        batch_size: int,
        averages: bool,
        clip_norm: float | None = None,
        dtype: Any = np.float64,
    ) -> None:
        super().__init__(
            tape, input_widths, threads, trained, batch_size, update, clip_norm is not None, dtype
        )
        self.batch_size, self.averages = batch_size, averages
        layout, structure = self.plan.layout, update.structure
        mask = mask_offset(layout, structure)
        self.store[mask + self.plan.homes] = 1.0
        self.scalars = self.store[scalars_offset(layout, structure) :].view(np.float64)
        self.scalars[structure.size + MAX_NORM] = clip_norm or 0.0
        self._state = self.store[:mask]
        self._by_weight = self._state.reshape(1 + memory_size(structure), layout.cells)
        self.use_update(update)
        # Shards depend on shapes alone and are added in order, so threads leave the bits alone.
        # A shard has gradients of its own to add in, which is dear unless the weights are reused.
        is_light = layout.grain > 1 or reuses_weights(self.plan.cost, layout.cells)
        rows, fewest = (
            round_up(batch_size, layout.tile if is_light else 1),
            layout.tile * (2 - is_light),
        )
        halves, shards = (
            rows // max(self.rows_within(cycles), fewest)
            for cycles in (_SHORTEST_SHARE, _SHORTEST_SHARD)
        )
        self.shards = 1 << min(_MOST_SHARDS, max(1, shards, min(2, halves))).bit_length() - 1
        self._share = round_up(math.ceil(batch_size / self.shards), layout.grain)
        self._grads = allocate(self.shards * layout.cells, dtype).reshape(self.shards, -1)
        self._jobs = [_Job(self) for _ in self._grads]
        for job, grads in zip(self._jobs, self._grads, strict=True):
            job.cells[Job.GRADS] = address_of(grads)
        self._table = allocate(self.shards * (1 + ARGUMENTS)).view(np.int64)
        self._table[1 :: 1 + ARGUMENTS] = [job.address for job in self._jobs]
        self._jobs[0].cells[Job.SHARDS] = address_of(self._table)

    def compile(self, strong_zeros: bool) -> None:
        super().compile(strong_zeros)
        self._train, self._accumulate, self._merge_and_update = map(
            self._function, ("train", "accumulate", "merge_and_update")
        )
        self._rounds: dict[tuple[int, int], list[Round]] = {}

    def use_update(self, update: Tape) -> None:
        """Take the constants, such as the learning rate, of a update with the same structure."""
        numbers = [*numbers_in(update.live), *update.constants]
        self.scalars[update.structure.n_inputs : update.structure.first_step] = numbers

    @property
    def state(self) -> tuple[Floats, int]:
        """A row of the trained weights, a row for each number remembered, and the step count."""
        return self._by_weight[:, self.plan.homes].astype(float, copy=False), int(
            self.scalars[STEP]
        )

    def set_memory(self, memory: Floats, steps: int) -> None:
        is_single = self.dtype == np.float32
        self._by_weight[1:, self.plan.homes] = as_float32(memory) if is_single else memory
        self.scalars[STEP] = steps

    def snapshot(self) -> tuple[Floats, float]:
        return self._state.copy(), self.scalars[STEP]

    def restore(self, snapshot: tuple[Floats, float]) -> None:
        self._state[:], self.scalars[STEP] = snapshot
        self._grads[:] = 0.0

    def is_finite(self) -> bool:
        is_finite = np.isfinite(self._by_weight)
        # The quick test also sees constants, and a constant may be infinite.
        return bool(is_finite.all() or is_finite[:, self.plan.homes].all())

    def run(self, data: Sequence[Floats], order: Slots) -> float:
        """Train on the rows in `order`, a batch at a time. Returns the sum of their losses."""
        jobs = self.jobs(self.shards, data, order)
        for job in jobs:
            job.floats[Job.LOSS] = 0.0
        if self._share <= self.rows_within(_LONGEST_CALL) or self.shards == 1:
            per_batch = self.cost * self._share + self.plan.layout.cells
            size = self.batch_size * math.ceil(_LONGEST_CALL / per_batch)
            threads = min(self.threads, max(self.shards, 1 + self._has_pairs))
            for start in range(0, len(order), size):
                run_batches = partial(self._run_batches, start, min(start + size, len(order)))
                with_pool(1 if self.code.calls_python else threads, run_batches)
        else:
            for start in range(0, len(order), self.batch_size):
                stop = min(start + self.batch_size, len(order))
                for shared in self._rounds.get((start, stop)) or self._plan_rounds(start, stop):
                    shared.run(self.threads)
                self._merge_and_update(jobs[0].address, self.shards)
        return sum([job.floats.item(Job.LOSS) for job in jobs])

    def _run_batches(self, start: int, stop: int, pool: ThreadPool | None) -> None:
        job, doublings = self._jobs[0], self.shards.bit_length() - 1
        try:
            if pool:
                job.cells[Job.LEAD], job.cells[Job.BOARD] = pool.lead_address, pool.address
            self._train(job.address, start, stop, self.batch_size, self.averages, doublings)
        finally:
            job.cells[Job.LEAD] = 0

    def _plan_rounds(self, start: int, stop: int) -> list[Round]:
        """Cut a batch into rounds of one piece for each shard."""
        count = math.ceil((stop - start) / self.shards / self.rows_within(_LONGEST_CALL))
        size = math.ceil((stop - start) / self.shards / count)
        divisor, rounds = stop - start if self.averages else 1, []
        for first in range(start, stop, size * self.shards):
            pieces = zip(self._jobs[: self.shards], range(first, stop, size), strict=False)
            calls = [(job.address, at, min(at + size, stop), divisor) for job, at in pieces]
            rounds.append(Round(self._accumulate, calls))
        self._rounds = {(start, stop): rounds}  # batch descent asks for the same again
        return rounds
