"""Emit a plan's kernels, and the loops over batches and tiles that call them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from ...tape.structure import Slots, Structure
from ..codegen.denormals import without_denormals
from ..codegen.ir import Function, IRModule
from ..codegen.lowering import MathModule
from ..codegen.machine import Code, round_up
from ..codegen.real import Real
from ..codegen.registers import Int, Pointer, Register
from ..runtime.threads import ARGUMENTS
from .across.samples import AcrossLayout, SamplesAcross
from .common.context import Context, Kernel, KernelCall, Layout, add_to
from .common.ties import SHORTEST_SHARED_UPDATE
from .rows.samples import SamplesInRows

_ENTRIES = "evaluate", "train", "accumulate", "merge_and_update", "add_shards", "run_calls"


class Job:
    """The cells of the one argument through which the code finds everything."""

    WORK, STORE, GRADS, CALLS, ORDER, N_ROWS = range(6)
    BACKWARD, UPDATE, END = 6, 7, 8  # where each pass starts in CALLS
    OUTPUT, OUTPUT_ADJOINT, N_OUTPUTS = 9, 10, 11
    LOSS = 12  # a float: the sum of the samples' losses
    LEAD, BOARD = 13, 14  # the pool's, or 0 while this job has no worker
    SHARDS = 15  # a table with a call for each shard, which names its job
    IS_LEADING = 16  # the pool takes one table at a time
    PAIR = 17  # room for a table of two calls
    DATA = PAIR + 2 * (1 + ARGUMENTS)  # one address for each array of inputs


@dataclass(frozen=True)
class TrainingProgram:
    """All that the machine code depends on."""

    layout: Layout
    kernels: tuple[Kernel, ...]
    update: Structure | None
    strong_zeros: bool


@lru_cache(maxsize=32)
def compile_program(program: TrainingProgram) -> Code:
    return Code(emit_program(program), program.layout.target)


def emit_program(program: TrainingProgram) -> IRModule:
    module, layout = MathModule(program.layout.target.lanes), program.layout
    module.has_avx512 = layout.target.has_avx512
    run_calls = _emit_dispatch(module, program)
    run_forward = _emit_forward(module, layout, run_calls)
    _emit_evaluate(module, layout, run_forward)
    if program.update is not None:
        accumulate = _emit_accumulate(module, layout, run_forward, run_calls)
        _emit_train(module, layout, accumulate, _emit_merge(module, layout, run_calls))
    for function in [
        x for x in module.definitions if x.name in _ENTRIES and layout.target.is_single
    ]:
        without_denormals(function, entry_name(function.name, layout), layout.target)
    return module


def entry_name(name: str, layout: Layout) -> str:
    """The name by which Python or another thread calls one of `_ENTRIES`."""
    return f"{name}.entry" if layout.target.is_single else name


def _emit_merge(module: IRModule, layout: Layout, run_calls: Function) -> Function:
    """`merge_and_update(job, shards)`. The other shards' gradients follow the first's in memory."""
    add, lanes = module.function("add_shards", "ptr", *["i64"] * 3), layout.target.lanes
    job, shards, start, stop = add.parameters
    grads = (job + Job.GRADS).load(layout.pointer)
    with add.loop(shards, start=1) as shard, add.loop(stop, lanes, start) as cell:
        other = grads + shard * layout.cells + cell
        add_to(grads + cell, other.load(Real, lanes))
        other.store(layout.real.constant(add, 0.0, lanes))

    merge = module.function("merge_and_update", "ptr", "i64")
    job, shards = merge.parameters
    with merge.when(shards > 1):
        if layout.cells < SHORTEST_SHARED_UPDATE:
            merge.call(add, job, shards, 0, layout.cells)
        else:
            cut = round_up(layout.cells // 2, layout.target.line)
            _call_both(job, layout, add, (shards, 0, cut), (shards, cut, layout.cells))
    merge.call(run_calls, job, job[Job.UPDATE], job[Job.END], 1)
    return merge


def _emit_train(module: IRModule, layout: Layout, accumulate: Function, merge: Function) -> None:
    """`train(job, start, stop, batch_size, averages, doublings)`: whole batches.

    Each is cut into 2 ** doublings shards, as evenly as the layout's grain allows.
    """
    train = module.function("train", "ptr", *["i64"] * 5)
    job, start, stop, batch_size, averages, doublings = train.parameters
    table, shards = _pointer(job, Job.SHARDS), train.integer(1).binary("shl", doublings)
    with train.loop(stop, batch_size, start) as first:
        end = (first + batch_size).at_most(stop)
        divisor = (averages > 0).choose(end - first, 1)
        is_shared = (job[Job.LEAD] > 0) & (shards > 1)
        grains = (end - first + (layout.grain - 1)).binary("udiv", layout.grain)
        with train.loop(shards) as shard:
            cuts = [(grains * (shard + i) + shards - 1).binary("lshr", doublings) for i in (0, 1)]
            rows = [(first + cut * layout.grain).at_most(end) for cut in cuts]
            call = table + shard * (1 + ARGUMENTS)
            arguments = ((call + 1).load(Pointer), *rows, divisor)
            with train.when(is_shared):
                _write_call(call, entry_name(accumulate.name, layout), *arguments)
            with train.when(is_shared.compare("icmp eq", 0)):
                train.call(accumulate, *arguments)
        with train.when(is_shared):
            _lead(job, table, shards)
        train.call(merge, job, shards)
    _samples(job, layout).forget()


def _write_call(call: Pointer, callee: str, *arguments: Register | int) -> None:
    function = call.function
    for i, content in enumerate([Pointer(function, f"@{callee}"), *arguments]):
        (call + i).store(function.integer(content) if isinstance(content, int) else content)


def _lead(job: Pointer, table: Pointer, count: Int) -> None:
    """Share a table of calls with the pool's workers."""
    function, lead = job.function, _pointer(job, Job.LEAD)
    (job + Job.IS_LEADING).store(function.integer(1))
    function.emit(f"call i64 {lead.name}({job[Job.BOARD]}, {table}, {count})")
    (job + Job.IS_LEADING).store(function.integer(0))


def _emit_evaluate(module: IRModule, layout: Layout, run_forward: Function) -> None:
    """`evaluate(job, start, stop, results)`: these samples' outputs."""
    function = module.function("evaluate", "ptr", "i64", "i64", "ptr")
    job, start, stop, results = function.parameters
    width = job[Job.N_OUTPUTS]
    with function.loop(stop, layout.tile, start) as first:
        rows = (stop - first).at_most(layout.tile)
        function.call(run_forward, job, first, rows)
        with function.loop(rows) as sample, function.loop(width) as i:
            output = _samples(job, layout).output(job[Job.OUTPUT], sample, i)
            (results + (first - start + sample) * width + i).store(output.converted(Real))


def _pointer(job: Pointer, cell: int) -> Pointer:
    return (job + cell).load(Pointer)


def _samples(job: Pointer, layout: Layout) -> SamplesAcross | SamplesInRows:
    kind = SamplesAcross if isinstance(layout, AcrossLayout) else SamplesInRows
    return kind(layout, (job + Job.WORK).load(layout.pointer))


def _emit_dispatch(module: IRModule, program: TrainingProgram) -> Function:
    """`run_calls(job, start, stop, rows)`. A call is a kernel's number and its arguments' place."""
    kernels = []
    for number, kernel in enumerate(program.kernels):
        name = f"{type(kernel).__name__}{number}"
        function = module.function(name, "ptr", "ptr", "ptr", "ptr", "i64", internal=True)
        work, store, grads = [program.layout.pointer(function, f"%p{i}") for i in range(3)]
        arguments, rows = function.parameters[3:]
        rows = 1 if program.layout.tile == 1 else rows
        settings = (program.layout, program.update, program.strong_zeros)
        kernel.emit(Context(function, *settings, work, store, grads, arguments, rows))
        kernels.append(function)

    function = module.function("run_calls", "ptr", "i64", "i64", "i64", internal=True)
    job, start, stop, rows = function.parameters
    *buffers, calls = (_pointer(job, cell) for cell in (Job.WORK, Job.STORE, Job.GRADS, Job.CALLS))
    with function.loop(stop, 2, start) as call:
        arguments = (*buffers, calls + calls[call + 1], rows)
        cases = [partial(function.call, kernel, *arguments) for kernel in kernels]
        function.switch(
            calls[call], [*cases, partial(_run_pair, function, program.layout, calls[call + 1])]
        )
    return function


def _run_pair(run_calls: Function, layout: Layout, first: Int) -> None:
    """The number after the kernels' means: run the two calls at `first`, at once if we can."""
    job, _, _, rows = run_calls.parameters
    _call_both(job, layout, run_calls, (first, first + 2, rows), (first + 2, first + 4, rows))


def _call_both(job: Pointer, layout: Layout, callee: Function, *two: Sequence[Int | int]) -> None:
    """`callee(job, *arguments)` for each of `two`, at once if the pool is free."""
    function, table = job.function, job + Job.PAIR
    is_free = (job[Job.LEAD] > 0) & job[Job.IS_LEADING].equals(0)
    with function.when(is_free.compare("icmp eq", 0)):
        for arguments in two:
            function.call(callee, job, *arguments)
    with function.when(is_free):
        for i, arguments in enumerate(two):
            _write_call(
                table + i * (1 + ARGUMENTS), entry_name(callee.name, layout), job, *arguments
            )
        _lead(job, table, function.integer(2))


def encode_calls(
    passes: Sequence[Sequence[KernelCall]], kernels: Sequence[Kernel]
) -> tuple[Slots, list[int]]:
    """The table that `run_calls` reads, and where each pass ends in it."""
    number = {kernel: i for i, kernel in enumerate(kernels)}
    calls = [call for calls in passes for call in calls]
    n_pairs = sum(call.beside_last for call in calls)
    heads: list[int] = []
    pairs: list[int] = []
    ends, n_arguments = [], 0
    for calls_of_pass in passes:
        for call in calls_of_pass:
            heads += number[call.kernel], 2 * (len(calls) + n_pairs) + n_arguments
            n_arguments += len(call.arguments)
            if call.beside_last:
                pairs += heads[-4:]
                heads[-4:] = len(kernels), 2 * (len(calls) - n_pairs) + len(pairs) - 4
        ends.append(len(heads))
    parts = [heads, pairs, *[call.arguments for call in calls]]
    return np.concatenate([np.asarray(part, np.int64) for part in parts]), ends


def _emit_forward(module: IRModule, layout: Layout, run_calls: Function) -> Function:
    """`run_forward(job, first, rows)`: copy a tile of samples in, and compute their outputs."""
    function = module.function("run_forward", "ptr", "i64", "i64", internal=True)
    job, first, rows = function.parameters
    arrays = [(job + Job.DATA + i).load(layout.pointer) for i in range(len(layout.input_widths))]
    order, last = _pointer(job, Job.ORDER) + first, job[Job.N_ROWS] - 1 - first
    _samples(job, layout).load(arrays, order, rows, last)
    function.call(run_calls, job, 0, job[Job.BACKWARD], rows)
    return function


def _emit_accumulate(
    module: IRModule, layout: Layout, run_forward: Function, run_calls: Function
) -> Function:
    """`accumulate(job, start, stop, divisor)`: add in these samples' losses and gradients."""
    function = module.function("accumulate", "ptr", "i64", "i64", "i64")
    job, start, stop, divisor = function.parameters
    samples, seed = _samples(job, layout), 1.0 / divisor.cast("sitofp", layout.real)
    output, adjoint, loss = job[Job.OUTPUT], job[Job.OUTPUT_ADJOINT], job + Job.LOSS
    with function.loop(stop, layout.tile, start) as first:
        rows = (stop - first).at_most(layout.tile)
        function.call(run_forward, job, first, rows)
        loss.store(samples.begin_backward(output, adjoint, rows, seed, loss.load(Real)))
        function.call(run_calls, job, job[Job.BACKWARD], job[Job.UPDATE], rows)
    return function
